"""What the owner must hear about the reading of a KB: what was left out, and which cells to check.

The notes go with the KB from its reading to the end of a run. A model's own files never hold them.
"""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

logger = logging.getLogger(__name__)

METADATA_KEY = "ke_notes"
MAX_NAMED = 5

NoteKind = Literal["left out", "withdrawn", "odd", "ends at a line", "ends in a line"]
"""`withdrawn` was left out although the model before held it. The last two say how a table's text file ends."""


class Note(NamedTuple):
    kind: NoteKind
    text: str
    table: str = ""
    column: str = ""


_notes: ContextVar[list[Note] | None] = ContextVar("notes", default=None)


@contextmanager
def taking_notes() -> Iterator[list[Note]]:
    token = _notes.set(notes := list[Note]())
    try:
        yield notes
    finally:
        _notes.reset(token)


def record(note: Note) -> None:
    if (notes := _notes.get()) is not None:
        notes.append(note)


def warn(kind: NoteKind, text: str, table: str = "", column: str = "") -> None:
    logger.warning("%s", text)
    record(Note(kind, text, table, column))


def some_of(texts: Sequence[str]) -> str:
    more = len(texts) - MAX_NAMED
    return ", ".join(texts[:MAX_NAMED]) + f" and {more:,} more" * (more > 0)


def as_metadata(notes: Iterable[Note]) -> dict[str, str]:
    return {METADATA_KEY: json.dumps(listed)} if (listed := list(notes)) else {}


def from_metadata(metadata: dict[str, str]) -> list[Note]:
    return [Note(*fields) for fields in json.loads(metadata.get(METADATA_KEY, "[]"))]
