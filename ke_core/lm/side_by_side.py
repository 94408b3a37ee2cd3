"""Training a narrow model on a CPU: each half of a step has a thread of its own.

torch's threads meet after every operation. Where those are small, one busy process makes them slower than one thread.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from accelerate import Accelerator

from ke_core.lm.schedule import split_by_tokens
from ke_core.lm.trainer import Optimiser, SummedLoss

PARTS = 2


class SideBySide(Optimiser):
    """With Muon, for one process, which it leaves with one thread. The loss needs a generator of its own."""

    def __init__(
        self, model: torch.nn.Module, accelerator: Accelerator, micro_batch_tokens: int, momentum: float, kind: Callable
    ) -> None:
        count = min(PARTS, torch.get_num_threads())
        self._threads = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,))
        torch.set_num_threads(1)
        super().__init__(model, accelerator, micro_batch_tokens, momentum, partial(kind, each=self._threads.map))

    def _find_gradients(self, loss_of: SummedLoss, lengths: np.ndarray, labels: int) -> torch.Tensor:
        def of_part(part: np.ndarray) -> tuple[torch.Tensor, ...]:
            loss = loss_of(self._model, part) / max(1, labels)
            return loss.detach(), *torch.autograd.grad(loss, self._weights, materialize_grads=True)

        parts = split_by_tokens(np.arange(len(lengths)), lengths, lengths.sum() // PARTS + 1)
        # They are added in order, so the weights do not depend on the number of threads.
        loss, *gradients = (sum(rest, first) for first, *rest in zip(*self._threads.map(of_part, parts), strict=True))
        for weight, gradient in zip(self._weights, gradients, strict=True):
            weight.grad = gradient.contiguous()
        return loss
