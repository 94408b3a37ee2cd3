"""The step that trains the reader which all tables share."""

import json
from pathlib import Path

from ke_core.base.settings import LaunchSettings, ModelSettings, ReaderSettings, TrainSettings
from ke_core.lm.job import REPORTS, WEIGHTS, OnReport

STEP_TOKENS = 2048


def train_shared_reader(
    out: Path, settings: ReaderSettings, seed: int, *, launch: LaunchSettings, work: Path, on_report: OnReport
) -> None:
    from ke_core.lm.launch import launch_trainer, new_job

    schedule = TrainSettings(
        tokens=settings.tokens, batch_tokens=STEP_TOKENS, learning_rate=settings.learning_rate, momentum=0.9
    )
    fields = {"model": ModelSettings(base=settings.base), "train": schedule, "imprint": settings, "seed": seed}
    job = new_job(launch, out / WEIGHTS, work, corpus_file=None, dialogues_file="", **fields)
    (out / REPORTS).write_text(
        json.dumps(launch_trainer("ke_core.models.imprint.reader.training", job, launch, on_report))
    )
