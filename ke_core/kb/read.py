"""Reading a KB: a user's table, workbook, folder or triples, or a stored one."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.places import Database, Place, place_of
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import LIMITS, check_limit
from ke_core.kb import notes, publishing
from ke_core.kb.files import READERS, chosen_tables, read_frames
from ke_core.kb.graph import METADATA_KEY, Graph
from ke_core.kb.graph_file import read_graph, read_next_graph
from ke_core.kb.kb import KB
from ke_core.kb.links import Key, guessed_keys, names_for_ids
from ke_core.kb.privacy import private_columns
from ke_core.kb.schema import NOT_ASKED, guess_name_column, make_table, why_not_asked, without_marks
from ke_core.kb.table import TABLE, Table, identifier
from ke_core.kb.tables import Tables

logger = logging.getLogger(__name__)

TABLE_ENDINGS = READERS.keys() - {".txt"}  # In a folder, that is a note.
LEFT_BY_PROGRAMS = (".", "~$", "__MACOSX")
NOTION_ID = re.compile(r" [\da-f]{32}(_all)?$")
"""Notion exports a database twice: as its view shows it, and with all rows."""
ROW_ALIAS = re.compile(r"r\d+")


def read_kb(place: Place, settings: KBSettings, not_tables: Collection[Place] = (), earlier: KB | None = None) -> KB:
    """Read a user's file, folder or database. What was guessed and published of an `earlier` version stands."""
    if not (isinstance(earlier, Graph) or (settings.graph and not earlier)):
        return read_tables(place, settings, not_tables, earlier)
    with notes.taking_notes() as taken:
        graph = read_next_graph(place, earlier, settings) if isinstance(earlier, Graph) else read_graph(place, settings)
    return replace(graph, notes=taken)


def read_next(place: Place, old: KB, settings: KBSettings) -> KB:
    return read_kb(place, settings, earlier=old)


def load_kb(path: Path) -> KB:
    """Open a stored KB."""
    return Graph.load(path) if METADATA_KEY in storage.read_metadata(path) else Tables.load(path)


def read_tables(
    place: Place, settings: KBSettings, not_tables: Collection[Place] = (), earlier: KB | None = None
) -> Tables:
    with notes.taking_notes() as taken:
        return Tables(_read_tables(place_of(place), settings, not_tables, earlier), taken)


def _read_tables(place: Place, settings: KBSettings, not_tables: Collection[Place], earlier: KB | None) -> list[Table]:
    keys: list[Key] = []
    found: Sequence[tuple[str, pl.DataFrame, object]]
    if isinstance(place, Database):
        from ke_core.kb.database import read_database  # SQLAlchemy takes a while to import.

        read, keys = read_database(place, settings.tables, [table.name for table in earlier or []])
        found = [(title, frame, f"{place}, table {title!r}") for title, frame in read.items()]
    else:
        found = _tables_of_files(place, settings.tables, not_tables, _names_with_facts(earlier))
    frames: dict[str, pl.DataFrame] = {}
    origins: dict[str, object] = {}
    for title, frame, origin in found:
        if (name := _table_name(title)) in frames:
            both = (getattr(source, "name", source) for source in (origins[name], origin))
            raise InputError(f"{place}: {' and '.join(map(str, both))} are both the table {name!r}. Remove one.")
        frames[name], origins[name] = frame, origin
    check_limit(len(frames), "tables", place)
    before = earlier.tables[0] if earlier and len(earlier.tables) == 1 else None
    if len(frames) == 1 and isinstance(place, Path) and not place.is_dir():
        name = before.name if before else TABLE
        frame = publishing.shown_rows(frame, settings, name, origin)
        withheld = publishing.withheld_columns(frame, settings, before, origin)
        return [make_table(frame, settings, origin, name, before, withheld)]
    if before and before.name not in frames and not settings.tables:
        heir = publishing.successor(before, frames)
        frames = {before.name if name == heir else name: frame for name, frame in frames.items()}
        origins = {before.name if name == heir else name: origin for name, origin in origins.items()}
        keys = [key._replace(table=before.name) if _table_name(key.table) == heir else key for key in keys]
    private = publishing.private_tables(frames, settings, earlier, isinstance(place, Database))
    lost = [table.name for table in earlier or [] if table.name not in frames]
    if lost and isinstance(place, Database) and not settings.tables:
        raise InputError(
            f"{place}: the model's table {lost[0]!r} is missing or empty. Choose its tables with kb.tables."
        )
    frames = {
        name: publishing.shown_rows(frame, settings, name, origins[name])
        for name, frame in frames.items()
        if name not in private
    }
    keys = [
        Key(_table_name(key.table), identifier(key.column), _table_name(key.target), identifier(key.target_column))
        for key in keys
    ]
    new = publishing.new_tables(frames, settings, earlier)
    plain = {name: frame.rename(identifier) for name, frame in frames.items()}
    supplying = {key.target for key in [*keys, *guessed_keys(plain, keys)] if key.table not in new}
    frames = {name: frame for name, frame in frames.items() if name not in new or name in supplying}
    for name in _without_names(frames, origins, settings, isinstance(place, Database)):
        del frames[name]
    return make_kb(frames, settings, origins, earlier, keys, new).tables


def _names_with_facts(kb: KB | None) -> dict[str, set[str]]:
    return {table.name: set(table.facts["name"].unique()) for table in kb or []}


