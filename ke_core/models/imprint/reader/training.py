"""Training the reader: `accelerate launch -m ke_core.models.imprint.reader.training JOB`."""

import json
from collections.abc import Sequence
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
from ke_core.models.imprint.lessons import lines
from ke_core.models.imprint.lessons.lesson import NO_LABEL, Lesson, Stored
from ke_core.models.imprint.lessons.refilling import made_uniform, of_a_table
from ke_core.models.imprint.lessons.teacher import Teacher
from ke_core.models.imprint.reader import weights
from ke_core.models.imprint.reader.network import Reader
from ke_core.models.imprint.reader.weights import SCORES, TENSORS, TOKENIZER

BATCH = 32


def train(job: Job, accelerator: Accelerator, on_report: OnReport) -> None:
    assert job.imprint
    lessons, rng = Stored(Path(job.dialogues_file)), np.random.default_rng(job.seed)
    if job.imprint.goes_on:
        shipped = weights.load()
        tokenizer, reader = shipped.tokenizer, Reader(*Reader.shape_of(shipped))
        reader.take_over(shipped)
    else:
        tokenizer, words = vocabulary_of_lessons(job)
        reader = Reader(words, job.imprint.width, job.imprint.layers)
    order = np.concatenate([rng.permutation(len(lessons)) for _ in range(int(job.train.passes))])
    fit(job, reader, lessons, order, lessons.lengths, np.ones_like(lessons.lengths), accelerator, on_report)
    if accelerator.is_main_process:
        reader, folder = accelerator.unwrap_model(reader, keep_fp32_wrapper=False), Path(job.output_folder)
        save(reader, tokenizer, folder)
        (folder / SCORES).write_text(json.dumps(scores(reader, Teacher(lines.taught_domains(), tokenizer, 0))))


def save(reader: Reader, tokenizer: Tokenizer, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / TOKENIZER), pretty=False)
    tensors = reader.cpu().eval().as_stored()
    save_file({name: one.detach().bfloat16().contiguous() for name, one in tensors.items()}, folder / TENSORS)


def vocabulary_of_lessons(job: Job) -> tuple[Tokenizer, torch.Tensor]:
    """The base model's word vectors, on their main axes and with the largest damped."""
    texts = [line.text for domain in lines.taught_domains() for line in domain.lines]
    base, base_tokenizer = network.load_base(job, texts, layers=1)
    backend = base_tokenizer.backend_tokenizer
    if not isinstance(backend.model, models.BPE) or not isinstance(backend.decoder, decoders.ByteLevel):
        raise InputError(f"imprint.base={job.model.base!r} has no byte-level tokenizer, as SmolLM2 and GPT-2 have.")
    tokenizer, kept = for_reading(backend, base_tokenizer.eos_token)
    words = base.get_input_embeddings().weight.detach()[kept]
    if job.model.base in SCRATCH:
        words = torch.randn(len(words), 256)
    places, sizes, _ = torch.linalg.svd(words - words.mean(0), full_matrices=False)
    return tokenizer, torch.nn.functional.rms_norm(places * sizes.sqrt(), sizes.shape)


def fit(
    job: Job,
    reader: torch.nn.Module,
    lessons: Sequence[object],
    order: np.ndarray,
    lengths: np.ndarray,
    labels: np.ndarray,
    accelerator: Accelerator,
    on_report: OnReport,
) -> None:
    """Each lesson has so many tokens and `labels`. The loss of a step is the mean over its labels."""
    # Within a step, lessons of one length come together, so that few of them pay for the longest one's attention.
    steps = split_by_tokens(order, lengths, job.train.batch_tokens)
    order = np.concatenate([step[np.argsort(lengths[step], kind="stable")] for step in steps])
    bounds = np.cumsum([0, *map(len, steps)])
    muon = partial(Muon, stacks=reader.get_submodule("layers").parameters())
    kind = SideBySide if (accelerator.device.type, accelerator.num_processes) == ("cpu", 1) else Optimiser
    optimiser = kind(reader, accelerator, job.train.micro_batch_tokens, job.train.momentum, muon)

    def take_step(step: int, numbers: np.ndarray) -> Step:
        rate = job.train.learning_rate * rate_factor(step - 1, len(bounds) - 1, job)

        def loss_of(model: torch.nn.Module, part: np.ndarray) -> torch.Tensor:
            noise = torch.Generator(accelerator.device).manual_seed(hash((job.seed, step, int(part[0]))))
            return model([lessons[number] for number in numbers[part]], noise)

        return Step(optimiser.descend(loss_of, lengths[numbers], int(labels[numbers].sum()), rate), rate, {})

    for report in run_steps(job, accelerator, optimiser, order, bounds, lengths, take_step):
        on_report(report)


def scores(reader: Reader, teacher: Teacher) -> dict[str, float]:
    """For each domain that was held out, the percentage of its lines of which the plan and every role are right."""
    held_out = (domain for domain in lines.domains() if domain.name in lines.HELD_OUT)
    lessons = {
        one.name: [teacher.lesson_of(of_a_table(made_uniform(line, one)), one) for line in one.lines]
        for one in held_out
    }
    return {name: round(100 * float(np.mean(are_right(reader, own))), 1) for name, own in lessons.items()}


@torch.no_grad()
def are_right(reader: Reader, lessons: Sequence[Lesson]) -> list[bool]:
    results = []
    for batch in (lessons[start : start + BATCH] for start in range(0, len(lessons), BATCH)):
        roles, plans, keeps = (logits.argmax(1).numpy() for logits in reader.logits(batch, reader.states(batch)[0]))
        by_lesson = np.split(roles, np.cumsum([len(lesson.roles) for lesson in batch])[:-1])
        for lesson, own, plan, keeping in zip(batch, by_lesson, plans, keeps, strict=True):
            has_its_roles = ((own == lesson.roles) | (lesson.roles == NO_LABEL)).all()
            results.append(bool(has_its_roles and plan == lesson.plan and lesson.keeps in (keeping, NO_LABEL)))
    return results


if __name__ == "__main__":
    main(train)
