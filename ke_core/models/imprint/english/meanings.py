"""Word vectors, distilled from a sentence encoder. A telling word has a long one, and a text has their sum."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from ke_core.base.english import singular
from ke_core.models.imprint.english.words import all_words

MEANINGS = "meanings.parquet"


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


class Meanings:
    def __init__(self, file: Path) -> None:
        stored = pl.read_parquet(file)
        self.words: list[str] = stored["word"].to_list()
        self.vectors = stored["vector"].to_numpy() * stored["step"].to_numpy()[:, None]
        self._numbers = {word: number for number, word in enumerate(self.words)}

    def __contains__(self, word: str) -> bool:
        return self._number_of(word) >= 0

    def _number_of(self, word: str) -> int:
        return self._numbers[word] if word in self._numbers else self._numbers.get(singular(word), -1)

    def of_words(self, words: Iterable[str]) -> np.ndarray:
        """An unknown one has zeros."""
        numbers = np.array([self._number_of(word) for word in words], int)
        return self.vectors[numbers] * (numbers >= 0)[:, None]

    def of_texts(self, texts: Iterable[str]) -> np.ndarray:
        sums = [self.of_words(all_words(text)).sum(0) for text in texts]
        return unit(np.array(sums, np.float32).reshape(-1, self.vectors.shape[1]))


@cache
def meanings() -> Meanings:
    return Meanings(Path(__file__).with_name(MEANINGS))
