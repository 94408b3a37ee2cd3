"""What the written model finds for some wishes, worked out without it, so that real replies can be explained."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from ke_core.models.imprint.trained.blueprint import NAME, Blueprint
from ke_core.models.imprint.trained.recorded.reading import Cells, Sense

NO_TABLE = ""
ONE, SEVERAL, NEARLY, NONE = OUTCOMES = ("one", "several", "nearly", "none")
"""`nearly` is a row that meets all wishes but the one in its table's spared column."""
MODES = {
    "named": ["first name"],
    "search": ["search"],
    "named search": ["first name", "search"],
    "another": ["search", "unsaid", "anywhere"],
}
"""The gates of each."""


class Lookup(NamedTuple):
    table: str
    mode: str = ""
    end: str = ""
    column: int = NAME
    """With an `end`, the rows are ranked by it."""

    @property
    def plan(self) -> str:
        return f"look {self.table}, {self.mode}, {self.end} {self.column}"


class Wishes(NamedTuple):
    name: Sense | None = None
    wants: tuple[tuple[int, Sense], ...] = ()
    bound: tuple[int, str, float] | None = None
    """A column, `at least` or `at most`, and a number."""
    said: frozenset[Sense] = frozenset()


class Found(NamedTuple):
    outcome: str
    rows: tuple[Cells, ...] = ()
    """The first two."""
    size: int = 0


def lookups_of(table: str, blueprint: Blueprint) -> Iterator[Lookup]:
    ordered = [place for place in blueprint.tables[table] if place in blueprint.ordered]
    ranks = [("", NAME), *product(("lowest", "highest"), ordered)]
    return (Lookup(table, mode, *rank) for rank in ranks for mode in MODES)


class Rows:
    def __init__(self, rows: list[Cells]) -> None:
        self.rows = rows
        self._with_cell: dict[tuple[int, Sense], set[int]] = defaultdict(set)
        self._with_sense: dict[Sense, set[int]] = defaultdict(set)
        for number, row in enumerate(rows):
            for cell in row.items():
                self._with_cell[cell].add(number)
                self._with_sense[cell[1]].add(number)
        self._found: dict[tuple, Found] = {}

    def holding(self, senses: set[Sense]) -> list[Cells]:
        """The rows that have the most of these."""
        counts: dict[int, int] = defaultdict(int)
        for sense in senses:
            for number in self._with_sense.get(sense, ()):
                counts[number] += 1
        most = max(counts.values(), default=0)
        return [self.rows[number] for number in sorted(counts) if counts[number] == most]

    def find(self, lookup: Lookup, wishes: Wishes, spared: int | None) -> Found:
        gates = MODES[lookup.mode]
        if "first name" in gates and wishes.name is None:
            return Found(NONE)
        used = Wishes(
            wishes.name if "first name" in gates else None,
            *((wishes.wants, wishes.bound) if "search" in gates else ((), None)),
            wishes.said if "unsaid" in gates else frozenset(),
        )
        if (key := (lookup, used, spared)) not in self._found:
            self._found[key] = self._find(lookup, used, spared)
        return self._found[key]

    def _find(self, lookup: Lookup, wishes: Wishes, spared: int | None) -> Found:
        if rows := self._matching(lookup, wishes):
            return Found(SEVERAL if rows[1:] else ONE, tuple(rows[:2]), len(rows))
        others = tuple(want for want in wishes.wants if want[0] != spared)
        rows = self._matching(lookup, wishes._replace(wants=others)) if others != wishes.wants else []
        return Found(NEARLY, (rows[0],)) if rows else Found(NONE)

    def _matching(self, lookup: Lookup, wishes: Wishes) -> list[Cells]:
        cells = [*wishes.wants, *([] if wishes.name is None else [(NAME, wishes.name)])]
        holders = sorted((self._with_cell.get(cell, set()) for cell in cells), key=len)
        rows = [self.rows[number] for number in sorted(set.intersection(*holders))] if holders else self.rows
        if wishes.said:
            rows = [row for row in rows if row[NAME] not in wishes.said]
        if wishes.bound:
            column, side, limit = wishes.bound
            sign = 1 if side == "at least" else -1
            rows = [row for row in rows if isinstance(cell := row.get(column), float) and sign * (cell - limit) >= 0]
        if not lookup.end:
            return rows
        ranked = (row for row in rows if isinstance(row.get(lookup.column), float))
        return sorted(ranked, key=lambda row: row[lookup.column], reverse=lookup.end == "highest")
