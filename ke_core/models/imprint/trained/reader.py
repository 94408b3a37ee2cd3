"""Training a reader: `accelerate launch -m ke_core.models.imprint.trained.reader JOB`."""

import json
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from safetensors.torch import save_file

from ke_core.lm.job import Job, OnReport
from ke_core.lm.train import main
from ke_core.models.imprint.lessons import grammar
from ke_core.models.imprint.reader.training import fit, vocabulary
from ke_core.models.imprint.reader.weights import EPSILON, HEAD_SIZE
from ke_core.models.imprint.trained import primer
from ke_core.models.imprint.trained.blueprint import Blueprint
from ke_core.models.imprint.trained.lessons import Lesson, Teacher
from ke_core.models.imprint.trained.network import ROPE_THETA, Reader
from ke_core.models.imprint.trained.recorded.lessons import RecordedTeacher

PASSES = 2
"""Over the same lessons, since making one takes nearly as long as learning from it."""


def train(job: Job, accelerator: Accelerator, on_report: OnReport) -> None:
    assert job.imprint and job.train.tokens
    blueprint = Blueprint.load(Path(job.dialogues_file))
    tokenizer, words, axes = vocabulary(job, _texts_of(blueprint))
    teacher = (RecordedTeacher if blueprint.recordings else Teacher)(blueprint, tokenizer, job.seed)
    lessons, budget = [], job.train.tokens / PASSES
    while budget > 0:
        lessons.append(teacher.lesson())
        budget -= len(lessons[-1].tokens)
    reader = Reader(words, blueprint, job.imprint.width, job.imprint.layers)
    if primer.suits(blueprint, job.imprint):
        primer.prime(reader, blueprint, axes)
    teach(job, reader, lessons, accelerator, on_report)
    if accelerator.is_main_process:
        folder = Path(job.output_folder)
        folder.mkdir(exist_ok=True)
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        plain_words = teacher.words_that_keep_their_sense(len(lessons))
        save(accelerator.unwrap_model(reader, keep_fp32_wrapper=False).cpu(), lessons[:50], plain_words, folder)


def _texts_of(blueprint: Blueprint) -> list[str]:
    """What the vocabulary of a model from scratch is made of."""
    rules = [blueprint.rules, *(column.rules for column in blueprint.columns + blueprint.roles)]
    lines = [line for group in rules for lines in group.values() for line in lines]
    lines += [step.text for place in blueprint.places for step in place.then + place.otherwise]
    lines += [piece for example in blueprint.examples for exchange in example for piece in exchange.pieces[::2]]
    lines += [question for questions in blueprint.faqs.values() for question in questions]
    lines += [text for recording in blueprint.recordings for turn in recording for text in turn.texts]
    return [f" {word}" for line in dict.fromkeys(lines) for word in sorted(grammar.words_in([line]))] * 2


def teach(job: Job, reader: Reader, lessons: list[Lesson], accelerator: Accelerator, on_report: OnReport) -> None:
    rng = np.random.default_rng(job.seed)
    lengths, labels = np.array([(len(lesson.tokens), len(lesson.labels)) for lesson in lessons]).T
    order = np.concatenate([rng.permutation(len(lessons)) for _ in range(PASSES)])
    fit(job, reader, lessons, order, lengths, labels, accelerator, on_report)


@torch.no_grad()
def save(reader: Reader, lessons: list[Lesson], plain_words: list[int], folder: Path) -> None:
    states, _, starts = reader.eval().read(lessons)
    sizes = states.flatten(0, 1).square().mean(1).sqrt()
    notes = {
        "layers": len(reader.layers),
        "head_size": HEAD_SIZE,
        "rope_theta": ROPE_THETA,
        "epsilon": EPSILON,
        "typical_size": sizes.median().item(),
        "start_size": sizes[starts[0]].item(),
        "plain_words": plain_words,
    }
    (folder / "reader.json").write_text(json.dumps(notes))
    tensors = {name: tensor.bfloat16().contiguous() for name, tensor in reader.as_stored().items()}
    save_file(tensors, folder / "reader.safetensors")


if __name__ == "__main__":
    main(train)
