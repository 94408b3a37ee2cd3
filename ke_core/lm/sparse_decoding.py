"""An imprinted model's replies, as transformers gives them, for a fraction of the work and without importing torch.

Most of its weights are zeros, most of its tokens are only ever read, and a slot's tokens cannot come unless it is due.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from jinja2.sandbox import ImmutableSandboxedEnvironment
from safetensors import SafetensorError, deserialize
from threadpoolctl import ThreadpoolController
from tokenizers import Tokenizer

from ke_core.base.dialogue import Turn
from ke_core.base.errors import InputError
from ke_core.base.progress import progress_bar
from ke_core.lm.prompt_batches import Prompt, batches, shared_length

MISMATCH = -(2.0**28)
"""In logits. A token that is this far from the slot that is due is never the likeliest."""
MIN_RUN = 1500
"""Fewer tokens than this are not worth a product of their own."""
FAINTEST = -40
"""Attention this far below the strongest counts as none, since tiny floats are slow."""

Caches = dict[int, np.ndarray]
"""Each layer's keys and values."""


def _stored(folder: Path) -> dict[str, np.ndarray]:
    """The bits of its bf16 tensors. The library that gives numpy this type takes longer to import than a reply."""
    return {
        name: np.frombuffer(tensor["data"], np.uint16).reshape(tensor["shape"])
        for path in folder.glob("*.safetensors")
        for name, tensor in deserialize(path.read_bytes())
    }


def _floats(bits: np.ndarray) -> np.ndarray:
    return np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)


def _used(weights: np.ndarray, across: int) -> np.ndarray:
    return np.flatnonzero(np.bitwise_or.reduce(weights, across) & 0x7FFF)


class Narrowed:
    """Some rows of a matrix, and of them the columns that hold anything."""

    def __init__(self, rows: np.ndarray) -> None:
        self._columns = _used(rows, 0)
        self._weights = _floats(rows.take(self._columns, 1)).T

    def __call__(self, states: np.ndarray) -> np.ndarray:
        return states.take(self._columns, -1) @ self._weights


