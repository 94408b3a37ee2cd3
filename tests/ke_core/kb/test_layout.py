"""Sheets as people keep them give the result of a clean sheet, or a message that names the cause."""

import pytest

from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.kb import asides
from ke_core.kb.diff import diff
from ke_core.kb.read import read_kb, read_next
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


@pytest.mark.parametrize(
    "content",
    [
        "Soups,Price|Leek Soup,$5|Beet Soup,$6||Pies,Price|Fig Pie,$7|Plum Pie,$8",
        "Category,Dish,Price|Soups,,|,Leek Soup,$5|,Beet Soup,$6|Pies,,|,Fig Pie,$7|,Plum Pie,$8",
        "Category,Dish,Price|Soups,Leek Soup,$5|,Beet Soup,$6|Pies,Fig Pie,$7|,Plum Pie,$8",
        "Dish,Price|Soups,|Leek Soup,$5|Beet Soup,$6|Specials,|Pies,|Fig Pie,$7|Plum Pie,$8",
        "Dish,Price|,Soups|Leek Soup,$5|Beet Soup,$6|,Pies|Fig Pie,$7|Plum Pie,$8",
        "Oak Cafe,555-0101,||Dish,Price,Category|" + "|".join(map(",".join, CLEAN)),
    ],
)
def test_other_layouts_give_the_clean_sheet(read, content):
    kb = read(content)
    assert (kb.frame.select(kb.name_column, "price", "category").rows(), kb.frame.width) == (CLEAN, 3)


def test_a_year_may_be_a_heading_and_an_acronym_a_product(read):
    assert read("Wine,Price|2019,|Rioja,$5||2020,|Syrah,$9").frame["category"].to_list() == ["2019", "2020"]
    assert len(read("Dish,Price|Soup,$5|BLT,|Pie,$7|PBJ,|Tart,$8").frame) == 5


def test_a_row_that_may_be_a_heading_is_named(read, notices):
    read("Dish,Filling,Price|PIES,,|Fig Pie,fig,$5|Tarts,,|Plum Tart,plum,$7")
    assert "Nothing is on record for 'Tarts'" in notices.text


def test_a_row_of_units_joins_the_header(read):
    kb = read("Dish,Price,Weight|,$,(g)|Soup,5,300|Pie,7,200")
    assert (list(kb.labels.values()), len(kb.frame)) == (["price ($)", "weight (g)"], 2)


@pytest.mark.parametrize(
    "content", ["Dish,Kind,Vegan|Soup,hot,Vegan|Pie,cold,|Tart,sweet,Vegan", "Name,Role|Ann,Cook|Bo,Cook|Cy,Role"]
)
def test_a_header_that_is_also_a_cell_is_a_header(read, content):
    assert len(read(content).frame) == 3


@pytest.mark.parametrize(
    "content", ["Tart,4,Hot|Soup,5,Cold|Flan,6,Warm", "Tart,ask,veg|Soup,$5,meat|Flan,$6,veg|Pie,$7,meat"]
)
def test_a_digit_or_an_odd_cell_does_not_hide_a_missing_header(read, content):
    with pytest.raises(InputError, match="no header"):
        read(content)


@pytest.mark.parametrize(
    ("rows", "facts"),
    [
        ("Price,$5,$7|Cost,$1,$2", ["price"]),
        ("Role,Baker,Cook|Phone,555-0101,555-0102", ["role", "phone"]),
        ("Price,$5,$12|Offline,no,yes|Export,yes,no|Backup,no,yes", ["price", "offline", "export", "backup"]),
    ],
)
def test_a_sheet_whose_rows_are_called_as_columns_are_is_turned(read, rows, facts):
    kb = read(f"Name,Ash,Elm|{rows}")
    assert (kb.frame["name"].to_list(), kb.fact_columns) == (["Ash", "Elm"], facts)


@pytest.mark.parametrize(
    ("content", "before", "after"),
    [
        ("Dish,Price|Soup,$5|Pie,$7||Flan,$4|Stew,$9", "$4", "(empty)"),
        ("Dish,Price|Soup,$5|Pie,$7|Stew,$9||Flan,$4", "$4", "(empty)"),
        ("Plan,Ash,Elm|Monthly,$5,$9|Storage,1 GB,5 GB|Seats,2,4|Support,no,yes", "$9", "ask"),
    ],
)
def test_an_edit_does_not_change_the_layout(tmp_path, content, before, after):
    (path := tmp_path / "kb.csv").write_text(text := content.replace("|", "\n") + "\n")
    old = read_kb(path, KBSettings())
    path.write_text(text.replace(before, after.replace("(empty)", "")))
    change = diff(old, read_next(path, old, KBSettings()))
    assert (list(change.cells().values()), change.removed, change.changes_schema) == ([[before, after]], [], False)


def test_many_rows_that_may_be_sums_are_added_up_once(monkeypatch):
    rows, read_cells = [[f"Total Care {number}x", "$7.15"] for number in range(500)], []
    number_of = asides._number
    monkeypatch.setattr(asides, "_number", lambda cell: read_cells.append(cell) or number_of(cell))
    assert asides.find_asides(["Name", "Price"], [*rows, ["Shop total", "$3,575.00"]]) == {500: "a sum"}
    assert len(read_cells) < 3 * len(rows)


def test_a_last_row_that_stops_short_may_be_half_written(read):
    with pytest.raises(InputError, match=r"line 3: .* may be half written"):
        read("Dish,Price|Soup,$5|Pi")


def test_a_heading_with_the_name_of_a_product_stays_a_heading_in_an_update(tmp_path):
    (path := tmp_path / "kb.csv").write_text("Service,Price\nMassage,\nMassage,$40\nFoot Rub,$20\nNails,\nPolish,$9\n")
    old = read_kb(path, KBSettings())
    assert (len(old.only.frame), bool(diff(old, read_next(path, old, KBSettings())))) == (3, False)
