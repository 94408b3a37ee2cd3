"""The chosen tables and views of a SQLite file or a PostgreSQL database, read in one snapshot and never written."""

import re
import shlex
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sql
from sqlalchemy.exc import SQLAlchemyError

from ke_core.base.errors import InputError, is_disk_full
from ke_core.base.places import Database
from ke_core.base.user_files import LIMITS, check_limit
from ke_core.kb import notes
from ke_core.kb.files import chosen_tables, frame_of_rows
from ke_core.kb.links import Key, id_columns
from ke_core.kb.privacy import SECRETS, why_private_table
from ke_core.kb.sqlite_copy import copy_of
from ke_core.kb.table import FAQ_QUESTIONS, identifier

CONNECT_SECONDS, QUERY_SECONDS, BATCH_ROWS = 10, 120, 1000
NAMES_ROWS = re.compile(rf"(.*_)?(name|title|label)|item|product|model|{'|'.join(FAQ_QUESTIONS)}")
SQLITE_RELATIONS = """SELECT NULL, name, type = 'view' OR sql LIKE 'CREATE VIRTUAL%' FROM sqlite_master AS own
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' AND NOT EXISTS (
        SELECT 1 FROM sqlite_master, json_each(
            '["data", "idx", "content", "docsize", "config", "segments", "segdir", "stat", "node", "parent", "rowid"]'
        ) WHERE sql LIKE 'CREATE VIRTUAL%' AND own.name = sqlite_master.name || '_' || value)"""
"""Without the shadow tables, in which a full-text or a spatial index keeps its data."""
POSTGRESQL_RELATIONS = """SELECT nullif(nspname, current_schema()), relname, relkind IN ('v', 'm')
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'"""
"""Without partitions, whose rows their table gives."""


class Relation(NamedTuple):
    schema: str | None
    name: str
    is_derived: bool
    """A view or an index repeats what the tables hold."""

    @property
    def title(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


def read_database(
    database: Database, chosen: list[str] | None, earlier: Sequence[str] = ()
) -> tuple[dict[str, pl.DataFrame], list[Key]]:
    """Return the tables that hold rows, by their names, and their foreign keys. `earlier` are a model's tables."""
    try:
        with _snapshot(database) as connection:
            return _Reader(connection, database).read(chosen, earlier)
    except (SQLAlchemyError, ValueError, OSError) as error:
        if is_disk_full(error):
            raise
        raise InputError(f"{database}: cannot be read: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", None) or getattr(error, "strerror", None) or error).partition("\n")[0]


@contextmanager
def _snapshot(database: Database) -> Iterator[sql.Connection]:
    with ExitStack() as stack:
        if database.is_file:
            copy = stack.enter_context(copy_of(Path(database.address)))
            engine = sql.create_engine("sqlite://", creator=lambda: _open_sqlite(copy))
            opening = ["PRAGMA query_only = ON"]
        else:
            address = database.address.replace("postgresql", "postgresql+psycopg", 1)
            options = {"connect_timeout": CONNECT_SECONDS, "client_encoding": "utf8"}
            engine = sql.create_engine(address, connect_args=options)
            opening = [
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
                f"SET LOCAL statement_timeout = '{QUERY_SECONDS}s'",
                "SET LOCAL IntervalStyle = postgres_verbose",
            ]
        stack.callback(engine.dispose)
        connection = stack.enter_context(engine.connect())
        for statement in opening:
            connection.exec_driver_sql(statement)
        yield connection


def _open_sqlite(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path)
    deadline = time.monotonic() + QUERY_SECONDS
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)  # A view may never end.
    return connection


