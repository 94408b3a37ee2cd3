"""Several dialogues in one forward pass, none of them seeing another."""

import numpy as np
import torch
from transformers import PreTrainedModel

from ke_core.lm.attention import IN_GROUPS, SHAPE_STEP, SIDE_BY_SIDE, Layout


def to_device(numbers: np.ndarray, device: torch.device) -> torch.Tensor:
    tensor = torch.tensor(numbers, dtype=torch.long)
    # From pinned memory, the host does not wait for the GPU.
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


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
        one, other = (packed_logits(model, np.array([token] * 6 + [*last]), lengths, keep) for token in (5, 6))
        if one.shape == plain.shape and torch.equal(one, other) and torch.allclose(one, plain, atol=1e-3, rtol=1e-3):
            return True
    except (TypeError, ValueError):
        pass
    model.set_attn_implementation(stock)
    return False


def _coordinates(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each token's sequence, and its position there."""
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
