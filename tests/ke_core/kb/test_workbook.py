import datetime

import openpyxl
import pytest
import xlsxwriter

from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.kb.read import read_tables

ROWS = [["name", "town", "cost"], ["Ash", "Ely", 1], ["Elm", "Hull", 2], ["Oak", "York", 3]]


@pytest.fixture
def book(tmp_path):
    return xlsxwriter.Workbook(tmp_path / "kb.xlsx")


def sheet_of(book, title=None, rows=ROWS, first=0):
    sheet = book.add_worksheet(title)
    for number, row in enumerate(rows, first):
        sheet.write_row(number, 0, row)
    return sheet


def read(book):
    book.close()
    return read_tables(book.filename, KBSettings())


@pytest.mark.parametrize(
    ("value", "pattern", "shown"),
    [
        (datetime.time(9, 30), "hh:mm", "09:30"),
        (1.5, "[h]:mm", "36:00"),
        (0.15, "0%", "15%"),
        (23.988, "$0.00", "$23.99"),
        (2134, "00000", "02134"),
        (datetime.date(2024, 1, 1), "mmm yyyy", "Jan 2024"),
        (datetime.date(2024, 3, 9), 14, "2024-03-09"),
        (5012345678900, "General", "5012345678900"),
        (0.1 + 0.2, "General", "0.3"),
        (7, ";;;", None),
        (0, 44, "$0.00"),
        (3.5, 'General" kg"', "3.5 kg"),
        *((datetime.date(2024, 3, 9), number, "2024-03-09") for number in (31, 57, 58)),
        ("one\r\ntwo", "General", "one two"),
    ],
)
def test_a_cell_reads_as_it_is_shown(book, value, pattern, shown):
    sheet_of(book).write(1, 2, value, book.add_format({"num_format": pattern}))
    assert read(book).only.frame["cost"][0] == shown


def test_visible_sheets_are_tables_and_nothing_hidden_is_read(book, notices):
    sheet_of(book, "Old").hide()
    sheet_of(book, "About", [["Made by", "the shop"], ["Version", "3"]]).activate()
    trees = sheet_of(book, "Trees")
    trees.set_row(2, options={"hidden": True})
    trees.set_column(2, 2, options={"hidden": True})
    sheet_of(book, "Shrubs")
    kb = read(book)
    assert list(kb.frames) == ["trees", "shrubs"]
    assert kb["trees"].frame.rows() == [("Ash", "Ely"), ("Oak", "York")]
    assert all(said in notices.text for said in ["'Old' is hidden", "'About' is left out", "1 hidden rows"])


def test_a_merged_cell_holds_for_each_row_and_a_merged_title_is_no_header(book):
    sheet = sheet_of(book, first=1)
    sheet.merge_range(0, 0, 0, 2, "Our trees")
    sheet.merge_range(2, 1, 3, 1, "Ely")
    assert read(book).only.frame["town"].to_list() == ["Ely", "Ely", "York"]


def test_a_merged_heading_joins_the_headers_below_it(book):
    sheet = sheet_of(book, rows=[[None, "small", "large"], ["Ash", 1, 2], ["Elm", 3, 4]], first=1)
    sheet.merge_range(0, 0, 1, 0, "name")
    sheet.merge_range(0, 1, 0, 2, "price")
    assert read(book).only.frame.row(0, named=True) == {"name": "Ash", "price_small": "1", "price_large": "2"}


@pytest.mark.parametrize("cell", ["XFD1048576", "Z1048576", "XFD2"])
def test_a_stray_cell_is_refused_by_name(book, cell):
    sheet_of(book).write(cell, "x")
    with pytest.raises(InputError, match=cell):
        read(book)


def test_a_bold_row_between_the_others_is_a_heading(book):
    sheet_of(book, rows=[*ROWS[:2], [], *ROWS[2:]]).write(2, 0, "Northern", book.add_format({"bold": True}))
    assert read(book).only.frame["category"].to_list() == [None, "Northern", "Northern"]


def test_a_formula_that_was_never_computed_is_refused_by_name(book, tmp_path):
    sheet_of(book).write_formula("C3", "=C2*2")
    with pytest.raises(InputError, match="C3: this formula has never been computed"):
        read(book)
    openpyxl.load_workbook(book.filename).save(tmp_path / "resaved.xlsx")
    with pytest.raises(InputError, match="C3: this formula has never been computed"):
        read_tables(tmp_path / "resaved.xlsx", KBSettings())


def test_a_computed_formula_gives_its_value(book):
    sheet_of(book).write_formula("C3", "=C2*7", None, 7)
    assert read(book).only.frame["cost"][1] == "7"
