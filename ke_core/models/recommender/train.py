"""The trainer's entry for a recommender: `accelerate launch -m ke_core.models.recommender.train JOB`."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from accelerate import Accelerator

from ke_core.base.errors import InputError
from ke_core.lm import network
from ke_core.lm.job import SCRATCH, Job, OnReport
from ke_core.lm.schedule import plan_steps, rate_factor
from ke_core.lm.train import main
from ke_core.lm.trainer import Optimiser, Step, run_steps
from ke_core.models.recommender.features import load_features
from ke_core.models.recommender.files import ENTITIES, FEATURES, RecommenderConfig, read_entities, read_linked
from ke_core.models.recommender.history import ENT, RESERVE, History, TextCodec, sides_of
from ke_core.models.recommender.lessons import Stage, Teacher
from ke_core.models.recommender.linking import Linked
from ke_core.models.recommender.network import Network

if TYPE_CHECKING:
    from ke_core.base.settings import RecommendSettings

SHORTCUT_DIALOGUES, MIN_SHORTCUT_STEPS = 64, 16
"""The most dialogues in a step, and the fewest steps in a pass."""


def train(job: Job, accelerator: Accelerator, on_report: OnReport) -> None:
    dialogues = read_linked(Path(job.dialogues_file), "train")
    model, histories = build(job, [dialogue for dialogue in dialogues if any(turn.is_reply for turn in dialogue)])
    fit(job, model, histories, accelerator, on_report)
    if accelerator.is_main_process:
        accelerator.unwrap_model(model, keep_fp32_wrapper=False).cpu().save(Path(job.output_folder))
        for name in (ENTITIES, FEATURES):
            shutil.copyfile(Path(job.catalogue_folder, name), Path(job.output_folder, name))


def build(job: Job, dialogues: Sequence[Linked]) -> tuple[Network, list[History]]:
    catalogue = Path(job.catalogue_folder)
    pieces = (piece for dialogue in dialogues for turn in dialogue for piece in turn.pieces)
    base, tokenizer = network.load_base(job, (f" {piece} {piece.lower()}" for piece in pieces))
    if (context := network.context_tokens(base)) < 2 * RESERVE:
        raise InputError(
            f"model.base={job.model.base!r} reads {context} tokens, and a recommender needs {2 * RESERVE}."
        )
    wording, names, features = TextCodec(tokenizer), read_entities(catalogue, "name"), load_features(catalogue)
    histories = [History(dialogue, wording, context) for dialogue in dialogues]
    written = _written(histories, wording) if job.model.trim_vocabulary else range(len(tokenizer))
    shape = RecommenderConfig(
        _own(job).width,
        features.shape[1],
        _own(job).shortcut_passes > 0,
        _own(job).backward_history_tokens,
        types=sorted(set(read_entities(catalogue, "type"))),
        vocabulary=sorted({ENT, wording.end, *written}),
        mentions=[sorted({names[row] for turn in dialogue for row in turn.entities}) for dialogue in dialogues],
    )
    model = Network(base, tokenizer, shape, _own(job).later_weight)
    model.entities.calibrate(features)
    model.stock(catalogue)
    model.word_vectors.requires_grad_(job.model.base in SCRATCH or not job.model.trim_vocabulary)
    return model, histories


def _own(job: Job) -> "RecommendSettings":
    assert job.recommend
    return job.recommend


def _written(histories: Sequence[History], wording: TextCodec) -> set[int]:
    tokens: set[int] = set()
    for history in histories:
        for turn in history.replies:
            reply = history.dialogue[turn]
            cuts = (sides_of(reply.pieces, mention, wording) or {} for mention in range(len(reply.entities)))
            tokens.update(history.texts[turn], *(side for sides in cuts for side in sides.values()))
    return tokens


def fit(
    job: Job,
    model: Network,
    histories: Sequence[History],
    accelerator: Accelerator,
    on_report: OnReport,
) -> None:
    teacher = Teacher(model.wording, model.context, _own(job).backward_history_tokens)
    lessons = ((teacher.lesson([history], stage) for history in histories) for stage in Stage)
    lengths, sizes = np.array(
        [[(lesson.tokens, lesson.size) for lesson in of_stage] for of_stage in lessons]
    ).transpose(2, 0, 1)
    plan = [(stage, *step) for stage in Stage for step in _plan(job, stage, lengths[stage], sizes[stage])]
    # A dialogue has a number in each stage, so that one order covers them all.
    order = np.concatenate([stage * len(histories) + dialogues for stage, dialogues, _ in plan])
    bounds = np.cumsum([0, *(len(dialogues) for _, dialogues, _ in plan)])
    optimiser = Optimiser(model, accelerator, job.train.micro_batch_tokens, job.train.momentum)

    def take_step(step: int, _: np.ndarray) -> Step:
        stage, dialogues, rate = plan[step - 1]

        def loss_of(wrapped: torch.nn.Module, part: np.ndarray) -> torch.Tensor:
            return wrapped(teacher.lesson([histories[number] for number in dialogues[part]], stage))

        loss = optimiser.descend(loss_of, lengths[stage, dialogues], int(sizes[stage, dialogues].sum()), rate)
        return Step(loss, rate, {})

    for report in run_steps(job, accelerator, optimiser, order, bounds, lengths.ravel(), take_step):
        on_report(report)


def _plan(job: Job, stage: Stage, lengths: np.ndarray, sizes: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Each step's dialogues and rate."""
    if stage == Stage.SHORTCUT:
        rng, useful = np.random.default_rng(job.seed), np.flatnonzero(sizes)
        count = max(min(len(useful), MIN_SHORTCUT_STEPS), len(useful) // SHORTCUT_DIALOGUES)
        passes = _own(job).shortcut_passes and max(_own(job).shortcut_passes, job.train.min_steps // count)
        steps = [part for _ in range(passes) for part in np.array_split(rng.permutation(useful), count)]
        job = job.with_train(learning_rate=_own(job).shortcut_learning_rate)
    elif stage == Stage.REVERSING and not _own(job).backward_tokens:
        steps = []
    else:
        if stage == Stage.REVERSING:
            job = job.with_train(tokens=_own(job).backward_tokens, min_steps=max(1, job.train.min_steps // 2))
        order, bounds = plan_steps(lengths, len(lengths), job)
        steps = np.split(order, bounds[1:-1])
    return [(step, job.train.learning_rate * rate_factor(number, len(steps), job)) for number, step in enumerate(steps)]


if __name__ == "__main__":
    main(train, in_stages=True)
