"""A reader and a circuit as the layers of a stock Llama model.

The model is wider than the reader, and the further dimensions are too faint to affect it. Once the pointers have read
its states, one dimension is made so large that RMSNorm divides every token by the same number.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from ml_dtypes import bfloat16

from ke_core.models.imprint.circuit import COPIED, HELD, Circuit, Head, Neuron, Signal

CONSTANT = 2.0**18
"""The root mean square of every token's state, from then on."""
POINTER_SHARPNESS, PLAN_SHARPNESS, NEURON_SHARPNESS = 2.0**10, 2.0**12, 2.0**16
"""A pointer picks one token alone, sampling never leaves the likeliest plan, and SiLU acts as max(0, x)."""
PREVIOUS_GAIN, PREVIOUS_PAIRS = 2.0**12, 8
LATEST_GAIN, LATEST_TURN, LATEST_PHASE = 2.0**17, 0.035, 0.8
"""A score that falls with distance: the cosine of this phase, plus about this turn for each token."""

Tensors = dict[str, np.ndarray]
Item = TypeVar("Item")


class Layers:
    def __init__(self, reader: Tensors, config: dict[str, Any], notes: dict[str, Any], circuit: Circuit) -> None:
        self._reader, self._config, self._notes, self._circuit = reader, config, notes, circuit
        self._inner, self._heads, self._head_size = (config[name] for name in ("hidden_size", "num_attention_heads", "head_dim"))
        step = math.lcm(self._heads, 4)
        self.width = -(-circuit.width // step) * step
        self.shrink = (self._inner / self.width) ** 0.5  # RMSNorm's mean runs over the further dimensions too.
        self._turns = config["rope_parameters"]["rope_theta"] ** -np.linspace(0, 1, self._head_size // 2, endpoint=False)

    def tensors(self) -> Tensors:
        tensors = {f"model.{name}": self._widened(name, weight) for name, weight in self._reader.items() if name.startswith("layers.")}
        for number, layer in enumerate(self._added(), self._config["num_hidden_layers"]):
            tensors |= {f"model.layers.{number}.{name}.weight": weight.astype(bfloat16) for name, weight in layer.items()}
        last_norm = np.zeros(self.width, np.float32)
        last_norm[: self._inner] = PLAN_SHARPNESS * CONSTANT / self._notes["typical_size"]
        for block, strength in self._circuit.strengths.items():
            last_norm[self._circuit.blocks[block]] = strength * CONSTANT / COPIED / HELD
        return tensors | {"model.norm.weight": last_norm.astype(bfloat16)}

    def _added(self) -> Iterator[Tensors]:
        circuit, typical = self._circuit, 2.0 ** round(math.log2(self._notes["typical_size"]))
        ((start, target),) = circuit.constant.copies
        gain = CONSTANT * self.width**0.5 / COPIED * self._notes["start_size"] / typical
        *pointing, last = _batches(self._split([*circuit.pointing, replace(circuit.constant, copies=[(start, target * gain)])]), self._heads)
        for heads in pointing:
            yield self._attention(heads, typical, self.shrink) | self._feed_forward([])
        yield from self._stage(self._attention(last, typical, self.shrink), circuit.deciding)
        # The fetching heads may stand in any layer, and so fill the others up.
        passing, fetching = self._split(circuit.passing), self._split(circuit.fetching)
        room = -len(passing) % self._heads
        for heads, neurons in [(passing + fetching[:room], circuit.pairing), (fetching[room:] + self._split(circuit.summing), circuit.comparing)]:
            *earlier, last = _batches(heads, self._heads)
            for batch in earlier:
                yield self._attention(batch, CONSTANT, 1) | self._feed_forward([])
            yield from self._stage(self._attention(last, CONSTANT, 1), neurons)

    def _stage(self, attention: Tensors, neurons: Sequence[Neuron]) -> Iterator[Tensors]:
        for batch in _batches(neurons, self._config["intermediate_size"]):
            yield attention | self._feed_forward(batch)
            attention = self._attention([], CONSTANT, 1)

    def _split(self, heads: list[Head]) -> list[Head]:
        return [replace(head, copies=copies) for head in heads for copies in _batches(head.copies, self._head_size)]

    def _attention(self, heads: list[Head], size: float, norm: float) -> Tensors:
        """`size` is about what RMSNorm divides the states by."""
        query, key, value, output = np.zeros((4, self._heads, self._head_size, self.width), np.float32)
        half, one = self._head_size // 2, Signal({self._circuit.blocks["one"].start: 1 / HELD})
        for number, head in enumerate(heads):
            if head.pointer is not None:
                query[number, :, : self._inner] = self._reader["queries"][head.pointer] * bfloat16(POINTER_SHARPNESS)
                key[number, :, : self._inner] = self._reader["keys"][head.pointer]
            for pair, (attending, attended) in enumerate(head.scores, start=1):  # The slowest pairs hardly turn.
                _put(query[number, half - pair], attending * size)
                _put(key[number, half - pair], attended * size)
            for pair, phase, gain in self._rotations(head):
                _put(query[number, pair], one * (size * gain * math.cos(phase)))
                _put(query[number, half + pair], one * (size * gain * math.sin(phase)))
                _put(key[number, pair], one * size)
            for place, (source, target) in enumerate(head.copies):
                _put(value[number, place], source * size)
                _put(output[number, place], target)
        matrices = {"q": query, "k": key, "v": value, "o": output}
        weights = {f"self_attn.{name}_proj": matrix.reshape(-1, self.width) for name, matrix in matrices.items()}
        return weights | {"self_attn.o_proj": weights["self_attn.o_proj"].T.copy(), "input_layernorm": np.full(self.width, norm, np.float32)}

    def _rotations(self, head: Head) -> list[tuple[int, float, float]]:
        if head.prefers == "previous":
            return [(pair, -self._turns[pair], PREVIOUS_GAIN) for pair in range(PREVIOUS_PAIRS)]
        pair = int(np.argmax(self._turns <= LATEST_TURN))
        return [(pair, LATEST_PHASE, LATEST_GAIN)] if head.prefers == "latest" else []

    def _feed_forward(self, neurons: Sequence[Neuron]) -> Tensors:
        gate, up, down = np.zeros((3, self._config["intermediate_size"], self.width), np.float32)
        for number, neuron in enumerate(neurons):
            _put(gate[number], neuron.test * (CONSTANT * NEURON_SHARPNESS))
            _put(up[number], neuron.factor * CONSTANT)
            _put(down[number], neuron.target * (1 / NEURON_SHARPNESS))
        weights = {"mlp.gate_proj": gate, "mlp.up_proj": up, "mlp.down_proj": down.T.copy()}
        return weights | {"post_attention_layernorm": np.ones(self.width, np.float32)}

    def _widened(self, name: str, weight: np.ndarray) -> np.ndarray:
        more = self.width - self._inner
        if "layernorm" in name:
            return np.pad((weight.astype(np.float32) * self.shrink).astype(bfloat16), (0, more))
        if "k_proj" in name or "v_proj" in name:  # The added layers need keys and values for every head.
            by_head = weight.reshape(-1, self._head_size, self._inner)
            weight = by_head.repeat(self._heads // len(by_head), axis=0).reshape(-1, self._inner)
        return np.pad(weight, [(0, more), (0, 0)] if "o_proj" in name or "down_proj" in name else [(0, 0), (0, more)])


def _put(row: np.ndarray, signal: Signal) -> None:
    row[list(signal)] = list(signal.values())


def _batches(items: Sequence[Item], size: int) -> list[list[Item]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
