"""The steps that make the reader which all tables share."""

import json
from collections.abc import Iterator
from pathlib import Path

from ke_core.base.settings import (
    LaunchSettings,
    LessonSettings,
    ModelSettings,
    ReaderSettings,
    ReaderShape,
    TrainSettings,
)
from ke_core.lm.job import REPORTS, WEIGHTS, Job, OnReport
from ke_core.models.imprint.english.meanings import MEANINGS
from ke_core.models.imprint.lessons import lesson, lines, people
from ke_core.models.imprint.lessons.faqs import faqs
from ke_core.models.imprint.lessons.teacher import Teacher

LESSONS = "lessons.parquet"
STEP_TOKENS = 3072


def write_lessons(out: Path, settings: LessonSettings, requests: Path | None, seed: int) -> None:
    """Draw the lessons from the written lines, the grammar and people's `requests`."""
    from ke_core.models.imprint.reader.training import vocabulary_of_lessons

    tokenizer, _ = vocabulary_of_lessons(
        _job(ReaderSettings(**settings.model_dump()), seed, out, out, LaunchSettings())
    )
    sources = [one for one in people.domains(requests) if one.name in settings.people] if requests else []
    teacher = Teacher(lines.taught_domains(), tokenizer, seed, sources)

    def drawn(budget: int) -> Iterator[lesson.Lesson]:
        while budget > 0:
            yield (one := teacher.lesson())
            budget -= len(one.roles)

    lesson.write(drawn(settings.tokens), out / LESSONS)


def train_shared_reader(
    out: Path,
    lessons: Path,
    settings: ReaderSettings,
    seed: int,
    *,
    launch: LaunchSettings,
    work: Path,
    on_report: OnReport,
) -> None:
    from ke_core.lm.launch import launch_trainer

    job = _job(settings, seed, out / WEIGHTS, work, launch, lessons)
    reports = launch_trainer("ke_core.models.imprint.reader.training", job, launch, on_report)
    (out / REPORTS).write_text(json.dumps(reports))


def write_untrained(out: Path, shape: ReaderShape, seed: int) -> None:
    import torch

    from ke_core.models.imprint.reader.network import Reader
    from ke_core.models.imprint.reader.training import save, vocabulary_of_lessons

    torch.manual_seed(seed)
    tokenizer, words = vocabulary_of_lessons(_job(ReaderSettings(**dict(shape)), seed, out, out, LaunchSettings()))
    save(Reader(words, shape.width, shape.layers), tokenizer, out)


def distil_meanings(out: Path, encoder: str, requests: Path | None, seed: int) -> None:
    """Make the word vectors by which an FAQ is matched."""
    from ke_core.models.imprint.reader.meanings_training import distil

    written = [line.text for domain in lines.taught_domains() for line in domain.lines]
    distil(encoder, [*(people.questions(requests) if requests else []), *written], faqs(), seed, out / MEANINGS)


def _job(
    settings: ReaderSettings, seed: int, out: Path, work: Path, launch: LaunchSettings, lessons: Path | None = None
) -> Job:
    from ke_core.lm.launch import new_job

    schedule = TrainSettings(
        passes=settings.passes, batch_tokens=STEP_TOKENS, learning_rate=settings.learning_rate, momentum=0.9
    )
    fields = {"model": ModelSettings(base=settings.base), "train": schedule, "imprint": settings, "seed": seed}
    return new_job(launch, out, work, corpus_file=None, dialogues_file=str(lessons or ""), **fields)
