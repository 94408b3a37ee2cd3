"""Reading a KB: a user's table, workbook, folder or triples, or a stored one."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import check_limit
from ke_core.kb.files import READERS, read_frames
from ke_core.kb.graph import METADATA_KEY, Graph
from ke_core.kb.graph_file import read_graph, read_next_graph
from ke_core.kb.kb import KB
from ke_core.kb.schema import NOT_ASKED, guess_name_column, make_table, without_marks
from ke_core.kb.table import TABLE, Table, identifier
from ke_core.kb.tables import Tables, names_for_ids

logger = logging.getLogger(__name__)

TABLE_ENDINGS = READERS.keys() - {".txt"}  # In a folder, that is a note.
LEFT_BY_PROGRAMS = (".", "~$")
ROW_ALIAS = re.compile(r"r\d+")


def read_kb(path: Path, settings: KBSettings, not_tables: Collection[Path] = ()) -> KB:
    """Read a user's file or folder."""
    return read_graph(path, settings) if settings.graph else read_tables(path, settings, not_tables)


def read_next(path: Path, old: KB, settings: KBSettings) -> KB:
    """The next version of a KB. What was guessed of the old one stands."""
    if isinstance(old, Graph):
        return read_next_graph(path, old, settings)
    return read_tables(path, settings, earlier=old)


def load_kb(path: Path) -> KB:
    """Open a stored KB."""
    return Graph.load(path) if METADATA_KEY in storage.read_metadata(path) else Tables.load(path)


def read_tables(
    path: Path, settings: KBSettings, not_tables: Collection[Path] = (), earlier: KB | None = None
) -> Tables:
    """What was guessed of an `earlier` version of the KB stands."""
    frames: dict[str, pl.DataFrame] = {}
    origins: dict[str, Path] = {}
    for file in _table_files(path, not_tables) if path.is_dir() else [path]:
        sheets = read_frames(file)
        for title, frame in sheets.items():
            name = _table_name(title if len(sheets) > 1 else file.stem)
            if name in frames:
                raise InputError(
                    f"{path}: {origins[name].name} and {file.name} are both the table {name!r}. Remove one."
                )
            frames[name], origins[name] = frame, file
    check_limit(len(frames), "tables", path)
    if len(frames) == 1 and not path.is_dir():
        before = earlier.tables[0] if earlier and len(earlier.tables) == 1 else None
        return Tables([make_table(frame, settings, path, before.name if before else TABLE, before)])
    only_ids = [
        name for name, frame in frames.items() if all(NOT_ASKED.fullmatch(identifier(h)) for h in frame.columns)
    ]
    for name in only_ids if len(only_ids) < len(frames) else []:
        logger.warning("%s is left out of the KB: it holds only ids.", origins[name])
        del frames[name]
    return make_kb(frames, settings, origins, earlier)


def make_kb(
    frames: Mapping[str, pl.DataFrame], settings: KBSettings, origins: Mapping[str, Path], earlier: KB | None = None
) -> Tables:
    """A setting names a column as `table.column`, or without its table for every table that has it."""
    before: dict[str, Table] = {table.name: table for table in earlier or []}
    names = settings.name_column.split(",") if settings.name_column else []
    names += [entry for entry, kind in settings.kinds.items() if kind == "name"]
    plain = {name: without_marks(frame.rename(identifier)) for name, frame in frames.items()}
    name_columns = {
        name: next((identifier(header) for entry in names if (header := _header(entry, name, frame))), None)
        or guess_name_column(frame.unique(), origins[name], before.get(name))
        for name, frame in plain.items()
    }
    linked = {name: frame.with_columns(names_for_ids(name, plain, name_columns)) for name, frame in frames.items()}
    for entry in sorted({*names, *(settings.fact_columns or []), *settings.labels, *settings.kinds}):
        if not any(_header(entry, name, frame) for name, frame in linked.items()):
            folder = next(iter(origins.values())).parent
            raise InputError(f"{folder}: no table has a column {entry!r}. The tables are {', '.join(frames)}.")
    tables = []
    for name in dict.fromkeys([*filter(linked.__contains__, before), *linked]):
        table_settings = _own_settings(settings, name, linked[name], name_columns[name])
        if table_settings.fact_columns == []:
            logger.warning("The table %s is left out of the KB: kb.fact_columns lists none of its columns.", name)
        else:
            tables.append(make_table(linked[name], table_settings, origins[name], name, before.get(name)))
    if len(tables) == len(before) == 1:
        tables = [replace(tables[0], name=next(iter(before)))]
    return Tables(tables)


def _own_settings(settings: KBSettings, table: str, frame: pl.DataFrame, name_column: str) -> KBSettings:
    def by_header(entries: Mapping[str, Any]) -> dict[str, Any]:
        return {header: value for entry, value in entries.items() if (header := _header(entry, table, frame))}

    facts = None if settings.fact_columns is None else list(by_header(dict.fromkeys(settings.fact_columns)))
    labels, kinds = by_header(settings.labels), by_header(settings.kinds)
    return KBSettings(name_column=name_column, fact_columns=facts, labels=labels, kinds=kinds)


def _header(entry: str, table: str, frame: pl.DataFrame) -> str | None:
    prefix, _, rest = entry.partition(".")
    header = rest if rest and identifier(prefix) == table else entry
    return header if identifier(header) in map(identifier, frame.columns) else None


def _table_name(title: str) -> str:
    name = identifier(title)
    return f"table_{name}" if ROW_ALIAS.fullmatch(name) else name


def _table_files(folder: Path, not_tables: Collection[Path]) -> list[Path]:
    files = []
    for file in sorted(folder.iterdir()):
        if file.name.startswith(LEFT_BY_PROGRAMS) or file.resolve() in map(Path.resolve, not_tables):
            continue
        if file.suffix.lower() in TABLE_ENDINGS:
            files.append(file)
        else:
            logger.warning("%s is left out of the KB: a table ends in %s.", file, ", ".join(sorted(TABLE_ENDINGS)))
    if not files:
        raise InputError(f"{folder}: the folder holds no table.")
    check_limit(len(files), "tables", folder)
    return files
