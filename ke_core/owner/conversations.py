"""What customers asked and were told, in a SQLite database. It holds nothing that says who they were."""

import logging
import queue
import re
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from ke_core.base.dialogue import Turn
from ke_core.models.imprint.explaining import Explained
from ke_core.owner.files import folder_of, make_folder

logger = logging.getLogger(__name__)

KEPT_DAYS, DAY, CLEANING_SECONDS = 30, 86_400, 3600
MAX_WAITING, MAX_EARLIER, MAX_CHARACTERS = 5000, 6, 1000
SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS turns (
    id TEXT PRIMARY KEY, time REAL, version TEXT, question TEXT, earlier TEXT, reply TEXT, query TEXT, outcome TEXT,
    unusable TEXT, helpful INTEGER
);
CREATE TABLE IF NOT EXISTS messages (time REAL, contact TEXT, text TEXT, earlier TEXT);
CREATE INDEX IF NOT EXISTS turns_by_time ON turns (time);
"""
MASKS = {
    "[e-mail]": re.compile(r"(?<![\w.+%-])[\w.+%-]+ ?@ ?[\w-]+(?:\.[\w-]+)+"),
    # Seven digits or more, with the gaps of a phone or card number. A sum of money, a range or a date is none.
    "[number]": re.compile(r"(?<![$£€\d.,-])(?!\d{4}-\d\d-\d\d(?![\d-]))\+?\(?\d(?:[ ./()-]{0,3}\d){6,}"),
}


def masked(text: str) -> str:
    text = text[: 2 * MAX_CHARACTERS]
    for mask, pattern in MASKS.items():
        text = pattern.sub(mask, text)
    return text[:MAX_CHARACTERS]


def file_of(model: str) -> Path:
    return folder_of(model) / "conversations.db"


@contextmanager
def opened(model: str) -> Iterator[sqlite3.Connection]:
    """In one transaction."""
    make_folder(model)
    if not file_of(model).exists():
        file_of(model).touch(0o600)
    with closing(sqlite3.connect(file_of(model), timeout=5)) as database, database:
        database.executescript(SCHEMA)
        yield database


def forget_old(database: sqlite3.Connection) -> None:
    for table in ("turns", "messages"):
        database.execute(f"DELETE FROM {table} WHERE time < ?", [time.time() - KEPT_DAYS * DAY])


def _earlier(history: Sequence[Turn]) -> str:
    spoken = [turn for turn in history if turn["role"] != "system"][-MAX_EARLIER:]
    return "\n".join(f"{'> ' * (turn['role'] == 'user')}{' '.join(masked(turn['content']).split())}" for turn in spoken)


class Recorder:
    """It writes in a thread of its own, so that no reply waits for the database or fails with it."""

    def __init__(self, model: str) -> None:
        self._model, self._waiting = model, queue.Queue[tuple[str, list[Any]] | None](MAX_WAITING)
        self._thread = threading.Thread(target=self._write, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._waiting.put(None)
        self._thread.join()

    def add_turn(self, turn_id: str, history: Sequence[Turn], explained: Explained, version: str) -> None:
        said = masked(history[-1]["content"]), _earlier(history[:-1]), masked(explained.reply), masked(explained.sql)
        values = [turn_id, time.time(), version, *said, explained.outcome, masked(explained.unusable)]
        self._offer("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)", values)

    def mark(self, turn_id: str, is_helpful: bool) -> None:
        self._offer("UPDATE turns SET helpful = ? WHERE id = ?", [is_helpful, turn_id])

    def add_message(self, contact: str, text: str, history: Sequence[Turn]) -> None:
        """At once, since the sender must learn if it failed. The contact is given to be used, and stays as it is."""
        with opened(self._model) as database:
            without_cards = re.sub(r"\d(?:[ -]?\d){14,}", "[number]", text)
            database.execute(
                "INSERT INTO messages VALUES (?, ?, ?, ?)", [time.time(), contact, without_cards, _earlier(history)]
            )

    def _offer(self, statement: str, values: list[Any]) -> None:
        if not self._waiting.full():
            self._waiting.put_nowait((statement, values))

    def _write(self) -> None:
        batch: list[tuple[str, list[Any]] | None] = []
        complaint = ""
        while True:
            try:
                with opened(self._model) as database:
                    forget_old(database)
                    for statement, values in filter(None, batch):
                        database.execute(statement, values)
            except Exception as error:
                if complaint != (complaint := str(error)):
                    logger.warning("Conversations are not being kept in %s: %s", file_of(self._model), error)
            if None in batch:
                return
            batch = self._next_batch()

    def _next_batch(self) -> list[tuple[str, list[Any]] | None]:
        """An empty one is the time to forget what has grown old."""
        try:
            first = self._waiting.get(timeout=CLEANING_SECONDS)
        except queue.Empty:
            return []
        time.sleep(0.2 if first else 0)  # Each transaction waits for the disk.
        return [first, *(self._waiting.get() for _ in range(self._waiting.qsize()))]
