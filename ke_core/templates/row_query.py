"""Goal queries about a single row, as the built-in wordings need them."""

import re

from sqlglot import exp

from ke_core.kb.table import TABLE, Table


def cell(alias: str, column: str) -> exp.Column:
    return exp.column(exp.to_identifier(column, quoted=True), table=_name(alias))


def source(table: str, alias: str | None = None) -> exp.Table:
    return exp.table_(_name(table), alias=alias)


def _name(table: str) -> exp.Identifier:
    """A table that is named after a user's file may be called "order"."""
    return exp.to_identifier(table, quoted=not re.fullmatch(rf"{TABLE}|r\d+", table))


def select_row(kb: Table, columns: list[str]) -> str:
    """The goal query for any one row that has a name and these columns filled, as slots <column>_1."""
    return _row_with(kb, columns).sql(pretty=True)


def select_row_without(kb: Table, empty: str, columns: list[str]) -> str:
    """The same, where no row of that name has a value in the `empty` column."""
    have_it = exp.select(cell(kb.name, kb.name_column)).from_(source(kb.name)).where(is_filled(cell(kb.name, empty)))
    return _row_with(kb, columns).where(cell("r1", kb.name_column).isin(query=have_it).not_()).sql(pretty=True)


def _row_with(kb: Table, columns: list[str]) -> exp.Select:
    cells = [cell("r1", column) for column in [kb.name_column, *columns]]
    selected = [one.as_(f"{one.name}_1", quoted=True) for one in cells]
    return exp.select(*selected).from_(source(kb.name, "r1")).where(*map(is_filled, cells))


def is_filled(column: exp.Column) -> exp.Expr:
    return column.is_(exp.null()).not_()
