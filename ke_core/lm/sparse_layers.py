"""A Llama layer with only the heads, the dimensions and the neurons that add to the state. Weights are bf16 bits."""

from collections.abc import Mapping

import numpy as np

from ke_core.lm import kernels

MAX_DENSITY = 0.3
"""A matrix with more weights than this is multiplied faster as it stands."""


def floats(bits: np.ndarray) -> np.ndarray:
    return np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)


def _used(weights: np.ndarray, across: int) -> np.ndarray:
    return np.flatnonzero(np.bitwise_or.reduce(weights, across) & 0x7FFF)


class Sparse:
    """A matrix of which each column is multiplied by its `norm`."""

    def __init__(self, bits: np.ndarray, norm: np.ndarray | None = None) -> None:
        factors, bits = np.ones(bits.shape[1], np.float32) if norm is None else floats(norm), np.ascontiguousarray(bits)
        self._size, columns = len(bits), np.intersect1d(_used(bits, 0), np.flatnonzero(factors))
        kernels.count_weights(bits, columns, counts := np.zeros(len(columns), np.uint32))
        starts = np.append(0, counts.cumsum()).astype(np.uint32)
        rows, weights = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.uint16)
        kernels.gather_weights(bits, columns, starts.copy(), rows, weights)
        self.matrix = columns.astype(np.uint32), starts, rows, floats(weights) * np.repeat(factors[columns], counts)

    def __call__(self, states: np.ndarray) -> np.ndarray:
        """Each state is a row."""
        return kernels.multiply(states, self.matrix, self._size)


class Narrowed(Sparse):
    """Where its first columns are nearly full, as a reader's are, only those are kept."""

    def __init__(self, bits: np.ndarray, norm: np.ndarray | None = None) -> None:
        super().__init__(bits, norm)
        columns, _, rows, _ = self.matrix
        width, self.dense = int(columns.max(initial=0)) + 1, None
        if len(rows) > MAX_DENSITY * width * len(bits):
            self.dense = super().__call__(np.eye(width, bits.shape[1], dtype=np.float32))

    def __call__(self, states: np.ndarray) -> np.ndarray:
        return super().__call__(states) if self.dense is None else states[:, : len(self.dense)] @ self.dense


class Cache:
    """A layer's keys and values, for each of some prompts."""

    def __init__(self, layer: "Layer", prompts: int, length: int) -> None:
        self.keys = np.empty((prompts, layer.heads[-1, 0], length), np.float32)
        self.values = np.empty((prompts, length, layer.heads[-1, 1]), np.float32)

    def take(self, other: "Cache", prompts: np.ndarray, length: int) -> None:
        """The first tokens of these prompts."""
        self.keys[:, :, :length] = other.keys[prompts, :, :length]
        self.values[:, :length] = other.values[prompts, :length]


class Layer:
    def __init__(self, weights: Mapping[str, np.ndarray], turns: np.ndarray, epsilon: float) -> None:
        """`turns` are the angles of each position and each pair of a head's dimensions."""
        output, down, half = weights["self_attn.o_proj"], weights["mlp.down_proj"], turns.shape[1]
        values, neurons, self._epsilon = _used(output, 0), _used(down, 0), np.float32(epsilon)
        heads, queries = np.unique(values // (2 * half)), _used(weights["self_attn.q_proj"], 1)
        firsts = np.unique(queries[np.isin(queries // (2 * half), heads)] & ~half)
        paired, edges = np.column_stack([firsts, firsts + half]).ravel(), np.append(heads * 2 * half, output.shape[1])
        self.heads = np.column_stack([2 * np.searchsorted(firsts, edges), np.searchsorted(values, edges)])
        angles = turns[:, firsts % half]
        scale = np.ones(2 * len(paired) + len(values), np.float32)
        scale[: len(paired)] = (2 * half) ** -0.5
        self._shape = self.heads, np.stack([np.cos(angles), np.sin(angles)], -1).reshape(len(turns), -1).copy(), scale
        rows = [
            weights[f"self_attn.{part}_proj"][own] for part, own in zip("qkv", (paired, paired, values), strict=True)
        ]
        self._qkv = Narrowed(np.vstack(rows), weights["input_layernorm"])
        rows = [weights[f"mlp.{part}_proj"][neurons] for part in ("gate", "up")]
        self._gate_up = Narrowed(np.vstack(rows), weights["post_attention_layernorm"])
        self._neurons = len(neurons)
        self._targets = _used(output, 1).astype(np.uint32), _used(down, 1).astype(np.uint32)
        self._out, self._down = (
            Narrowed(output[self._targets[0]][:, values]),
            Narrowed(down[self._targets[1]][:, neurons]),
        )
        parts = self._qkv, self._out, self._gate_up, self._down
        self._matrices = self._qkv.matrix, self._out.matrix, self._gate_up.matrix, self._down.matrix
        self._is_sparse = all(part.dense is None for part in parts)

    def __call__(self, states: np.ndarray, owners: np.ndarray, positions: np.ndarray, cache: Cache) -> None:
        """It adds to the `states`. Each is of a token that follows those of its owner in the cache."""
        cached, shape, targets = (cache.keys, cache.values), self._shape, self._targets
        if self._is_sparse:
            own = self._matrices, targets, self._neurons, self._epsilon
            kernels.pass_layer(states, owners, positions, cached, shape, *own)
            return
        if len(targets[0]):
            attended = kernels.attend(self._qkv(states), self.sizes_of(states), shape, owners, positions, cached)
            kernels.add_to(states, targets[0], self._out(attended))
        kernels.add_to(states, targets[1], self._down(kernels.activate(self._gate_up(states), self.sizes_of(states))))

    def sizes_of(self, states: np.ndarray) -> np.ndarray:
        return kernels.sizes_of(states, self._epsilon)
