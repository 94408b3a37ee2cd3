"""Attention within each dialogue of a packed row. transformers calls these in place of its own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

IN_GROUPS = "ke_in_groups"
SIDE_BY_SIDE = "ke_side_by_side"
GROUP_TOKENS = 128
SHAPE_STEP = 16  # The CPU's kernels are compiled for each shape, so there should be few.


@dataclass(frozen=True)
class Layout:
    lengths: list[int]
    padded_places: torch.Tensor
    """Where each token would stand if each dialogue had a padded row."""

    @cached_property
    def groups(self) -> list[tuple[int, torch.Tensor]]:
        """Runs of neighbouring dialogues: their tokens, and an additive mask that keeps them apart."""
        runs: list[list[int]] = []
        for length in self.lengths:
            if not runs or sum(runs[-1]) + length > GROUP_TOKENS:
                runs.append([])
            runs[-1].append(length)
        return [(sum(run), _mask([*run, -sum(run) % SHAPE_STEP])) for run in runs]


def _mask(lengths: list[int]) -> torch.Tensor:
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return torch.from_numpy(np.where(np.tril(owners[:, None] == owners), 0, -np.inf).astype(np.float32))


def _in_groups(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    layout: Layout,
    scaling: float | None = None,
    dropout: float = 0,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """For a CPU: small plain products. Its fused kernel is slow to differentiate, and one mask wastes most pairs."""
    if (shared := query.shape[1] // key.shape[1]) > 1:
        key, value = key.repeat_interleave(shared, 1), value.repeat_interleave(shared, 1)
    sizes, attended = [size for size, _ in layout.groups], []
    pieces = (states.squeeze(0).transpose(0, 1).split(sizes) for states in (query, key, value))
    for (size, mask), *group in zip(layout.groups, *pieces, strict=True):
        queries, keys, values = (pad(one.transpose(0, 1), (0, 0, 0, len(mask) - size)) for one in group)
        scores = torch.baddbmm(mask.to(queries.dtype), queries, keys.mT, alpha=scaling or query.shape[-1] ** -0.5)
        weights = torch.nn.functional.dropout(scores.softmax(-1), dropout)
        attended.append((weights @ values)[:, :size].transpose(0, 1))
    return torch.cat(attended)[None], None


def _side_by_side(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    layout: Layout,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """For a GPU: one causal call on padded rows. It needs no mask, so flash attention can take it."""
    grid = len(layout.lengths), max(layout.lengths)

    def padded(states: torch.Tensor) -> torch.Tensor:
        tokens = states.squeeze(0).transpose(0, 1)
        rows = tokens.new_zeros(grid[0] * grid[1], *tokens.shape[1:]).index_copy(0, layout.padded_places, tokens)
        return rows.unflatten(0, grid).transpose(1, 2)

    attended, _ = sdpa_attention_forward(module, padded(query), padded(key), padded(value), None, **options)
    return attended.flatten(0, 1).index_select(0, layout.padded_places)[None], None


AttentionInterface.register(IN_GROUPS, _in_groups)
AttentionInterface.register(SIDE_BY_SIDE, _side_by_side)
