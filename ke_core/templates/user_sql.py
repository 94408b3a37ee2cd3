"""A user's own SQL: checked to be one SELECT over the KB, and run with its text cells as numbers where needed."""

import math
from typing import NamedTuple

import polars as pl
import sqlglot
from sqlglot import Dialect, exp
from sqlglot.errors import OptimizeError, ParseError, TokenError
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope, find_all_in_scope, traverse_scope

from ke_core.base.errors import InputError
from ke_core.kb.amounts import read_amounts, sorts_as_text
from ke_core.kb.columns import NO, YES
from ke_core.kb.table import TABLE, Table, identifier
from ke_core.kb.tables import Tables

MAX_COMBINED_ROWS = 10_000_000
DIALECT = "duckdb"  # It has QUALIFY, and puts empty cells last in either order.
BREAKS_TIES = (exp.Limit, exp.Offset, exp.Fetch, exp.RowNumber, exp.TableSample)
ARITHMETIC = (exp.Sum, exp.Avg, exp.Median, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.Round)
EXTREMES = (exp.Min, exp.Max)
ORDERINGS = (*EXTREMES, exp.Ordered, exp.Least, exp.Greatest)
INEQUALITIES = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
EQUALITIES = (exp.EQ, exp.NEQ, exp.In)
NUDGE = 1 + 1e-13
"""polars and Python round a half to even. People, and SQL, round it away from zero."""


def parse(query: str, kb: Tables, table_name: str = TABLE) -> exp.Select:
    """Names are spelt as in the KB, and every column names its table. `table_name` is the name of a KB's one file."""
    select = _one_select(query)
    for name in select.find_all(exp.Identifier):
        name.set("this", identifier(name.name))
    names = {name: name for name in kb.frames}
    _check_tables(select, names | ({identifier(table_name): TABLE} if TABLE in names else {}))
    try:
        qualify(select, schema=schema_of(kb))
    except OptimizeError as error:
        cause = str(error).partition(" Line:")[0].rstrip(".")
        columns = ", ".join(kb.qualified(table.name, column) for table in kb for column in table.frame.columns)
        raise InputError(f"{cause}. The KB's columns are {columns}; text goes in single quotes.") from error
    if len(set(select.named_selects)) < len(select.named_selects):
        raise InputError("the query selects two columns of one name. Name them apart with AS.")
    if (combined := _rows_combined(build_scope(select), kb)) > MAX_COMBINED_ROWS:
        raise InputError(f"the query makes {combined:,} combinations of rows, past the limit of {MAX_COMBINED_ROWS:,}.")
    for part in list(select.find_all(exp.Select)):
        part.set("order", None)  # Results are shuffled.
        _compare_rows_with_their_group(part)
    return select


def schema_of(kb: Tables) -> dict[str, object]:
    return {table.name: dict.fromkeys(table.frame.columns, "TEXT") for table in kb}


def _one_select(query: str) -> exp.Select:
    try:
        statements = [
            statement
            for statement in sqlglot.parse(query, DIALECT)
            if statement and not isinstance(statement, exp.Semicolon)
        ]
    except ParseError as error:
        near = error.errors[0]["highlight"] if error.errors else query
        raise InputError(f"the query is not valid SQL near {near!r}.") from error
    except TokenError as error:
        raise InputError("the query is not valid SQL: a quote or a comment is left open.") from error
    select = statements[0] if len(statements) == 1 else None
    if not isinstance(select, exp.Select) or select.find(exp.Into, exp.SetOperation, exp.DML, exp.DDL):
        raise InputError("the query must be one SELECT, without INTO or UNION.")
    if select.find(*BREAKS_TIES) or any(distinct.args.get("on") for distinct in select.find_all(exp.Distinct)):
        raise InputError(
            "LIMIT, ROW_NUMBER and their like choose among ties by chance. Use HAVING price = MIN(price), or RANK()."
        )
    return select


def _check_tables(select: exp.Select, names: dict[str, str]) -> None:
    """polars would read a file for a table function or a path, so only known names pass."""
    scopes = traverse_scope(select)
    common = {id(table) for scope in scopes for table in scope.tables if table.name in scope.cte_sources}
    for source in select.find_all(exp.Table, exp.UDTF):
        known = isinstance(source.this, exp.Identifier) and (source.name in names or id(source) in common)
        if not isinstance(source, exp.Table) or source.db or not known:
            raise InputError(f"the query may read only the KB, as {' or '.join(sorted(names))}, not {source.sql()}.")
        if id(source) not in common:
            source.replace(exp.table_(names[source.name], alias=source.alias_or_name))


