"""Several dialogues in one forward pass, none of them seeing another."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AttentionInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward

BY_DIALOGUE = "ke_by_dialogue"


def packed_logits(model: torch.nn.Module, sequences: Sequence[torch.Tensor], keep: torch.Tensor) -> torch.Tensor:
    """Logits at some places of the sequences laid end to end, computed as one row without padding."""
    device = next(model.parameters()).device
    lengths = [len(sequence) for sequence in sequences]
    # transformers keeps the sequences apart only if it is given no mask and no cache.
    return model(
        input_ids=torch.cat(list(sequences))[None].to(device),
        position_ids=torch.cat([torch.arange(length) for length in lengths])[None].to(device),
        logits_to_keep=keep.to(device),
        use_cache=False,
        dialogue_lengths=lengths,
    ).logits[0]


def padded_logits(model: torch.nn.Module, sequences: Sequence[torch.Tensor], keep: torch.Tensor) -> torch.Tensor:
    """The same logits the plain way, which is right for every causal model."""
    device = next(model.parameters()).device
    ids = pad_sequence(list(sequences), batch_first=True)
    places = torch.cat([row * ids.shape[1] + torch.arange(len(sequence)) for row, sequence in enumerate(sequences)])
    return model(input_ids=ids.to(device), use_cache=False).logits.flatten(0, 1)[places[keep].to(device)]


@torch.no_grad()
def prepare_packing(model: PreTrainedModel, device: torch.device) -> bool:
    """Whether the model can take packed rows. Some architectures leak between sequences without an error, so try."""
    model.eval()
    last, keep = torch.arange(1, 5), torch.arange(6, 10)
    plain = padded_logits(model, [last], torch.arange(4))
    stock = model.config._attn_implementation
    if device.type == "cpu" and stock == "sdpa" and not getattr(model.config, "sliding_window", None):
        AttentionInterface.register(BY_DIALOGUE, _attend_by_dialogue)
        model.set_attn_implementation(BY_DIALOGUE)
    try:
        one, other = (packed_logits(model, [torch.full([6], token), last], keep) for token in (5, 6))
        if one.shape == plain.shape and torch.equal(one, other) and torch.allclose(one, plain, atol=1e-3, rtol=1e-3):
            return True
    except (TypeError, ValueError):
        pass
    model.set_attn_implementation(stock)
    return False


def _attend_by_dialogue(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    dialogue_lengths: list[int],
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """On a CPU, a small call for each dialogue beats one masked call, which computes all the masked pairs too."""
    pieces = zip(*(states.split(dialogue_lengths, dim=2) for states in (query, key, value)), strict=True)
    return torch.cat([sdpa_attention_forward(module, *piece, None, **options)[0] for piece in pieces], dim=1), None
