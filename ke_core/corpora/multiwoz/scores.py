"""MultiWOZ's scorer: inform, success, and entity F1 by substrings."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from ke_core.kb.table import Table, identifier
from ke_core.kb.tables import Tables
from ke_core.metrics.entity_f1 import Gold, f1_scores, respace
from ke_core.metrics.score import Score, bootstrap

SIGNATURE = "ke-paper|match:substring|cells:lower-case|booking-calls:not-read"
CHECKED_REQUESTS = ("phone", "address", "postcode")


def inform_and_success(
    replies: Sequence[Sequence[str]], notes: Sequence[dict[str, Any]], kb: Tables, prefix: str = ""
) -> list[Score]:
    """`notes` hold each dialogue's `domain`, `goal` and `booking_results`."""
    marks = [_marks(spoken, note, kb) for spoken, note in zip(replies, notes, strict=True)]
    return [
        bootstrap(prefix + name, [(mark[place], 1) for mark in marks], SIGNATURE)
        for place, name in enumerate(["inform", "success"])
    ]


def _marks(replies: Sequence[str], note: dict[str, Any], kb: Tables) -> tuple[bool, bool]:
    domain, goal = note["domain"], note["goal"]
    rows = _matching_rows(kb[domain], goal["info"]) if domain in kb.frames else []
    needs_name = rows and (domain != "train" or goal.get("book"))
    informs = not needs_name or any(row[kb[domain].name_column] in reply for row in rows for reply in replies)
    spoken = "\n".join(map(respace, replies))
    booked = [words[0] if len(words := result.split()) in (2, 3) else result for result in note["booking_results"]]
    requested = [column for column in goal.get("reqt", []) if column in CHECKED_REQUESTS]
    needs = ([*booked, *filter(None, map(row.get, requested))] for row in rows or [{}])
    return informs, informs and any(all(value in spoken for value in values) for values in needs)


def _matching_rows(table: Table, wishes: dict[str, str]) -> list[dict[str, str]]:
    rows = table.frame.select(pl.all().str.to_lowercase())
    for slot, value in wishes.items():
        if value not in ("", "dontcare"):
            cell = pl.col(identifier(slot))
            rows = rows.filter({"leaveAt": cell > value, "arriveBy": cell < value}.get(slot, cell == value.lower()))
    return rows.to_dicts()


def substring_f1(
    predictions: list[list[str]], gold: Gold, domains: Sequence[str], entities: Sequence[str]
) -> list[Score]:
    wordy = [entity for entity in entities if not any(map(str.isdigit, entity))]
    return f1_scores(predictions, gold, domains, partial(_counts, entities=wordy), "substring")


def _counts(reply: str, gold: list[str], entities: Sequence[str]) -> tuple[int, int]:
    found = sum(item in reply for item in gold)
    extra = [entity for entity in entities if entity in reply and not any(entity in item for item in gold)]
    wrong = sum(not any(entity in other for other in extra if other != entity) for entity in extra)
    return 2 * found, found + len(gold) + wrong
