"""Goal queries about a single row, as the built-in wordings need them."""

import re
from collections.abc import Iterable

from sqlglot import exp

from ke_core.kb.table import LIST_GAP, PART, TABLE, Table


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


def select_mixed_row(kb: Table, mixed: str, columns: list[str]) -> str:
    """The same, where the rows of that name differ in the yes/no column `mixed`."""
    query = _row_with(kb, columns).select(cell("r1", mixed).as_(f"{mixed}_1", quoted=True))
    return query.where(cell("r1", mixed).isin("yes", "no").not_()).sql(pretty=True)


def select_holder(kb: Table, column: str) -> str:
    """The goal query for a row that a search by this column finds: by a yes, a list's part or any other value."""
    query = _row_with(kb, [column])
    if kb.kind(column) == "yes_no":
        query = query.where(cell("r1", column).eq(exp.Literal.string("yes")))
    return query.sql(pretty=True)


def _row_with(kb: Table, columns: list[str]) -> exp.Select:
    cells = [cell("r1", column) for column in [kb.name_column, *columns]]
    selected = [one.as_(f"{one.name}_1", quoted=True) for one in cells]
    tests = [one.isin("yes", "no") if kb.kind(one.name) == "yes_no" else is_filled(one) for one in cells]
    views: dict[str, exp.Select] = {}
    query = exp.select(*selected).from_(source(by_parts(kb.name, columns, views), "r1")).where(*tests)
    return with_views(query, views)


def by_parts(table: str, columns: Iterable[str], views: dict[str, exp.Select]) -> str:
    """The name of a view with a row for each part of the lists among these columns. It is added to `views`."""
    for column in sorted(column for column in columns if column.endswith(PART)):
        whole, gap = exp.column(column.removesuffix(PART), quoted=True), exp.Literal.string(LIST_GAP)
        parts = exp.Anonymous(this="UNNEST", expressions=[exp.func("STRING_TO_ARRAY", whole, gap)])
        select = exp.select("*", parts.as_(column, quoted=True)).from_(source(table))
        table = f"{table}__{column}"
        views[table] = select
    return table


def with_views(query: exp.Select, views: dict[str, exp.Select]) -> exp.Select:
    for name, select in views.items():
        query = query.with_(exp.TableAlias(this=_name(name)), select.copy())
    return query


def is_filled(column: exp.Column) -> exp.Expr:
    return column.is_(exp.null()).not_()
