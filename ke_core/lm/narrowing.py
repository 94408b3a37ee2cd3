"""The same replies for less work, where most weights are zeros and most tokens cannot come next."""

from itertools import pairwise

import torch
from transformers import PreTrainedModel

MISMATCH = -(2.0**28)
"""In logits. A token that is this far from the slot that is due is never the likeliest."""
MIN_RUN = 1500
"""Fewer tokens than this are not worth a product of their own."""


class Narrowed(torch.nn.Module):
    """Computes the rows of a matrix that hold anything, from the columns that do."""

    def __init__(self, weights: torch.Tensor) -> None:
        super().__init__()
        self._size, self._rows, self._columns = len(weights), _used(weights, 1), _used(weights, 0)
        self._kept = weights[self._rows][:, self._columns]

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        kept = torch.nn.functional.linear(states.index_select(-1, self._columns), self._kept)
        return kept.new_zeros((*kept.shape[:-1], self._size)).index_copy_(-1, self._rows, kept)


class WrittenTokens(torch.nn.Module):
    """An output layer that scores only the tokens that are written, and a slot's tokens only where it is due."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        config, weights = model.config, model.get_input_embeddings().weight.detach()
        first, *_, self._size = edges = config.written_tokens
        self._slot = slice(*config.slot_dimensions)
        cuts = {edge for run in pairwise(edges) if run[1] - run[0] >= MIN_RUN for edge in run}
        self._runs = []
        for start, stop in [
            (config.eos_token_id, config.eos_token_id + 1),
            *pairwise(sorted({first, self._size} | cuts)),
        ]:
            rows, columns = weights[start:stop], _used(weights[start:stop], 0)
            is_one_slot = bool((rows[:, self._slot] == rows[0, self._slot]).all())
            self._runs.append((slice(start, stop), columns, rows[:, columns], rows[0, self._slot] * is_one_slot))

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        flat = states.flatten(0, -2)
        logits = flat.new_full((len(flat), self._size), -torch.inf)
        for tokens, columns, weights, slot in self._runs:
            if len(due := (flat[:, self._slot] @ slot > MISMATCH).nonzero()[:, 0]):
                logits[due, tokens] = flat[due][:, columns] @ weights.T
        return logits.unflatten(0, states.shape[:-1])


def _used(weights: torch.Tensor, across: int) -> torch.Tensor:
    return weights.any(across).nonzero()[:, 0]


def is_imprinted(model: PreTrainedModel) -> bool:
    """Its configuration then gives the edges of the runs of tokens that it writes."""
    return hasattr(model.config, "slot_dimensions")


@torch.no_grad()
def narrow(model: PreTrainedModel) -> None:
    """The model must be on its device already."""
    if not is_imprinted(model):
        return
    for name, layer in list(model.base_model.named_modules()):
        if isinstance(layer, torch.nn.Linear):
            model.base_model.set_submodule(name, Narrowed(layer.weight))
    model.set_output_embeddings(WrittenTokens(model))
