"""A user's KB: a table's file, or a folder with a file for each table."""

import logging
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import polars as pl

from ke_core.errors import InputError
from ke_core.kb.files import READERS, read_frame, read_table
from ke_core.kb.links import names_for_ids
from ke_core.kb.table import NOT_ASKED, guess_name_column, identifier, make_table
from ke_core.kb.tables import KB
from ke_core.limits import check_limit
from ke_core.recipes import KBSettings

logger = logging.getLogger(__name__)

TABLE_ENDINGS = READERS.keys() - {".txt"}  # In a folder, that is a note.
LEFT_BY_PROGRAMS = (".", "~$")
ROW_ALIAS = re.compile(r"r\d+")


def read_kb(path: Path, settings: KBSettings, not_tables: Collection[Path] = ()) -> KB:
    if not path.is_dir():
        return KB([read_table(path, settings)])
    files = _table_files(path, not_tables)
    frames = {name: read_frame(file) for name, file in files.items()}
    only_ids = [
        name for name, frame in frames.items() if all(NOT_ASKED.fullmatch(identifier(h)) for h in frame.columns)
    ]
    for name in only_ids if len(only_ids) < len(frames) else []:
        logger.warning("%s is left out of the KB: it holds only ids.", files[name])
        del frames[name]
    return make_kb(frames, settings, files)


def make_kb(frames: Mapping[str, pl.DataFrame], settings: KBSettings, origins: Mapping[str, Path]) -> KB:
    """A setting names a column as `table.column`, or without its table for every table that has it."""
    names = settings.name_column.split(",") if settings.name_column else []
    plain = {name: frame.rename(identifier) for name, frame in frames.items()}
    name_columns = {
        name: next((identifier(header) for entry in names if (header := _header(entry, name, frame))), None)
        or guess_name_column(frame.unique(), origins[name])
        for name, frame in plain.items()
    }
    linked = {name: frame.with_columns(names_for_ids(name, plain, name_columns)) for name, frame in frames.items()}
    for entry in sorted({*names, *(settings.fact_columns or []), *settings.labels}):
        if not any(_header(entry, name, frame) for name, frame in linked.items()):
            folder = next(iter(origins.values())).parent
            raise InputError(f"{folder}: no table has a column {entry!r}. The tables are {', '.join(frames)}.")
    own = {name: _own_settings(settings, name, frame, name_columns[name]) for name, frame in linked.items()}
    return KB([make_table(frame, own[name], origins[name], name) for name, frame in linked.items()])


def _own_settings(settings: KBSettings, table: str, frame: pl.DataFrame, name_column: str) -> KBSettings:
    facts = [header for entry in settings.fact_columns or [] if (header := _header(entry, table, frame))]
    labels = {header: label for entry, label in settings.labels.items() if (header := _header(entry, table, frame))}
    return KBSettings(name_column=name_column, fact_columns=facts or None, labels=labels)


def _header(entry: str, table: str, frame: pl.DataFrame) -> str | None:
    prefix, _, rest = entry.partition(".")
    header = rest if rest and identifier(prefix) == table else entry
    return header if identifier(header) in map(identifier, frame.columns) else None


def _table_files(folder: Path, not_tables: Collection[Path]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for file in sorted(folder.iterdir()):
        if file.name.startswith(LEFT_BY_PROGRAMS) or file.resolve() in map(Path.resolve, not_tables):
            continue
        if file.suffix.lower() not in TABLE_ENDINGS:
            logger.warning("%s is left out of the KB: a table ends in %s.", file, ", ".join(sorted(TABLE_ENDINGS)))
            continue
        name = identifier(file.stem)
        name = f"table_{name}" if ROW_ALIAS.fullmatch(name) else name
        if name in files:
            raise InputError(f"{folder}: {files[name].name} and {file.name} are both the table {name!r}. Remove one.")
        files[name] = file
    if not files:
        raise InputError(f"{folder}: the folder holds no table.")
    check_limit(len(files), "tables", folder)
    return files
