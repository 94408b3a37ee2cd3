"""What the stored conversations show: counts, what went unanswered, and what the table lacks."""

import csv
import io
import re
import sqlite3
from typing import Any

import numpy as np

from ke_core.base.english import singular
from ke_core.models.imprint.english.meanings import meanings
from ke_core.models.imprint.english.words import all_words

MISSED = "helpful = 0 OR outcome != 'answered' AND helpful IS NULL"
MAX_QUESTIONS, MAX_GROUPS, MAX_EXAMPLES, MAX_LACKS, MAX_MESSAGES = 1500, 100, 8, 15, 200
SAME_MEANING = 0.72
"""A cosine."""
LACKS = {
    "products": ("question", "outcome = 'unknown name'"),
    "columns": ("unusable", "unusable != '' AND unusable NOT LIKE 'that%' AND unusable NOT LIKE 'some of%'"),
    "facts": ("question", "outcome = 'not on record'"),
    "searches": ("query", "outcome = 'empty' AND query != ''"),
}
FORMULA = re.compile(r"^(?=\s*[=+\-@])")


def findings(database: sqlite3.Connection) -> dict[str, Any]:
    database.row_factory = lambda cursor, row: {
        column[0]: cell for column, cell in zip(cursor.description, row, strict=True)
    }
    days = """SELECT date(time, 'unixepoch', 'localtime') AS day, version, count(*) AS asked,
        sum(outcome IN ('answered', 'guessed', 'empty')) AS answered, sum(helpful IS 0) AS disliked
        FROM turns GROUP BY day, version ORDER BY day, min(time)"""
    lacks = {
        kind: database.execute(
            f"SELECT {column} AS text, count(*) AS count FROM turns WHERE {test} "
            f"GROUP BY lower({column}) ORDER BY count DESC LIMIT {MAX_LACKS}"
        ).fetchall()
        for kind, (column, test) in LACKS.items()
    }
    # Beside max(), SQLite takes the other columns from the latest row.
    missed = f"""SELECT question, earlier, reply, query, outcome, unusable, version, max(time) AS time,
        count(*) AS count, sum(helpful IS 0) AS disliked FROM turns WHERE {MISSED}
        GROUP BY lower(question) ORDER BY count DESC, time DESC LIMIT {MAX_QUESTIONS}"""
    messages = f"SELECT * FROM messages ORDER BY time DESC LIMIT {MAX_MESSAGES}"
    return {
        "days": database.execute(days).fetchall(),
        "groups": _by_meaning(database.execute(missed).fetchall()),
        "lacks": lacks,
        "messages": database.execute(messages).fetchall(),
    }


def _by_meaning(turns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The commonest question that is left begins a group, and takes in all that are like it."""
    vectors = meanings().of_texts(turn["question"] for turn in turns)
    # A word that has no vector is a rare one, and so tells most.
    rare = np.array(
        [
            " ".join(sorted({singular(word) for word in all_words(turn["question"]) if word not in meanings()}))
            for turn in turns
        ]
    )
    is_left, groups = np.ones(len(turns), bool), list[dict[str, Any]]()
    for first in range(len(turns)):
        if is_left[first]:
            is_alike = is_left & (vectors @ vectors[first] > SAME_MEANING) & (rare == rare[first])
            is_alike[first] = True
            own, is_left = [turns[number] for number in np.flatnonzero(is_alike)], is_left & ~is_alike
            groups.append({"count": sum(turn["count"] for turn in own), "turns": own[:MAX_EXAMPLES]})
    return sorted(groups, key=lambda group: -group["count"])[:MAX_GROUPS]


def as_csv(database: sqlite3.Connection) -> str:
    """A spreadsheet would run a cell that begins as a formula does, so such a one gets an apostrophe."""
    rows = database.execute(
        "SELECT datetime(time, 'unixepoch', 'localtime') AS time, version, question, reply, query, outcome, unusable, "
        "helpful, earlier FROM turns ORDER BY turns.time"
    )
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(column[0] for column in rows.description)
    writer.writerows([FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return f"\ufeff{text.getvalue()}"
