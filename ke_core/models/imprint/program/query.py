"""A query: all that a request means, with the wishes that it keeps from earlier turns. It prints as SQL."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from sqlglot import exp

from ke_core.models.imprint.program.roles import Plan

FEW_ROWS = 500
MAX_LISTED, MAX_ASKED_FOR, MAX_COUNTED, MAX_VALUES = 10, 20, 50, 12
"""The rows of a list; those of one whose length is given; a count that is exact under any conditions; values."""
MAX_OFFERED, MAX_COUNTED_OFFERS = 3, 20
"""The rows that are shown where one is asked for, and how many a search counts beside those that it shows."""
MAX_DESCRIBED = 8
"""Of each table's columns."""


@dataclass(frozen=True)
class Value:
    """The cell is this value, or the list has it. Values that are wanted of one cell are alternatives."""

    column: str
    value: str
    is_wanted: bool = True


@dataclass(frozen=True)
class Word:
    """The row's name, one of its values or one of its texts has this word."""

    word: str


@dataclass(frozen=True)
class Bound:
    """A date is compared by its year, and a time of day is written as 9.30."""

    column: str
    relation: Literal["<", "<=", ">", ">=", "="]
    number: Decimal
    unit: str = ""
    """As it was typed. Without one, it is the column's."""


@dataclass(frozen=True)
class Relative:
    """The cell is below, above or equal to that of the query's first named row."""

    column: str
    relation: Literal["<", ">", "="]


Condition = Value | Word | Bound | Relative


@dataclass(frozen=True)
class Order:
    column: str
    is_descending: bool = False


@dataclass(frozen=True)
class Query:
    plan: Plan
    conditions: tuple[Condition, ...] = ()
    order: Order | None = None
    asked: tuple[str, ...] = ()
    """The columns to say."""
    names: tuple[str, ...] = ()
    top: int | None = None
    nth: int | None = None
    after: str | None = None
    """The last row that was listed, where the request is for more."""
    unusable: tuple[str, ...] = ()
    """Wishes that the table cannot check."""


def as_sql(query: Query, lists: frozenset[str] = frozenset()) -> str:
    """For people to read. `lists` are the columns whose cells have parts."""
    name = exp.column("name")
    is_search = query.plan not in (Plan.FACT, Plan.ABOUT, Plan.CLAIM, Plan.AGAIN)
    tests = _tests(query, lists)
    columns = [exp.column(column) for column in query.asked]
    by_plan: dict[Plan, list[exp.Expr]] = {
        Plan.COUNT: [exp.Count(this=exp.Star())],
        Plan.RANGE: [function(this=column) for column in columns for function in (exp.Min, exp.Max)],
        Plan.AVERAGE: [exp.Avg(this=column) for column in columns],
        Plan.VALUES: [*columns],
        Plan.ABOUT: [exp.Star()],
        Plan.CLAIM: [name, *([exp.and_(*tests)] if tests else columns)],
    }
    selected = by_plan.get(query.plan) or [name, *columns]
    select = exp.select(*selected).from_("kb").distinct(distinct=query.plan == Plan.VALUES)
    if query.names and not is_search:
        select = select.where(name.isin(*query.names))
    if query.plan != Plan.CLAIM:
        select = select.where(*tests)
    if query.order:
        select = select.order_by(
            exp.column(query.order.column).desc() if query.order.is_descending else exp.column(query.order.column)
        )
    if query.plan in (Plan.OFFER, Plan.LIST, Plan.LIKE, Plan.ANOTHER, Plan.MORE):
        several = query.plan in (Plan.LIST, Plan.MORE)
        usual = MAX_LISTED if several else 1 if query.order or query.plan == Plan.ANOTHER else MAX_OFFERED
        select = select.limit(1 if query.nth else query.top or usual)
        select = select.offset(query.nth - 1) if query.nth else select
    return select.sql() + (f" -- after {query.after}" if query.after else "")


def _tests(query: Query, lists: frozenset[str]) -> list[exp.Expr]:
    relations = {"<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE, "=": exp.EQ}
    tests: dict[object, exp.Expr] = {}
    for condition in query.conditions:
        if isinstance(condition, Word):
            tests[condition] = exp.func("MENTIONS", exp.Literal.string(condition.word))
            continue
        column = exp.column(condition.column)
        if isinstance(condition, Bound):
            number = exp.Literal.number(f"{condition.number:f}")
            amount = exp.Literal.string(f"{condition.number:f} {condition.unit}") if condition.unit else number
            tests[condition] = relations[condition.relation](this=column, expression=amount)
        elif isinstance(condition, Relative):
            own = exp.select(column).from_("kb").where(exp.column("name").isin(*query.names[:1]))
            tests[condition] = relations[condition.relation](this=column, expression=own.subquery())
        elif condition.column in lists:
            has = exp.func("HAS", column, exp.Literal.string(condition.value))
            tests[condition] = has if condition.is_wanted else has.not_()
        elif not condition.is_wanted:
            tests[condition] = column.neq(condition.value)
        else:
            same = [one for one in query.conditions if isinstance(one, Value) and one.column == condition.column]
            values = [one.value for one in same if one.is_wanted]
            tests[condition.column] = column.isin(*values) if values[1:] else column.eq(values[0])
    return list(tests.values())
