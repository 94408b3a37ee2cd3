"""Sheets as people keep them give the result of a clean sheet, or a message that names the cause."""

import pytest

from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.templates import wordings
from tests.helpers import read_table

CLEAN = [
    ("Leek Soup", "$5", "Soups"),
    ("Beet Soup", "$6", "Soups"),
    ("Fig Pie", "$7", "Pies"),
    ("Plum Pie", "$8", "Pies"),
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "kb.csv").write_text(content.replace("|", "\n") + "\n")
        return read_table(tmp_path / "kb.csv", KBSettings())

    return read


@pytest.mark.parametrize(
    "content",
    [
        "Dish,Price|Soups,|Leek Soup,$5|Beet Soup,$6|Pies,|Fig Pie,$7|Plum Pie,$8",
        "Dish,Price|Soups:|Leek Soup,$5|Beet Soup,$6||-- Pies --|Fig Pie,$7|Plum Pie,$8",
        "Soups,|Dish,Price|Leek Soup,$5|Beet Soup,$6||Pies,|Dish,Price|Fig Pie,$7|Plum Pie,$8",
    ],
)
def test_headings_between_the_rows_are_a_category(read, content):
    assert read(content).frame.rows() == CLEAN


def test_a_headings_remark_is_no_cell_and_a_product_without_a_price_is_no_heading(read):
    kb = read("Bike,Tune-up,Chain|ROAD,Same day,|Swift,45,30|Dart,,|Lark,55,34||CARGO,,Ask us|Mule,80,50|Ox,95,55")
    assert kb.kinds == {"tune_up": "amount", "chain": "amount", "category": "category"}
    assert kb.frame.select("bike", "category").rows()[1::2] == [("Dart", "ROAD"), ("Mule", "CARGO")]


@pytest.mark.parametrize(
    "content",
    ["Leek Tart,6.5|Beet Soup,5.25|Oat Flan,5.5", "Leek Tart,$6|Beet Soup,$5", "Assam,black|Ceylon,black|Keemun,black"],
)
def test_a_missing_header_is_named(read, content):
    with pytest.raises(InputError, match="line 1: there seems to be no header"):
        read(content)


@pytest.mark.parametrize("content", ["Town,2023,2024|Ely,20,21|Hull,30,31", "Spice,250,500|Mace,$4,$7|Anise,$2,$3"])
def test_years_and_sizes_may_be_headers(read, content):
    assert len(read(content).labels) == 2


@pytest.mark.parametrize("corner", ["Plan", ""])
def test_a_sheet_on_its_side_is_turned(read, corner):
    kb = read(f"{corner},Starter,Family,Studio|Price,$5,$12,$30|Storage,10 GB,200 GB,1 TB|Support,no,no,yes")
    assert (kb.frame.row(1), list(kb.kinds.values())) == (
        ("Family", "$12", "200 GB", "no"),
        ["amount", "amount", "yes_no"],
    )


def test_a_price_list_with_one_free_row_is_not_turned(read):
    assert read("Service,Short,Long|Cut,$20,$25|Advice,free,free|Colour,$50,$60").name_column == "service"


def test_a_column_without_a_header_is_left_out_unless_it_holds_the_names(read, notices):
    assert read("Dish,,Price|Leek Soup,with bread,5|Beet Soup,,6").frame.columns == ["dish", "price"]
    assert "column 2 is left out: it has no header" in notices.text
    assert read(",Price,Weight|Oak Stool,$4,3 kg|Elm Desk,$9,8 kg").frame["name"].to_list() == ["Oak Stool", "Elm Desk"]


def test_headers_are_spoken_whole(read):
    kb = read("Spice,500 g,Monday,UnitsInStock|Mace,$48,08:15-17:45,3")
    said = [
        wordings.word_for(wordings.ANSWERS[0], kb.labels[column], name, value)
        for name, column, value in kb.facts.rows()
    ]
    assert said[:2] == ["500 g of Mace is $48.", "The Monday hours of Mace are 08:15-17:45."]
    assert kb.labels["units_in_stock"] == "units in stock"
