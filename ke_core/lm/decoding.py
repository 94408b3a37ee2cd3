"""Replies from a trained model: greedy, batched and cached. The model sees the history and nothing else."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, DynamicLayer, PreTrainedModel
from transformers.pytorch_utils import Conv1D

from ke_core.base.dialogue import Turn
from ke_core.base.progress import progress_bar
from ke_core.lm.encoding import Encoder
from ke_core.lm.hardware import has_bf16, usable_device
from ke_core.lm.network import Loaded, context_tokens, load
from ke_core.lm.schedule import split_by_tokens

Prompt = tuple[int, ...]

PASS_TOKENS = 1024
BATCH_SIZE = 64
WINDOW_TOKENS = 16_384
"""Of the prompts whose keys and values are in memory at once."""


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
            rows = [state.transpose(0, 1)[: len(prompt) - 1] for state, prompt in zip(states, prompts, strict=True)]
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


class Responder:
    def __init__(self, model: Path | Loaded, max_reply_tokens: int, bf16: bool = True) -> None:
        """`bf16` applies where the hardware has it. A near tie between two tokens may then fall the other way."""
        self._model, self._tokenizer = load(model) if isinstance(model, Path) else model
        self._model.to(usable_device())
        self._bf16 = bf16 and has_bf16(self._model.device)
        for layer in self._model.modules():
            if self._bf16 and isinstance(layer, torch.nn.Linear | Conv1D):
                # Once, instead of by autocast at each token. New parameters, so that tied embeddings keep their type.
                layer.weight = torch.nn.Parameter(layer.weight.bfloat16())
        self._encoder = Encoder(self._tokenizer)
        self._reply_tokens = min(max_reply_tokens, context_tokens(self._model) // 2)

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer(text.lower(), verbose=False)["input_ids"])

    def reply(self, histories: Sequence[Sequence[Turn]], progress_label: str | None = None) -> list[str]:
        room = context_tokens(self._model) - self._reply_tokens
        prompts = [tuple(self._encoder.prompt(history, room)) for history in histories]
        distinct = list(dict.fromkeys(prompts))
        replies: dict[Prompt, str] = {}
        with (
            progress_bar(progress_label, total=len(distinct)) as bar,
            torch.autocast(self._model.device.type, torch.bfloat16, enabled=self._bf16),
            torch.inference_mode(),
        ):
            for batch, cache in self._batches(distinct) if distinct else []:
                replies.update(zip(batch, self._continue(batch, cache), strict=True))
                bar.update(len(batch))
        return [replies[prompt] for prompt in prompts]

    def _batches(self, prompts: list[Prompt]) -> Iterator[tuple[list[Prompt], DynamicCache | None]]:
        """Prompts of like length, with the cache of all but their last tokens."""
        for window in split_by_tokens(np.arange(len(prompts)), np.array(list(map(len, prompts))), WINDOW_TOKENS):
            by_length = sorted((prompts[index] for index in window), key=len)
            prefill = Prefill(self._model, by_length) if can_prefill(self._model) else None
            for start in range(0, len(by_length), BATCH_SIZE):
                batch = by_length[start : start + BATCH_SIZE]
                yield batch, prefill.cache(batch) if prefill else None

    def _continue(self, prompts: list[Prompt], cache: DynamicCache | None) -> list[str]:
        """Unlike `generate`, a finished reply leaves the batch, so one that rambles does not hold up the rest."""
        padded = self._tokenizer.pad(
            {"input_ids": list(map(list, prompts))}, padding_side="left", return_tensors="pt", verbose=False
        ).to(self._model.device)
        ids, mask = padded["input_ids"][:, 0 if cache is None else -1 :], padded["attention_mask"]
        written: list[list[int]] = [[] for _ in prompts]
        open_replies = written
        for _ in range(self._reply_tokens):
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            output = self._model(
                input_ids=ids,
                attention_mask=mask,
                position_ids=positions,
                cache=cache,
                use_cache=True,
                logits_to_keep=1,
            )
            tokens, cache = output.logits[:, -1].argmax(-1), output.cache
            going = (tokens != self._tokenizer.eos_token_id).nonzero()[:, 0]
            if not len(going):
                break
            if len(going) < len(tokens):
                open_replies = [open_replies[index] for index in going.tolist()]
                cache.reorder_cache(going)
            ids, mask = tokens[going, None], torch.nn.functional.pad(mask[going], (0, 1), value=1)
            for reply, token in zip(open_replies, ids[:, 0].tolist(), strict=True):
                reply.append(token)
        return [
            " ".join(self._tokenizer.decode(reply, clean_up_tokenization_spaces=False).split()) for reply in written
        ]
