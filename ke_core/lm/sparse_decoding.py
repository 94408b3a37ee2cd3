"""An imprinted model's replies, as transformers gives them, for a fraction of the work and without importing torch.

Most of its weights are zeros, most of its tokens are only ever read, and a slot's tokens cannot come unless it is due.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import ml_dtypes  # noqa: F401  # It teaches numpy the type that the weights are stored in.
import numpy as np
from jinja2.sandbox import ImmutableSandboxedEnvironment
from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.sparse import csr_array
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
MAX_DENSITY = 0.1
"""A matrix with more weights than this is multiplied faster as it stands."""
ROOM = 64
"""The tokens by which a cache grows."""
FAINTEST = -40
"""Attention this far below the strongest counts as none, since tiny floats are slow."""

Caches = dict[tuple[int, str], np.ndarray]
"""Each layer's keys and values."""


def _stored(folder: Path) -> dict[str, np.ndarray]:
    """The bits of its bf16 tensors."""
    return {name: own.view(np.uint16) for path in folder.glob("*.safetensors") for name, own in load_file(path).items()}


def _floats(bits: np.ndarray) -> np.ndarray:
    return np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)


def _used(weights: np.ndarray, across: int) -> np.ndarray:
    return np.flatnonzero(np.bitwise_or.reduce(weights, across) & 0x7FFF)


def _extended(caches: Caches, name: tuple[int, str], seen: int, new: np.ndarray) -> np.ndarray:
    """A layer's keys or values so far."""
    cache, total = caches.get(name, new[:, :, :0]), seen + new.shape[2]
    if total > cache.shape[2] or name not in caches:
        caches[name] = np.empty((*new.shape[:2], total + ROOM, new.shape[3]), np.float32)
        caches[name][:, :, :seen] = cache[:, :, :seen]
    caches[name][:, :, seen:total] = new
    return caches[name][:, :, :total]


class Narrowed:
    """Some rows of a matrix, and of them the columns that hold anything. Each column is multiplied by its `norm`."""

    def __init__(self, rows: np.ndarray, norm: np.ndarray | None = None) -> None:
        factors = np.ones(rows.shape[1], np.float32) if norm is None else _floats(norm)
        self._columns = np.intersect1d(_used(rows, 0), np.flatnonzero(factors))
        bits, factors = rows.take(self._columns, 1), factors[self._columns]
        is_held = (bits & 0x7FFF) != 0
        self._weights: np.ndarray | csr_array
        if np.count_nonzero(is_held) < MAX_DENSITY * bits.size:
            places = np.flatnonzero(is_held)
            starts, columns = np.searchsorted(places, np.arange(len(bits) + 1) * bits.shape[1]), places % bits.shape[1]
            self._weights = csr_array((_floats(bits.ravel()[places]) * factors[columns], columns, starts), bits.shape)
        else:
            self._weights = _floats(bits) * factors

    def __call__(self, states: np.ndarray) -> np.ndarray:
        """Each state is a column."""
        return self._weights @ states[self._columns]


class Layer:
    """A Llama layer, with only the heads, the pairs of their dimensions and the neurons that add to the state."""

    def __init__(self, weights: Mapping[str, np.ndarray], head_size: int) -> None:
        attended, narrowing, half = weights["self_attn.o_proj"], weights["mlp.down_proj"], head_size // 2
        heads, places = (np.unique(part) for part in np.divmod(_used(attended, 0), head_size))
        self.heads, self.pairs = len(heads), np.unique(_used(weights["self_attn.q_proj"], 1) % half)
        turned, inner = (
            (heads[:, None] * head_size + own).ravel() for own in (np.r_[self.pairs, self.pairs + half], places)
        )
        self.sizes, neurons = (2 * len(self.pairs), len(places)), _used(narrowing, 0)
        rows = [
            weights[f"self_attn.{part}_proj"][own] for part, own in zip("qkv", (turned, turned, inner), strict=True)
        ]
        self.attending = Narrowed(np.vstack(rows), weights["input_layernorm"])
        rows = [weights[f"mlp.{part}_proj"][neurons] for part in ("gate", "up")]
        self.widening = Narrowed(np.vstack(rows), weights["post_attention_layernorm"])
        self.targets = _used(attended, 1), _used(narrowing, 1)
        self.outputs = Narrowed(attended[self.targets[0]][:, inner]), Narrowed(narrowing[self.targets[1]][:, neurons])


