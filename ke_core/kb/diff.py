"""The difference between two versions of a KB, whatever the order of their rows and columns."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ke_core.base.mentions import normalise
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.table import TABLE, Fact

COUNTS = ("rows_added", "rows_changed", "rows_removed", "new_facts", "outdated_facts")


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
    columns_changed: list[str]
    """Those with another label or kind, each with both."""
    respelt: list[tuple[str, str]]
    """Each name that changed only in its case or punctuation, before and now."""

    def __bool__(self) -> bool:
        return any([self.added, self.changed, self.removed, self.changes_schema])

    @property
    def changes_schema(self) -> bool:
        return bool(self.columns_added or self.columns_removed or self.columns_changed)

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
            lists = {"added": self.columns_added, "removed": self.columns_removed, "changed": self.columns_changed}
            return "columns were " + " and ".join(
                f"{verb} ({', '.join(columns)})" for verb, columns in lists.items() if columns
            )
        if self.share > max_share:
            return f"{self.share:.0%} of the facts changed, and update.max_share is {max_share:g}"
        return None

    def cells(self) -> dict[tuple[str, str], list[str]]:
        """The old and the new value of each name and column, in the rows that stay."""
        whole = {*self.added, *self.removed}
        cells = {(now, "name"): [before, now] for before, now in self.respelt}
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
            *(f"column changed: {column}" for column in self.columns_changed),
            *(f"added: {row.name}" for row in self.added),
            *(f"removed: {row.name}" for row in self.removed),
            *(f"changed: {name}, {column}: {before} -> {after}" for (name, column), (before, after) in cells.items()),
        ]

    def counts(self) -> dict[str, int]:
        sizes = len(self.added), len(self.changed), len(self.removed), len(self.new), len(self.outdated)
        return dict(zip(COUNTS, sizes, strict=True))


def diff(old: KB, new: KB) -> Diff:
    """Whatever would change a reply is a change. Rows are matched by name, case and punctuation aside, so a renamed
    row is one removed and one added.

    A node's neighbours by one role are one new fact. Each neighbour that it lost is an outdated one.
    """
    removed, added = _unmatched(_names(old), _names(new))
    key = pl.col("name").map_elements(_plain, pl.String).alias("key")
    removed, added = (rows.with_columns(key) for rows in (removed, added))
    alone = (rows.unique(["table", "key"], keep="none", maintain_order=True) for rows in (removed, added))
    respelt = next(alone).join(next(alone), ["table", "key"], maintain_order="left")
    removed, added = (rows.join(respelt, ["table", "key"], "anti").drop("key") for rows in (removed, added))
    as_now = pl.col("name").replace(respelt["name"], respelt["name_right"])
    lost, gained = _unmatched(old.cells.with_columns(as_now), new.cells)
    touched = pl.concat([gained, lost]).drop("value")
    fresh = new.facts.join(touched, touched.columns, "semi", maintain_order="left")
    rows = pl.concat([touched.select("table", "name"), respelt.select("table", name="name_right")])
    changed = rows.unique(maintain_order=True).join(_names(new), rows.columns, "semi", maintain_order="left")
    changed = changed.join(added, rows.columns, "anti", maintain_order="left")
    old_columns, new_columns = _columns(old), _columns(new)
    return Diff(
        added=[RowName(*row) for row in added.iter_rows()],
        changed=[RowName(*row) for row in changed.iter_rows()],
        removed=[RowName(*row) for row in removed.iter_rows()],
        new=as_table_facts(fresh),
        outdated=as_table_facts(
            lost.join(old.facts.with_columns(as_now), touched.columns, "semi", maintain_order="left")
        ),
        untouched=len(new.facts) - len(fresh),
        columns_added=[new.qualified(*column) for column in new_columns if column not in old_columns],
        columns_removed=[old.qualified(*column) for column in old_columns if column not in new_columns],
        columns_changed=[
            f"{new.qualified(*column)}: {before} -> {now}"
            for column in new_columns
            for before, now in zip(old_columns.get(column, ()), new_columns[column], strict=False)
            if before != now and before and now
        ],
        respelt=respelt.select("name", "name_right").rows(),
    )


def as_table_facts(facts: pl.DataFrame) -> list[TableFact]:
    return [(table, Fact(*fact)) for table, *fact in facts.iter_rows()]


def _names(kb: KB) -> pl.DataFrame:
    names = (table.frame.select(table=pl.lit(table.name), name=table.name_column) for table in kb)
    return pl.concat(names).unique(maintain_order=True)


def _unmatched(before: pl.DataFrame, after: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that only `before` has, and those that only `after` has."""
    return (
        before.join(after, before.columns, "anti", maintain_order="left"),
        after.join(before, before.columns, "anti", maintain_order="left"),
    )


def _plain(text: str) -> str:
    return normalise(text) or text


def _columns(kb: KB) -> dict[tuple[str, str], tuple[str, str]]:
    """The kind and the label of each. A table of format 1 has no kinds. A graph's relations come and go as facts do."""
    columns = {
        (table.name, column): (table.kinds.get(column, "") if column in table.labels else "name", table.label(column))
        for table in kb
        for column in table.spoken_columns
    }
    if isinstance(kb, Graph):
        labels = ", ".join(f"{role} is {label}" for role, label in sorted(kb.labels.items()))
        return columns | {(TABLE, "labels"): (labels or "none", "")}
    return columns
