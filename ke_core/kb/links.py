"""Links between tables: a column that holds the ids or the names of another table's rows."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl
from sqlglot import exp

from ke_core.english import singular
from ke_core.kb.table import Table
from ke_core.kb.tables import KB

logger = logging.getLogger(__name__)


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
