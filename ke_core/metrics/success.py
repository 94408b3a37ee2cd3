"""The KE authors' plain-text Success for CamRest, over every dialogue of the split."""

import string
from typing import Any

from ke_core.kb.table import Table
from ke_core.metrics.score import Score, bootstrap

DROPPED = str.maketrans("", "", string.punctuation + " ")


def success(name: str, replies: list[list[str]], goals: list[dict[str, Any]], kb: Table) -> Score:
    """The share of dialogues whose replies give all that was requested about one row that fits the goal."""
    rows = [{column: _bare(cell) for column, cell in row.items() if cell} for row in kb.frame.iter_rows(named=True)]
    counts = [(_succeeds(_bare("".join(said)), goal, rows), 1) for said, goal in zip(replies, goals, strict=True)]
    return bootstrap(name, counts, "ke-paper|match:substring|dialogues:all")


def _succeeds(said: str, goal: dict[str, Any], rows: list[dict[str, str]]) -> bool:
    constraints = [(column, _bare(value)) for column, value in goal["constraints"] if value != "dontcare"]
    return any(
        all(value in row.get(column, "") for column, value in constraints)
        and all(column in row and row[column] in said for column in goal["request-slots"])
        for row in rows
    )


def _bare(text: str) -> str:
    return text.lower().translate(DROPPED)
