"""A user's SQL, checked to be one SELECT over the KB, and with the paper's kind of HAVING put into standard form."""

import math

import sqlglot
from sqlglot import exp
from sqlglot.errors import OptimizeError, ParseError, TokenError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope, find_all_in_scope, traverse_scope

from ke_core.errors import InputError
from ke_core.kb.table import TABLE, identifier
from ke_core.kb.tables import KB

MAX_COMBINED_ROWS = 10_000_000
DIALECT = "duckdb"  # It has QUALIFY, and puts empty cells last in either order.
BREAKS_TIES = (exp.Limit, exp.Offset, exp.Fetch, exp.RowNumber, exp.TableSample)


def parse(query: str, kb: KB, table_name: str = TABLE) -> exp.Select:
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
        columns = ", ".join(kb.qualified(table, column) for table in kb for column in table.frame.columns)
        raise InputError(f"{cause}. The KB's columns are {columns}; text goes in single quotes.") from error
    if len(set(select.named_selects)) < len(select.named_selects):
        raise InputError("the query selects two columns of one name. Name them apart with AS.")
    if (combined := _rows_combined(build_scope(select), kb)) > MAX_COMBINED_ROWS:
        raise InputError(f"the query makes {combined:,} combinations of rows, past the limit of {MAX_COMBINED_ROWS:,}.")
    for part in list(select.find_all(exp.Select)):
        part.set("order", None)  # Results are shuffled.
        _compare_rows_with_their_group(part)
    return select


def schema_of(kb: KB) -> dict[str, object]:
    return {table.name: dict.fromkeys(table.frame.columns, "TEXT") for table in kb}


def _one_select(query: str) -> exp.Select:
    try:
        statements = [one for one in sqlglot.parse(query, DIALECT) if one and not isinstance(one, exp.Semicolon)]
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


def _rows_combined(scope: Scope | None, kb: KB) -> int:
    if scope is None:
        return 1
    sources = [source for _, source in scope.selected_sources.values()]
    joined = math.prod(
        _rows_combined(one, kb) if isinstance(one, Scope) else len(kb[one.name].frame) for one in sources
    )
    inner = (_rows_combined(one, kb) * (joined if one.is_correlated_subquery else 1) for one in scope.subquery_scopes)
    return max([joined, *inner])


def _compare_rows_with_their_group(select: exp.Select) -> None:
    """GROUP BY type HAVING distance = MIN(distance) keeps rows, not groups: each that equals its type's least."""
    group, having = select.args.get("group"), select.args.get("having")
    keys = group.expressions if group else []
    filtered = (
        one.parent if isinstance(one.parent, exp.Filter) else one for one in find_all_in_scope(select, exp.AggFunc)
    )
    aggregates = [one for one in filtered if not isinstance(one.parent, exp.Window)]

    def ungrouped(clause: exp.Expr) -> list[exp.Column]:
        parts = clause.walk(prune=lambda part: part in keys or isinstance(part, (exp.AggFunc, exp.Filter, exp.Query)))
        return [part for part in parts if isinstance(part, exp.Column) and part not in keys]

    if having and ungrouped(having):
        for aggregate in aggregates:
            aggregate.replace(exp.Window(this=aggregate.copy(), partition_by=[key.copy() for key in keys], over="OVER"))
        select.set("group", None)
        select.set("having", None)
        select.qualify(having.this, copy=False)
    elif (group or aggregates) and (loose := [column for one in select.selects for column in ungrouped(one)]):
        raise InputError(
            f"the query does not say which row's {loose[0].name} it means. "
            "Group by it, or choose rows as in HAVING price = MIN(price)."
        )
