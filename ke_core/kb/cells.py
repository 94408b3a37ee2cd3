"""A value of any file or database as the text of a cell."""

import html
import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any

from bs4 import BeautifulSoup

from ke_core.base.user_files import LIMITS, check_limit, tidy
from ke_core.kb.columns import UNKNOWN

BLANK = re.compile(r"[-–—_ ]*|NULL|null")
NOT_KNOWN = {
    "?",
    "??",
    "???",
    "N/A",
    "n/a",
    "N/a",
    "n.a.",
    "N.A.",
    "\\N",
    "NaN",
    "nan",
    "#N/A",
    "#NAME?",
    "#GETTING_DATA",
} | {f"#{error}!" for error in ("DIV/0", "REF", "VALUE", "NUM", "NULL", "SPILL", "CALC", "ERROR", "FIELD", "BLOCKED")}
BLOCKS = ["p", "div", "li", "tr", "br", *(f"h{level}" for level in range(1, 7))]
MARKUP = re.compile(rf"(?i)</(?:{'|'.join(BLOCKS)}|a|b|i|u|em|strong|span|ul|ol|table)>|<(?:br ?/?>|p>|meta |img )")
"""Text such as "<5 kg" or "<none>" is no HTML."""
ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{2,7}|#x[\da-fA-F]{2,6});")
NOTION_LINK = re.compile(
    r" \((?:https://(?:www\.|app\.)?notion\.(?:so|com)/|[^\s()]{0,500}%20)[^\s()]{0,500}[\da-f]{32}[^\s()]*\)"
)
DURATIONS = {"day": 86_400, "hour": 3600, "minute": 60}
NAME_KEYS = ("name", "title", "label", "value")


def cell_of(value: Any) -> str | None:
    if value is None or value != value:  # NaN
        return None
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(filter(None, map(cell_of, value))) or None
    if isinstance(value, dict):  # In a list. Its other fields would be a table of their own.
        return cell_of(next((value[key] for key in NAME_KEYS if key in value), None))
    if isinstance(value, timedelta):
        return _duration(value)
    text = format(value, "f") if isinstance(value, Decimal) else str(value)
    if len(text) <= 10 * LIMITS["characters"]:  # A longer one is refused later.
        text = _without_markup(NOTION_LINK.sub("", text) if " (" in text else text)
    text = tidy(text)
    return None if BLANK.fullmatch(text) else UNKNOWN if text in NOT_KNOWN else text


def _duration(span: timedelta) -> str:
    """In the largest unit that divides it, such as "90 minutes"."""
    seconds = span.total_seconds()
    name, size = next((unit for unit in DURATIONS.items() if seconds % unit[1] == 0), ("second", 1))
    return f"{seconds / size:.15g} {name}" + "s" * (seconds != size)


def _without_markup(text: str) -> str:
    if "<" not in text or not MARKUP.search(text):
        return ENTITY.sub(lambda found: html.unescape(found[0]), text) if "&" in text else text
    page = BeautifulSoup(text, "html.parser")
    for tag in page.find_all([*BLOCKS, "td", "th"]):
        for insert in (tag.insert_before, tag.insert_after):
            insert("\0" if tag.name in BLOCKS else " ")
    *lines, last = [line for line in map(tidy, page.get_text().split("\0")) if line] or [""]
    return " ".join([*(line + "." * line[-1].isalnum() for line in lines), last])


def flattened(record: Mapping[str, Any], place: object, prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    """An object within an object gives columns such as size.width."""
    check_limit(depth, "levels", place)
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flattened(value, place, f"{prefix}{key}.", depth + 1)
        else:
            yield f"{prefix}{key}", value
