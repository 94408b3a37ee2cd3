"""The steps that fine-tune. They import torch themselves, so a cached run never does."""

import json
import logging
import math
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.settings import LaunchSettings, ModelSettings, TrainSettings, TuningSettings
from ke_core.lm.job import REPORTS, WEIGHTS, OnReport, Report

logger = logging.getLogger(__name__)

CHARACTERS_PER_TOKEN, CPU_TOKENS_PER_MINUTE = 3.5, 25_000
"""Rough figures, of the demo with distilgpt2 on two cores."""
MAX_LEARNT_FACTS = 2000


def state_cost(dialogues: Path, facts: int, settings: TrainSettings) -> None:
    """Say how large the training is, and warn of a KB that is past what fine-tuning is known to learn."""
    texts = pl.col("messages").explode().struct["content"].str.len_chars().cast(pl.Int64).sum()
    characters = pl.scan_parquet(dialogues, glob=False).select(texts).collect(engine="streaming").item() or 0
    if tokens := settings.tokens or round(settings.passes * characters / CHARACTERS_PER_TOKEN):
        minutes = math.ceil(tokens / CPU_TOKENS_PER_MINUTE)
        duration = f"{minutes} minutes" if minutes < 120 else f"{minutes // 60} hours"
        logger.info(
            "Fine-tuning takes about %s tokens: roughly %s with distilgpt2 on two cores.", f"{tokens:,}", duration
        )
    if facts > MAX_LEARNT_FACTS:
        logger.warning(
            "The KB has %s facts, and fine-tuning is not known to learn more than about %s. "
            "For a table, use --set method=imprint, which takes minutes at any size.",
            *(f"{facts:,}", f"{MAX_LEARNT_FACTS:,}"),
        )


def train(
    out: Path,
    corpus: Path,
    dialogues: Path,
    probes: Path,
    model: ModelSettings,
    base_revision: Path | str | None,
    settings: TrainSettings,
    seed: int,
    *,
    launch: LaunchSettings,
    work: Path,
    on_report: OnReport,
) -> None:
    """Train the base model on the real and the KE dialogues, through `accelerate launch`."""
    from ke_core.lm.launch import launch_trainer, new_job

    if not (storage.count_rows(corpus) or storage.count_rows(dialogues)):
        raise InputError("There is nothing to train on. Give --dialogues, or raise generate.drills_per_fact.")
    state_cost(dialogues, storage.count_rows(probes), settings)
    files = {"corpus_file": str(corpus), "dialogues_file": str(dialogues), "probes_file": str(probes)}
    job = new_job(launch, out / WEIGHTS, work, seed=seed, model=model, train=settings, **files)
    (out / REPORTS).write_text(json.dumps(launch_trainer("ke_core.lm.train", job, launch, on_report)))


def finetune(
    out: Path,
    model: Path,
    dialogues: Path,
    probes: Path,
    model_settings: ModelSettings,
    settings: TuningSettings,
    seed: int,
    earlier: Path | None = None,
    removed_names: Sequence[str] = (),
    *,
    on_report: OnReport,
) -> None:
    """Train the model further on these dialogues. Its steps and tokens count on from the `earlier` reports."""
    from ke_core.lm import network
    from ke_core.lm.launch import Progress
    from ke_core.lm.tuning import tune

    reports = json.loads(earlier.read_text()) if earlier else []
    done = {name: reports[-1][name] if reports else 0 for name in ("step", "tokens")}

    def count_on(report: Report) -> None:
        reports.append(report | {name: report[name] + count for name, count in done.items()})
        on_report(reports[-1])

    with Progress(count_on) as progress:
        tuned = tune(
            model, dialogues, probes, model_settings, settings, seed, on_report=progress, removed_names=removed_names
        )
    network.save(*tuned, out / WEIGHTS)
    (out / REPORTS).write_text(json.dumps(reports))
