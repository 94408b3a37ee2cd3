"""A KB of one table or several, and the links between them."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl
from sqlglot import exp

from ke_core.base import storage
from ke_core.kb.kb import KB
from ke_core.kb.notes import Note, as_metadata, from_metadata
from ke_core.kb.table import Table

OWNER = "_table"
"""The stored column that says which table a row belongs to. No identifier begins with an underscore."""
STORED = ("name", "name_column", "labels", "key_columns", "scales", "kinds", "units")


class Tables(KB):
    def __init__(self, tables: list[Table], notes: Iterable[Note] = ()) -> None:
        self._tables, self.notes = tables, list(notes)

    @property
    def tables(self) -> list[Table]:
        return self._tables

    @property
    def only(self) -> Table:
        (table,) = self.tables
        return table

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        return {table.name: table.frame for table in self}

    def sheets(self, table: Table) -> dict[str | None, Table]:
        return {None: table}

    def taught_rows(self, table: Table) -> int:
        return len(table.frame)

    @cached_property
    def facts(self) -> pl.DataFrame:
        return pl.concat(table.facts.select(pl.lit(table.name).alias("table"), pl.all()) for table in self)

    @property
    def cells(self) -> pl.DataFrame:
        return self.facts

    @property
    def fact_columns(self) -> list[str]:
        return [self.qualified(table.name, column) for table in self for column in table.fact_columns]

    def qualified(self, table: str, column: str) -> str:
        return f"{table}.{column}" if len(self.tables) > 1 else column

    def groups_of(self, column: str) -> list[str]:
        return [column.partition(".")[0], column] if "." in column else [column]

    def sizes(self) -> dict[str, int]:
        return {"rows": sum(map(len, self.frames.values()))}

    def with_only(self, columns: Collection[tuple[str, str]]) -> Self:
        def pruned(table: Table) -> Table:
            kept = {*table.spoken_columns, *(column for owner, column in columns if owner == table.name)}
            return replace(table, frame=table.frame[[column for column in table.frame.columns if column in kept]])

        return type(self)(list(map(pruned, self)))

    def save(self, path: Path) -> None:
        layout = [{"columns": table.frame.columns} | {name: getattr(table, name) for name in STORED} for table in self]
        rows = pl.concat([table.frame.with_columns(pl.lit(table.name).alias(OWNER)) for table in self], how="diagonal")
        storage.write_parquet(rows, path, ke_tables=json.dumps(layout), **as_metadata(self.notes))

    @classmethod
    def load(cls, path: Path) -> Self:
        rows, metadata = storage.read_parquet(path), storage.read_metadata(path)
        tables = [
            Table(rows.filter(pl.col(OWNER) == schema["name"])[schema.pop("columns")], **schema)
            for schema in json.loads(metadata["ke_tables"])
        ]
        return cls(tables, from_metadata(metadata))


def joined(table: Table, kb: Tables) -> Table | None:
    """The table, with the facts of the rows that it names. Goal queries define it in a WITH clause."""
    select = exp.select(exp.Column(this=exp.Star(), table=exp.to_identifier("own")))
    select = select.from_(exp.table_(table.name, quoted=True, alias="own"))
    labels, kinds, borrowed = dict(table.labels), dict(table.kinds), {}
    for number, (link, other) in enumerate(links_of(table, kb), start=1):
        alias = f"link{number}"
        meets = exp.column(link, "own", quoted=True).eq(exp.column(other.name_column, alias, quoted=True))
        select = select.join(exp.table_(other.name, quoted=True, alias=alias), on=meets, join_type="left")
        for column, label in other.labels.items():
            if (name := f"{link}_{column}") not in table.frame:
                select = select.select(exp.column(column, alias, quoted=True).as_(name, quoted=True))
                labels[name], kinds[name], borrowed[name] = label, other.kind(column), (link, column)
    if not borrowed:
        return None
    return replace(table.view("joined", select, kb.frames), labels=labels, kinds=kinds, borrowed=borrowed)


def links_of(table: Table, kb: Tables) -> Iterator[tuple[str, Table]]:
    for column in table.labels:
        for other in kb:
            if other is not table and points_at(table.frame[column], other.frame[other.name_column]):
                yield column, other
                break


def points_at(cells: pl.Series, keys: pl.Series) -> bool:
    filled = cells.drop_nulls()
    return keys.is_unique().all() and filled.is_in(keys.implode()).sum() > len(filled) / 2
