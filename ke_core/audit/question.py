"""A customer's question, with what the KB says the answer is."""

import operator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import polars as pl

from ke_core.kb.ordering import numbers_of
from ke_core.kb.table import LIST_GAP, Table

COMPARISONS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}


@dataclass(frozen=True)
class Condition:
    column: str
    relation: str
    """`=`, `!=`, or one of `COMPARISONS`."""
    value: str | float
    others: tuple[str, ...] = ()
    """Values that will do as well."""


@dataclass(frozen=True)
class Question:
    kind: str
    turns: list[str]
    wants: Literal["facts", "some facts", "row", "rows", "count", "refusal", "words"]
    table: str = ""
    cells: list[tuple[str, str]] = field(default_factory=list)
    """The name and the column of each fact that is asked for."""
    verdict: bool | None = None
    conditions: list[Condition] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """The rows that fit. Any other is a wrong answer."""
    is_another: bool = False
    """The row must be one that no earlier reply named."""
    unmet: str = ""
    """A wish that the table cannot check, as a right reply says."""
    any_of: list[list[str]] = field(default_factory=list)
    none_of: list[str] = field(default_factory=list)
    """For the owner's questions: a right reply holds all the words of one list, and none of these."""


@lru_cache(maxsize=64)
def measures(table: Table, column: str) -> pl.DataFrame | None:
    """The `place` and the `number` of each row's cell, if the column has an order."""
    numbers = numbers_of(table, column)
    cells = table.frame.select(text=column)
    return None if numbers is None else cells.join(numbers, "text", "left", maintain_order="left")


def fitting(table: Table, conditions: list[Condition]) -> pl.Series:
    """Whether each row meets all the conditions."""
    fits = pl.repeat(True, len(table.frame), eager=True)
    for condition in conditions:
        cells, is_list = table.frame[condition.column], table.kind(condition.column) == "list"
        if condition.relation in COMPARISONS and (numbers := measures(table, condition.column)) is not None:
            fits &= COMPARISONS[condition.relation](numbers["number"], condition.value)
        else:
            holds = (
                cells.str.split(LIST_GAP).list.contains(condition.value).fill_null(False)
                if is_list
                else cells.is_in([condition.value, *condition.others])
            )
            fits &= holds if condition.relation == "=" else ~holds
    return fits.fill_null(False)


def names_of(table: Table, fits: pl.Series) -> list[str]:
    return table.frame[table.name_column].filter(fits).unique(maintain_order=True).to_list()


def extremes(table: Table, column: str, fits: pl.Series, is_highest: bool) -> list[str]:
    numbers = measures(table, column)
    if numbers is None or not numbers["place"].filter(fits).count():
        return []
    among = numbers["place"].filter(fits)
    return names_of(table, fits & (numbers["place"] == (among.max() if is_highest else among.min())).fill_null(False))