def _rows_combined(scope: Scope | None, kb: Tables) -> int:
    if scope is None:
        return 1
    sources = [source for _, source in scope.selected_sources.values()]
    joined = math.prod(
        _rows_combined(source, kb) if isinstance(source, Scope) else len(kb[source.name].frame) for source in sources
    )
    inner = (
        _rows_combined(child, kb) * (joined if child.is_correlated_subquery else 1) for child in scope.subquery_scopes
    )
    return max([joined, *inner])


def _compare_rows_with_their_group(select: exp.Select) -> None:
    """GROUP BY type HAVING distance = MIN(distance) keeps rows, not groups: each that equals its type's least."""
    group, having = select.args.get("group"), select.args.get("having")
    keys = group.expressions if group else []
    filtered = (
        expression.parent if isinstance(expression.parent, exp.Filter) else expression
        for expression in find_all_in_scope(select, exp.AggFunc)
    )
    aggregates = [expression for expression in filtered if not isinstance(expression.parent, exp.Window)]

    def ungrouped(clause: exp.Expr) -> list[exp.Column]:
        parts = clause.walk(prune=lambda part: part in keys or isinstance(part, (exp.AggFunc, exp.Filter, exp.Query)))
        return [part for part in parts if isinstance(part, exp.Column) and part not in keys]

    if having and ungrouped(having):
        for aggregate in aggregates:
            aggregate.replace(exp.Window(this=aggregate.copy(), partition_by=[key.copy() for key in keys], over="OVER"))
        select.set("group", None)
        select.set("having", None)
        select.qualify(having.this, copy=False)
    elif (group or aggregates) and (
        loose := [column for expression in select.selects for column in ungrouped(expression)]
    ):
        raise InputError(
            f"the query does not say which row's {loose[0].name} it means. "
            "Group by it, or choose rows as in HAVING price = MIN(price)."
        )


class Polars(Dialect):
    NULL_ORDERING = "nulls_are_large"


class Cell(NamedTuple):
    row: tuple[str, ...]
    """The aliases that lead to its table, which are the same for the cells of one row."""
    table: Table
    column: str


