"""An imprinted model's replies, as transformers gives them, for a fraction of the work and without importing torch.

Most of its weights are zeros, most of its tokens are only ever read, and a slot's tokens cannot come unless it is due.
"""

import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from jinja2.sandbox import ImmutableSandboxedEnvironment
from ml_dtypes import bfloat16
from safetensors import SafetensorError
from safetensors.numpy import load_file
from threadpoolctl import ThreadpoolController
from tokenizers import Tokenizer

from ke_core.base.dialogue import Turn
from ke_core.base.errors import InputError
from ke_core.base.progress import progress_bar
from ke_core.lm import kernels
from ke_core.lm.mapped import EMBEDDINGS, EMBEDDINGS_FILE, embeddings_of
from ke_core.lm.prompt_batches import Prompt, batches, shared_length
from ke_core.lm.sparse_layers import Cache, Layer, Sparse, floats

MISMATCH = -(2.0**28)
"""In logits. A token that is this far from the slot that is due is never the likeliest."""
ROOM = 64
"""The tokens of a reply that a cache has room for at first."""
BLOCK = 128
"""Tokens that are scored together, unless their neighbours fill the same slot."""
CHUNK = 256
"""Tokens that pass the layers together, so that their states stay in the processor's cache."""
MAX_POSITIONS = 4096
THREADS = min(4, int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1))
"""Each decodes a batch of its own."""


def _stored(folder: Path) -> dict[str, np.ndarray]:
    """The bits of its bf16 tensors."""
    files = (path for path in folder.glob("*.safetensors") if path.name != EMBEDDINGS_FILE)
    tensors = {name: own for path in files for name, own in load_file(path).items()}
    return {name: own.view(np.uint16) for name, own in (tensors | {EMBEDDINGS: embeddings_of(folder)}).items()}


