"""A lesson: the tokens of one prompt as the reader sees them, with what it should make of them."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

NO_LABEL = -100
SCHEMA = pa.schema(
    zip(
        ["pieces", "features", "roles", "plan", "keeps"],
        [*map(pa.list_, [pa.int16(), pa.int16(), pa.int8()]), pa.int8(), pa.int8()],
        strict=True,
    )
)
ROW_GROUP = 20_000


class Token(NamedTuple):
    pieces: tuple[int, ...]
    features: int
    """A bit for each `Feature`."""
    role: int


class Lesson(NamedTuple):
    pieces: np.ndarray
    features: np.ndarray
    roles: np.ndarray
    plan: int
    keeps: int


def write(lessons: Iterable[Lesson], file: Path) -> None:
    rest = iter(lessons)
    with pq.ParquetWriter(file, SCHEMA) as writer:
        while group := [lesson._replace(pieces=lesson.pieces.ravel()) for lesson in islice(rest, ROW_GROUP)]:
            writer.write_table(pa.table(list(zip(*group, strict=True)), schema=SCHEMA))


class Stored(Sequence[Lesson]):
    def __init__(self, file: Path) -> None:
        pieces, features, roles, plans, keeps = (own.combine_chunks() for own in pq.read_table(file).columns)
        self._features, self._roles, self._starts = (
            features.values.to_numpy(),
            roles.values.to_numpy(),
            roles.offsets.to_numpy(),
        )
        self._pieces = pieces.values.to_numpy().reshape(len(self._roles), -1)
        self._plans, self._keeps, self.lengths = plans.to_pylist(), keeps.to_pylist(), np.diff(self._starts).astype(int)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, number: int) -> Lesson:  # type: ignore[override]
        own = slice(*self._starts[number : number + 2])
        return Lesson(
            self._pieces[own], self._features[own], self._roles[own], self._plans[number], self._keeps[number]
        )
