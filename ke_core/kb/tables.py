"""A KB: one table, or several that are stored together."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ke_core import storage
from ke_core.kb.table import Fact, Table

OWNER = "_table"
"""The stored column that says which table a row belongs to. No identifier begins with an underscore."""
STORED = ("name", "name_column", "labels", "key_columns", "scales", "kinds", "units")


@dataclass(frozen=True, eq=False)
class KB:
    tables: list[Table]

    def __iter__(self) -> Iterator[Table]:
        return iter(self.tables)

    def __getitem__(self, name: str) -> Table:
        return {table.name: table for table in self}[name]

    @property
    def only(self) -> Table:
        (table,) = self.tables
        return table

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        return {table.name: table.frame for table in self}

    @property
    def fact_columns(self) -> list[str]:
        return [self.qualified(table, column) for table in self for column in table.fact_columns]

    @property
    def name_columns(self) -> list[str]:
        return [self.qualified(table, table.name_column) for table in self]

    @property
    def column_kinds(self) -> list[str]:
        """Such as "price: amount ($)"."""
        return [
            f"{self.qualified(table, column)}: {table.kind(column)}"
            + (f" ({table.units[column]})" if column in table.units else "")
            for table in self
            for column in table.spoken_columns
        ]

    def qualified(self, table: Table, column: str) -> str:
        """A column as settings and results call it."""
        return f"{table.name}.{column}" if len(self.tables) > 1 else column

    def column_of(self, table: str, column: str) -> str:
        return self.qualified(self[table], column)

    @property
    def as_tables(self) -> "KB":
        return self

    def facts(self) -> list[Fact]:
        return [fact for table in self for fact in table.facts()]

    def save(self, path: Path) -> None:
        layout = [{"columns": one.frame.columns} | {name: getattr(one, name) for name in STORED} for one in self]
        rows = pl.concat([table.frame.with_columns(pl.lit(table.name).alias(OWNER)) for table in self], how="diagonal")
        storage.write_parquet(rows, path, ke_tables=json.dumps(layout))

    @classmethod
    def load(cls, path: Path) -> "KB":
        rows, layout = storage.read_parquet(path), json.loads(storage.read_metadata(path)["ke_tables"])
        return cls([Table(rows.filter(pl.col(OWNER) == one["name"])[one.pop("columns")], **one) for one in layout])
