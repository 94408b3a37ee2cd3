"""Muon: momentum whose matrices are made orthogonal. Narrow layers learn from fewer tokens with it than with AdamW.

torch's own computes in bf16 even where the processor only emulates that.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from ke_core.lm.hardware import has_bf16

MOMENTUM, ITERATIONS = 0.9, 4
LINEAR, CUBIC, QUINTIC = 3.4445, -4.775, 2.0315
"""Of the polynomial that drives every singular value toward 1."""
GAIN = 0.3
"""The root mean square of a step, in learning rates."""


class Muon(torch.optim.AdamW):
    """For `stacks` of square matrices of one size. The other weights get AdamW's steps. `each` is a kind of `map`."""

    def __init__(
        self, weights: Iterable[torch.Tensor], stacks: Iterable[torch.Tensor], each: Callable = map, **options: Any
    ) -> None:
        super().__init__(weights, **options)
        self._stacks, self._each = list(stacks), each

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        directions = []
        for stack in self._stacks:
            assert stack.grad is not None
            state = self.state[stack]
            state.setdefault("step", torch.zeros((), device=stack.device))  # AdamW looks for it in a checkpoint.
            momentum = state.setdefault("momentum", torch.zeros_like(stack)).lerp_(stack.grad, 1 - MOMENTUM)
            directions.append(stack.grad.lerp(momentum, MOMENTUM))
            stack.grad = None
        steps = torch.cat(list(self._each(_orthogonal, torch.cat(directions).chunk(2))))
        rate = self.param_groups[0]["lr"] * GAIN * steps.shape[1] ** 0.5
        for stack, step in zip(self._stacks, steps.split([len(stack) for stack in self._stacks]), strict=True):
            stack.sub_(step, alpha=rate)
        super().step()


def _orthogonal(matrices: torch.Tensor) -> torch.Tensor:
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    matrices = matrices.bfloat16() if has_bf16(matrices.device) else matrices
    for _ in range(ITERATIONS):
        square = matrices @ matrices.mT
        factor = torch.baddbmm(square, square, square, beta=CUBIC, alpha=QUINTIC)
        matrices = torch.baddbmm(matrices, factor, matrices, beta=LINEAR)
    return matrices
