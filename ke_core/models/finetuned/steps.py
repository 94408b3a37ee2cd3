"""The steps that fine-tune. They import torch themselves, so a cached run never does."""

import json
from collections.abc import Sequence
from pathlib import Path

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.settings import LaunchSettings, ModelSettings, TrainSettings, TuningSettings
from ke_core.lm.job import REPORTS, WEIGHTS, OnReport, Report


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
