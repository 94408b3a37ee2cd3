"""What a table, several tables and a graph have in common. Drills, refusals, the audit and the diff need no more."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Protocol, Self

import polars as pl

from ke_core.kb.notes import Note
from ke_core.kb.table import Table

FACT_ROWS = pl.Schema(dict.fromkeys(["table", "name", "column", "value"], pl.String()))


class KB(Protocol):
    notes: list[Note]
    """Of its reading. `with_only` drops them, so no model holds the name of anything that was left out."""

    @property
    def tables(self) -> list[Table]:
        """The tables that hold the names. A graph has one, of its nodes."""

    def sheets(self, table: Table) -> Mapping[str | None, Table]:
        """The tables that hold the taught facts of those names: the table itself, or one for each role of a graph."""

    def taught_rows(self, table: Table) -> int: ...

    @property
    def facts(self) -> pl.DataFrame:
        """Every fact, with its value as an answer says it, in the schema `FACT_ROWS`."""

    @property
    def cells(self) -> pl.DataFrame:
        """The same, with each of a graph's neighbours on its own."""

    @property
    def fact_columns(self) -> list[str]: ...

    def qualified(self, table: str, column: str) -> str:
        """A column as settings and results call it."""

    def groups_of(self, column: str) -> list[str]:
        """The parts of `kb_recall` that a qualified column counts toward."""

    def sizes(self) -> dict[str, int]: ...

    def with_only(self, columns: Collection[tuple[str, str]]) -> Self:
        """Without whatever is neither a name, nor a fact, nor one of these columns of these tables."""

    def save(self, path: Path) -> None: ...

    def __iter__(self) -> Iterator[Table]:
        return iter(self.tables)

    def __getitem__(self, name: str) -> Table:
        return {table.name: table for table in self}[name]

    def sheet_of(self, table: str, column: str) -> tuple[Table, str]:
        """The sheet that holds a fact's column, and what the column is called there."""
        sheets = self.sheets(self[table])
        return (sheets[column], sheets[column].fact_columns[0]) if column in sheets else (sheets[None], column)

    @property
    def name_columns(self) -> list[str]:
        return [self.qualified(table.name, table.name_column) for table in self]

    @property
    def column_kinds(self) -> list[str]:
        """Each column with its kind, such as "price: amount ($)"."""
        return [
            f"{self.qualified(table.name, column)}: {table.kind(column)}"
            + (f" ({table.units[column]})" if column in table.units else "")
            for table in self
            for column in table.spoken_columns
        ]
