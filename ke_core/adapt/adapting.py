"""A copy of the base model, trained on one small KB."""

from pathlib import Path
from typing import Any

import polars as pl

from ke_core import storage
from ke_core.lm.network import Loaded
from ke_core.lm.tuning import tune
from ke_core.recipes import AdaptSettings, ModelSettings
from ke_core.templates.probes import make_probes


def adapted(
    base: Path,
    dialogues: pl.DataFrame,
    tokens: int,
    model: ModelSettings,
    settings: AdaptSettings,
    seed: int,
    out: Path,
) -> tuple[Path | Loaded, dict[str, Any]]:
    """The model to answer with, and what it trained on. Without dialogues, that is the base model itself."""
    taught = out / "dialogues.parquet", out / "probes.parquet"
    storage.write_parquet(dialogues, taught[0])
    storage.write_parquet(make_probes([], seed), taught[1])
    reports = [{"tokens": 0.0}]
    budget = None if settings.passes else tokens
    tuned = tune(base, *taught, model, settings, seed, budget, reports.append) if len(dialogues) else base
    return tuned, {
        "ke_dialogues": len(dialogues),
        "tokens": int(reports[-1]["tokens"]),
        "loss": reports[-1].get("loss"),
    }