def _tables_of_files(
    path: Path, chosen: list[str] | None, not_tables: Collection[Place], known: Mapping[str, Collection[str]]
) -> list[tuple[str, pl.DataFrame, object]]:
    found: list[tuple[str, pl.DataFrame, object]] = []
    for file in _table_files(path, not_tables) if path.is_dir() else [path]:
        sheets = read_frames(file, known)
        found += [
            (title if len(sheets) > 1 else NOTION_ID.sub("", file.stem), frame, file) for title, frame in sheets.items()
        ]
    titles = chosen_tables([title for title, *_ in found], chosen, path)
    return [table for table in found if table[0] in titles]


def _without_names(
    frames: Mapping[str, pl.DataFrame], origins: Mapping[str, object], settings: KBSettings, is_database: bool
) -> list[str]:
    """Tables of ids alone. A database has logs and orders too, whose rows nobody could ask about by name."""
    reasons = {}
    for name, frame in frames.items():
        plain = without_marks(frame.rename(identifier))
        if all(map(NOT_ASKED.fullmatch, plain.columns)):
            reasons[name] = "it holds only ids"
        elif is_database and not _chosen_name(settings, name, plain):
            try:
                is_named = not plain[guess_name_column(plain, name)].has_nulls()
            except InputError:
                is_named = False
            reasons |= {} if is_named or settings.tables else {name: "no column names its rows. See kb.name_column"}
    for name, reason in reasons.items() if len(reasons) < len(frames) else []:
        notes.warn(
            "left out", f"{getattr(origins[name], 'name', f'The table {name}')} is left out of the KB: {reason}."
        )
    return list(reasons) if len(reasons) < len(frames) else []


def make_kb(
    frames: Mapping[str, pl.DataFrame],
    settings: KBSettings,
    origins: Mapping[str, object],
    earlier: KB | None = None,
    keys: Sequence[Key] = (),
    only_names: Collection[str] = (),
) -> Tables:
    """A setting names a column as `table.column`, or without its table for every table that has it.

    The tables in `only_names` supply names to the others, and are not taught themselves.
    """
    before: dict[str, Table] = {table.name: table for table in earlier or []}
    plain = {name: without_marks(frame.rename(identifier)) for name, frame in frames.items()}
    name_columns = {
        name: _chosen_name(settings, name, frame)
        or guess_name_column(frame.drop(private_columns(frame)).unique(), origins[name], before.get(name))
        for name, frame in plain.items()
    }
    keys = [
        key for key in keys if key.column in plain.get(key.table, ()) and key.target_column in plain.get(key.target, ())
    ]
    linked = dict(frames)
    for key in [*keys, *guessed_keys(plain, keys)]:
        if (names := names_for_ids(key, plain, name_columns[key.target])) is not None:
            header = next(
                (header for header in linked[key.table].columns if identifier(header) == names.name), names.name
            )
            linked[key.table] = linked[key.table].with_columns(names.alias(header))
    for entry in sorted({*_name_entries(settings), *(settings.fact_columns or []), *settings.labels, *settings.kinds}):
        if not any(_header(entry, name, frame) for name, frame in linked.items()):
            raise InputError(f"No table has a column {entry!r}. The tables are {', '.join(frames)}.")
    tables = []
    for name in dict.fromkeys([*filter(linked.__contains__, before), *linked]):
        if name in only_names:
            continue
        own = _own_settings(settings, name, linked[name], name_columns[name])
        withheld = publishing.withheld_columns(linked[name], own, before.get(name), origins[name])
        others = without_marks(linked[name].rename(identifier).drop({name_columns[name], *withheld}))
        if own.fact_columns == []:
            notes.warn("left out", f"The table {name} is left out: kb.fact_columns lists none of its columns.", name)
        elif not (own.fact_columns or any(not why_not_asked(cells) for cells in others)):
            notes.warn(
                "left out", f"The table {name} only supplies names to the others: it holds no public facts.", name
            )
        else:
            tables.append(make_table(linked[name], own, origins[name], name, before.get(name), withheld))
    if not tables:
        raise InputError(f"No table holds facts beside its names. The tables are {', '.join(frames)}.")
    if len(tables) == len(before) == 1:
        tables = [replace(tables[0], name=next(iter(before)))]
    return Tables(tables)


def _name_entries(settings: KBSettings) -> list[str]:
    names = settings.name_column.split(",") if settings.name_column else []
    return names + [entry for entry, kind in settings.kinds.items() if kind == "name"]


def _chosen_name(settings: KBSettings, table: str, frame: pl.DataFrame) -> str | None:
    return next(
        (identifier(header) for entry in _name_entries(settings) if (header := _header(entry, table, frame))), None
    )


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


def _table_files(folder: Path, not_tables: Collection[Place]) -> list[Path]:
    """An export may wrap its tables in further folders, as Notion's does. Those nearest the top are read."""
    others, level = {Path(str(place)).resolve() for place in not_tables}, [folder]
    for _ in range(LIMITS["levels"]):
        entries = [entry for parent in level for entry in sorted(parent.iterdir())]
        entries = [entry for entry in entries if not (_is_passed_over(entry) or entry.resolve() in others)]
        if files := [entry for entry in entries if entry.suffix.lower() in TABLE_ENDINGS]:
            check_limit(len(files), "tables", folder)
            for entry in (entry for entry in entries if entry not in files):
                logger.warning("%s is left out of the KB: a table ends in %s.", entry, ", ".join(sorted(TABLE_ENDINGS)))
                notes.record(notes.Note("left out", f"{entry.name} is left out: it is no table."))
            return files
        level = [entry for entry in entries if entry.is_dir() and not entry.is_symlink()]
    raise InputError(f"{folder}: the folder holds no table.")


def _is_passed_over(entry: Path) -> bool:
    is_a_view = NOTION_ID.search(entry.stem) and entry.with_stem(f"{entry.stem}_all").exists()
    return entry.name.startswith(LEFT_BY_PROGRAMS) or bool(is_a_view)
