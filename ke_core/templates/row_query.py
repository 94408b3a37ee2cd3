"""Goal queries about a single row, as the built-in wordings need them."""

from sqlglot import exp

from ke_core.kb.table import TABLE


def cell(alias: str, column: str) -> exp.Column:
    return exp.column(exp.to_identifier(column, quoted=True), table=alias)


def select_row(columns: list[str]) -> str:
    """The goal query for any one row that has these columns filled, as slots <column>_1."""
    return _row_with(columns).sql(pretty=True)


def select_row_without(empty: str, name: str, columns: list[str]) -> str:
    """The same, where no row of that name has a value in the `empty` column."""
    have_it = exp.select(cell(TABLE, name)).from_(TABLE).where(is_filled(cell(TABLE, empty)))
    return _row_with([name, *columns]).where(cell("r1", name).isin(query=have_it).not_()).sql(pretty=True)


def _row_with(columns: list[str]) -> exp.Select:
    selected = [cell("r1", column).as_(f"{column}_1", quoted=True) for column in columns]
    return exp.select(*selected).from_(f"{TABLE} AS r1").where(*(is_filled(cell("r1", column)) for column in columns))


def is_filled(column: exp.Column) -> exp.Expr:
    return column.is_(exp.null()).not_()
