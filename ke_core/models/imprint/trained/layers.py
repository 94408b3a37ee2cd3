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

from ke_core.models.imprint.trained.circuit import COPIED, HELD, Circuit, Head, Neuron, Signal

HEADS, NEURONS = 16, 768
"""Of every layer. With fewer, the circuit would take more layers."""
CONSTANT = 2.0**18
"""The root mean square of every token's state, from then on."""
POINTER_SHARPNESS, PLAN_SHARPNESS, NEURON_SHARPNESS = 2.0**10, 2.0**12, 2.0**16
"""A pointer picks one token alone, sampling never leaves the likeliest plan, and SiLU acts as max(0, x)."""
PREVIOUS_GAIN, PREVIOUS_PAIRS = 2.0**12, 8
LATEST_GAIN, LATEST_TURN, LATEST_PHASE = 2.0**17, 0.035, 0.8
"""A score that falls with distance: the cosine of this phase, plus about this turn for each token."""
TO_QUERY, TO_KEY = 2.0**12, 2.0**8
"""These move a large factor from one side of a score to the other, so that both fit llama.cpp's 16-bit cache."""

Tensors = dict[str, np.ndarray]
Item = TypeVar("Item")


class Layers:
    def __init__(self, reader: Tensors, notes: dict[str, Any], circuit: Circuit) -> None:
        self._reader, self._notes, self._circuit = reader, notes, circuit
        self._inner, self._head_size = reader["words"].shape[1], notes["head_size"]
        self._heads, self._neurons = max(HEADS, self._inner // self._head_size), max(NEURONS, 2 * self._inner)
        step = math.lcm(self._heads, 32)
        self.width = -(-circuit.width // step) * step
        self._shrink = (self._inner / self.width) ** 0.5  # RMSNorm's mean runs over the further dimensions too.
        self._turns = notes["rope_theta"] ** -np.arange(0, 1, 2 / self._head_size)
        self._layers = [*map(self._widened, range(notes["layers"])), *self._added()]

    def config(self) -> dict[str, Any]:
        return {
            "model_type": "llama",
            "architectures": ["LlamaForCausalLM"],
            "hidden_size": self.width,
            "intermediate_size": self._neurons,
            "num_hidden_layers": len(self._layers),
            "num_attention_heads": self._heads,
            "num_key_value_heads": self._heads,
            "head_dim": self._head_size,
            "rms_norm_eps": self._notes["epsilon"] * self._shrink**2,
            "rope_theta": self._notes["rope_theta"],
            "max_position_embeddings": 8192,
            "tie_word_embeddings": True,
        }

    def tensors(self) -> Tensors:
        tensors = {
            f"model.layers.{number}.{name}.weight": weight.astype(bfloat16)
            for number, layer in enumerate(self._layers)
            for name, weight in layer.items()
        }
        last_norm = np.zeros(self.width, np.float32)
        last_norm[: self._inner] = PLAN_SHARPNESS * CONSTANT / self._notes["typical_size"]
        for block, strength in self._circuit.strengths.items():
            last_norm[self._circuit.blocks[block]] = strength * CONSTANT / COPIED / HELD
        return tensors | {"model.norm.weight": last_norm.astype(bfloat16)}

    def _added(self) -> Iterator[Tensors]:
        circuit, typical = self._circuit, 2.0 ** round(math.log2(self._notes["typical_size"]))
        ((start, target),) = circuit.constant.copies
        gain = CONSTANT * self.width**0.5 / COPIED * self._notes["start_size"] / typical
        *pointing, last = _batches(
            self._split([*circuit.pointing, replace(circuit.constant, copies=[(start, target * gain)])]), self._heads
        )
        for heads in pointing:
            yield self._attention(heads, typical, self._shrink) | self._feed_forward([])
        yield from self._stage(self._attention(last, typical, self._shrink), circuit.deciding)
        # The fetching heads may stand in any layer, and so fill the others up.
        passing, fetching = self._split(circuit.passing), self._split(circuit.fetching)
        room = -len(passing) % self._heads
        for heads, neurons in [
            (passing + fetching[:room], circuit.pairing),
            (fetching[room:] + self._split(circuit.summing), circuit.comparing),
        ]:
            *earlier, last = _batches(heads, self._heads)
            for batch in earlier:
                yield self._attention(batch, CONSTANT, 1) | self._feed_forward([])
            yield from self._stage(self._attention(last, CONSTANT, 1), neurons)

    def _stage(self, attention: Tensors, neurons: Sequence[Neuron]) -> Iterator[Tensors]:
        for batch in _batches(neurons, self._neurons):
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
                query[number, :, : self._inner] = self._reader["queries"][head.pointer] * bfloat16(
                    POINTER_SHARPNESS**0.5
                )
                key[number, :, : self._inner] = self._reader["keys"][head.pointer] * bfloat16(POINTER_SHARPNESS**0.5)
            for pair, (attending, attended) in enumerate(head.scores, start=1):  # The slowest pairs hardly turn.
                _put(query[number, half - pair], attending * (size * TO_QUERY))
                _put(key[number, half - pair], attended * (size / TO_QUERY))
            for pair, phase, gain in self._rotations(head):
                _put(query[number, pair], one * (size * gain / TO_KEY * math.cos(phase)))
                _put(query[number, half + pair], one * (size * gain / TO_KEY * math.sin(phase)))
                _put(key[number, pair], one * (size * TO_KEY))
            for place, (source, target) in enumerate(head.copies):
                _put(value[number, place], source * size)
                _put(output[number, place], target)
        matrices = {"q": query, "k": key, "v": value, "o": output}
        weights = {f"self_attn.{name}_proj": matrix.reshape(-1, self.width) for name, matrix in matrices.items()}
        return weights | {
            "self_attn.o_proj": weights["self_attn.o_proj"].T.copy(),
            "input_layernorm": np.full(self.width, norm, np.float32),
        }

    def _rotations(self, head: Head) -> list[tuple[int, float, float]]:
        if head.prefers == "previous":
            return [(pair, -self._turns[pair], PREVIOUS_GAIN) for pair in range(PREVIOUS_PAIRS)]
        pair = int(np.argmax(self._turns <= LATEST_TURN))
        return [(pair, LATEST_PHASE, LATEST_GAIN)] if head.prefers == "latest" else []

    def _feed_forward(self, neurons: Sequence[Neuron]) -> Tensors:
        gate, up, down = np.zeros((3, self._neurons, self.width), np.float32)
        for number, neuron in enumerate(neurons):
            _put(gate[number], neuron.test * (CONSTANT * NEURON_SHARPNESS))
            _put(up[number], neuron.factor * CONSTANT)
            _put(down[number], neuron.target * (1 / NEURON_SHARPNESS))
        weights = {"mlp.gate_proj": gate, "mlp.up_proj": up, "mlp.down_proj": down.T.copy()}
        return weights | {"post_attention_layernorm": np.ones(self.width, np.float32)}

    def _widened(self, number: int) -> Tensors:
        layer = self._attention([], 1, self._shrink) | self._feed_forward([])
        layer["post_attention_layernorm"] = layer["input_layernorm"]
        for name, matrix in layer.items():
            if (own := self._reader.get(f"layers.{number}.{name}")) is not None:
                matrix[: len(own), : own.shape[1]] = own
        return layer


def _put(row: np.ndarray, signal: Signal) -> None:
    row[list(signal)] = list(signal.values())


def _batches(items: Sequence[Item], size: int) -> list[list[Item]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
