"""Running a goal query on polars: whole where its join is small, else on a sample of that join."""

from collections.abc import Mapping

import numpy as np
import polars as pl
import sqlglot
from sqlglot import exp

MAX_JOINED_ROWS = 50_000
JOINED = "_joined"


def query_results(
    query: str, frames: Mapping[str, pl.DataFrame], random: np.random.Generator, max_joined_rows: int = MAX_JOINED_ROWS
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
        joined = _join(joined, table, keys, random, max_joined_rows) if joined.width else table

    for cell in cells:
        cell.replace(exp.column(_joined_name(cell), table=JOINED, quoted=True))
    select.set("joins", None)
    results = pl.SQLContext({**tables, JOINED: joined}).execute(select.from_(JOINED).sql(), eager=True)
    return results.sort(results.columns)[random.permutation(len(results))]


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
    left: pl.DataFrame, right: pl.DataFrame, keys: list[tuple[str, str]], random: np.random.Generator, limit: int
) -> pl.DataFrame:
    """The equi-join, or past the limit an equal number of random partners for each left row."""
    left_keys, right_keys = (list(side) for side in zip(*keys, strict=True)) if keys else ([], [])
    right = right[random.permutation(len(right))]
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
    partners = starts[owner] + (random.integers(sizes)[owner] + steps) % sizes[owner]
    return ranges.select(left.columns)[owner].hstack(right[partners])