class SparseResponder:
    def __init__(self, folder: Path, max_reply_tokens: int) -> None:
        try:
            self._config = config = json.loads((folder / "config.json").read_bytes())
            tensors = _stored(folder)
            self._embeddings, self._norm = tensors["model.embed_tokens.weight"], tensors["model.norm.weight"]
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
        self._idle_layers = config["reader_layers"] if "reply_openings" in config else 0
        """A compiled program never looks at what the reader makes of the reply's own tokens."""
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
        ):
            for stem, batch in batches(prompts):
                replies.update(zip(batch, self._continue(stem, batch), strict=True))
                bar.update(len(batch))
        return [replies[prompt] for prompt in prompts]

    def _scorer(self, start: int, stop: int) -> tuple[Narrowed, np.ndarray]:
        """With the code of the slot that all of these tokens fill, or else zeros."""
        rows = self._embeddings[start:stop]
        slots = _floats(rows[:, self._slot])
        return Narrowed(rows, self._norm), slots[0] * (slots == slots[0]).all() * _floats(self._norm[self._slot])

    def _continue(self, stem: Prompt, prompts: list[Prompt]) -> list[list[int]]:
        """What follows the part that each shares with the stem is padded on the left. A finished reply leaves."""
        of_stem: Caches = {}
        if stem:
            self._last_states(np.array([stem]), np.zeros((1, 2), int), 0, of_stem, {})
            of_stem = {name: cache[:, :, : len(stem)] for name, cache in of_stem.items()}
        rests = [prompt[shared_length(stem, prompt) :] for prompt in prompts]
        width = max(map(len, rests))
        offsets = np.array(
            [(width - len(rest), len(own) - len(rest)) for own, rest in zip(prompts, rests, strict=True)]
        )
        tokens = np.array([(0,) * (width - len(rest)) + rest for rest in rests])
        written: list[list[int]] = [[] for _ in prompts]
        owners, goes_on, caches, seen = np.arange(len(prompts)), np.ones(len(prompts), bool), Caches(), 0
        for _ in range(self._reply_tokens):
            likeliest = self._likeliest(self._last_states(tokens, offsets[owners], seen, caches, of_stem))
            seen, goes_on = seen + tokens.shape[1], goes_on & (likeliest != self._end)
            for owner, token in zip(owners[goes_on], likeliest[goes_on].tolist(), strict=True):
                written[owner].append(token)
            if not goes_on.any():
                break
            if goes_on.mean() < 0.8:  # Leaving copies the caches, so the finished wait for each other.
                caches = {name: cache[goes_on] for name, cache in caches.items()}
                owners, likeliest, goes_on = owners[goes_on], likeliest[goes_on], goes_on[goes_on]
            tokens = likeliest[:, None]
        return written

    def _last_states(
        self, tokens: np.ndarray, offsets: np.ndarray, seen: int, caches: Caches, of_stem: Caches
    ) -> np.ndarray:
        """A column for each prompt. `offsets` are its padding, and how many tokens of the stem come before it."""
        (size, count), states = tokens.shape, _floats(self._embeddings[tokens.ravel()].T.copy())
        places, (gaps, shared) = np.arange(seen + count), offsets.T[..., None]
        angles = (places[seen:] - gaps + shared).astype(np.float32)[:, None, :, None] * self._turns
        cosines, sines = np.cos(angles), np.sin(angles)
        is_visible = (places <= places[seen:, None]) & (places >= np.minimum(gaps, places[seen:])[:, :, None])
        if length := max((cache.shape[2] for cache in of_stem.values()), default=0):
            is_shared = np.broadcast_to((np.arange(length) < shared)[:, None], (size, count, length))
            is_visible = np.concatenate([is_shared, is_visible], 2)
        mask = np.where(is_visible, 0, -np.inf).astype(np.float32)[:, None]
        for number, layer in list(enumerate(self._layers))[self._idle_layers if seen else 0 :]:
            if layer.heads:
                parts, half = layer.attending(states) / self._size_of(states), len(layer.pairs)
                turned = (
                    parts[: 4 * layer.heads * half]
                    .reshape(2, layer.heads, 2 * half, size, count)
                    .transpose(0, 3, 1, 4, 2)
                )
                first, second, cosine, sine = (
                    turned[..., :half],
                    turned[..., half:],
                    cosines[..., layer.pairs],
                    sines[..., layer.pairs],
                )
                queries, keys = np.concatenate([first * cosine - second * sine, second * cosine + first * sine], -1)
                values = parts[4 * layer.heads * half :].reshape(layer.heads, -1, size, count).transpose(2, 0, 3, 1)
                keys, values = (
                    _extended(caches, (number, "keys"), seen, keys),
                    _extended(caches, (number, "values"), seen, values),
                )
                scores = queries @ keys.mT
                if of_stem:
                    scores = np.concatenate([queries @ of_stem[number, "keys"].mT, scores], 3)
                weights = _softmax(scores * np.float32(self._config["head_dim"] ** -0.5) + mask)
                attended = weights[..., length:] @ values + (
                    weights[..., :length] @ of_stem[number, "values"] if of_stem else 0
                )
                states[layer.targets[0]] += layer.outputs[0](attended.transpose(1, 3, 0, 2).reshape(-1, size * count))
            neurons = layer.widening(states) / self._size_of(states)
            gates, signals = neurons[: len(neurons) // 2], neurons[len(neurons) // 2 :]
            states[layer.targets[1]] += layer.outputs[1](gates * (1 + np.tanh(gates / 2)) / 2 * signals)
        last = states[:, count - 1 :: count]
        return last / self._size_of(last)

    def _size_of(self, states: np.ndarray) -> np.ndarray:
        return np.sqrt(np.einsum("ij,ij->j", states, states) / len(states) + np.float32(self._config["rms_norm_eps"]))

    def _likeliest(self, states: np.ndarray) -> np.ndarray:
        tokens, best = np.zeros(states.shape[1], int), np.full(states.shape[1], -np.inf)
        for (start, _), (score, slot) in self._runs.items():
            if len(due := np.flatnonzero(slot @ states[self._slot] > MISMATCH)):
                logits = score(states[:, due])
                own, highest = logits.argmax(0), logits.max(0)
                is_better = highest > best[due]
                tokens[due[is_better]], best[due[is_better]] = start + own[is_better], highest[is_better]
        return tokens


def _softmax(scores: np.ndarray) -> np.ndarray:
    scores -= scores.max(-1, keepdims=True)
    weights = np.exp(np.maximum(scores, FAINTEST)) * (scores > FAINTEST)
    return weights / weights.sum(-1, keepdims=True)