class SparseResponder:
    def __init__(self, folder: Path, max_reply_tokens: int) -> None:
        try:
            config = json.loads((folder / "config.json").read_bytes())
            tensors = _stored(folder)
            self._embeddings, self._norm = tensors[EMBEDDINGS], tensors["model.norm.weight"]
            self._tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8"))
            self._template = ImmutableSandboxedEnvironment().from_string((folder / "chat_template.jinja").read_text())
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise InputError(f"{folder}: the model's files are missing or damaged: {error}") from error
        self._layers, self._threads = list[Layer](), ThreadpoolController()
        rates = (config["rope_theta"] ** -np.arange(0, 1, 2 / config["head_dim"])).astype(np.float32)
        turns = np.arange(MAX_POSITIONS, dtype=np.float32)[:, None] * rates
        for prefix in (f"model.layers.{number}." for number in range(config["num_hidden_layers"])):
            own = {name[len(prefix) : -len(".weight")]: tensors[name] for name in tensors if name.startswith(prefix)}
            self._layers.append(Layer(own, turns, config["rms_norm_eps"]))
        self._slot, self._reply_tokens = slice(*config["slot_dimensions"]), config.get("reply_tokens", max_reply_tokens)
        self._idle_layers = config["reader_layers"] if "reply_openings" in config else 0
        """A compiled program never looks at what the reader makes of the reply's own tokens."""
        edges, self._end = config["written_tokens"], config["eos_token_id"]
        cuts = [cut for start, stop in pairwise(edges) for cut in range(start, stop, BLOCK)] + edges[-1:]
        alike = (list(own) for _, own in groupby(pairwise(cuts), lambda run: self._slot_of(*run).tolist()))
        self._runs = [(self._end, self._end + 1), *((own[0][0], own[-1][1]) for own in alike)]
        self._scorers = [Sparse(self._embeddings[slice(*run)], self._norm) for run in self._runs]
        self._slots = np.array([self._slot_of(*run) for run in self._runs])

    def embeddings(self, first: int, count: int) -> np.ndarray:
        return self._embeddings[first : first + count].view(bfloat16).copy()

    def overwrite(self, embeddings: Mapping[int, np.ndarray]) -> None:
        """Replace runs of tokens, each given by the number of its first."""
        for first, rows in embeddings.items():
            self._embeddings[first : first + len(rows)] = rows.view(np.uint16)
        for number, (start, stop) in enumerate(self._runs):
            if any(start <= first < stop for first in embeddings):
                self._scorers[number] = Sparse(self._embeddings[start:stop], self._norm)

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(f" {text}"))

    def reply(self, histories: Sequence[Sequence[Turn]], progress_label: str | None = None) -> list[str]:
        return [self.text_of(tokens) for tokens in self.generate(self.prompts(histories), progress_label)]

    def prompts(self, histories: Sequence[Sequence[Turn]]) -> list[Prompt]:
        texts = [self._template.render(messages=history, add_generation_prompt=True) for history in histories]
        return [tuple(encoded.ids) for encoded in self._tokenizer.encode_batch_fast(texts)]

    def text_of(self, tokens: Sequence[int]) -> str:
        return " ".join(self._tokenizer.decode(tokens).split())

    def generate(self, prompts: Sequence[Prompt], progress_label: str | None = None) -> list[list[int]]:
        replies: dict[Prompt, list[int]] = {}
        # The products are small. Beside any busy process, two threads take four times as long as one.
        with (
            self._threads.limit(limits=1, user_api="blas"),
            progress_bar(progress_label, total=len(set(prompts))) as bar,
            ThreadPoolExecutor(THREADS) as threads,
        ):
            planned = list(batches(prompts))
            for (_, batch), written in zip(
                planned, threads.map(lambda one: self._continue(*one), planned), strict=True
            ):
                replies.update(zip(batch, written, strict=True))
                bar.update(len(batch))
        return [replies[prompt] for prompt in prompts]

    def _slot_of(self, start: int, stop: int) -> np.ndarray:
        """What all of these tokens hold alike of the code of a slot."""
        slots = floats(self._embeddings[start:stop, self._slot])
        return slots[0] * (slots == slots[0]).all(0) * floats(self._norm[self._slot])

    def _continue(self, stem: Prompt, prompts: list[Prompt]) -> list[list[int]]:
        """What a prompt shares with the stem is read once."""
        lengths, shared = (np.array([of(prompt) for prompt in prompts]) for of in (len, partial(shared_length, stem)))
        if (room := lengths.max()) + self._reply_tokens > MAX_POSITIONS:
            raise InputError(f"A conversation of {room:,} tokens is longer than the model can read.")
        count, written = len(prompts), [list[int]() for _ in prompts]
        of_stem, owners, going = self._caches(1, len(stem)), np.arange(count), np.arange(count)
        self._read(np.array(stem, int), np.zeros(len(stem), int), np.arange(len(stem)), of_stem)
        caches = self._moved(of_stem, np.zeros(count, int), shared.max(), room := room + ROOM)
        tokens = np.concatenate([prompt[first:] for prompt, first in zip(prompts, shared, strict=True)])
        positions = np.concatenate([np.arange(*ends) for ends in zip(shared, lengths, strict=True)])
        states = self._read(tokens, np.repeat(owners, lengths - shared), positions, caches)
        for step in range(self._reply_tokens):
            goes_on = (tokens := self._likeliest(states)) != self._end
            if not goes_on.any():
                break
            going, owners, tokens = going[goes_on], owners[goes_on], tokens[goes_on]
            for number, token in zip(going, tokens.tolist(), strict=True):
                written[number].append(token)
            if lengths[going].max() + step == room:
                caches, owners, room = self._moved(caches, owners, room, 2 * room), np.arange(len(going)), 2 * room
            states = self._read(tokens, owners, lengths[going] + step, caches, self._idle_layers)
        return written

    def _caches(self, prompts: int, length: int) -> list[Cache]:
        return [Cache(layer, prompts, length) for layer in self._layers]

    def _moved(self, caches: list[Cache], owners: np.ndarray, kept: int, length: int) -> list[Cache]:
        """New ones, with so many tokens of these owners."""
        for new, old in zip(moved := self._caches(len(owners), length), caches, strict=True):
            new.take(old, owners, kept)
        return moved

    def _read(
        self, tokens: np.ndarray, owners: np.ndarray, positions: np.ndarray, caches: list[Cache], first_layer: int = 0
    ) -> np.ndarray:
        """Return the state of each owner's last token."""
        is_last, results = np.append(owners[1:] != owners[:-1], True), [floats(self._embeddings[:0])]
        for part in (slice(first, first + CHUNK) for first in range(0, len(tokens), CHUNK)):
            states = floats(self._embeddings[tokens[part]])
            for layer, cache in zip(self._layers[first_layer:], caches[first_layer:], strict=True):
                layer(states, owners[part], positions[part], cache)
            results.append(states[is_last[part]])
        last = np.concatenate(results)
        return last / self._layers[-1].sizes_of(last)[:, None]

    def _likeliest(self, states: np.ndarray) -> np.ndarray:
        tokens, best = np.zeros(len(states), int), np.full(len(states), -np.inf)
        are_due = self._slots @ states[:, self._slot].T > MISMATCH
        for number in np.flatnonzero(are_due.any(1)):
            kernels.prefer(states, are_due[number], self._scorers[number].matrix, *self._runs[number], tokens, best)
        return tokens
