"""The loop of any training: the loss, a step shared out over processes, checkpoints and reports."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, PartialState
from safetensors.torch import load_file, save_file
from torch.nn.functional import cross_entropy
from transformers import PreTrainedModel

from ke_core.base.errors import InputError
from ke_core.lm.encoding import Encoded
from ke_core.lm.hardware import has_bf16, usable_device
from ke_core.lm.job import Job, Report
from ke_core.lm.packing import packed_logits, padded_logits, prepare_packing, to_device
from ke_core.lm.schedule import split_by_tokens

MAX_GRADIENT_NORM = 1.0

SummedLoss = Callable[[torch.nn.Module, np.ndarray], torch.Tensor]
"""Takes the model, and the numbers of some of a step's dialogues."""
PATTERN = "step-*.safetensors"
REPORT_STEPS = 10


class Emphasis(NamedTuple):
    """The choice among the KB's tokens counts fully, and the rest of the loss by `wording_weight`.

    Weighting those tokens' whole loss would also make them likelier than words, and the model would babble values.
    """

    value_tokens: np.ndarray
    wording_weight: float


class ReplyLoss:
    def __init__(self, head_tokens: np.ndarray | None, packed: bool) -> None:
        """`head_tokens` are the sorted tokens of a trimmed output layer."""
        self._head_tokens = head_tokens
        self._logits = packed_logits if packed else padded_logits

    def __call__(self, model: torch.nn.Module, batch: Encoded, emphasis: Emphasis | None = None) -> torch.Tensor:
        """The cross-entropy of each reply token."""
        labelled = np.flatnonzero(batch.is_reply)
        targets = batch.ids[labelled]
        if self._head_tokens is not None:
            targets = np.searchsorted(self._head_tokens, targets).clip(max=len(self._head_tokens) - 1)
        logits = self._logits(model, batch.ids, batch.lengths, labelled - 1).float()
        labels = to_device(targets, logits.device)
        losses = cross_entropy(logits, labels, reduction="none")
        if emphasis is None:
            return losses
        vocabulary = np.arange(logits.shape[1]) if self._head_tokens is None else self._head_tokens
        is_value = to_device(np.isin(vocabulary, emphasis.value_tokens), logits.device).bool()
        among_values = cross_entropy(logits.masked_fill(~is_value, -1e9), labels, reduction="none") * is_value[labels]
        return torch.lerp(among_values, losses, emphasis.wording_weight)


def make_accelerator(precision: str, in_stages: bool = False) -> Accelerator:
    """`in_stages` says that a step may leave parts of the model unused."""
    device = PartialState(cpu=usable_device() == "cpu").device
    bf16 = precision == "bf16" or (precision == "auto" and has_bf16(device))
    sharing = DistributedDataParallelKwargs(find_unused_parameters=in_stages, broadcast_buffers=not in_stages)
    return Accelerator(mixed_precision="bf16" if bf16 else "no", cpu=device.type == "cpu", kwargs_handlers=[sharing])


class Optimiser:
    def __init__(
        self,
        model: torch.nn.Module,
        accelerator: Accelerator,
        micro_batch_tokens: int,
        momentum: float,
        kind: Callable[..., torch.optim.AdamW] = torch.optim.AdamW,
    ) -> None:
        self._accelerator, self._micro_batch_tokens = accelerator, micro_batch_tokens
        self._weights = [weight for weight in model.to(accelerator.device).parameters() if weight.requires_grad]
        optimizer = kind(self._weights, betas=(momentum, 0.98), weight_decay=0, fused=True)
        self._model, self._optimizer = accelerator.prepare(model.train(), optimizer)

    def descend(self, loss_of: SummedLoss, lengths: np.ndarray, labels: int, rate: float) -> torch.Tensor:
        """A step on dialogues of these lengths. Returns this process's part of the loss, without waiting for it."""
        loss = self._find_gradients(loss_of, lengths, labels)
        norm = torch.nn.utils.get_total_norm([weight.grad for weight in self._weights if weight.grad is not None])
        # The fused optimiser divides by this as it goes, which saves clipping its own pass over the gradients.
        self._optimizer.optimizer.grad_scale = (norm / MAX_GRADIENT_NORM).clamp(min=1)
        self._optimizer.param_groups[0]["lr"] = rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        return loss

    def _find_gradients(self, loss_of: SummedLoss, lengths: np.ndarray, labels: int) -> torch.Tensor:
        accelerator = self._accelerator
        # Gradients are averaged over processes; this weight makes that the mean over the whole step's labels.
        weight = accelerator.num_processes / max(1, labels)
        if not (parts := self._my_parts(lengths)):  # The others wait for a gradient from this process too.
            parts, weight = [np.arange(1)], 0
        total = torch.zeros((), device=accelerator.device)
        for part in parts:
            with nullcontext() if part is parts[-1] else accelerator.no_sync(self._model):
                loss = loss_of(self._model, part) * weight
                accelerator.backward(loss)
            total += loss.detach()
        return total

    def state(self) -> dict[str, torch.Tensor]:
        """The weights that learn, and the optimiser's moments. They are the same in every process."""
        moments = self._optimizer.optimizer.state
        return {
            f"{number}.{name}": tensor.detach().contiguous()
            for number, weight in enumerate(self._weights)
            for name, tensor in {"weight": weight, **moments.get(weight, {})}.items()
        }

    def load_state(self, state: dict[str, torch.Tensor]) -> None:
        moments: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
        for key, tensor in state.items():
            number, name = key.split(".")
            if name == "weight":
                self._weights[int(number)].detach().copy_(tensor)
            else:
                moments[int(number)][name] = tensor.clone()
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})

    def _my_parts(self, lengths: np.ndarray) -> list[np.ndarray]:
        mine = np.arange(self._accelerator.process_index, len(lengths), self._accelerator.num_processes)
        return split_by_tokens(mine, lengths, self._micro_batch_tokens) if len(mine) else []


