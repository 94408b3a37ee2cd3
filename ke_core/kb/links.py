"""Links between tables: a column that holds the ids or the names of another table's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl
from sqlglot import exp

from ke_core.english import singular
from ke_core.kb.table import Table, default_label
from ke_core.kb.tables import KB


def with_names_for_ids(table: Table, tables: Sequence[Table]) -> Table:
    """Nobody asks for a `supplier_id`, so a column `supplier` is added, with the names that the ids stand for."""
    for other in tables:
        for column in dict.fromkeys([other.name, singular(other.name)]):
            ids = f"{column}_id"
            key = next((key for key in (ids, "id") if key in other.frame), None)
            is_link = other.name != table.name and ids in table.frame and column not in table.frame
            if is_link and key and _points_at(table.frame[ids], other.frame[key]):
                names = pl.col(ids).replace_strict(other.frame[key], other.frame[other.name_column], default=None)
                labels = table.labels | {column: default_label(column)}
                table = replace(table, frame=table.frame.with_columns(names.alias(column)), labels=labels)
    return table


def joined(table: Table, kb: KB) -> Table | None:
    """The table, with the facts of the rows that it names. Goal queries define it in a WITH clause."""
    select = exp.select(exp.Column(this=exp.Star(), table=exp.to_identifier("own")))
    select = select.from_(exp.table_(table.name, quoted=True, alias="own"))
    labels, borrowed = dict(table.labels), {}
    for number, (link, other) in enumerate(_links(table, kb), start=1):
        alias = f"link{number}"
        meets = exp.column(link, "own", quoted=True).eq(exp.column(other.name_column, alias, quoted=True))
        select = select.join(exp.table_(other.name, quoted=True, alias=alias), on=meets, join_type="left")
        for column, label in other.labels.items():
            if (name := f"{link}_{column}") not in table.frame:
                select = select.select(exp.column(column, alias, quoted=True).as_(name, quoted=True))
                labels[name], borrowed[name] = label, (link, column)
    if not borrowed:
        return None
    return replace(table.view("joined", select, kb.frames), labels=labels, borrowed=borrowed)


def _links(table: Table, kb: KB) -> Iterator[tuple[str, Table]]:
    for column in table.labels:
        for other in kb:
            if other is not table and _points_at(table.frame[column], other.frame[other.name_column]):
                yield column, other
                break


def _points_at(cells: pl.Series, keys: pl.Series) -> bool:
    filled = cells.drop_nulls()
    return keys.is_unique().all() and filled.is_in(keys.implode()).sum() > len(filled) / 2
