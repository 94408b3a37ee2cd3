import pytest

from ke_core.kb.ordering import numbers_of
from tests.helpers import table


def order_of(*cells):
    return numbers_of(
        table("name|size", *(f"Row {letter}|{cell}" for letter, cell in zip("abcd", cells, strict=False))), "size"
    )


@pytest.mark.parametrize(
    "cells",
    [
        ("00:01:10", "00:01:50", "24:05:00"),
        ("9:15 am", "1:00 pm"),
        ("13/01/2020", "01/02/2020"),
        ("-3 °C", "2 °C"),
        ("free", "$2", "$10"),
    ],
)
def test_cells_sort_as_people_sort_them(cells):
    assert order_of(*reversed(cells)).sort("place")["text"].to_list() == list(cells)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [(("$2k", "$30k"), [2000, 30_000]), (("2 m", "30 m"), [2, 30]), (("2020-03-01", "2021-01-01"), [2020, 2021])],
)
def test_a_bound_is_compared_with_what_a_cell_means(cells, numbers):
    assert order_of(*cells)["number"].to_list() == numbers


def test_dates_that_can_be_read_in_two_ways_have_no_order():
    assert order_of("01/02/2020", "02/01/2020") is None
