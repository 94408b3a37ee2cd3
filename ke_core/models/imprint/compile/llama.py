"""A reader and a circuit as the layers of a stock Llama model.

The model is wider than the reader, and the further dimensions are too faint to affect it. After the reader's layers,
one head gives every token the same huge constant. RMSNorm then divides by exactly one power of two, and does no more.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from ke_core.models.imprint.compile.circuit import HEADS, NEURONS, Circuit, Head, Layer, Level, Signal
from ke_core.models.imprint.compile.registers import in_terms
from ke_core.models.imprint.reader.weights import EPSILON, HEAD_SIZE, ROPE_THETA, ReaderWeights

SCALES: dict[Level, float] = {"field": 2.0**-56, "wire": 2.0**-16, "reader": 1}
"""The size of a 1. A wire is 2^40 above a field, so it outweighs one that shares its dimension."""
CONSTANT, AT_THE_START = 2.0**18, 2.0**4
"""The root mean square of every token's state after that head, and of the first token's before it."""
LOGITS = 2.0**29
"""What it costs a token to be ruled out. One place in an order is then 32 logits, which sampling never overturns."""
SHARPNESS = 2.0**16
"""With its input this large, SiLU is max(0, x)."""
PREVIOUS_GAIN, PREVIOUS_PAIRS = 2.0**13, 4
LATEST_GAIN, LATEST_PAIR, LATEST_PHASE = 2.0**19, 5, 0.6
"""A score that falls for 800 tokens: the cosine of this phase, plus that pair's turn for each token."""
TO_QUERY = 2.0**11
"""This moves a large factor from one side of a score to the other, so that both fit llama.cpp's 16-bit cache."""
TURNS = ROPE_THETA ** -np.arange(0, 1, 2 / HEAD_SIZE)
HALF, MAX_APART = HEAD_SIZE // 2, 3

Tensors = dict[str, np.ndarray]


