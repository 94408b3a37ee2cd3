"""A KB of one table or several, and the links between them."""

import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
from sqlglot import exp

from ke_core.base import storage
from ke_core.base.english import singular
from ke_core.kb.table import Fact, Table

OWNER = "_table"
"""The stored column that says which table a row belongs to. No identifier begins with an underscore."""
STORED = ("name", "name_column", "labels", "key_columns", "scales", "kinds", "units")
logger = logging.getLogger(__name__)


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


def names_for_ids(table: str, frames: Mapping[str, pl.DataFrame], name_columns: Mapping[str, str]) -> list[pl.Series]:
    """Nobody asks for a `supplier_id`, so a column `supplier` gives the names that the ids stand for."""
    frame, columns = frames[table], []
    for name, other in frames.items():
        for column in dict.fromkeys([name, singular(name)]):
            ids = f"{column}_id"
            key = next((key for key in (ids, "id") if key in other), None)
            if name == table or ids not in frame or column in frame or not key:
                continue
            # pandas saves the ids of a column with gaps as 1.0 and 2.0.
            cells, keys = (texts.str.strip_suffix(".0") for texts in (frame[ids], other[key]))
            if _points_at(cells, keys):
                columns.append(cells.replace_strict(keys, other[name_columns[name]], default=None).alias(column))
            else:
                logger.warning("%s.%s is left out: its ids do not each find one row in %s.%s.", table, ids, name, key)
    return columns


def joined(table: Table, kb: KB) -> Table | None:
    """The table, with the facts of the rows that it names. Goal queries define it in a WITH clause."""
    select = exp.select(exp.Column(this=exp.Star(), table=exp.to_identifier("own")))
    select = select.from_(exp.table_(table.name, quoted=True, alias="own"))
    labels, kinds, borrowed = dict(table.labels), dict(table.kinds), {}
    for number, (link, other) in enumerate(_links(table, kb), start=1):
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


def _links(table: Table, kb: KB) -> Iterator[tuple[str, Table]]:
    for column in table.labels:
        for other in kb:
            if other is not table and _points_at(table.frame[column], other.frame[other.name_column]):
                yield column, other
                break


def _points_at(cells: pl.Series, keys: pl.Series) -> bool:
    filled = cells.drop_nulls()
    return keys.is_unique().all() and filled.is_in(keys.implode()).sum() > len(filled) / 2
