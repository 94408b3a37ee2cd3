"""A user's table file, read as text cells so that 0123 and 4.50 stay as they were typed."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from ke_core.errors import InputError
from ke_core.kb.table import Table, identifier, make_table
from ke_core.limits import LIMITS, check_limit
from ke_core.recipes import KBSettings
from ke_core.textfile import parse_json, read_bytes, read_json_lines, read_text, tidy

Grid = list[tuple[str, list[str | None]]]
"""Rows of cells, each with its place in the file."""

NUMBERS_AS_TYPED = {"parse_int": str, "parse_float": str, "parse_constant": lambda _: None}
NO_VALUE = {"", "-", "–", "—", "?", "N/A", "n/a", "#N/A", "NULL", "null"}
HEADER_SEARCH_ROWS = 50
QUOTED = re.compile(r'"(?:[^"]|"")*"')


def read_table(path: Path, settings: KBSettings) -> Table:
    return make_table(read_frame(path), settings, path)


def read_frame(path: Path) -> pl.DataFrame:
    return _frame(read_grid(path), path)


def read_grid(path: Path, bare_tabs: bool = False) -> Grid:
    """With `bare_tabs`, tabs always part cells, as in dumps of triples, whose names may hold quotation marks."""
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path}: unknown kind of KB file. Use one of {', '.join(READERS)}.")
    return _delimited(path, bare_tabs) if reader is _delimited else reader(path)


def table_of_records(records: Any, settings: KBSettings, origin: Path) -> Table:
    return make_table(frame_of_records(records, origin), settings, origin)


def frame_of_records(records: Any, origin: Path) -> pl.DataFrame:
    return _frame(_listed_records(records, origin), origin)


def _frame(grid: Grid, path: Path) -> pl.DataFrame:
    grid = [(place, cells) for place, cells in grid if any(cells)]
    # A title fills one cell; the header is the first row that fills more.
    start = next((index for index, (_, cells) in enumerate(grid) if sum(map(bool, cells)) > 1), 0)
    if len(grid) < start + 2:
        raise InputError(f"{path}: the KB is empty. It needs a header and at least one row.")
    (header_place, header), *rows = grid[start:]
    check_limit(sum(map(bool, header)), "columns", path)
    columns = {position: identifier(text) for position, text in enumerate(header) if text}
    for name, count in Counter(columns.values()).items():
        if count > 1:
            raise InputError(
                f"{path}, {header_place}: {count} columns are called {name!r}, case and symbols aside. Rename one."
            )
    first, last = min(columns), max(columns)
    for place, cells in rows:
        check_limit(max(len(cell or "") for cell in cells), "characters", f"{path}, {place}, a cell")
        # Left of the header is where pandas and R put their row numbers.
        for position, cell in enumerate(cells[first:], start=first):
            if cell and position not in columns:
                raise InputError(f"{path}, {place}: {cell!r} is in column {position + 1}, which has no header.")
        if len(cells) <= last:
            raise InputError(f"{path}, {place}: {len(cells)} cells, but the header has {last + 1}.")
    texts = {str(header[position]): [cells[position] for _, cells in rows] for position in columns}
    return pl.DataFrame(texts, schema=dict.fromkeys(texts, pl.String))


def _cell(value: Any) -> str | None:
    if value is None or value != value:  # NaN
        return None
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(filter(None, map(_cell, value))) or None
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict) else str(value)
    text = tidy(text)
    return None if text in NO_VALUE else text


def _delimited(path: Path, bare_tabs: bool = False) -> Grid:
    lines = read_text(path).split("\n")
    check_limit(len(lines) - lines.count("") - 1, "lines", path)
    if lines[0].startswith("sep="):  # Excel's hint; the rows themselves show the same.
        lines[0] = ""

    def rows_that_agree(delimiter: str) -> tuple[float, int]:
        widths = Counter(len(row) for row in csv.reader(lines[:HEADER_SEARCH_ROWS], delimiter=delimiter))
        return max(((count / widths.total(), width) for width, count in widths.items() if width > 1), default=(0, 0))

    grid: Grid = []
    place = "line 1"
    try:
        delimiter = max("\t;,|", key=rows_that_agree)
        if bare_tabs and delimiter == "\t":
            cells = ([_cell(_unquoted(cell)) for cell in line.split("\t")] for line in lines)
            return [(f"line {number}", row) for number, row in enumerate(cells, start=1)]
        reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=delimiter, skipinitialspace=True, strict=True)
        for row in reader:
            grid.append((place, [_cell(cell) for cell in row]))
            place = f"line {reader.line_num + 1}"
    except csv.Error as error:
        raise InputError(f"{path}, {place}: malformed row ({error}). Check its quotation marks.") from error
    return grid


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED.fullmatch(cell) else cell


def _records(records: Iterable[tuple[str, Any]], path: Path) -> Grid:
    placed = list(records)
    for place, record in placed:
        if not isinstance(record, dict):
            raise InputError(f"{path}, {place}: expected an object with one key for each column.")
    keys = list(dict.fromkeys(key for _, record in placed for key in record))
    check_limit(len(keys), "columns", path)
    rows = [(place, [_cell(record.get(key)) for key in keys]) for place, record in placed]
    return [("the keys", [_cell(key) for key in keys]), *rows]


def _listed_records(records: Any, path: Path) -> Grid:
    if not isinstance(records, list):
        raise InputError(f"{path}: expected a list of objects, one for each row.")
    check_limit(len(records), "rows", path)
    return _records(((f"row {number}", record) for number, record in enumerate(records, start=1)), path)


def _json(path: Path) -> Grid:
    return _listed_records(parse_json(read_text(path).rstrip() or "[]", path, 1, **NUMBERS_AS_TYPED), path)


def _json_lines(path: Path) -> Grid:
    return _records(((f"line {number}", row) for number, row in read_json_lines(path, **NUMBERS_AS_TYPED)), path)


def _parquet(path: Path) -> Grid:
    try:
        frame = pl.read_parquet(read_bytes(path), n_rows=LIMITS["rows"] + 1)
        check_limit(len(frame), "rows", path)
        return _listed_records(frame.to_dicts(), path)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: not a readable Parquet file: {error}") from error


def _workbook(path: Path) -> Grid:
    try:
        sheet = fastexcel.read_excel(read_bytes(path)).load_sheet(0, header_row=None, skip_rows=0, dtypes="string")
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path}: not a readable xlsx workbook.") from error
    check_limit(sheet.height - 1, "rows", path)
    # A workbook stores a date as its midnight.
    cells = sheet.to_polars().select(pl.all().str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"))
    return [(f"row {number}", [_cell(cell) for cell in row]) for number, row in enumerate(cells.rows(), start=1)]


READERS: dict[str, Callable[[Path], Grid]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
    ".xlsx": _workbook,
}