class Trainer(Optimiser):
    """Of a causal LM, with the loss on its replies."""

    def __init__(
        self,
        model: PreTrainedModel,
        accelerator: Accelerator,
        head_tokens: np.ndarray | None,
        micro_batch_tokens: int,
        momentum: float,
        emphasis: Emphasis | None = None,
    ) -> None:
        """`head_tokens` are those of the model's output layer, if that is trimmed."""
        self._loss, self._emphasis = ReplyLoss(head_tokens, prepare_packing(model, accelerator.device)), emphasis
        super().__init__(model, accelerator, micro_batch_tokens, momentum)

    def step(self, batch: Encoded, rate: float) -> torch.Tensor:
        def loss_of(model: torch.nn.Module, part: np.ndarray) -> torch.Tensor:
            return self._loss(model, batch.take(part), self._emphasis).sum()

        return self.descend(loss_of, batch.lengths, int(batch.is_reply.sum()), rate)

    @torch.no_grad()
    def likelihoods(self, batch: Encoded) -> np.ndarray:
        """For each dialogue, the probability that the model gives its replies."""
        accelerator, losses = self._accelerator, torch.zeros(len(batch.lengths))
        model = accelerator.unwrap_model(self._model).eval()
        for part in self._my_parts(batch.lengths):
            dialogues = batch.take(part)
            owners = torch.from_numpy(np.repeat(part, dialogues.lengths)[dialogues.is_reply])
            losses.index_add_(0, owners, self._loss(model, dialogues).cpu())
        model.train()
        return accelerator.reduce(losses.to(accelerator.device), "sum").neg().exp().cpu().numpy()


def resume(optimiser: Optimiser, work: Path, order: np.ndarray) -> int:
    """Load the weights, the optimiser and `order`, which steering changes. Returns the number of steps done."""
    if not (saved := sorted(work.glob(PATTERN))):
        return 0
    state = load_file(saved[-1])
    order[:] = state.pop("order").numpy()
    optimiser.load_state(state)
    return int(saved[-1].stem.removeprefix("step-"))


def save(accelerator: Accelerator, optimiser: Optimiser, work: Path, order: np.ndarray, step: int) -> None:
    if accelerator.is_main_process:
        (scratch := work / "partial").mkdir(exist_ok=True)
        try:
            save_file(optimiser.state() | {"order": torch.from_numpy(order)}, scratch / "state")
            (scratch / "state").rename(work / PATTERN.replace("*", f"{step:09}"))
        finally:
            shutil.rmtree(scratch)
        for older in sorted(work.glob(PATTERN))[:-1]:
            older.unlink()
    accelerator.wait_for_everyone()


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
    done = resume(optimiser, work, order)
    tokens = int(lengths[order[: bounds[done]]].sum())
    for step in range(done + 1, steps + 1):
        # Dropout is seeded by the step, so that a checkpoint needs no generator's state.
        torch.manual_seed(hash((job.seed, step, accelerator.process_index)))
        dialogues = order[bounds[step - 1] : bounds[step]]
        tokens += int(lengths[dialogues].sum())
        last_loss, rate, findings = take_step(step, dialogues)
        losses.append(last_loss)
        if step % job.checkpoint_steps == 0 and step < steps:
            save(accelerator, optimiser, work, order, step)
        if findings or step % REPORT_STEPS == 0 or step in (1, steps):
            loss = accelerator.reduce(torch.stack(losses).mean(), "mean").item()
            losses.clear()
            if not np.isfinite(loss):
                raise InputError(f"The loss is {loss} at step {step}. Lower the learning rate.")
            if accelerator.is_main_process:
                yield findings | {"step": step, "steps": steps, "tokens": tokens, "loss": loss, "learning_rate": rate}