class _Reader:
    def __init__(self, connection: sql.Connection, database: Database) -> None:
        self._connection, self._database, self._schema = connection, database, sql.inspect(connection)
        listed = connection.execute(sql.text(SQLITE_RELATIONS if database.is_file else POSTGRESQL_RELATIONS))
        relations = sorted((Relation(*row) for row in listed), key=lambda one: (bool(one.schema), one.title))
        self._relations = {relation.title: relation for relation in relations}
        self._spent = {"rows": 0, "bytes": 0}

    def read(self, chosen: list[str] | None, earlier: Sequence[str]) -> tuple[dict[str, pl.DataFrame], list[Key]]:
        titles = self._choose(chosen, earlier)
        check_limit(len(titles), "tables", self._database)
        if others := [title for title in self._relations if title not in titles and identifier(title) not in earlier]:
            notes.record(notes.Note("left out", f"Tables that kb.tables lacks: {notes.some_of(others)}."))
        frames, keys = {}, list[Key]()
        for title in titles:
            try:
                rows = self._rows(self._relations[title])
                keys += self._keys(self._relations[title])
            except SQLAlchemyError as error:
                raise InputError(
                    f"{self._database}: {title!r} cannot be read: {_cause(error)}. To leave it out, set kb.tables."
                ) from None
            if rows:
                frames[title] = frame_of_rows(rows, f"{self._database}, table {title!r}")
            else:
                notes.warn("left out", f"The table {title} is left out of the KB: it has no rows.")
        if not frames:
            raise InputError(f"{self._database}: the KB is empty. No table has a row.")
        return frames, keys

    def _choose(self, chosen: list[str] | None, earlier: Sequence[str]) -> list[str]:
        titles = list(self._relations)
        if chosen is not None:
            plain = {relation.name: title for title, relation in reversed(self._relations.items())}
            spelt = [name.removeprefix("public.") if name not in titles else name for name in chosen]
            return chosen_tables(titles, [plain.get(name, name) for name in spelt], self._database)
        if len(titles) <= 1:
            return titles
        # A model's tables stay chosen, with those that supply the names in them.
        if known := [title for title in titles if identifier(title) in earlier]:
            keys = [key for title in known for key in self._keys(self._relations[title])]
            columns = {column for title in known for column in self._column_names(title)}
            linked = {key.target for key in keys} | {t for t in titles if columns & set(id_columns(identifier(t)))}
            return [title for title in titles if title in known or (title in linked and not why_private_table(title))]
        catalogue = [title for title in titles if self._looks_like_a_catalogue(title)]
        setting = shlex.quote(f"kb.tables={','.join(catalogue) or 'TABLE,TABLE'}")
        raise InputError(
            f"{self._database}: anyone with the model can read all that is in it, so choose which tables to publish. "
            f"They are {', '.join(titles)}. {'These look like a catalogue' if catalogue else 'Name them so'}:\n"
            f"  ke run --kb {shlex.quote(str(self._database))} --set {setting}"
        )

    def _looks_like_a_catalogue(self, title: str) -> bool:
        if self._relations[title].is_derived or why_private_table(title):
            return False
        columns = self._column_names(title)
        is_of_people = any(re.search("passw|pwd|first_name|last_name|birth", column) for column in columns)
        is_of_secrets = any(map(SECRETS.search, columns)) and not any("price" in column for column in columns)
        return any(map(NAMES_ROWS.fullmatch, columns)) and not (is_of_people or is_of_secrets)

    def _columns(self, relation: Relation) -> Sequence[Any]:
        return self._schema.get_columns(relation.name, relation.schema)

    def _column_names(self, title: str) -> list[str]:
        return [identifier(column["name"]) for column in self._columns(self._relations[title])]

    def _primary_key(self, relation: Relation) -> list[str]:
        if relation.is_derived:
            return []
        return self._schema.get_pk_constraint(relation.name, relation.schema)["constrained_columns"]

    def _rows(self, relation: Relation) -> list[dict[str, Any]]:
        place = f"{self._database}, table {relation.title!r}, with the tables before it (see kb.tables)"
        columns = [sql.text("*")] if self._database.is_file else list(map(_as_typed, self._columns(relation)))
        table = sql.table(sql.quoted_name(relation.name, True), schema=relation.schema)
        # Without an order, rows move whenever one is changed.
        order: list[Any] = [sql.column(sql.quoted_name(column, True)) for column in self._primary_key(relation)]
        query = sql.select(*columns).select_from(table).order_by(*order).limit(LIMITS["rows"] + 1)
        result = self._connection.execute(query, execution_options={"yield_per": BATCH_ROWS})
        rows = []
        for batch in result.mappings().partitions(BATCH_ROWS):
            rows += [{key: None if isinstance(cell, bytes) else cell for key, cell in row.items()} for row in batch]
            self._spent["rows"] += len(batch)
            self._spent["bytes"] += sum(len(str(cell)) for row in rows[-len(batch) :] for cell in row.values())
            for unit, count in self._spent.items():
                check_limit(count, unit, place)
        return rows

    def _keys(self, relation: Relation) -> Iterator[Key]:
        """SQLite gives a key's table as it was typed, in any case, and may leave its column out."""
        by_case = {title.lower(): title for title in self._relations} | {title: title for title in self._relations}
        for key in [] if relation.is_derived else self._schema.get_foreign_keys(relation.name, relation.schema):
            typed = Relation(key["referred_schema"], key["referred_table"], False).title
            if target := by_case.get(typed) or by_case.get(typed.lower()):
                columns = self._columns(self._relations[target])
                spellings = {column["name"].lower(): column["name"] for column in columns}
                referred = key["referred_columns"] or self._primary_key(self._relations[target])
                if len(key["constrained_columns"]) == len(referred) == 1:
                    column = spellings.get(referred[0].lower(), referred[0])
                    yield Key(relation.title, key["constrained_columns"][0], target, column)


def _as_typed(column: Any) -> sql.ColumnElement[Any]:
    """PostgreSQL spells an interval as people do, and Python does not know the arrays of a database's own types."""
    cell: sql.ColumnElement[Any] = sql.column(sql.quoted_name(column["name"], True))
    if isinstance(column["type"], sql.ARRAY):
        cell = sql.func.to_jsonb(cell)
    elif column["type"].__visit_name__ == "INTERVAL":
        cell = sql.func.ltrim(sql.cast(cell, sql.Text), "@ ")
        for short, whole in {"mon": "month", "min": "minute", "sec": "second"}.items():
            cell = sql.func.replace(cell, short, whole)
    return cell.label(column["name"])
