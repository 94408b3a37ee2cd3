"""The cached steps that make weights. They import torch themselves, so a cached run never does."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from ke_core.base import storage
from ke_core.base.settings import LaunchSettings, ModelSettings, PolishSettings, Recipe, TrainSettings, TuningSettings
from ke_core.kb.read import load_kb
from ke_core.lm.job import Report
from ke_core.models.finetuned.last_pass import polishing_dialogues
from tasks.cache import step, work_folder
from tasks.runtime.progress import with_progress


@step("ke_core.lm.launch", "ke_core.lm.train")
def train(
    out: Path,
    corpus: Path,
    dialogues: Path,
    probes: Path,
    model: ModelSettings,
    base_folder: Path | None,
    settings: TrainSettings,
    seed: int,
    *,
    launch: LaunchSettings,
    on_report: Callable[[dict[str, float]], None],
) -> None:
    """Train through `accelerate launch`. `base_folder` is here so that a local base model's content is in the key."""
    from ke_core.lm.launch import train_model

    folders = out / "weights", work_folder(out)
    reports = train_model(corpus, dialogues, probes, model, settings, seed, launch, *folders, with_progress(on_report))
    (out / "reports.json").write_text(json.dumps(reports))


@step("ke_core.lm.tuning")
def teach(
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
    on_report: Callable[[dict[str, float]], None],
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

    with Progress(with_progress(count_on)) as progress:
        tuned = tune(
            model, dialogues, probes, model_settings, settings, seed, on_report=progress, removed_names=removed_names
        )
    network.save(*tuned, out / "weights")
    (out / "reports.json").write_text(json.dumps(reports))


@step("ke_core.models.finetuned.last_pass", "ke_core.kb.read")
def choose_polish(
    out: Path, corpus: Path, dialogues: Path, kb: Path, codes: str | None, settings: PolishSettings, seed: int
) -> None:
    """The dialogues of the last pass."""
    chosen = polishing_dialogues(corpus, dialogues, load_kb(kb), codes, settings, seed)
    storage.write_parquet(chosen, out / "dialogues.parquet")


def train_by(plan: Recipe, corpus: Path, kb: Path, filled: Path, on_report: Callable[[Report], None]) -> Path:
    dialogues, probes, model, seed = filled / "dialogues.parquet", filled / "probes.parquet", plan.model, plan.seed
    trained = train(
        corpus, dialogues, probes, model, model.folder, plan.train, seed, launch=plan.launch, on_report=on_report
    )
    if not plan.polish.dialogues:
        return trained
    chosen = choose_polish(corpus, dialogues, kb, model.spell_out, plan.polish, seed) / "dialogues.parquet"
    if not storage.count_rows(chosen):
        return trained
    return teach(
        trained / "weights", chosen, probes, model, plan.polish, seed, trained / "reports.json", on_report=on_report
    )
