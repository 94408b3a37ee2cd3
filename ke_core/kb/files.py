"""A user's table file, read as text cells so that 0123 and 4.50 stay as they were typed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base.errors import InputError
from ke_core.base.places import SQLITE_ENDINGS
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import LIMITS, check_limit, parse_json, read_bytes, read_json_lines, read_text
from ke_core.kb import notes
from ke_core.kb.asides import find_asides
from ke_core.kb.cells import cell_of, flattened
from ke_core.kb.layout import Grid, Line, header_number, refuse_missing_header, upright, with_sections, with_units
from ke_core.kb.privacy import quoted
from ke_core.kb.schema import make_table
from ke_core.kb.shops import as_customers_see, each_variant
from ke_core.kb.table import Table, identifier

NUMBERS_AS_TYPED = {"parse_int": str, "parse_float": str, "parse_constant": lambda _: None}
COVER_SHEET = re.compile(
    r"(?i)about|read ?me|cover( sheet| page)?|notes?|info|instructions|legend|contents|change ?log"
)
HEADER_SEARCH_ROWS = 50
QUOTED = re.compile(r'"(?:[^"]|"")*"')


def read_frames(path: Path, known: Mapping[str, Collection[str]] | None = None) -> dict[str, pl.DataFrame]:
    """The tables of a file, under the names of a workbook's sheets or of a JSON object's lists.

    `known` has the names of the rows in each of a model's tables, so that an edit does not change a sheet's layout.
    """

    def sheet_frame(grid: Grid, title: str) -> pl.DataFrame:
        names = known or {}
        own = next(iter(names.values())) if len(names) == 1 else names.get(identifier(title), ())
        return _sheet_frame(grid, path, own)

    reader = READERS.get(path.suffix.lower())
    if reader is _json:
        lists = _lists_in(_parsed(path), path)
        return {name: as_customers_see(frame_of_records(rows, path)) for name, rows in lists.items()}
    if reader is not _workbook:
        grid = read_grid(path)
        frame = sheet_frame(grid, path.stem) if reader is _delimited else _keyed_frame(grid, path)
        if reader in (_delimited, _json_lines):  # The other formats cannot be read at all if they are cut off.
            ending: notes.NoteKind = "ends at a line" if read_text(path).endswith("\n") else "ends in a line"
            notes.record(notes.Note(ending, path.name, identifier(path.stem)))
        return {"": as_customers_see(frame)}
    sheets = _sheets(path)
    tables = {title: grid for title, grid in sheets.items() if sum(sum(map(bool, row)) > 1 for _, row in grid) > 1}
    tables = {title: grid for title, grid in tables.items() if not COVER_SHEET.fullmatch(title.strip())} or tables
    if not tables:
        raise InputError(f"{path}: the KB is empty. It needs a header and at least one row.")
    for title in (title for title in sheets if title not in tables):
        notes.warn("left out", f"{path.name}: the sheet {title!r} is left out: it holds no table.")
    return {title: as_customers_see(sheet_frame(grid, title)) for title, grid in tables.items()}


def read_grid(path: Path, bare_tabs: bool = False, with_hidden_cells: bool = False) -> Grid:
    """With `bare_tabs`, tabs always part cells, as in dumps of triples, whose names may hold quotation marks."""
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path}: unknown kind of KB file. Use one of {', '.join([*READERS, *SQLITE_ENDINGS])}.")
    if reader is _workbook:
        return _workbook(path, with_hidden_cells)
    return _delimited(path, bare_tabs) if reader is _delimited else reader(path)


def table_of_records(records: Any, settings: KBSettings, origin: Path) -> Table:
    return make_table(frame_of_records(records, origin), settings, origin)


def frame_of_records(records: Any, origin: Path) -> pl.DataFrame:
    return _keyed_frame(_listed_records(records, origin), origin)


def frame_of_rows(rows: list[dict[str, Any]], place: str) -> pl.DataFrame:
    """A database has no titles, sums or notes among its rows."""
    (_, header), *grid = _listed_records(rows, place)
    return _checked_frame(("its columns", header), [row for row in grid if any(row[1])], place)


def chosen_tables(names: list[str], chosen: list[str] | None, origin: object) -> list[str]:
    known = {identifier(name): name for name in names}
    if unknown := [name for name in chosen or [] if identifier(name) not in known]:
        raise InputError(f"{origin}: no table {unknown[0]!r} (kb.tables). The tables are {', '.join(names) or 'none'}.")
    return names if chosen is None else list(dict.fromkeys(known[identifier(name)] for name in chosen))


def _sheet_frame(grid: Grid, path: Path, known: Collection[str]) -> pl.DataFrame:
    """The table of a sheet that a person laid out."""
    if not grid:
        return _checked_frame(("", []), [], path)
    start = header_number(grid)
    # A heading may have the name of a product that is still there.
    emptied = set(known) - {cell for _, cells in grid if known and sum(map(bool, cells)) > 1 for cell in cells}
    title, lines = (
        grid[start - 1][1] if start else [],
        _without_asides(grid[start][1], grid[start + 1 :], path, emptied),
    )
    header, rows = with_sections(title, *with_units(grid[start], lines), path.name, emptied)
    header, rows = upright(header, rows, path.name, known)
    refuse_missing_header(header, rows, path)
    return _checked_frame(_with_names_headed(header, rows, path), rows, path)


def _keyed_frame(grid: Grid, path: Path) -> pl.DataFrame:
    header, *lines = grid
    return _checked_frame(header, [line for line in _without_asides(header[1], lines, path) if any(line[1])], path)


def _with_names_headed(header: Line, rows: Grid, path: Path) -> Line:
    """The corner above the names is often empty. Any other column without a header is left out."""
    place, titles = header[0], list(header[1])
    for position in (position for position, title in enumerate(titles) if not title):
        cells = [cell for _, row in rows for cell in row[position : position + 1] if cell]
        is_first = not any(titles[:position])
        if is_first and all(cell.isdigit() for cell in cells):  # As pandas and R number their rows.
            continue
        if is_first and len(cells) == len(rows) and "name" not in (identifier(title or "") for title in titles):
            titles[position] = "name"
        elif cells:
            text = f"{path.name}: column {position + 1} is left out: it has no header. To publish it, give it one."
            notes.warn("left out", text)
    return place, titles


def _checked_frame(first_row: Line, rows: Grid, path: object) -> pl.DataFrame:
    header_place, header = first_row
    if not rows or not any(header):
        raise InputError(f"{path}: the KB is empty. It needs a header and at least one row.")
    check_limit(sum(map(bool, header)), "columns", path)
    columns = {position: identifier(text) for position, text in enumerate(header) if text}
    for name, count in Counter(columns.values()).items():
        if count > 1:
            raise InputError(
                f"{path}, {header_place}: {count} columns are called {name!r}, case and symbols aside. Rename one."
            )
    last = max(columns)
    for place, cells in rows:
        check_limit(max(len(cell or "") for cell in cells), "characters", f"{path}, {place}, a cell")
        for position, cell in enumerate(cells[len(header) :], start=len(header)):
            if cell:
                raise InputError(
                    f"{path}, {place}: {quoted(cell)} is in column {position + 1}, which has no header. "
                    "Give it one, or put a cell that holds the separator in quotation marks."
                )
        if len(cells) <= last:
            raise InputError(
                f"{path}, {place}: {len(cells)} cells, but the header has {last + 1}. "
                + ("The file may be half written." if place == rows[-1][0] else "Give each empty cell its separator.")
            )
    texts = {str(header[position]): [cells[position] for _, cells in rows] for position in columns}
    return pl.DataFrame(texts, schema=dict.fromkeys(texts, pl.String))


def _without_asides(header: list[str | None], lines: Grid, path: Path, known: Collection[str] = ()) -> Grid:
    asides = find_asides(header, [cells for _, cells in lines])
    asides = {index: what for index, what in asides.items() if _first_cell(lines[index]) not in known}
    for what, count in Counter(asides.values()).items():
        line = lines[min(index for index in asides if asides[index] == what)]
        more = f", like {count - 1} more" if count > 1 else ""
        notes.warn("left out", f"{path.name}, {line[0]}: {quoted(_first_cell(line))} is left out as {what}{more}.")
    return [line for index, line in enumerate(lines) if index not in asides]


def _first_cell(line: Line) -> str:
    return next(filter(None, line[1]), "")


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
            cells = ([cell_of(_unquoted(cell)) for cell in line.split("\t")] for line in lines)
            return [(f"line {number}", row) for number, row in enumerate(cells, start=1)]
        reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=delimiter, skipinitialspace=True, strict=True)
        read_cell = lru_cache(2**14)(cell_of)  # Most columns repeat a few values.
        for row in reader:
            grid.append((place, list(map(read_cell, row))))
            place = f"line {reader.line_num + 1}"
    except csv.Error as error:
        raise InputError(f"{path}, {place}: malformed row ({error}). Check its quotation marks.") from error
    return grid


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED.fullmatch(cell) else cell


def _records(records: Iterable[tuple[str, Any]], path: object) -> Grid:
    placed = []
    for place, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{path}, {place}: expected an object with one key for each column.")
        placed += [(place, dict(flattened(variant, f"{path}, {place}"))) for variant in each_variant(record)]
    keys = list(dict.fromkeys(key for _, record in placed for key in record))
    check_limit(len(keys), "columns", path)
    rows = [(place, [cell_of(record.get(key)) for key in keys]) for place, record in placed]
    return [("the keys", [cell_of(key) for key in keys]), *rows]


def _listed_records(records: Any, path: object) -> Grid:
    if not isinstance(records, list):
        raise InputError(f"{path}: expected a list of objects, one for each row, or an object of such lists.")
    check_limit(len(records), "rows", path)
    return _records(((f"row {number}", record) for number, record in enumerate(records, start=1)), path)


def _parsed(path: Path) -> Any:
    return parse_json(read_text(path).rstrip() or "[]", path, 1, **NUMBERS_AS_TYPED)


def _lists_in(content: Any, path: Path) -> dict[str, Any]:
    """By name, the lists of objects that an object holds. They may lie deeper, as in {"data": {"items": [...]}}."""
    level = [content]
    while objects := [value for value in level if isinstance(value, dict)]:
        items = [item for value in objects for item in value.items()]
        lists = [(key, rows) for key, rows in items if isinstance(rows, list) and rows and isinstance(rows[0], dict)]
        if len(dict(lists)) < len(lists):
            break
        if lists:
            check_limit(len(lists), "tables", path)
            return dict(lists)
        level = [value for _, value in items]
    return {"": content}


def _json(path: Path) -> Grid:
    rows, *others = _lists_in(_parsed(path), path).values()
    return _listed_records(None if others else rows, path)


def _json_lines(path: Path) -> Grid:
    return _records(((f"line {number}", row) for number, row in read_json_lines(path, **NUMBERS_AS_TYPED)), path)


def _parquet(path: Path) -> Grid:
    try:
        frame = pl.read_parquet(read_bytes(path), n_rows=LIMITS["rows"] + 1)
        check_limit(len(frame), "rows", path)
        return _listed_records(frame.cast(_floats_as_typed(frame.schema)).to_dicts(), path)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: not a readable Parquet file: {error}") from error


def _floats_as_typed(kind: Any) -> Any:
    """Python has no float of 32 bits, and would make 9.989999771118164 of a 9.99 that is stored as one."""
    if isinstance(kind, pl.Schema):
        return {name: _floats_as_typed(inner) for name, inner in kind.items()}
    if isinstance(kind, pl.Struct):
        return pl.Struct(_floats_as_typed(pl.Schema(kind.to_schema())))
    if isinstance(kind, pl.List | pl.Array):
        return pl.List(_floats_as_typed(kind.inner))
    return pl.String if kind == pl.Float32 else kind


def _sheets(path: Path, with_hidden_cells: bool = False) -> dict[str, Grid]:
    from ke_core.kb.workbook import read_sheets  # Its libraries take half a second to import.

    sheets, grids = read_sheets(path, with_hidden_cells), {}
    for title, rows in sheets.items():
        check_limit(len(rows) - 1, "rows", path)
        prefix = f"sheet {title!r}, " if len(sheets) > 1 else ""
        grids[title] = grid = Grid()
        for number, row in rows.items():
            grid += [] if number - 1 in rows and not row.stands_out else [("a gap", [])]
            grid.append((f"{prefix}row {number}", list(map(cell_of, row.cells))))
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
