import polars as pl
import pytest
from sqlglot import exp

from ke_core.base.errors import InputError
from ke_core.kb.amounts import read_amounts
from tests.helpers import table


def numbers(*cells):
    kb = table("name|x", *(f"row {number}|{cell}" for number, cell in enumerate(cells)))
    amounts = read_amounts(kb, "x")
    converted = kb.frame.select(pl.sql_expr(amounts.as_number(exp.column("x")).sql())).to_series().to_list()
    assert [amounts.spellings[number] for number in converted] == list(cells)
    return converted


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1 mile", "10 miles", "2.5miles"], [1, 10, 2.5]),
        (["4,50 €", "1.200,00 €"], [4.5, 1200]),
        (["Rs. 1,200.5", "Rs. 7"], [1200.5, 7]),
        (["-3 °C", "0.125 °C"], [-3, 0.125]),
        (["1 inch", "2 inches"], [1, 2]),
        (["5 o'clock", "6 o'clock"], [5, 6]),
    ],
)
def test_amounts_are_read_by_their_numbers(cells, expected):
    assert numbers(*cells) == expected


@pytest.mark.parametrize(
    "cells",
    [["5 m", "5 ms"], ["9 am", "5 pm"], ["1.5", "2,5"], ["3-5", "6"], ["A-3", "A-4"], ["-$5", "$6"], ["2", "free"]],
)
def test_what_would_compare_wrongly_is_refused(cells):
    with pytest.raises(InputError, match="x is used as a number, but"):
        numbers(*cells)


def test_a_number_with_two_readings_is_announced(notices):
    assert numbers("1,200", "900") == [1200, 900]
    assert "'1,200' is read as in English" in notices.text
