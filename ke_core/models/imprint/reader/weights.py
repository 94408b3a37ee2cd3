"""A reader's stored weights, as the compiler uses them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16
from safetensors.numpy import load_file
from tokenizers import Tokenizer

HEAD_SIZE, EPSILON = 32, 1e-6
ROPE_THETA = 1e8
"""So large that half of a head's dimensions hardly turn, and can compare tokens wherever they stand."""
MAX_PIECES = 3
"""An entry looks like the mean of its first pieces."""
SHIPPED = Path(__file__).parent
TENSORS, TOKENIZER, SCORES = "weights.safetensors", "weights_tokenizer.json", "weights_scores.json"


@dataclass(frozen=True)
class ReaderWeights:
    tensors: dict[str, np.ndarray]
    tokenizer: Tokenizer

    @property
    def width(self) -> int:
        return self.tensors["words"].shape[1]

    @property
    def layers(self) -> int:
        return sum(name.endswith("q_proj") for name in self.tensors)

    def readouts(self, name: str) -> np.ndarray:
        """A tensor in fp32. The `plans` end with two rows for whether the wishes are kept."""
        return self.tensors[name].astype(np.float32)

    @cached_property
    def _words(self) -> np.ndarray:
        """With a last row of zeros, for no piece."""
        return np.concatenate([self.tensors["words"].astype(np.float32), np.zeros((1, self.width), np.float32)])

    def looks(self, pieces: np.ndarray, features: np.ndarray) -> np.ndarray:
        """What the reader sees of tokens. Each has a row of `pieces`, filled up with -1, and one of `features`."""
        counts = np.maximum(1, (pieces >= 0).sum(1, keepdims=True), dtype=np.float32)
        looks = sum(self._words[column] for column in pieces.T) / counts + self.tensors["common"].astype(np.float32)
        vectors = self.tensors["features"][: features.shape[1]].astype(np.float32)
        return (looks + features.astype(np.float32) @ vectors).astype(bfloat16)


def load(folder: Path = SHIPPED) -> ReaderWeights:
    return ReaderWeights(load_file(folder / TENSORS), Tokenizer.from_file(str(folder / TOKENIZER)))
