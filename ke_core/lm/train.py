"""The trainer, run by `accelerate launch -m ke_core.lm.train JOB`. It reports as JSON lines on stdout."""

import json
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import psutil
import torch
import transformers
from accelerate import Accelerator
from accelerate.utils import set_seed

from ke_core.errors import InputError
from ke_core.lm import checkpoints, dataset, network
from ke_core.lm.chaining import chain_dialogues
from ke_core.lm.encoding import Encoder
from ke_core.lm.job import OWNER_VARIABLE, REPORT_MARK, SCRATCH, Job
from ke_core.lm.learner import Learner, make_accelerator
from ke_core.lm.name_tokens import add_name_tokens, names_to_add
from ke_core.lm.schedule import plan_steps, rate_factor
from ke_core.lm.steering import Steering, steering_steps

REPORT_STEPS = 10


def train_and_exit(job: Job) -> NoReturn:
    accelerator = make_accelerator(job.precision)
    if job.processes not in (None, accelerator.num_processes):
        raise RuntimeError(f"accelerate started {accelerator.num_processes} processes instead of {job.processes}")
    set_seed(job.seed)

    model, tokenizer = network.load_base(job, dataset.texts(job))
    add_name_tokens(model, tokenizer, names_to_add(job))
    encoder, context = Encoder(tokenizer), network.context_tokens(model)
    data = dataset.encode(job, encoder, context)
    steering = Steering(job, encoder, context, data.real_count) if job.steering_rounds else None

    head_tokens = data.reply_vocabulary if job.trim_vocabulary else None
    if head_tokens is not None:
        network.trim_head(model, torch.from_numpy(head_tokens), freeze_inputs=job.base not in SCRATCH)
    learner = Learner(model, accelerator, head_tokens, job.micro_batch_tokens, job.momentum)
    for report in _run_steps(job, accelerator, learner, data, steering, context):
        if accelerator.is_main_process:
            _report(**report)

    if accelerator.is_main_process:
        model = accelerator.unwrap_model(model, keep_fp32_wrapper=False).cpu()
        if head_tokens is not None:
            network.restore_head(model, torch.from_numpy(head_tokens))
        network.save(model, tokenizer, Path(job.output_folder))
    accelerator.end_training()
    # Freeing the model can hang: torch holds the GIL while it waits for a gloo thread that needs it.
    os._exit(0)


def _run_steps(
    job: Job, accelerator: Accelerator, learner: Learner, data: dataset.Dataset, steering: Steering | None, context: int
) -> Iterator[dict[str, float]]:
    order, bounds = plan_steps(data.dialogues.lengths, data.real_count, job)
    steps, work, losses = len(bounds) - 1, Path(job.work_folder), []
    rounds = steering_steps(steps, job.steering_rounds)
    done = checkpoints.resume(accelerator, work, order)
    tokens = int(data.dialogues.lengths[order[: bounds[done]]].sum())
    for step in range(done + 1, steps + 1):
        random, report = np.random.default_rng([job.seed, step]), {}
        dialogues = order[bounds[step - 1] : bounds[step]]
        batch = data.dialogues.take(dialogues)
        may_follow = data.self_contained[dialogues] & (random.random(len(dialogues)) < job.chain_share)
        rate = job.learning_rate * rate_factor(step - 1, steps, job)
        losses.append(learner.step(chain_dialogues(batch, may_follow, context), rate))
        tokens += len(batch.ids)
        if steering and step in rounds:
            known = steering.ask(learner.likelihoods)
            upcoming = slice(bounds[step], bounds[min(later for later in [*rounds, steps] if later > step)])
            order[upcoming] = steering.redraw(order[upcoming], known, random)
            report["steering_recall"] = 100 * float((known > 0.5).mean())
        if step % job.checkpoint_steps == 0 and step < steps:
            checkpoints.save(accelerator, work, order, step)
        if report or step % REPORT_STEPS == 0 or step in (1, steps):
            loss = accelerator.reduce(torch.stack(losses).mean(), "mean").item()
            losses.clear()
            if not np.isfinite(loss):
                raise InputError(f"The loss is {loss} at step {step}. Lower train.learning_rate.")
            yield report | {"step": step, "steps": steps, "tokens": tokens, "loss": loss, "learning_rate": rate}


def _report(**fields: Any) -> None:
    print(REPORT_MARK + json.dumps(fields), flush=True)


def _exit_with(owner: psutil.Process) -> None:
    owner.wait()
    os._exit(1)


def main() -> None:
    if OWNER_VARIABLE in os.environ:
        # Each rank has its own process group, so nothing else ends it when the flow is killed.
        owner = psutil.Process(int(os.environ[OWNER_VARIABLE]))
        threading.Thread(target=_exit_with, args=[owner], daemon=True).start()
    transformers.logging.disable_progress_bar()
    try:
        train_and_exit(Job.load(Path(sys.argv[1])))
    except InputError as error:
        _report(error=str(error))
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
