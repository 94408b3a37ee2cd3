"""Users' files as text, JSON and dialogues, with limits and with errors that name the file and the line."""

import json
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from bs4.dammit import UnicodeDammit

from ke_core.base.dialogue import Role, Turn
from ke_core.base.errors import InputError

LIMITS = {
    "bytes": 250_000_000,
    "bytes of RDF": 50_000_000,
    "levels": 20,
    "unpacked bytes": 500_000_000,
    "rows": 2_000_000,
    "tables": 200,
    "columns": 1_000,
    "lines": 2_000_000,
    "messages": 500,
    "characters": 20_000,
}
ENCODINGS = ["utf-8", "windows-1252"]
"""Tried in this order, unless the file opens with a byte order mark."""


def check_limit(count: int, unit: str, place: object) -> None:
    if count > LIMITS[unit]:
        raise InputError(f"{place}: more than the limit of {LIMITS[unit]:,} {unit}.")


def read_bytes(path: Path) -> bytes:
    try:
        check_limit(path.stat().st_size, "bytes", path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {str(error.strerror).lower()}.") from error


def read_text(path: Path) -> str:
    text = UnicodeDammit(read_bytes(path), user_encodings=ENCODINGS)
    if text.original_encoding not in [*ENCODINGS, "utf-16le", "utf-16be", None] or "\0" in (text.unicode_markup or ""):
        raise InputError(f"{path}: not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return (text.unicode_markup or "").replace("\r\n", "\n").replace("\r", "\n")


def tidy(text: str) -> str:
    """One spelling of accents, and single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def parse_json(text: str, path: Path, first_line: int = 1, **options: Any) -> Any:
    try:
        parsed = json.loads(text, **options)
        json.dumps(parsed, ensure_ascii=False).encode()
        return parsed
    except UnicodeEncodeError as error:
        half = error.object[error.start]
        raise InputError(
            f"{path}, from line {first_line}: {half!a} is half of a character, such as a cut emoji."
        ) from error
    except RecursionError as error:
        raise InputError(f"{path}, from line {first_line}: its lists or objects are nested too deeply.") from error
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{path}, {place}: not valid JSON: {error.msg}.") from error


def read_json_lines(path: Path, **options: Any) -> Iterator[tuple[int, Any]]:
    """Each line that is not blank, parsed, with its number."""
    lines = read_text(path).rstrip("\n").split("\n")
    check_limit(len(lines), "lines", path)
    for number, line in enumerate(lines, start=1):
        if line.strip():
            yield number, parse_json(line, path, number, **options)


def read_turns(record: Any, place: str) -> list[Turn]:
    messages = record.get("messages") if isinstance(record, dict) else None
    if not isinstance(messages, list):
        raise InputError(f'{place}: expected {{"messages": [{{"role": "user", "content": "…"}}, …]}}.')
    check_limit(len(messages), "messages", place)
    turns: list[Turn] = []
    for number, message in enumerate(messages, start=1):
        if not isinstance(message, dict) or message.get("role") not in get_args(Role):
            raise InputError(f'{place}: message {number} needs a "role" of exactly "user", "assistant" or "system".')
        content = message.get("content")
        if not isinstance(content, str) or not content.strip():
            raise InputError(f'{place}: message {number} needs text as its "content".')
        check_limit(len(content), "characters", f"{place}, message {number}")
        if message.get("weight") not in (None, 0, 1):
            raise InputError(f'{place}: the "weight" of message {number} must be 0 or 1.')
        if message.get("weight") != 0 or message["role"] != "assistant":  # 0 means: do not learn this reply.
            turns.append({"role": message["role"], "content": tidy(content)})
    if all(message["role"] != "assistant" for message in messages):
        raise InputError(f"{place}: the dialogue has no assistant message to learn from.")
    return turns
