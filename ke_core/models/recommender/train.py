"""The trainer's entry for a recommender: `accelerate launch -m ke_core.models.recommender.train JOB`."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator

from ke_core.base.errors import InputError
from ke_core.lm import network
from ke_core.lm.job import SCRATCH, Report
from ke_core.lm.schedule import plan_steps, rate_factor
from ke_core.lm.train import main
from ke_core.lm.trainer import Optimiser, Step, run_steps
from ke_core.models.recommender.features import load_features
from ke_core.models.recommender.files import ENTITIES, FEATURES, Shape, read_entities, read_linked
from ke_core.models.recommender.history import ENT, RESERVE, History, Wording
from ke_core.models.recommender.job import RecommendJob
from ke_core.models.recommender.lessons import Stage, Teacher
from ke_core.models.recommender.linking import Linked
from ke_core.models.recommender.network import Network
from ke_core.models.recommender.sides import sides_of

SHORTCUT_DIALOGUES, MIN_SHORTCUT_STEPS = 64, 16
"""The most dialogues in a step, and the fewest steps in a pass."""


def train(job: RecommendJob, accelerator: Accelerator, on_report: Callable[[Report], None]) -> None:
    dialogues = read_linked(Path(job.dialogues_file), "train")
    model, histories = build(job, [one for one in dialogues if any(turn.is_reply for turn in one)])
    fit(job, model, histories, accelerator, on_report)
    if accelerator.is_main_process:
        accelerator.unwrap_model(model, keep_fp32_wrapper=False).cpu().save(Path(job.output_folder))
        for name in (ENTITIES, FEATURES):
            shutil.copyfile(Path(job.catalogue_folder, name), Path(job.output_folder, name))


def build(job: RecommendJob, dialogues: Sequence[Linked]) -> tuple[Network, list[History]]:
    catalogue = Path(job.catalogue_folder)
    pieces = (piece for dialogue in dialogues for turn in dialogue for piece in turn.pieces)
    base, tokenizer = network.load_base(job, (f" {piece} {piece.lower()}" for piece in pieces))
    if (context := network.context_tokens(base)) < 2 * RESERVE:
        raise InputError(f"model.base={job.base!r} reads {context} tokens, and a recommender needs {2 * RESERVE}.")
    wording, names, features = Wording(tokenizer), read_entities(catalogue, "name"), load_features(catalogue)
    histories = [History(dialogue, wording, context) for dialogue in dialogues]
    written = _written(histories, wording) if job.trim_vocabulary else range(len(tokenizer))
    shape = Shape(
        job.width,
        features.shape[1],
        job.shortcut_passes > 0,
        job.backward_history_tokens,
        types=sorted(set(read_entities(catalogue, "type"))),
        vocabulary=sorted({ENT, wording.end, *written}),
        mentions=[sorted({names[row] for turn in dialogue for row in turn.entities}) for dialogue in dialogues],
    )
    model = Network(base, tokenizer, shape, job.later_weight)
    model.entities.calibrate(features)
    model.stock(catalogue)
    model.word_vectors.requires_grad_(job.base in SCRATCH or not job.trim_vocabulary)
    return model, histories


def _written(histories: Sequence[History], wording: Wording) -> set[int]:
    tokens: set[int] = set()
    for history in histories:
        for turn in history.replies:
            reply = history.dialogue[turn]
            cuts = (sides_of(reply.pieces, mention, wording) or {} for mention in range(len(reply.entities)))
            tokens.update(history.texts[turn], *(side for sides in cuts for side in sides.values()))
    return tokens


def fit(
    job: RecommendJob,
    model: Network,
    histories: Sequence[History],
    accelerator: Accelerator,
    on_report: Callable[[Report], None],
) -> None:
    teacher = Teacher(model.wording, model.context, job.backward_history_tokens)
    lessons = ((teacher.lesson([history], stage) for history in histories) for stage in Stage)
    lengths, sizes = np.array([[(one.tokens, one.size) for one in of_stage] for of_stage in lessons]).transpose(2, 0, 1)
    plan = [(stage, *step) for stage in Stage for step in _plan(job, stage, lengths[stage], sizes[stage])]
    # A dialogue has a number in each stage, so that one order covers them all.
    order = np.concatenate([stage * len(histories) + dialogues for stage, dialogues, _ in plan])
    bounds = np.cumsum([0, *(len(dialogues) for _, dialogues, _ in plan)])
    optimiser = Optimiser(model, accelerator, job.micro_batch_tokens, job.momentum)

    def take_step(step: int, _: np.ndarray) -> Step:
        stage, dialogues, rate = plan[step - 1]

        def loss_of(wrapped: torch.nn.Module, part: np.ndarray) -> torch.Tensor:
            return wrapped(teacher.lesson([histories[number] for number in dialogues[part]], stage))

        loss = optimiser.descend(loss_of, lengths[stage, dialogues], int(sizes[stage, dialogues].sum()), rate)
        return Step(loss, rate, {})

    for report in run_steps(job, accelerator, optimiser, order, bounds, lengths.ravel(), take_step):
        on_report(report)


def _plan(job: RecommendJob, stage: Stage, lengths: np.ndarray, sizes: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Each step's dialogues and rate."""
    if stage == Stage.SHORTCUT:
        random, useful = np.random.default_rng(job.seed), np.flatnonzero(sizes)
        count = max(min(len(useful), MIN_SHORTCUT_STEPS), len(useful) // SHORTCUT_DIALOGUES)
        passes = job.shortcut_passes and max(job.shortcut_passes, job.min_steps // count)
        steps = [part for _ in range(passes) for part in np.array_split(random.permutation(useful), count)]
        job = replace(job, learning_rate=job.shortcut_learning_rate)
    elif stage == Stage.REVERSING and not job.backward_tokens:
        steps = []
    else:
        if stage == Stage.REVERSING:
            job = replace(job, tokens=job.backward_tokens, min_steps=max(1, job.min_steps // 2))
        order, bounds = plan_steps(lengths, len(lengths), job)
        steps = np.split(order, bounds[1:-1])
    return [(step, job.learning_rate * rate_factor(number, len(steps), job)) for number, step in enumerate(steps)]


if __name__ == "__main__":
    main(RecommendJob, train, in_stages=True)
