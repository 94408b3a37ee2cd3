"""Counts and averages that are worked out beforehand, for the rows that have up to three values."""

import math
from itertools import combinations

import polars as pl

from ke_core.kb.table import LIST_GAP
from ke_core.models.imprint.program.catalogue import Catalogue, Column
from ke_core.models.imprint.program.query import MAX_COUNTED

MAX_GROUPS, MAX_SETS, MAX_AVERAGED = 10_000, 120, 1500
FEW_GROUPS = (1, 200, 60, 0)
"""A set of so many columns with no more keeps all its groups. Others keep those too large to count row by row."""

Group = frozenset[tuple[str, str]]
"""Columns, each with a value."""


class Totals:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        ordered = [column for column in catalogue.columns if column.is_ordered and column.kind == "amount"]
        numbers = {f"_{column.name}": catalogue.measures(column)["number"] for column in ordered}
        self._rows = catalogue.rows.with_columns(**numbers)
        self.counts: dict[Group, int] = {}
        self.averages: dict[str, dict[Group, float]] = {column.name: {} for column in ordered}
        for columns in self._sets():
            if len(self.counts) < MAX_GROUPS:
                self._add(columns)

    def _sets(self) -> list[tuple[Column, ...]]:
        """Each comes after all of its parts."""
        columns = [column for column in self._catalogue.columns if column.has_values or column.kind == "list"]
        sizes = {column: len(self._catalogue.values(column)) for column in columns}
        sets = [chosen for size in range(4) for chosen in combinations(columns, size)]
        sets.sort(key=lambda chosen: (len(chosen) > 1, math.prod(max(1, sizes[one]) for one in chosen), len(chosen)))
        return sets[:MAX_SETS]

    def _add(self, columns: tuple[Column, ...]) -> None:
        names = [column.name for column in columns]
        means = {f"_{name}": pl.col(f"_{name}").mean() for name in self.averages}
        rows = self._rows.select(*names, *means, _one=pl.repeat(1, pl.len()))
        for column in (column for column in columns if column.kind == "list"):
            rows = rows.with_columns(pl.col(column.name).str.split(LIST_GAP)).explode(column.name)
        groups = rows.drop_nulls(names).group_by("_one", *names, maintain_order=True).agg(_count=pl.len(), **means)
        if len(groups) > FEW_GROUPS[len(columns)]:
            groups = groups.filter(pl.col("_count") > MAX_COUNTED)
        for row in groups.iter_rows(named=True):
            group = frozenset((name, row[name]) for name in names)
            if all(group - {value} in self.counts for value in group):
                self.counts[group] = row["_count"]
                for name in self.averages if len(self.counts) <= MAX_AVERAGED else []:
                    self.averages[name] |= {} if row[f"_{name}"] is None else {group: row[f"_{name}"]}