class Llama:
    def __init__(self, reader: ReaderWeights, circuit: Circuit) -> None:
        self._reader, self._circuit = reader, circuit
        self.width = -(-(circuit.width + 32) // 32) * 32
        # Their squares add up to the width, so that the mean square is a power of four.
        sizes = [2.0**power for power in range(8) for _ in range(self.width >> 2 * power & 3)]
        self._constants = dict(zip(range(self.width - len(sizes), self.width), sizes, strict=True))
        self._own = {dimension - 16: size for dimension, size in self._constants.items()}
        self._shrink = (reader.width / self.width) ** 0.5  # RMSNorm's mean runs over the further dimensions too.

    def config(self) -> dict[str, Any]:
        return {
            "model_type": "llama",
            "architectures": ["LlamaForCausalLM"],
            "hidden_size": self.width,
            "intermediate_size": NEURONS,
            "num_hidden_layers": self._reader.layers + len(self._circuit.layers),
            "num_attention_heads": HEADS,
            "num_key_value_heads": HEADS,
            "head_dim": HEAD_SIZE,
            "rms_norm_eps": EPSILON * self._shrink**2,
            "rope_theta": ROPE_THETA,
            "max_position_embeddings": 2048,
            "tie_word_embeddings": True,
        }

    def start_embedding(self) -> dict[int, float]:
        """The first token's own constant, which the head copies and the reader's weights never read."""
        return {dimension: size * AT_THE_START for dimension, size in self._own.items()}

    def tensors(self) -> Tensors:
        first, *others = self._circuit.layers
        layers = [*map(self._of_reader, range(self._reader.layers)), self._fixing_the_scale() | self._neurons(first)]
        layers += [self._attention(layer.heads) | self._neurons(layer) for layer in others]
        last_norm = np.zeros(self.width, bfloat16)
        for block in filter(self._circuit.is_scored, self._circuit.blocks.values()):
            last_norm[block.dimensions] = LOGITS * CONSTANT / SCALES["wire"] / SCALES["field"]
        named = {
            f"model.layers.{n}.{name}.weight": one for n, layer in enumerate(layers) for name, one in layer.items()
        }
        return named | {"model.norm.weight": last_norm}

    def _of_reader(self, number: int) -> Tensors:
        layer = self._attention([]) | self._neurons(Layer())
        layer["input_layernorm"] = layer["post_attention_layernorm"] = np.full(self.width, self._shrink, bfloat16)
        for name, matrix in layer.items():
            if (own := self._reader.tensors.get(f"layers.{number}.{name}")) is not None:
                matrix[: len(own), : own.shape[1]] = own
        return layer | {"post_attention_layernorm": layer["input_layernorm"].copy()}

    def _fixing_the_scale(self) -> Tensors:
        layer, (dimension, size) = self._attention([]), next(iter(self._own.items()))
        layer["self_attn.q_proj"][HALF - 1, self._circuit.one.dimension] = 2.0**9 / SCALES["field"]
        layer["self_attn.k_proj"][HALF - 1, dimension] = 2.0**11 / size
        layer["self_attn.v_proj"][0, dimension] = 1 / size
        layer["self_attn.o_proj"][list(self._constants), 0] = [size * CONSTANT for size in self._constants.values()]
        return layer

    def _attention(self, heads: list[Head]) -> Tensors:
        query, key, value, output = np.zeros((4, HEADS, HEAD_SIZE, self.width), bfloat16)
        for number, head in enumerate(heads):
            # The slowest pairs of dimensions hardly turn, so they compare contents wherever those stand.
            # Two scores in one pair mix a little, which even attention cannot bear.
            sides = (0,) if len(head.scores) <= MAX_APART else (0, HALF)
            slow = (side + pair for pair in reversed(range(HALF)) for side in sides)
            for place, score in zip(slow, head.scores, strict=False):
                self._read(query[number, place], score.query * TO_QUERY)
                self._read(key[number, place], score.key * (1 / TO_QUERY))
            for pair, phase, gain in _rotations(head):
                self._read(query[number, pair], self._circuit.one * (gain / TO_QUERY * math.cos(phase)))
                self._read(query[number, HALF + pair], self._circuit.one * (gain / TO_QUERY * math.sin(phase)))
                self._read(key[number, pair], self._circuit.one * TO_QUERY)
            for place, copy in enumerate(head.copies):
                self._read(value[number, place], copy.source)
                _write(output[number, place], copy.target)
        matrices = {"q": query, "k": key, "v": value}
        return {f"self_attn.{name}_proj": matrix.reshape(-1, self.width) for name, matrix in matrices.items()} | {
            "self_attn.o_proj": output.reshape(-1, self.width).T.copy(),
            "input_layernorm": np.ones(self.width, bfloat16),
        }

    def _neurons(self, layer: Layer) -> Tensors:
        gate, up, down = np.zeros((3, NEURONS, self.width), bfloat16)
        for number, neuron in enumerate(layer.neurons):
            self._read(gate[number], neuron.test * SHARPNESS)
            self._read(up[number], neuron.factor)
            _write(down[number], neuron.target * (1 / SHARPNESS))
        weights = {"mlp.gate_proj": gate, "mlp.up_proj": up, "mlp.down_proj": down.T.copy()}
        return weights | {"post_attention_layernorm": np.ones(self.width, bfloat16)}

    def _read(self, row: np.ndarray, signal: Signal) -> None:
        row[[dimension for dimension, _ in signal]] = [
            weight * CONSTANT / SCALES[level] for (_, level), weight in signal.items()
        ]
        if constant := signal.get((self._circuit.one.dimension, "field")):
            row[self._circuit.ones.dimensions] = _as_constant(constant)


@lru_cache(1024)
def _as_constant(number: float) -> np.ndarray:
    return in_terms(np.array(number * CONSTANT / SCALES["field"]), 3)


def _rotations(head: Head) -> list[tuple[int, float, float]]:
    if head.prefers == "previous":
        return [(pair, -TURNS[pair], PREVIOUS_GAIN) for pair in range(PREVIOUS_PAIRS)]
    return [(LATEST_PAIR, LATEST_PHASE, LATEST_GAIN)] if head.prefers == "latest" else []


def _write(row: np.ndarray, signal: Signal) -> None:
    row[[dimension for dimension, _ in signal]] = [weight * SCALES[level] for (_, level), weight in signal.items()]
