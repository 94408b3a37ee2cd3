"""Several dialogues in one forward pass, with attention that keeps them apart."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad
from transformers import AttentionInterface, PreTrainedModel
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


def to_device(numbers: np.ndarray, device: torch.device) -> torch.Tensor:
    tensor = torch.tensor(numbers, dtype=torch.long)
    # From pinned memory, the host does not wait for the GPU. On other devices, not waiting can corrupt the copy.
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def packed_logits(model: torch.nn.Module, ids: np.ndarray, lengths: np.ndarray, keep: np.ndarray) -> torch.Tensor:
    """Logits at some places of the sequences laid end to end, computed as one row."""
    device = next(model.parameters()).device
    kept = len(keep)
    if filler := -len(ids) % SHAPE_STEP:
        ids, lengths = np.pad(ids, (0, filler)), np.append(lengths, filler)
    keep = np.pad(keep, (0, -kept % SHAPE_STEP))
    rows, positions = _coordinates(lengths)
    # transformers keeps the sequences apart only if it is given no mask and no cache.
    return model(
        input_ids=to_device(ids, device)[None],
        position_ids=to_device(positions, device)[None],
        logits_to_keep=to_device(keep, device),
        use_cache=False,
        layout=Layout(lengths.tolist(), to_device(rows * lengths.max() + positions, device)),
    ).logits[0, :kept]


def padded_logits(model: torch.nn.Module, ids: np.ndarray, lengths: np.ndarray, keep: np.ndarray) -> torch.Tensor:
    """The same logits the plain way, which is right for every causal model."""
    device = next(model.parameters()).device
    rows, positions = _coordinates(lengths)
    padded = np.zeros((len(lengths), lengths.max()), np.int64)
    padded[rows, positions] = ids
    logits = model(input_ids=to_device(padded, device), use_cache=False).logits
    return logits[to_device(rows[keep], device), to_device(positions[keep], device)]


@torch.no_grad()
def prepare_packing(model: PreTrainedModel, device: torch.device) -> bool:
    """Whether the model can take packed rows. Some architectures leak between sequences without an error, so try."""
    model.eval()
    last, lengths, keep = np.arange(1, 5), np.array([6, 4]), np.arange(6, 10)
    plain = padded_logits(model, last, lengths[1:], np.arange(4))
    stock = model.config._attn_implementation
    if stock == "sdpa" and not getattr(model.config, "sliding_window", None):
        model.set_attn_implementation(IN_GROUPS if device.type == "cpu" else SIDE_BY_SIDE)
    try:
        first, other = (packed_logits(model, np.array([token] * 6 + [*last]), lengths, keep) for token in (5, 6))
        if (
            first.shape == plain.shape
            and torch.equal(first, other)
            and torch.allclose(first, plain, atol=1e-3, rtol=1e-3)
        ):
            return True
    except (TypeError, ValueError):
        pass
    model.set_attn_implementation(stock)
    return False


def _coordinates(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each token's sequence, and its position there."""
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
