"""The difference between two versions of a KB, whatever the order of their rows and columns."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ke_core.base.mentions import normalise
from ke_core.kb.kb import KB
from ke_core.kb.table import Fact

COUNTS = ("rows_added", "rows_changed", "rows_removed", "new_facts", "outdated_facts")
ASKED_APART = ("name", "yes_no", "list")


class RowName(NamedTuple):
    table: str
    name: str


TableFact = tuple[str, Fact]
"""A fact, after the name of its table."""


@dataclass(frozen=True)
class Diff:
    added: list[RowName]
    changed: list[RowName]
    removed: list[RowName]
    new: list[TableFact]
    outdated: list[TableFact]
    """Facts that were changed, emptied, or removed with their row."""
    untouched: int
    """How many facts are as they were."""
    columns_added: list[str]
    columns_removed: list[str]

    def __bool__(self) -> bool:
        return any([self.added, self.changed, self.removed, self.changes_schema])

    @property
    def changes_schema(self) -> bool:
        return bool(self.columns_added or self.columns_removed)

    @property
    def touched_names(self) -> list[str]:
        return [row.name for row in self.added + self.changed]

    @property
    def share(self) -> float:
        """Of the cells that hold a fact in either version, those that differ."""
        touched = len({(table, fact.name, fact.column) for table, fact in self.new + self.outdated})
        return touched / max(1, touched + self.untouched)

    def reason_to_retrain(self, max_share: float) -> str | None:
        if self.changes_schema:
            lists = {"added": self.columns_added, "removed": self.columns_removed}
            return "columns were " + " and ".join(
                f"{verb} ({', '.join(columns)})" for verb, columns in lists.items() if columns
            )
        if self.share > max_share:
            return f"{self.share:.0%} of the facts changed, and update.max_share is {max_share:g}"
        return None

    def cells(self) -> dict[tuple[str, str], list[str]]:
        """The old and the new value of each name and column, in the rows that stay."""
        whole = {*self.added, *self.removed}
        cells: dict[tuple[str, str], list[str]] = {}
        for side, facts in enumerate([self.outdated, self.new]):
            for fact in (fact for table, fact in facts if (table, fact.name) not in whole):
                cells.setdefault((fact.name, fact.column), ["(empty)", "(empty)"])[side] = fact.value
        return cells

    def lines(self) -> list[str]:
        """The difference in words, one change a line."""
        cells = self.cells()
        return [
            *(f"column added: {column}" for column in self.columns_added),
            *(f"column removed: {column}" for column in self.columns_removed),
            *(f"added: {row.name}" for row in self.added),
            *(f"removed: {row.name}" for row in self.removed),
            *(f"changed: {name}, {column}: {before} -> {after}" for (name, column), (before, after) in cells.items()),
        ]

    def counts(self) -> dict[str, int]:
        sizes = len(self.added), len(self.changed), len(self.removed), len(self.new), len(self.outdated)
        return dict(zip(COUNTS, sizes, strict=True))


def diff(old: KB, new: KB) -> Diff:
    """Rows are matched by name, so a renamed row is one removed and one added. Case and spacing change no fact.

    A node's neighbours by one role are one new fact. Each neighbour that it lost is an outdated one.
    """
    removed, added = _unmatched(_names(old), _names(new))
    lost, gained = _unmatched(old.cells, new.cells)
    touched = pl.concat([gained, lost]).drop("value")
    fresh = new.facts.join(touched, touched.columns, "semi", maintain_order="left")
    rows = touched.select("table", "name").unique(maintain_order=True)
    changed = rows.join(_names(new), rows.columns, "semi", maintain_order="left")
    changed = changed.join(added, rows.columns, "anti", maintain_order="left")
    old_columns, new_columns = _columns(old), _columns(new)
    return Diff(
        added=[RowName(*row) for row in added.iter_rows()],
        changed=[RowName(*row) for row in changed.iter_rows()],
        removed=[RowName(*row) for row in removed.iter_rows()],
        new=as_table_facts(fresh),
        outdated=as_table_facts(lost.join(old.facts, touched.columns, "semi", maintain_order="left")),
        untouched=len(new.facts) - len(fresh),
        columns_added=[column for key, column in new_columns.items() if key not in old_columns],
        columns_removed=[column for key, column in old_columns.items() if key not in new_columns],
    )


def as_table_facts(facts: pl.DataFrame) -> list[TableFact]:
    return [(table, Fact(*fact)) for table, *fact in facts.iter_rows()]


def _names(kb: KB) -> pl.DataFrame:
    names = (table.frame.select(table=pl.lit(table.name), name=table.name_column) for table in kb)
    return pl.concat(names).unique(maintain_order=True)


def _unmatched(before: pl.DataFrame, after: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that only `before` has, and those that only `after` has. Only those that differ are normalised."""
    lost = before.join(after, before.columns, "anti", maintain_order="left")
    gained = after.join(before, before.columns, "anti", maintain_order="left")
    texts = [column for column in before.columns if column in ("name", "value")]
    keys = [pl.col(column).map_elements(_plain, pl.String) if column in texts else column for column in before.columns]
    lost_keys, gained_keys = (rows.select(key=pl.struct(keys).hash())["key"] for rows in (lost, gained))
    return lost.filter(~lost_keys.is_in(gained_keys.implode())), gained.filter(~gained_keys.is_in(lost_keys.implode()))


def _plain(text: str) -> str:
    return normalise(text) or text


def _columns(kb: KB) -> dict[tuple[str, str, str], str]:
    """A column that is asked about in another way than before is another column."""
    return {
        (table.name, column, kind if (kind := table.kind(column)) in ASKED_APART else ""): kb.qualified(
            table.name, column
        )
        for table in kb
        for column in table.spoken_columns
    }
