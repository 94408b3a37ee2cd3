"""A lesson for a corpus's reader: a whole dialogue, with a decision wherever a reply begins."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ke_core.models.imprint.lessons.lesson import Lesson

LESSONS, SHAPE = "lessons.parquet", "shape.json"
USUAL = 0
"""The route of a request that gets the plan which any table's would. The script's lookups follow it."""


class Decision(NamedTuple):
    position: int
    routes: list[int]
    """Any of them will do."""
    pointers: list[list[int]]
    """For each pointer, its right positions, if they are known. The first token stands for none."""
    merits: list[float]
    """Of each wording. One that cannot be chosen has less than none."""


class Talk(NamedTuple):
    lesson: Lesson
    decisions: list[Decision]
    repeats: float = 1
    """How often it is learnt."""


def write(talks: Iterable[Talk], file: Path) -> None:
    rows = [
        lesson._replace(pieces=lesson.pieces.ravel())._asdict()
        | {"decisions": [one._asdict() for one in decisions], "repeats": float(repeats)}
        for lesson, decisions, repeats in talks
    ]
    pq.write_table(pa.Table.from_pylist(rows), file)


def read(file: Path) -> list[Talk]:
    return [
        Talk(
            Lesson(
                np.reshape(row["pieces"], (len(row["roles"]), -1)),
                np.array(row["features"]),
                np.array(row["roles"]),
                row["plan"],
                row["keeps"],
            ),
            [Decision(**one) for one in row["decisions"]],
            row["repeats"],
        )
        for row in pq.read_table(file).to_pylist()
    ]
