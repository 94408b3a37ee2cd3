"""SMD's three kinds of KB, as tables."""

import re
from collections.abc import Sequence

import polars as pl

from ke_core.base.dialogue import Hints
from ke_core.base.settings import ColumnKind
from ke_core.kb.table import Row, Table
from ke_core.kb.tables import Tables

DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
FORECAST = re.compile(r"(?P<weather>.+), low of (?P<low>\w+), high of (?P<high>\w+)")
TRAFFIC = ["no traffic", "moderate traffic", "heavy traffic", "car collision nearby", "road block nearby"]
SAME_VALUES = {
    "-": None,
    "raining": "rain",
    "clear": "clear skies",
    "medicine": "taking medicine",
    "dentist": "dentist appointment",
    "100 conference room": "conference room 100",
}
DAY_COLUMNS = ["date", "relative_day", "two_days", "weekend"]
NAME_COLUMNS = {"navigate": "poi", "schedule": "event", "weather": "location"}
LABELS = {
    "navigate": {"poi_type": "kind", "distance": "distance", "traffic_info": "traffic", "address": "address"},
    "schedule": {column: column for column in ("date", "time", "party", "room", "agenda")},
    "weather": dict.fromkeys(DAY_COLUMNS, "day") | {column: column for column in ("weather", "low", "high")},
}
AMOUNTS = ("distance", "low", "high")
KEY_COLUMNS = {"schedule": ["date"], "weather": DAY_COLUMNS}


def reshape(domain: str, items: list[dict[str, str]]) -> list[Row]:
    rows = [_day(item, day) for item in items for day in DAYS] if domain == "weather" else items
    columns = [NAME_COLUMNS[domain], *LABELS[domain]]
    return [{column: _one_spelling(row.get(column, "-")) for column in columns} for row in rows]


def _day(item: dict[str, str], day: str) -> dict[str, str]:
    """What people call a day besides its name is a cell too, so that "tomorrow" is a value like any other."""
    ahead = (DAYS.index(day) - DAYS.index(item["today"])) % len(DAYS)
    row = {"location": item["location"], "date": day}
    row |= {"relative_day": ["today", "tomorrow"][ahead], "two_days": "two days"} if ahead < 2 else {}
    row |= {"weekend": "weekend"} if day in DAYS[-2:] else {}
    return row | (forecast.groupdict() if (forecast := FORECAST.fullmatch(item[day])) else {})


def _one_spelling(text: str) -> str | None:
    return SAME_VALUES.get(text, re.sub(r"(?<=\d) (?=[ap]m$)", "", text))


def all_rows(own_kbs: Sequence[Hints]) -> Tables:
    """The rows of many dialogues together. They contradict each other, and serve as a vocabulary."""
    tables = []
    for domain, name_column in NAME_COLUMNS.items():
        rows = [row for hints in own_kbs if hints["table"] == domain for row in hints["rows"]]
        frame = pl.DataFrame(rows, schema=dict.fromkeys([name_column, *LABELS[domain]], pl.String))
        scales = {"traffic_info": TRAFFIC} if "traffic_info" in frame else {}
        kinds: dict[str, ColumnKind] = {column: "amount" for column in AMOUNTS if column in frame}
        keys = KEY_COLUMNS.get(domain, [])
        frame = frame.unique(maintain_order=True)
        tables.append(Table(frame, name_column, LABELS[domain], domain, key_columns=keys, scales=scales, kinds=kinds))
    return Tables(tables)
