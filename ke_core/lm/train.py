"""Fine-tuning. `accelerate launch -m ke_core.lm.train JOB` runs it, and it reports as JSON lines on stdout."""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import psutil
import torch
import transformers
from accelerate import Accelerator
from accelerate.utils import set_seed
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ke_core.base.errors import InputError, is_disk_full
from ke_core.lm import dataset, network
from ke_core.lm.encoding import Encoder, chain_dialogues
from ke_core.lm.job import OWNER_VARIABLE, REPORT_MARK, SCRATCH, Job, OnReport, Report
from ke_core.lm.name_tokens import add_name_tokens, names_to_add
from ke_core.lm.schedule import Steering, plan_steps, rate_factor, steering_steps
from ke_core.lm.trainer import Emphasis, Step, Trainer, make_accelerator, run_steps

Training = Callable[[Job, Accelerator, OnReport], None]


def fit(
    job: Job,
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    accelerator: Accelerator,
    on_report: OnReport,
) -> None:
    """Train the model in place, and leave it a standard one."""
    learnt = network.learnt_tokens(model) if job.tuning and job.model.trim_vocabulary else None
    add_name_tokens(model, tokenizer, names_to_add(job))
    encoder, context = Encoder(tokenizer), network.context_tokens(model)
    data = dataset.encode(job, encoder, context)
    if job.train.batch_replies:
        job = job.with_train(batch_tokens=round(job.train.batch_replies * data.tokens_per_reply))
    steering = Steering(job, encoder, context, data.real_count) if job.train.steering_rounds else None

    head_tokens = torch.from_numpy(data.reply_vocabulary) if job.model.trim_vocabulary else None
    if head_tokens is not None:
        head_tokens = head_tokens if learnt is None else network.admit_tokens(model, learnt, head_tokens)
        network.trim_head(model, head_tokens, freeze_inputs=job.model.base not in SCRATCH)
    attention = model.config._attn_implementation
    tuning = job.tuning
    if tuning and tuning.top_layers and not tuning.lora_rank:
        network.freeze_below(model, tuning.top_layers)
    with network.low_rank(model, tuning.lora_rank if tuning else 0):
        trimmed = None if head_tokens is None else head_tokens.numpy()
        emphasis = None
        if tuning and tuning.wording_weight < 1:
            emphasis = Emphasis(dataset.value_tokens(job, tokenizer), tuning.wording_weight)
        learner = Trainer(model, accelerator, trimmed, job.train.micro_batch_tokens, job.train.momentum, emphasis)
        for report in _run_steps(job, accelerator, learner, data, steering, context):
            on_report(report)
        accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    model.eval().set_attn_implementation(attention)
    if head_tokens is not None:
        network.restore_head(model, head_tokens)


def _run_steps(
    job: Job, accelerator: Accelerator, learner: Trainer, data: dataset.Dataset, steering: Steering | None, context: int
) -> Iterator[Report]:
    order, bounds = plan_steps(data.dialogues.lengths, data.real_count, job)
    steps = len(bounds) - 1
    rounds = steering_steps(steps, job.train.steering_rounds)

    def take_step(step: int, dialogues: np.ndarray) -> Step:
        rng, findings = np.random.default_rng([job.seed, step]), {}
        may_follow = data.self_contained[dialogues] & (rng.random(len(dialogues)) < job.train.chain_share)
        rate = job.train.learning_rate * rate_factor(step - 1, steps, job)
        loss = learner.step(chain_dialogues(data.dialogues.take(dialogues), may_follow, context), rate)
        if steering and step in rounds:
            known = steering.ask(learner.likelihoods)
            upcoming = slice(bounds[step], bounds[min(later for later in [*rounds, steps] if later > step)])
            order[upcoming] = steering.redraw(order[upcoming], known, rng)
            findings["steering_recall"] = 100 * float((known > 0.5).mean())
        return Step(loss, rate, findings)

    return run_steps(job, accelerator, learner, order, bounds, data.dialogues.lengths, take_step)


def train(job: Job, accelerator: Accelerator, on_report: OnReport) -> None:
    model, tokenizer = network.load_base(job, dataset.texts(job))
    fit(job, model, tokenizer, accelerator, on_report)
    if accelerator.is_main_process:
        network.save(model.cpu(), tokenizer, Path(job.output_folder))


def _train_and_exit(job: Job, training: Training, in_stages: bool) -> NoReturn:
    accelerator = make_accelerator(job.train.precision, in_stages)
    if job.processes not in (None, accelerator.num_processes):
        raise RuntimeError(f"accelerate started {accelerator.num_processes} processes instead of {job.processes}")
    set_seed(job.seed)
    training(job, accelerator, lambda report: _report(**report))
    accelerator.end_training()
    # Freeing the model can hang: torch holds the GIL while it waits for a gloo thread that needs it.
    os._exit(0)


def _report(**fields: Any) -> None:
    print(REPORT_MARK + json.dumps(fields), flush=True)


def _exit_with(owner: psutil.Process) -> None:
    owner.wait()
    os._exit(1)


def main(training: Training, in_stages: bool = False) -> None:
    if OWNER_VARIABLE in os.environ:
        # Each rank has its own process group, so nothing else ends it when the flow is killed.
        owner = psutil.Process(int(os.environ[OWNER_VARIABLE]))
        threading.Thread(target=_exit_with, args=[owner], daemon=True).start()
    transformers.logging.disable_progress_bar()
    try:
        _train_and_exit(Job.load(Path(sys.argv[1])), training, in_stages)
    except InputError as error:
        _report(error=str(error))
        sys.exit(error.exit_status)
    except Exception as error:
        if is_disk_full(error):  # Then the log cannot say so.
            _report(disk_full=True)
        raise


if __name__ == "__main__":
    main(train)
