"""An xlsx workbook as its owner sees it: visible cells, in the formats that they are shown in."""

import io
import logging
import warnings
import zipfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.worksheet._reader import WorkSheetParser
from ssf import SSF

from ke_core.base.errors import InputError
from ke_core.base.user_files import LIMITS, check_limit, read_bytes

logger = logging.getLogger(__name__)

Rows = dict[int, dict[int, Any]]
"""The filled cells by row and column, both from 1. A far cell costs no more than a near one."""

LOCAL_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
"""These follow the viewer's country, which the file does not tell."""
TRUTHS = ("1", "true")
HEADER_SEARCH_ROWS = 50
MAX_GAP_ROWS = 1000


def read_sheets(path: Path, with_hidden_cells: bool = False) -> dict[str, dict[int, list[Any]]]:
    """The rows of each visible sheet, by their numbers."""
    content = io.BytesIO(read_bytes(path))
    try:
        with zipfile.ZipFile(content) as archive, warnings.catch_warnings(action="ignore"):
            check_limit(sum(member.file_size for member in archive.infolist()), "unpacked bytes", path)
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            sheets = {}
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    sheets[sheet.title] = _read_sheet(sheet, f"{path}, sheet {sheet.title!r}", with_hidden_cells)
                else:
                    logger.warning("%s: the sheet %r is hidden, and is left out.", path, sheet.title)
            return sheets
    except (zipfile.BadZipFile, KeyError, IndexError, OSError, ParseError, ValueError) as error:
        raise InputError(f"{path}: not a readable xlsx workbook.") from error


def _read_sheet(sheet: Any, place: str, with_hidden_cells: bool) -> dict[int, list[Any]]:
    # The parser behind `iter_rows`, which would fill every gap and drop what is merged or hidden.
    parser = WorkSheetParser(sheet._get_source(), sheet._shared_strings, data_only=True)
    show, rows = _formatter(sheet), Rows()
    for number, cells in parser.parse():
        if filled := {cell["column"]: show(cell) for cell in cells if cell["value"] is not None}:
            last = f"{place}, {get_column_letter(max(filled))}{number}"
            check_limit(max(filled), "columns", last)
            if number - next(reversed(rows), number) > MAX_GAP_ROWS:
                raise InputError(f"{last}: this cell lies far below the table. Clear it.")
            rows[number] = filled
    width = max((max(rows[number]) for number in list(rows)[:HEADER_SEARCH_ROWS]), default=0)
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else []:
        _spread(rows, merged.ref, width)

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
        logger.warning("%s: %d hidden rows and %d hidden columns are left out.", place, *counts)
    return {
        number: [row.get(column) for column in range(1, max(width, *row) + 1) if column not in hidden_columns]
        for number, row in rows.items()
        if number not in hidden_rows
    }


def _formatter(sheet: Any) -> Callable[[dict[str, Any]], Any]:
    formats = SSF(errors="raise", locale="en-US", date1904=sheet.parent.epoch == CALENDAR_MAC_1904)

    @lru_cache(maxsize=100_000)
    def shown(number: float, style: int) -> str:
        pattern = ReadOnlyCell(sheet, 1, 1, number, style_id=style).number_format
        if pattern in ("General", "@"):  # Its rounding depends on the column's width, and would cut a barcode short.
            return f"{number:.15g}" if abs(number) < 1e15 else str(number)
        try:
            return formats.format(LOCAL_DATES.get(pattern, pattern), number)
        except ValueError as error:
            raise InputError(f"The sheet {sheet.title!r} has the unknown number format {pattern!r}.") from error

    return lambda cell: shown(cell["value"], cell["style_id"]) if cell["data_type"] == "n" else cell["value"]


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