class WrittenQuery:
    def __init__(self, select: exp.Select, kb: Tables) -> None:
        self._select, self._kb = select.copy(), kb
        self._scopes = {id(scope.expression): scope for scope in traverse_scope(self._select)}
        selected = {select.alias_or_name: select for select in self._select.selects}
        self.cells = {slot: cell for slot, expression in selected.items() if (cell := self._cell(expression))}
        """The selected columns that are plain cells of the KB."""
        self._extremes = {
            slot: cell for slot, expression in selected.items() if (cell := self._cell(expression, EXTREMES))
        }
        self.columns_read = {(cell.table.name, cell.column) for cell in self._cells_in([self._select])}
        for aggregate in list(self._select.find_all(exp.Filter)):
            aggregate.replace(_without_filter(aggregate))
        for comparison in self._select.find_all(*EQUALITIES):
            self._spell_yes_and_no(comparison)
        # From the inside out, since a node has its type only once those inside it have theirs.
        for scope in traverse_scope(self._select):
            nodes = find_all_in_scope(scope.expression, *ARITHMETIC, *ORDERINGS, *INEQUALITIES, *EQUALITIES)
            for node in sorted(nodes, key=lambda node: -node.depth):
                annotate_types(self._select, schema=schema_of(kb))
                self._give_numbers(node)
        for rounding in reversed(list(self._select.find_all(exp.Round))):
            rounding.set("this", _nudged_from_zero(rounding.this))

    def results(self, slots: list[str]) -> pl.DataFrame:
        """The distinct ways to fill all these slots, as text, sorted."""
        try:
            results = pl.SQLContext(self._kb.frames).execute(self._select.sql(Polars), eager=True)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"the query cannot run: {str(error).splitlines()[0]}") from error
        return results.select(self._as_text(results[slot]) for slot in slots).drop_nulls().unique().sort(slots)

    def _as_text(self, values: pl.Series) -> pl.Series:
        if not values.dtype.is_float():
            return values.cast(pl.String)
        if cell := self._extremes.get(values.name):
            spellings = read_amounts(cell.table, cell.column).spellings
        else:
            # Rounding twice hides the last bits, which depend on the order of a sum.
            finite = values.filter(values.is_finite()).unique()
            spellings = {number: f"{round(number, 9) * NUDGE:z.2f}".removesuffix(".00") for number in finite}
        return values.replace_strict(spellings, default=None, return_dtype=pl.String).cast(pl.String)

    def _give_numbers(self, node: exp.Expr) -> None:
        operands = [part for expression in node.iter_expressions() for part in _outcomes(expression)]
        texts = [operand for operand in operands if operand.is_type(*exp.DataType.TEXT_TYPES)]
        cells = [cell for text in texts if (cell := self._cell(text))]
        is_ordered = isinstance(node, (*ORDERINGS, *INEQUALITIES))
        if not (
            isinstance(node, ARITHMETIC)
            or any(operand.is_type(*exp.DataType.NUMERIC_TYPES) for operand in operands)
            or (is_ordered and not all(map(_sorts_as_text, [*cells, *self._cells_in(texts)])))
        ):
            return
        for text in texts:
            cell = self._cell(text) or (cells[0] if text.is_string and cells else None)
            if not cell:
                raise InputError(f"{text.sql()} is text, but is used as a number. Use a column itself there.")
            text.replace(read_amounts(cell.table, cell.column).as_number(text.copy()))

    def _spell_yes_and_no(self, comparison: exp.Expr) -> None:
        """A query may compare with the 1 or the 'Y' that stands in the file."""
        sides = list(comparison.iter_expressions())
        if any(cell.table.kind(cell.column) == "yes_no" for side in sides if (cell := self._cell(side))):
            for side in (side for side in sides if isinstance(side, exp.Literal | exp.Boolean)):
                text = str(side.this).lower()
                side.replace(exp.Literal.string("yes" if text in YES else "no" if text in NO else text))

    def _cells_in(self, nodes: list[exp.Expr]) -> list[Cell]:
        return [cell for node in nodes for column in node.find_all(exp.Column) if (cell := self._cell(column))]

    def _cell(self, node: exp.Expr, through: tuple[type[exp.Expr], ...] = ()) -> Cell | None:
        """The KB cell that this is, under whatever name."""
        if isinstance(node, (exp.Alias, exp.Paren, exp.Subquery, exp.Window, *through)):
            return self._cell(node.this, through)
        if isinstance(node, exp.Select):
            cell = self._cell(node.selects[0], through)
            return cell and cell._replace(row=(node.sql(), *cell.row))
        if not isinstance(node, exp.Column):
            return None
        scope: Scope | None = self._scopes[id(node.parent_select)]
        while scope and node.table not in scope.sources:
            scope = scope.parent
        source = scope and scope.sources[node.table]
        if not isinstance(source, Scope):
            return Cell((node.table,), self._kb[source.name], node.name) if source else None
        assert isinstance(source.expression, exp.Select)
        cell = self._cell(
            next(select for select in source.expression.selects if select.alias_or_name == node.name), through
        )
        return cell and cell._replace(row=(node.table, *cell.row))


def _outcomes(node: exp.Expr) -> list[exp.Expr]:
    """What an operand may come to, seen through DISTINCT and CASE."""
    if isinstance(node, exp.Case):
        branches = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
        return [outcome for branch in branches if branch for outcome in _outcomes(branch)]
    return (
        [part for expression in node.expressions for part in _outcomes(expression)]
        if isinstance(node, exp.Distinct)
        else [node]
    )


def _without_filter(node: exp.Filter) -> exp.Expr:
    """SUM(x) FILTER (WHERE test) is SUM(CASE WHEN test THEN x END)."""
    aggregate, test = node.this, node.expression.this
    operand = aggregate.this.expressions[0] if isinstance(aggregate.this, exp.Distinct) else aggregate.this
    counted = exp.Literal.number(1) if isinstance(operand, exp.Star) else operand.copy()
    operand.replace(exp.case().when(test.copy(), counted))
    return aggregate


def _nudged_from_zero(number: exp.Expr) -> exp.Expr:
    return exp.Mul(this=exp.paren(number), expression=exp.cast(exp.Literal.number(repr(NUDGE)), "DOUBLE"))


def _sorts_as_text(cell: Cell) -> bool:
    return cell.column == cell.table.name_column or sorts_as_text(cell.table.frame[cell.column])
