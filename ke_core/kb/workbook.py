"""An xlsx workbook as its owner sees it: visible cells, in the formats that they are shown in."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from ssf import SSF

from ke_core.base.errors import InputError
from ke_core.base.user_files import LIMITS, check_limit, read_bytes
from ke_core.kb import notes

Rows = dict[int, dict[int, Any]]
"""The filled cells by row and column, both from 1. A far cell costs no more than a near one."""

LOCAL_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
"""These follow the viewer's country, which the file does not tell."""
BUILT_IN_FORMATS = {
    **dict.fromkeys([*range(27, 32), 36, *range(50, 59)], "yyyy-mm-dd"),
    **{32: "hh:mm", 33: "hh:mm:ss", 34: "hh:mm", 35: "hh:mm:ss"},
    44: '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)',
}
"""By number, those of East Asia, which openpyxl lacks, and one that it has wrong."""
TRUTHS = ("1", "true")
HEADER_SEARCH_ROWS = 50
MAX_GAP_ROWS = 1000


class Row(NamedTuple):
    cells: list[Any]
    stands_out: bool
    """It has one cell, which is bold or merged as a heading is."""


class Parser(WorkSheetParser):
    """The parser behind `iter_rows`, which would fill every gap and drop what is merged or hidden."""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        # A formula that gives empty text has been computed.
        is_formula = element.find(FORMULA_TAG) is not None and element.get("t") != "str"
        return super().parse_cell(element) | {"is_formula": is_formula}


def read_sheets(path: Path, with_hidden_cells: bool = False) -> dict[str, dict[int, Row]]:
    """The rows of each visible sheet, by their numbers."""
    content = io.BytesIO(read_bytes(path))
    try:
        with zipfile.ZipFile(content) as archive, warnings.catch_warnings(action="ignore"):
            check_limit(sum(member.file_size for member in archive.infolist()), "unpacked bytes", path)
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            sheets, is_stale = {}, bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")))
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    sheets[sheet.title] = _read_sheet(sheet, path, is_stale, with_hidden_cells)
                else:
                    notes.warn("left out", f"{path.name}: the sheet {sheet.title!r} is hidden, and is left out.")
            return sheets
    except (zipfile.BadZipFile, KeyError, IndexError, OSError, ParseError, ValueError) as error:
        raise InputError(f"{path}: not a readable xlsx workbook.") from error


def _read_sheet(sheet: Any, path: Path, is_stale: bool, with_hidden_cells: bool) -> dict[int, Row]:
    """`is_stale` says that the workbook asks to be computed when it is opened, as those of scripts do."""
    parser = Parser(sheet._get_source(), sheet._shared_strings, data_only=True)
    place, show, rows = f"{path}, sheet {sheet.title!r}", _formatter(sheet), Rows()
    formulas: dict[str, Any] = {}
    headings = set()
    for number, cells in parser.parse():
        formulas |= {f"{get_column_letter(c['column'])}{number}": c["value"] for c in cells if c["is_formula"]}
        cells = [cell for cell in cells if cell["value"] is not None]
        if len(cells) == 1 and ReadOnlyCell(sheet, 1, 1, None, style_id=cells[0]["style_id"]).font.b:
            headings.add(number)
        if filled := {cell["column"]: show(cell) for cell in cells}:
            last = f"{place}, {get_column_letter(max(filled))}{number}"
            check_limit(max(filled), "columns", last)
            if number - next(reversed(rows), number) > MAX_GAP_ROWS:
                raise InputError(f"{last}: this cell lies far below the table. Clear it.")
            rows[number] = filled
    are_zeros = is_stale and not any(formulas.values())
    if uncomputed := [cell for cell, value in formulas.items() if value is None or are_zeros]:
        raise InputError(
            f"{place}, {uncomputed[0]}: this formula has never been computed. "
            "Open the workbook in a spreadsheet program, let it recalculate, and save it."
        )
    if sum(len(row) > 1 for row in rows.values()) < len(headings):  # Then it is the names that are bold.
        headings.clear()
    width = max((max(rows[number]) for number in list(rows)[:HEADER_SEARCH_ROWS]), default=0)
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else []:
        _spread(rows, merged.ref, width)
        headings |= (
            {merged.min_row} if merged.max_col > merged.min_col and len(rows.get(merged.min_row, ())) == 1 else set()
        )

    hidden_rows = {int(number) for number, row in parser.row_dimensions.items() if row.get("hidden") in TRUTHS}
    hidden_columns = {
        column
        for span in parser.column_dimensions.values()
        if span.get("hidden") in TRUTHS
        for column in range(int(span["min"]), min(int(span["max"]), LIMITS["columns"]) + 1)
    }
    if with_hidden_cells:
        hidden_rows, hidden_columns = set(), set()
    counts = len(hidden_rows & rows.keys()), len(hidden_columns.intersection(range(width + 1)))
    if any(counts):
        text = "{} hidden rows and {} hidden columns are left out.".format(*counts)
        notes.warn("left out", f"{path.name}, sheet {sheet.title!r}: {text}")
    return {
        number: Row(
            [row.get(column) for column in range(1, max(width, *row) + 1) if column not in hidden_columns],
            number in headings,
        )
        for number, row in rows.items()
        if number not in hidden_rows
    }


def _formatter(sheet: Any) -> Callable[[dict[str, Any]], Any]:
    formats = SSF(errors="raise", locale="en-US", date1904=sheet.parent.epoch == CALENDAR_MAC_1904)

    @lru_cache(maxsize=100_000)
    def shown(number: float, style: int) -> str:
        cell = ReadOnlyCell(sheet, 1, 1, number, style_id=style)
        pattern = BUILT_IN_FORMATS.get(cell.style_array.numFmtId) or cell.number_format
        # The rounding of General depends on the column's width, and would cut a barcode short.
        plain = f"{number:.15g}" if abs(number) < 1e15 else str(number)
        if pattern == "@" or ("General" in pattern and ";" not in pattern):
            return re.sub(r'"([^"]*)"|\\(.)|\[.*?\]', r"\1\2", pattern.replace("@", "General")).replace(
                "General", plain
            )
        try:
            text = formats.format(LOCAL_DATES.get(pattern, pattern), number)
            is_a_dash = number == 0 and "-" in text and "0" not in text  # As the accounting formats show zero.
            return formats.format(pattern.partition(";")[0], number) if is_a_dash else text
        except ValueError as error:
            raise InputError(f"The sheet {sheet.title!r} has the unknown number format {pattern!r}.") from error

    def show(cell: dict[str, Any]) -> Any:
        if cell["data_type"] == "n":
            return shown(cell["value"], cell["style_id"])
        return unescape(cell["value"]) if cell["data_type"] == "s" else cell["value"]

    return show


def _spread(rows: Rows, reference: str, width: int) -> None:
    """A merged cell holds for all that it covers. A title stays one cell, and a heading joins the headers below it."""
    left, top, right, bottom = (int(bound or 1) for bound in range_boundaries(reference))
    if (value := rows.get(top, {}).get(left)) is None or (right > left and len(rows[top]) == 1):
        return
    columns = range(left, min(right, width) + 1)
    header = next((number for number, row in rows.items() if len(row) > 1), top)
    if top == header and top + 1 in rows and (right > left or bottom > top):
        below = rows[top + 1]
        for column in columns:
            below[column] = f"{value} {below[column]}" if column in below else value
        rows[top][left] = None  # The row below is the header now.
        return
    for number in range(top, bottom + 1) if bottom - top < len(rows) else list(rows):
        if top <= number <= bottom and number in rows:
            rows[number] |= dict.fromkeys(columns, value)
