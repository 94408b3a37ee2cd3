"""The tables and views of a SQLite file or a PostgreSQL database, read in one snapshot and never written."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import sqlalchemy as sql
from sqlalchemy.exc import SQLAlchemyError

from ke_core.base.errors import InputError
from ke_core.base.places import Database
from ke_core.base.user_files import LIMITS, check_limit
from ke_core.kb.files import chosen_tables, frame_of_rows
from ke_core.kb.links import Key

logger = logging.getLogger(__name__)

CONNECT_SECONDS, QUERY_SECONDS, BATCH_ROWS = 10, 120, 1000


def read_database(database: Database, chosen: list[str] | None) -> tuple[dict[str, pl.DataFrame], list[Key]]:
    """Return the tables that hold rows, by their names, and the foreign keys among them."""
    try:
        with _snapshot(database) as connection:
            return _read(connection, database, chosen)
    except (SQLAlchemyError, ValueError) as error:
        cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise InputError(f"{database}: cannot be read: {cause}") from None


@contextmanager
def _snapshot(database: Database) -> Iterator[sql.Connection]:
    if database.is_file:
        engine = sql.create_engine("sqlite://", creator=lambda: _open_sqlite(Path(database.address)))
        opening = ["BEGIN"]
    else:
        address = database.address.replace("postgresql", "postgresql+psycopg", 1)
        engine = sql.create_engine(address, connect_args={"connect_timeout": CONNECT_SECONDS})
        opening = [
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            f"SET LOCAL statement_timeout = '{QUERY_SECONDS}s'",
        ]
    try:
        with engine.connect() as connection:
            for statement in opening:
                connection.exec_driver_sql(statement)
            yield connection
    finally:
        engine.dispose()


def _open_sqlite(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", CONNECT_SECONDS, uri=True)
    deadline = time.monotonic() + QUERY_SECONDS
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)  # A view may never end.
    return connection


def _read(
    connection: sql.Connection, database: Database, chosen: list[str] | None
) -> tuple[dict[str, pl.DataFrame], list[Key]]:
    schema = sql.inspect(connection)
    tables = schema.get_table_names()
    views = schema.get_view_names() + ([] if database.is_file else schema.get_materialized_view_names())
    names = chosen_tables(sorted(tables + views), chosen, database)
    check_limit(len(names), "tables", database)
    frames, keys, spent = {}, [], {"rows": 0, "bytes": 0}
    for name in names:
        place = f"{database}, table {name!r}"
        # Without an order, rows move whenever one is changed.
        order = schema.get_pk_constraint(name)["constrained_columns"] if name in tables else []
        query = sql.select(sql.text("*")).select_from(sql.table(sql.quoted_name(name, True)))
        query = query.order_by(*(sql.column(sql.quoted_name(column, True)) for column in order))
        result = connection.execute(query.limit(LIMITS["rows"] + 1), execution_options={"yield_per": BATCH_ROWS})
        rows = []
        for batch in result.mappings().partitions(BATCH_ROWS):
            rows += [{key: None if isinstance(cell, bytes) else cell for key, cell in row.items()} for row in batch]
            spent["rows"] += len(batch)
            spent["bytes"] += sum(len(str(cell)) for row in rows[-len(batch) :] for cell in row.values())
            for unit, count in spent.items():
                check_limit(count, unit, f"{place}, with the tables before it (see kb.tables)")
        if not rows:
            logger.warning("%s is left out of the KB: it has no rows.", place)
            continue
        frames[name] = frame_of_rows(rows, place)
        keys += [
            Key(name, key["constrained_columns"][0], key["referred_table"], key["referred_columns"][0])
            for key in (schema.get_foreign_keys(name) if name in tables else [])
            if len(key["constrained_columns"]) == len(key["referred_columns"]) == 1 and not key["referred_schema"]
        ]
    if not frames:
        raise InputError(f"{database}: the KB is empty. No table has a row.")
    return frames, keys
