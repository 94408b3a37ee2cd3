"""A model with its optimiser: one training step, shared out over processes and forward passes."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, PartialState
from transformers import PreTrainedModel

from ke_core.lm import network
from ke_core.lm.encoding import Encoded
from ke_core.lm.loss import Emphasis, ReplyLoss
from ke_core.lm.packing import prepare_packing
from ke_core.lm.schedule import split_by_tokens

MAX_GRADIENT_NORM = 1.0

SummedLoss = Callable[[torch.nn.Module, np.ndarray], torch.Tensor]
"""Takes the model, and the numbers of some of a step's dialogues."""


def make_accelerator(precision: str, in_stages: bool = False) -> Accelerator:
    """`in_stages` says that a step may leave parts of the model unused."""
    device = PartialState(cpu=not torch.accelerator.is_available()).device
    bf16 = precision == "bf16" or (precision == "auto" and network.has_bf16(device))
    sharing = DistributedDataParallelKwargs(find_unused_parameters=in_stages, broadcast_buffers=not in_stages)
    return Accelerator(mixed_precision="bf16" if bf16 else "no", cpu=device.type == "cpu", kwargs_handlers=[sharing])


class Optimiser:
    def __init__(
        self, model: torch.nn.Module, accelerator: Accelerator, micro_batch_tokens: int, momentum: float
    ) -> None:
        self._accelerator, self._micro_batch_tokens = accelerator, micro_batch_tokens
        self._weights = [weight for weight in model.to(accelerator.device).parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(self._weights, betas=(momentum, 0.98), weight_decay=0, fused=True)
        self._model, self._optimizer = accelerator.prepare(model.train(), optimizer)

    def descend(self, loss_of: SummedLoss, lengths: np.ndarray, labels: int, rate: float) -> torch.Tensor:
        """A step on dialogues of these lengths. Returns this process's part of the loss, without waiting for it."""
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
        norm = torch.nn.utils.get_total_norm([weight.grad for weight in self._weights if weight.grad is not None])
        # The fused optimiser divides by this as it goes, which saves clipping its own pass over the gradients.
        self._optimizer.optimizer.grad_scale = (norm / MAX_GRADIENT_NORM).clamp(min=1)
        self._optimizer.param_groups[0]["lr"] = rate
        self._optimizer.step()
        self._optimizer.zero_grad()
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


class Learner(Optimiser):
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
