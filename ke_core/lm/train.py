"""The trainer, run by `accelerate launch -m ke_core.lm.train JOB`. It reports as JSON lines on stdout."""

import json
import os
import shutil
import sys
import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
import transformers
from accelerate import Accelerator, PartialState
from accelerate.utils import set_seed

from ke_core.errors import InputError
from ke_core.lm import dataset, network
from ke_core.lm.encoding import Encoder
from ke_core.lm.job import OWNER_VARIABLE, REPORT_MARK, SCRATCH, Job
from ke_core.lm.loss import ReplyLoss
from ke_core.lm.packing import prepare_packing
from ke_core.lm.schedule import plan_steps, rate_factor, split_by_tokens

REPORT_STEPS = 10


def train(job: Job) -> None:
    device = PartialState(cpu=not torch.accelerator.is_available()).device
    bf16 = job.precision == "bf16" or (job.precision == "auto" and network.has_bf16(device))
    accelerator = Accelerator(mixed_precision="bf16" if bf16 else "no", cpu=device.type == "cpu")
    if job.processes not in (None, accelerator.num_processes):
        raise RuntimeError(f"accelerate started {accelerator.num_processes} processes instead of {job.processes}")
    set_seed(job.seed)

    model, tokenizer = network.load_base(job, dataset.texts(job))
    data, real_count = dataset.encode(job, Encoder(tokenizer), network.context_tokens(model))
    steps = plan_steps(data.lengths, real_count, job)

    head_tokens = np.unique(data.ids[data.is_reply]).astype(np.int64) if job.trim_vocabulary else None
    if head_tokens is not None:
        network.trim_head(model, torch.from_numpy(head_tokens), freeze_inputs=job.base != SCRATCH)
    loss = ReplyLoss(data, head_tokens, prepare_packing(model, device))
    _Loop(job, accelerator, model, loss, data.lengths).run(steps)

    if accelerator.is_main_process:
        model = accelerator.unwrap_model(model, keep_fp32_wrapper=False).cpu()
        if head_tokens is not None:
            network.restore_head(model, torch.from_numpy(head_tokens))
        network.save(model, tokenizer, Path(job.output_folder))
    accelerator.end_training()


class _Loop:
    def __init__(
        self, job: Job, accelerator: Accelerator, model: torch.nn.Module, loss: ReplyLoss, lengths: np.ndarray
    ) -> None:
        self._job, self._accelerator, self._loss, self._lengths = job, accelerator, loss, lengths
        weights = [weight for weight in model.to(accelerator.device).parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(weights, job.learning_rate, betas=(0.9, 0.98), weight_decay=0, fused=True)
        self._model, self._optimizer = accelerator.prepare(model.train(), optimizer)

    def run(self, steps: list[np.ndarray]) -> None:
        done = self._resume()
        tokens = np.cumsum([self._lengths[dialogues].sum() for dialogues in steps])
        losses = []
        for step, dialogues in enumerate(steps[done:], start=done + 1):
            rate = self._job.learning_rate * rate_factor(step - 1, len(steps), self._job)
            losses.append(self._step(dialogues, rate))
            if step % self._job.checkpoint_steps == 0 and step < len(steps):
                self._save_checkpoint(step)
            if step % REPORT_STEPS == 0 or step in (1, len(steps)):
                loss = self._accelerator.reduce(torch.stack(losses).mean(), "mean").item()
                losses.clear()
                if not np.isfinite(loss):
                    raise InputError(f"The loss is {loss} at step {step}. Lower train.learning_rate.")
                if self._accelerator.is_main_process:
                    _report(step=step, steps=len(steps), tokens=int(tokens[step - 1]), loss=loss, learning_rate=rate)

    def _step(self, dialogues: np.ndarray, rate: float) -> torch.Tensor:
        accelerator = self._accelerator
        mine = dialogues[accelerator.process_index :: accelerator.num_processes]
        # Gradients are averaged over processes; this weight makes that the mean over the whole step's reply tokens.
        weight = accelerator.num_processes / max(1, self._loss.reply_tokens(dialogues))
        if not len(mine):  # The others wait for a gradient from this process too.
            mine, weight = dialogues[:1], 0
        total = torch.zeros((), device=accelerator.device)
        parts = split_by_tokens(mine, self._lengths, self._job.micro_batch_tokens)
        for part in parts:
            with nullcontext() if part is parts[-1] else accelerator.no_sync(self._model):
                loss = self._loss(self._model, part) * weight
                accelerator.backward(loss)
            total += loss.detach()
        accelerator.clip_grad_norm_(self._model.parameters(), 1.0)
        self._optimizer.param_groups[0]["lr"] = rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        return total

    def _checkpoints(self) -> list[Path]:
        return sorted(Path(self._job.work_folder).glob("step-*"))

    def _resume(self) -> int:
        if not (checkpoints := self._checkpoints()):
            return 0
        self._accelerator.load_state(str(checkpoints[-1]))
        return int(checkpoints[-1].name.removeprefix("step-"))

    def _save_checkpoint(self, step: int) -> None:
        draft = Path(self._job.work_folder) / "partial"
        self._accelerator.save_state(str(draft), safe_serialization=False)
        self._accelerator.wait_for_everyone()
        if self._accelerator.is_main_process:
            draft.rename(draft.with_name(f"step-{step:09}"))
            for older in self._checkpoints()[:-1]:
                shutil.rmtree(older)
        self._accelerator.wait_for_everyone()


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
        train(Job.load(Path(sys.argv[1])))
    except InputError as error:
        _report(error=str(error))
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
