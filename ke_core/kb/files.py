"""A user's table file, read as text cells so that 0123 and 4.50 stay as they were typed."""

import csv
import io
import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import LIMITS, check_limit, parse_json, read_bytes, read_json_lines, read_text, tidy
from ke_core.kb.asides import find_asides
from ke_core.kb.columns import UNKNOWN
from ke_core.kb.schema import make_table
from ke_core.kb.table import Table, identifier

logger = logging.getLogger(__name__)

Grid = list[tuple[str, list[str | None]]]
"""Rows of cells, each with its place in the file."""

NUMBERS_AS_TYPED = {"parse_int": str, "parse_float": str, "parse_constant": lambda _: None}
BLANKS = {"", "-", "–", "—", "NULL", "null"}
NOT_KNOWN = {"?", "N/A", "n/a", "NaN", "nan", "#N/A", "#NAME?", "#GETTING_DATA"} | {
    f"#{error}!" for error in ("DIV/0", "REF", "VALUE", "NUM", "NULL", "SPILL", "CALC", "ERROR", "FIELD", "BLOCKED")
}
COVER_SHEET = re.compile(
    r"(?i)about|read ?me|cover( sheet| page)?|notes?|info|instructions|legend|contents|change ?log"
)
HEADER_SEARCH_ROWS = 50
QUOTED = re.compile(r'"(?:[^"]|"")*"')


def read_frames(path: Path) -> dict[str, pl.DataFrame]:
    """The tables of a file. A workbook's are under the names of their sheets, and any other file has one."""
    if path.suffix.lower() != ".xlsx":
        return {"": _frame(read_grid(path), path)}
    sheets = _sheets(path)
    tables = {title: grid for title, grid in sheets.items() if sum(sum(map(bool, row)) > 1 for _, row in grid) > 1}
    tables = {title: grid for title, grid in tables.items() if not COVER_SHEET.fullmatch(title.strip())} or tables
    if not tables:
        raise InputError(f"{path}: the KB is empty. It needs a header and at least one row.")
    for title in sheets if len(sheets) > 1 else []:
        fate = "read as a table" if title in tables else "left out: it holds no table"
        logger.warning("%s: the sheet %r is %s.", path, title, fate)
    return {title: _frame(grid, path) for title, grid in tables.items()}


def read_grid(path: Path, bare_tabs: bool = False, with_hidden_cells: bool = False) -> Grid:
    """With `bare_tabs`, tabs always part cells, as in dumps of triples, whose names may hold quotation marks."""
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path}: unknown kind of KB file. Use one of {', '.join(READERS)}.")
    if reader is _workbook:
        return _workbook(path, with_hidden_cells)
    return _delimited(path, bare_tabs) if reader is _delimited else reader(path)


def table_of_records(records: Any, settings: KBSettings, origin: Path) -> Table:
    return make_table(frame_of_records(records, origin), settings, origin)


def frame_of_records(records: Any, origin: Path) -> pl.DataFrame:
    return _frame(_listed_records(records, origin), origin)


def _frame(grid: Grid, path: Path) -> pl.DataFrame:
    # A title fills one cell; the header is the first row that fills more.
    widths = (sum(map(bool, cells)) for _, cells in grid)
    first_filled = next((index for index, (_, cells) in enumerate(grid) if any(cells)), 0)
    start = next((index for index, width in enumerate(widths) if width > 1), first_filled)
    rows = _without_asides(grid[start][1], grid[start + 1 :], path) if grid else []
    if not rows:
        raise InputError(f"{path}: the KB is empty. It needs a header and at least one row.")
    header_place, header = grid[start]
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


def _without_asides(header: list[str | None], lines: Grid, path: Path) -> Grid:
    asides = find_asides(header, [cells for _, cells in lines])
    for what, count in Counter(asides.values()).items():
        place, cells = lines[min(index for index in asides if asides[index] == what)]
        more = f", like {count - 1} more" if count > 1 else ""
        logger.warning("%s, %s: %r is left out as %s%s.", path, place, next(filter(None, cells)), what, more)
    return [line for index, line in enumerate(lines) if any(line[1]) and index not in asides]


def _cell(value: Any) -> str | None:
    if value is None or value != value:  # NaN
        return None
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(filter(None, map(_cell, value))) or None
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict) else str(value)
    text = tidy(text)
    return None if text in BLANKS else UNKNOWN if text in NOT_KNOWN else text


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
    csv.field_size_limit(LIMITS["bytes"])  # A long cell is refused later, with its line.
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


def _sheets(path: Path, with_hidden_cells: bool = False) -> dict[str, Grid]:
    from ke_core.kb.workbook import read_sheets  # Its libraries take half a second to import.

    sheets, grids = read_sheets(path, with_hidden_cells), {}
    for title, rows in sheets.items():
        check_limit(len(rows) - 1, "rows", path)
        prefix = f"sheet {title!r}, " if len(sheets) > 1 else ""
        grids[title] = grid = Grid()
        for number, cells in rows.items():
            grid += [] if number - 1 in rows else [("a gap", [])]
            grid.append((f"{prefix}row {number}", list(map(_cell, cells))))
    return grids


def _workbook(path: Path, with_hidden_cells: bool = False) -> Grid:
    """The first visible sheet that holds anything."""
    return next(filter(None, _sheets(path, with_hidden_cells).values()), [])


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
