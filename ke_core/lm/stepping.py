"""The loop of any training: resuming, taking steps, saving checkpoints and reporting."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from accelerate import Accelerator

from ke_core.errors import InputError
from ke_core.lm import checkpoints
from ke_core.lm.job import Job, Report
from ke_core.lm.learner import Optimiser

REPORT_STEPS = 10


class Step(NamedTuple):
    loss: torch.Tensor
    rate: float
    findings: Report


def run_steps(
    job: Job,
    accelerator: Accelerator,
    optimiser: Optimiser,
    order: np.ndarray,
    bounds: np.ndarray,
    lengths: np.ndarray,
    take_step: Callable[[int, np.ndarray], Step],
) -> Iterator[Report]:
    """`take_step` gets a step's number, from 1, and its dialogues. Only the main process has reports."""
    steps, work, losses = len(bounds) - 1, Path(job.work_folder), []
    done = checkpoints.resume(optimiser, work, order)
    tokens = int(lengths[order[: bounds[done]]].sum())
    for step in range(done + 1, steps + 1):
        # Dropout is seeded by the step, so that a checkpoint needs no generator's state.
        torch.manual_seed(hash((job.seed, step, accelerator.process_index)))
        dialogues = order[bounds[step - 1] : bounds[step]]
        tokens += int(lengths[dialogues].sum())
        last_loss, rate, findings = take_step(step, dialogues)
        losses.append(last_loss)
        if step % job.checkpoint_steps == 0 and step < steps:
            checkpoints.save(accelerator, optimiser, work, order, step)
        if findings or step % REPORT_STEPS == 0 or step in (1, steps):
            loss = accelerator.reduce(torch.stack(losses).mean(), "mean").item()
            losses.clear()
            if not np.isfinite(loss):
                raise InputError(f"The loss is {loss} at step {step}. Lower the learning rate.")
            if accelerator.is_main_process:
                yield findings | {"step": step, "steps": steps, "tokens": tokens, "loss": loss, "learning_rate": rate}
