"""The step that trains a reader. It is apart from the others, so that no edit to them trains one again."""

import json
import shutil
from pathlib import Path

from ke_core.base.settings import ImprintSettings, LaunchSettings, ModelSettings, TrainSettings
from ke_core.lm.job import REPORTS, WEIGHTS, OnReport
from ke_core.models.imprint.trained import primer
from ke_core.models.imprint.trained.blueprint import BLUEPRINT, Blueprint

BASE_TOKENS, TOKENS_PER_COLUMN, TOKENS_PER_ROLE = 1_900_000, 100_000, 1500
STEP_TOKENS, PRIMED_SHARE = 1024, 0.35


def train_reader(
    out: Path,
    blueprint: Path,
    settings: ImprintSettings,
    base_revision: Path | str | None,
    seed: int,
    *,
    launch: LaunchSettings,
    work: Path,
    on_report: OnReport,
) -> None:
    """Teach the base model the blueprint's dialogues, through `accelerate launch`."""
    from ke_core.lm.launch import launch_trainer, new_job

    asked = Blueprint.load(blueprint)
    tokens = settings.tokens or _usual_tokens(asked, primer.suits(asked, settings))
    schedule = TrainSettings(
        tokens=tokens, batch_tokens=STEP_TOKENS, learning_rate=settings.learning_rate, momentum=0.9, warmup_share=0.03
    )
    fields = {"model": ModelSettings(base=settings.base), "train": schedule, "imprint": settings, "seed": seed}
    job = new_job(launch, out / WEIGHTS, work, corpus_file=None, dialogues_file=str(blueprint), **fields)
    (out / REPORTS).write_text(
        json.dumps(launch_trainer("ke_core.models.imprint.trained.reader", job, launch, on_report))
    )
    shutil.copyfile(blueprint, out / WEIGHTS / BLUEPRINT)


def _usual_tokens(blueprint: Blueprint, is_primed: bool) -> int:
    for_columns = (BASE_TOKENS + TOKENS_PER_COLUMN * len(blueprint.facts)) * (PRIMED_SHARE if is_primed else 1)
    return int(for_columns) + TOKENS_PER_ROLE * (len(blueprint.roles) + sum(map(len, blueprint.faqs.values())))
