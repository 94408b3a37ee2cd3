"""What the compiled model finds for some wishes, worked out without it, so that real replies can be explained."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from ke_core.models.imprint.recorded.mentions import Cells
from ke_core.models.imprint.recorded.script import NAME, NEARLY, NONE, ONE, SEVERAL, Lookup, Pointer
from ke_core.models.imprint.recorded.senses import Sense

MODES = [(True, False, False), (False, True, False), (True, True, False), (False, True, True)]
"""By name, by a search, by both, and for another row."""


class Wishes(NamedTuple):
    name: Sense | None = None
    wants: tuple[tuple[int, Sense], ...] = ()
    bound: tuple[Pointer, float] | None = None
    said: frozenset[Sense] = frozenset()

    @property
    def pointers(self) -> dict[Pointer, Sense]:
        wants = [*self.wants, *([] if self.name is None else [(NAME, self.name)])]
        return {Pointer(column): sense for column, sense in wants} | dict([self.bound] if self.bound else [])


class Found(NamedTuple):
    outcome: str
    rows: tuple[Cells, ...] = ()
    """The first two."""
    size: int = 0


def lookups_of(table: str, ordered: list[int]) -> Iterator[Lookup]:
    ranks = [(NAME, False), *((column, way) for way, column in product((False, True), ordered))]
    return (Lookup(table, *mode, *rank) for rank in ranks for mode in MODES)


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
        if lookup.is_by_name and wishes.name is None:
            return Found(NONE)
        used = Wishes(
            wishes.name if lookup.is_by_name else None,
            *((wishes.wants, wishes.bound) if lookup.is_a_search else ((), None)),
            wishes.said if lookup.is_for_another else frozenset(),
        )
        if (key := (lookup, used, spared)) not in self._found:
            self._found[key] = self._find(lookup, used, spared)
        return self._found[key]

    def _find(self, lookup: Lookup, wishes: Wishes, spared: int | None) -> Found:
        if rows := self.matching(lookup, wishes):
            return Found(SEVERAL if rows[1:] else ONE, tuple(rows[:2]), len(rows))
        others = tuple(want for want in wishes.wants if want[0] != spared)
        rows = self.matching(lookup, wishes._replace(wants=others)) if others != wishes.wants else []
        return Found(NEARLY, (rows[0],)) if rows else Found(NONE)

    def matching(self, lookup: Lookup, wishes: Wishes) -> list[Cells]:
        cells = [*wishes.wants, *([] if wishes.name is None else [(NAME, wishes.name)])]
        holders = sorted((self._with_cell.get(cell, set()) for cell in cells), key=len)
        rows = [self.rows[number] for number in sorted(set.intersection(*holders))] if holders else self.rows
        if wishes.said:
            rows = [row for row in rows if row[NAME] not in wishes.said]
        if wishes.bound:
            (column, relation), limit = wishes.bound
            sign = 1 if relation == ">=" else -1
            rows = [row for row in rows if isinstance(cell := row.get(column), float) and sign * (cell - limit) >= 0]
        if lookup.order == NAME:
            return rows
        ranked = (row for row in rows if isinstance(row.get(lookup.order), float))
        return sorted(ranked, key=lambda row: row[lookup.order])[:: -1 if lookup.is_descending else 1]
