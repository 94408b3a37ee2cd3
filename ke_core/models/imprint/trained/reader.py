"""Training a reader: `accelerate launch -m ke_core.models.imprint.trained.reader JOB`."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models

from ke_core.base.errors import InputError
from ke_core.lm import network
from ke_core.lm.job import SCRATCH, Job, OnReport
from ke_core.lm.muon import Muon
from ke_core.lm.schedule import rate_factor, split_by_tokens
from ke_core.lm.side_by_side import SideBySide
from ke_core.lm.train import main
from ke_core.lm.trainer import Optimiser, Step, run_steps
from ke_core.models.imprint.english.alphabet import for_reading
from ke_core.models.imprint.lessons import grammar
from ke_core.models.imprint.trained import primer
from ke_core.models.imprint.trained.blueprint import Blueprint
from ke_core.models.imprint.trained.lessons import Lesson, Teacher
from ke_core.models.imprint.trained.network import EPSILON, HEAD_SIZE, ROPE_THETA, Reader
from ke_core.models.imprint.trained.recorded.lessons import RecordedTeacher

PASSES = 2
"""Over the same lessons, since making one takes nearly as long as learning from it."""


def train(job: Job, accelerator: Accelerator, on_report: OnReport) -> None:
    assert job.imprint and job.train.tokens
    blueprint = Blueprint.load(Path(job.dialogues_file))
    tokenizer, words, axes = vocabulary(job, blueprint)
    teacher = (RecordedTeacher if blueprint.recordings else Teacher)(blueprint, tokenizer, job.seed)
    lessons, budget = [], job.train.tokens / PASSES
    while budget > 0:
        lessons.append(teacher.lesson())
        budget -= len(lessons[-1].tokens)
    reader = Reader(words, blueprint, job.imprint.width, job.imprint.layers)
    if primer.suits(blueprint, job.imprint):
        primer.prime(reader, blueprint, axes)
    fit(job, reader, lessons, accelerator, on_report)
    if accelerator.is_main_process:
        folder = Path(job.output_folder)
        folder.mkdir(exist_ok=True)
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        plain_words = teacher.words_that_keep_their_sense(len(lessons))
        save(accelerator.unwrap_model(reader, keep_fp32_wrapper=False).cpu(), lessons[:50], plain_words, folder)


def vocabulary(job: Job, blueprint: Blueprint) -> tuple[Tokenizer, torch.Tensor, torch.Tensor]:
    """The base model's word vectors, on their main axes and with the largest damped, and those axes."""
    base, base_tokenizer = network.load_base(job, _texts_of(blueprint), layers=1)
    backend = base_tokenizer.backend_tokenizer
    if not isinstance(backend.model, models.BPE) or not isinstance(backend.decoder, decoders.ByteLevel):
        raise InputError(f"imprint.base={job.model.base!r} has no byte-level tokenizer, as SmolLM2 and GPT-2 have.")
    tokenizer, kept = for_reading(backend, base_tokenizer.eos_token)
    words = base.get_input_embeddings().weight.detach()[kept]
    if job.model.base in SCRATCH:
        words = torch.randn(len(words), 256)
    places, sizes, axes = torch.linalg.svd(words - words.mean(0), full_matrices=False)
    return tokenizer, torch.nn.functional.rms_norm(places * sizes.sqrt(), sizes.shape), axes


def _texts_of(blueprint: Blueprint) -> list[str]:
    """What the vocabulary of a model from scratch is made of."""
    rules = [blueprint.rules, *(column.rules for column in blueprint.columns + blueprint.roles)]
    lines = [line for group in rules for lines in group.values() for line in lines]
    lines += [step.text for place in blueprint.places for step in place.then + place.otherwise]
    lines += [piece for example in blueprint.examples for exchange in example for piece in exchange.pieces[::2]]
    lines += [question for questions in blueprint.faqs.values() for question in questions]
    lines += [text for recording in blueprint.recordings for turn in recording for text in turn.texts]
    return [f" {word}" for line in dict.fromkeys(lines) for word in sorted(grammar.words_in([line]))] * 2


def fit(job: Job, reader: Reader, lessons: list[Lesson], accelerator: Accelerator, on_report: OnReport) -> None:
    rng, lengths = np.random.default_rng(job.seed), np.array([len(lesson.tokens) for lesson in lessons])
    order = np.concatenate([rng.permutation(len(lessons)) for _ in range(PASSES)])
    bounds = np.cumsum([0, *map(len, split_by_tokens(order, lengths, job.train.batch_tokens))])
    muon = partial(Muon, stacks=reader.layers.parameters())
    kind = SideBySide if (accelerator.device.type, accelerator.num_processes) == ("cpu", 1) else Optimiser
    optimiser = kind(reader, accelerator, job.train.micro_batch_tokens, job.train.momentum, muon)

    def take_step(step: int, numbers: np.ndarray) -> Step:
        rate = job.train.learning_rate * rate_factor(step - 1, len(bounds) - 1, job)
        labels = sum(len(lessons[number].labels) for number in numbers)

        def loss_of(model: torch.nn.Module, part: np.ndarray) -> torch.Tensor:
            noise = torch.Generator(accelerator.device).manual_seed(hash((job.seed, step, int(part[0]))))
            return model([lessons[number] for number in numbers[part]], noise)

        return Step(optimiser.descend(loss_of, lengths[numbers], labels, rate), rate, {})

    for report in run_steps(job, accelerator, optimiser, order, bounds, lengths, take_step):
        on_report(report)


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
