"""Reading prompts ahead of decoding. One that starts another, as a dialogue's earlier turns do, costs nothing."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, DynamicLayer, PreTrainedModel

from ke_core.lm.schedule import split_by_tokens

Prompt = tuple[int, ...]

PASS_TOKENS = 1024


def can_prefill(model: PreTrainedModel) -> bool:
    """Whether its cache keeps every token. A sliding window or a recurrent state cannot be cut back to a prefix."""
    return {type(layer) for layer in DynamicCache(config=model.config).layers} == {DynamicLayer}


class Prefill:
    def __init__(self, model: PreTrainedModel, prompts: Sequence[Prompt]) -> None:
        self._trunks = _trunks(prompts)
        self._states: dict[Prompt, list[tuple[torch.Tensor, torch.Tensor]]] = {}
        trunks = sorted(set(self._trunks.values()), key=len)
        for part in split_by_tokens(np.arange(len(trunks)), np.array(list(map(len, trunks))), PASS_TOKENS):
            ids = pad_sequence([torch.tensor(trunks[index]) for index in part], batch_first=True).to(model.device)
            cache = model(input_ids=ids, use_cache=True, logits_to_keep=1).cache
            for row, index in enumerate(part):
                self._states[trunks[index]] = [(layer.keys[row], layer.values[row]) for layer in cache.layers]

    def cache(self, prompts: Sequence[Prompt]) -> DynamicCache:
        """Of all but the last token of each prompt, padded on the left."""

        def padded(states: Sequence[torch.Tensor]) -> torch.Tensor:
            rows = [one.transpose(0, 1)[: len(prompt) - 1] for one, prompt in zip(states, prompts, strict=True)]
            return pad_sequence(rows, batch_first=True, padding_side="left").transpose(1, 2)

        layers = zip(*(self._states[self._trunks[prompt]] for prompt in prompts), strict=True)
        return DynamicCache(tuple(map(padded, zip(*layer, strict=True))) for layer in layers)


def _trunks(prompts: Sequence[Prompt]) -> dict[Prompt, Prompt]:
    """For each prompt, one that starts with it and starts no other."""
    trunks: dict[Prompt, Prompt] = {}
    trunk: Prompt = ()
    for prompt in sorted(prompts, reverse=True):  # Each then comes right after its continuations.
        if trunk[: len(prompt)] != prompt:
            trunk = prompt
        trunks[prompt] = trunk
    return trunks
