"""Goal queries in SQL: building the simple ones, and running any on polars."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl
import sqlglot
from sqlglot import exp

from ke_core.kb.table import LIST_GAP, PART, TABLE, Table

MAX_JOINED_ROWS = 50_000
JOINED = "_joined"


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
    selected = [cell.as_(f"{cell.name}_1", quoted=True) for cell in cells]
    tests = [cell.isin("yes", "no") if kb.kind(cell.name) == "yes_no" else is_filled(cell) for cell in cells]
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


def query_results(
    query: str, frames: Mapping[str, pl.DataFrame], rng: np.random.Generator, max_joined_rows: int = MAX_JOINED_ROWS
) -> pl.DataFrame:
    """Result rows, in an order that only the seed and the KB decide.

    The FROM clause is joined here, one table at a time, so that it can be thinned out as it grows. The query itself
    then judges the joined rows, with its subqueries on the whole KB, so every row returned is a true result.
    """
    select = sqlglot.parse_one(query, into=exp.Select)
    tables = dict(frames)
    for view in select.ctes:
        tables[view.alias] = pl.SQLContext(tables).execute(view.this.sql(), eager=True)
    select.set("with_", None)
    sources = {source.this.alias: source.this for source in [select.args["from_"], *select.args.get("joins", [])]}
    cells = [column for column in select.find_all(exp.Column) if column.table in sources]
    equalities = _equalities(select)
    joined = pl.DataFrame()
    for alias, source in sources.items():
        columns = dict.fromkeys(cell.name for cell in cells if cell.table == alias)
        rows = (
            pl.SQLContext(tables).execute(source.this.sql(), eager=True)
            if isinstance(source, exp.Subquery)
            else tables[source.name]
        )
        table = rows.select(pl.col(column).alias(f"{alias}.{column}") for column in columns).unique(maintain_order=True)
        keys = [(old, new) for old, new in equalities if old in joined.columns and new in table.columns]
        joined = _join(joined, table, keys, rng, max_joined_rows) if joined.width else table

    for cell in cells:
        cell.replace(exp.column(_joined_name(cell), table=JOINED, quoted=True))
    select.set("joins", None)
    results = pl.SQLContext({**tables, JOINED: joined}).execute(select.from_(JOINED).sql(), eager=True)
    return results.sort(results.columns)[rng.permutation(len(results))]


def _joined_name(cell: exp.Column) -> str:
    return f"{cell.table}.{cell.name}"


def _equalities(select: exp.Select) -> list[tuple[str, str]]:
    """The pairs of cells that the WHERE clause holds equal, both ways round."""
    condition = select.args["where"].this
    tests = condition.flatten() if isinstance(condition, exp.And) else [condition]
    pairs = [
        (_joined_name(test.left), _joined_name(test.right))
        for test in tests
        if isinstance(test, exp.EQ) and isinstance(test.left, exp.Column) and isinstance(test.right, exp.Column)
    ]
    return pairs + [(right, left) for left, right in pairs]


def _join(
    left: pl.DataFrame, right: pl.DataFrame, keys: list[tuple[str, str]], rng: np.random.Generator, limit: int
) -> pl.DataFrame:
    """The equi-join, or past the limit an equal number of random partners for each left row."""
    left_keys, right_keys = (list(side) for side in zip(*keys, strict=True)) if keys else ([], [])
    right = right[rng.permutation(len(right))]
    if keys:
        right = right.sort(right_keys, maintain_order=True)
        groups = right.with_row_index("start").group_by(right_keys).agg(pl.col("start").min(), size=pl.len())
        ranges = left.join(groups, left_on=left_keys, right_on=right_keys, maintain_order="left")
    else:
        ranges = left.with_columns(start=0, size=len(right))
    starts, sizes = (ranges[column].to_numpy().astype(np.int64) for column in ("start", "size"))
    taken = sizes if sizes.sum() <= limit else np.minimum(sizes, max(1, limit // len(sizes)))
    owner = np.repeat(np.arange(len(sizes)), taken)
    steps = np.arange(len(owner)) - np.repeat(np.cumsum(taken) - taken, taken)
    partners = starts[owner] + (rng.integers(sizes)[owner] + steps) % sizes[owner]
    return ranges.select(left.columns)[owner].hstack(right[partners])