class Layer:
    """A Llama layer, with only the heads and the neurons that add to the state."""

    def __init__(self, weights: Mapping[str, np.ndarray], head_size: int) -> None:
        attended, narrowing = weights["self_attn.o_proj"], weights["mlp.down_proj"]
        heads, neurons = np.unique(_used(attended, 0) // head_size), _used(narrowing, 0)
        inner = (heads[:, None] * head_size + np.arange(head_size)).ravel()
        self.heads = len(heads)
        self.attending = Narrowed(np.vstack([weights[f"self_attn.{part}_proj"][inner] for part in "qkv"]))
        self.widening = Narrowed(np.vstack([weights[f"mlp.{part}_proj"][neurons] for part in ("gate", "up")]))
        self.targets = _used(attended, 1), _used(narrowing, 1)
        self.outputs = Narrowed(attended[self.targets[0]][:, inner]), Narrowed(narrowing[self.targets[1]][:, neurons])
        self.norms = [_floats(weights[f"{part}_layernorm"]) for part in ("input", "post_attention")]


class SparseResponder:
    def __init__(self, folder: Path, max_reply_tokens: int) -> None:
        try:
            self._config = config = json.loads((folder / "config.json").read_bytes())
            tensors = _stored(folder)
            self._embeddings, self._norm = tensors["model.embed_tokens.weight"], _floats(tensors["model.norm.weight"])
            self._tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8"))
            self._template = ImmutableSandboxedEnvironment().from_string((folder / "chat_template.jinja").read_text())
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise InputError(f"{folder}: the model's files are missing or damaged: {error}") from error
        self._layers, self._threads = [], ThreadpoolController()
        for prefix in (f"model.layers.{number}." for number in range(config["num_hidden_layers"])):
            own = {name[len(prefix) : -len(".weight")]: tensors[name] for name in tensors if name.startswith(prefix)}
            self._layers.append(Layer(own, config["head_dim"]))
        self._turns = (config["rope_theta"] ** -np.arange(0, 1, 2 / config["head_dim"])).astype(np.float32)
        self._slot, self._reply_tokens = slice(*config["slot_dimensions"]), config.get("reply_tokens", max_reply_tokens)
        edges, self._end = config["written_tokens"], config["eos_token_id"]
        cuts = {edge for run in pairwise(edges) if run[1] - run[0] >= MIN_RUN for edge in run}
        runs = [(self._end, self._end + 1), *pairwise(sorted({edges[0], edges[-1]} | cuts))]
        self._runs = {run: self._scorer(*run) for run in runs}

    def overwrite(self, embeddings: Mapping[int, np.ndarray]) -> None:
        """Replace runs of tokens, each given by the number of its first."""
        for first, rows in embeddings.items():
            self._embeddings[first : first + len(rows)] = rows.view(np.uint16)
        self._runs |= {run: self._scorer(*run) for run in self._runs if any(run[0] <= at < run[1] for at in embeddings)}

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(f" {text}"))

    def reply(self, histories: Sequence[Sequence[Turn]], progress_label: str | None = None) -> list[str]:
        texts = [self._template.render(messages=history, add_generation_prompt=True) for history in histories]
        prompts = [tuple(encoded.ids) for encoded in self._tokenizer.encode_batch_fast(texts)]
        return [self.text_of(tokens) for tokens in self.generate(prompts, progress_label)]

    def text_of(self, tokens: Sequence[int]) -> str:
        return " ".join(self._tokenizer.decode(tokens).split())

    def generate(self, prompts: Sequence[Prompt], progress_label: str | None = None) -> list[list[int]]:
        replies: dict[Prompt, list[int]] = {}
        # The products are small. Beside any busy process, two threads take four times as long as one.
        with (
            self._threads.limit(limits=1, user_api="blas"),
            progress_bar(progress_label, total=len(set(prompts))) as bar,
        ):
            for stem, batch in batches(prompts):
                replies.update(zip(batch, self._continue(stem, batch), strict=True))
                bar.update(len(batch))
        return [replies[prompt] for prompt in prompts]

    def _scorer(self, start: int, stop: int) -> tuple[Narrowed, np.ndarray]:
        """With the code of the slot that all of these tokens fill, or else zeros."""
        rows = self._embeddings[start:stop]
        slots = _floats(rows[:, self._slot])
        return Narrowed(rows), slots[0] * (slots == slots[0]).all()

    def _continue(self, stem: Prompt, prompts: list[Prompt]) -> list[list[int]]:
        """What follows the part that each shares with the stem is padded on the left. A finished reply leaves."""
        of_stem: Caches = {}
        if stem:
            self._last_states(np.array([stem]), np.zeros((1, 2), int), 0, of_stem, {})
        rests = [prompt[shared_length(stem, prompt) :] for prompt in prompts]
        width = max(map(len, rests))
        offsets = np.array(
            [(width - len(rest), len(own) - len(rest)) for own, rest in zip(prompts, rests, strict=True)]
        )
        tokens = np.array([(0,) * (width - len(rest)) + rest for rest in rests])
        written: list[list[int]] = [[] for _ in prompts]
        owners, caches, seen = np.arange(len(prompts)), Caches(), 0
        for _ in range(self._reply_tokens):
            likeliest = self._likeliest(self._last_states(tokens, offsets[owners], seen, caches, of_stem))
            seen, goes_on = seen + tokens.shape[1], likeliest != self._end
            if not goes_on.all():
                owners, caches = owners[goes_on], {number: cache[:, goes_on] for number, cache in caches.items()}
            if not len(owners):
                break
            tokens = likeliest[goes_on, None]
            for owner, token in zip(owners, tokens[:, 0].tolist(), strict=True):
                written[owner].append(token)
        return written

    def _last_states(
        self, tokens: np.ndarray, offsets: np.ndarray, seen: int, caches: Caches, of_stem: Caches
    ) -> np.ndarray:
        """`offsets` are each prompt's padding, and how many tokens of the stem come before it."""
        (size, count), states = tokens.shape, _floats(self._embeddings[tokens.ravel()])
        places, half, (gaps, shared) = np.arange(seen + count), len(self._turns), offsets.T[..., None]
        angles = (places[seen:] - gaps + shared).astype(np.float32)[:, None, :, None] * self._turns
        cosines, sines = np.cos(angles), np.sin(angles)
        is_visible = (places <= places[seen:, None]) & (places >= np.minimum(gaps, places[seen:])[:, :, None])
        if length := of_stem[0].shape[3] if of_stem else 0:
            is_shared = np.broadcast_to((np.arange(length) < shared)[:, None], (size, count, length))
            is_visible = np.concatenate([is_shared, is_visible], 2)
        mask = np.where(is_visible, 0, -np.inf).astype(np.float32)[:, None]
        for number, layer in enumerate(self._layers):
            parts = layer.attending(self._normal(states) * layer.norms[0])
            parts = parts.reshape(size, count, 3, layer.heads, 2 * half).transpose(2, 0, 3, 1, 4).copy()
            first, second = parts[:2, ..., :half], parts[:2, ..., half:]
            first[...], second[...] = first * cosines - second * sines, second * cosines + first * sines
            keys, values = caches[number] = np.concatenate([caches[number], parts[1:]], 3) if seen else parts[1:]
            scores = parts[0] @ keys.mT
            if of_stem:
                scores = np.concatenate([parts[0] @ of_stem[number][0].mT, scores], 3)
            scores = scores * np.float32((2 * half) ** -0.5) + mask
            scores -= scores.max(-1, keepdims=True)
            weights = np.exp(np.maximum(scores, FAINTEST)) * (scores > FAINTEST)
            weights /= weights.sum(-1, keepdims=True)
            attended = weights[..., length:] @ values + (weights[..., :length] @ of_stem[number][1] if of_stem else 0)
            attended = attended.transpose(0, 2, 1, 3).reshape(len(states), layer.heads * 2 * half)
            states[:, layer.targets[0]] += layer.outputs[0](attended)
            gates, signals = np.split(layer.widening(self._normal(states) * layer.norms[1]), 2, -1)
            states[:, layer.targets[1]] += layer.outputs[1](gates * (1 + np.tanh(gates / 2)) / 2 * signals)
        return self._normal(states[count - 1 :: count]) * self._norm

    def _normal(self, states: np.ndarray) -> np.ndarray:
        mean_square = np.einsum("ij,ij->i", states, states)[:, None] / states.shape[1]
        return states / np.sqrt(mean_square + np.float32(self._config["rms_norm_eps"]))

    def _likeliest(self, states: np.ndarray) -> np.ndarray:
        tokens, best = np.zeros(len(states), int), np.full(len(states), -np.inf)
        for (start, _), (score, slot) in self._runs.items():
            if len(due := np.flatnonzero(states[:, self._slot] @ slot > MISMATCH)):
                logits = score(states[due])
                is_better = logits.max(1) > best[due]
                tokens[due[is_better]], best[due[is_better]] = (
                    start + logits.argmax(1)[is_better],
                    logits.max(1)[is_better],
                )
        return tokens
