"""The steps that make the reader of a corpus. Only its training imports torch."""

import json
import shutil
from pathlib import Path

from ke_core.base.settings import LaunchSettings, ModelSettings, ReaderShape, TrainSettings
from ke_core.kb.corpus import Corpus
from ke_core.lm.job import REPORTS, WEIGHTS, OnReport
from ke_core.models.imprint.compiling import catalogue_of
from ke_core.models.imprint.reader import weights
from ke_core.models.imprint.recorded import drafting, lesson
from ke_core.models.imprint.recorded.composing import shared_parts
from ke_core.models.imprint.recorded.lessons import Lessons
from ke_core.models.imprint.recorded.script import SCRIPT

STEP_TOKENS, USUAL_TOKENS = 2048, 2_000_000


def write_recorded_lessons(
    out: Path, corpus_file: Path, kb_file: Path, shape: ReaderShape, tokens: int | None, seed: int, recall_share: float
) -> None:
    """Explain each real reply by a lookup, choose the replies to keep, and write the reader's lessons."""
    _write_first_weights(out, shape, seed)
    corpus, tokenizer = Corpus.load(corpus_file, kb_file), weights.load(out).tokenizer
    draft = drafting.draft(corpus, catalogue_of(corpus.kb, {}), tokenizer.get_vocab_size(), recall_share)
    script, columns = draft.script, draft.senses.columns
    talks = Lessons(draft, corpus.kb, tokenizer, seed).drawn(tokens or USUAL_TOKENS, not drafting.has_own_kbs(corpus))
    lesson.write(talks, out / lesson.LESSONS)
    (out / SCRIPT).write_text(script.model_dump_json(), encoding="utf-8")
    sizes = {"features": draft.senses.features.shape[1], "routes": len(script.lookups) + 1}
    pointed = [-1 if one and columns[one].kind == "yes_no" else one for one, _ in script.pointers]
    (out / lesson.SHAPE).write_text(json.dumps(sizes | {"wordings": shared_parts(script.wordings), "pointed": pointed}))


def train_reader(
    out: Path, lessons: Path, rate: float, seed: int, *, launch: LaunchSettings, work: Path, on_report: OnReport
) -> None:
    """Teach the reader a corpus's dialogues, through `accelerate launch`."""
    from ke_core.lm.launch import launch_trainer, new_job

    schedule = TrainSettings(batch_tokens=STEP_TOKENS, learning_rate=rate, momentum=0.9, warmup_share=0.03)
    fields = {"model": ModelSettings(), "train": schedule, "seed": seed}
    job = new_job(launch, out / WEIGHTS, work, corpus_file=None, dialogues_file=str(lessons), **fields)
    reports = launch_trainer("ke_core.models.imprint.recorded.training", job, launch, on_report)
    (out / REPORTS).write_text(json.dumps(reports))
    shutil.copyfile(lessons / SCRIPT, out / WEIGHTS / SCRIPT)


def _write_first_weights(out: Path, shape: ReaderShape, seed: int) -> None:
    if shape == ReaderShape():
        for name in (weights.TENSORS, weights.TOKENIZER):
            shutil.copyfile(weights.SHIPPED / name, out / name)
    else:
        from ke_core.models.imprint.reader.steps import write_untrained

        write_untrained(out, shape, seed)
