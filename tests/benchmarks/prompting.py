"""What a user might try instead: a small instruction-tuned model that writes SQL, or that reads the best few rows."""

import re
import sqlite3

from ke_core.base.dialogue import assistant, user
from ke_core.models import model_folder
from tests.benchmarks.retrieval import Prompted, Retriever

BASELINE = "HuggingFaceTB/SmolLM2-360M-Instruct"
INSTRUCTION = "Write one SQLite query for the customer's last message. If the table cannot answer it, write NONE."
SHOP = "t(name, colour: 'red', 'blue', price: 4.0, 9.5, organic: 'yes', 'no', tags: 'cup, gift', 'dish')"
EXAMPLES = {
    "how much for the otter jug?": "SELECT name, price FROM t WHERE name LIKE '%otter jug%'",
    "Got anything red under $5?": "SELECT name FROM t WHERE colour LIKE '%red%' AND price < 5",
    "I need a gift | it must be organic": "SELECT name FROM t WHERE tags LIKE '%gift%' AND organic = 'yes'",
    "What's the cheapest blue one?": "SELECT name, price FROM t WHERE colour LIKE '%blue%' ORDER BY price LIMIT 1",
    "Tell me a joke": "NONE",
    "How many cost 6 or more?": "SELECT COUNT(*) FROM t WHERE price >= 6",
}
SAMPLES, SHOWN = 4, 3


class WritesSql(Prompted):
    """Code runs the query, and words its rows. A query that fails is a decline."""

    def __init__(self, model):
        table = next(table for table in model_folder.read_kb(model) if not table.is_faq)
        self._rows, self._database = table.frame.select(table.spoken_columns).rows(), sqlite3.connect(":memory:")
        self._names, columns = table.spoken_columns, ["name", *table.labels]
        cells = [
            [
                _number(cell) if table.kind(column) == "amount" else cell
                for column, cell in zip(self._names, row, strict=True)
            ]
            for row in self._rows
        ]
        self._database.execute(f"CREATE TABLE t ({', '.join(f'[{one}] COLLATE NOCASE' for one in columns)})")
        self._database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(columns))})", cells)
        self._database.execute("PRAGMA query_only = ON")
        samples = (list(dict.fromkeys(filter(None, own)))[:SAMPLES] for own in zip(*cells, strict=True))
        schema = ", ".join(
            f"{one}: {', '.join(repr(v)[:30] for v in own)}" for one, own in zip(columns, samples, strict=True)
        )
        opening = [{"role": "system", "content": INSTRUCTION}, user(f"Table: {SHOP}"), assistant("Ready.")]
        opening += [turn for question, query in EXAMPLES.items() for turn in (user(question), assistant(query))]
        super().__init__(BASELINE, [*opening, user(f"Table: t({schema})"), assistant("Ready.")])

    def reply(self, histories, _=None):
        requests = (" | ".join(turn["content"] for turn in one if turn["role"] == "user") for one in histories)
        return [self._worded(self.written([user(request)])) for request in requests]

    def _worded(self, query):
        query = re.sub(r"```(sql)?", "", query).strip().split(";")[0]
        is_a_count = bool(re.match(r"(?i)select count", query))
        try:
            found = self._database.execute(
                query if is_a_count else re.sub(r"(?is)^select .*? from", "SELECT rowid FROM", query)
            ).fetchall()
            if is_a_count:
                return f"There are {found[0][0]}."
            rows = [self._rows[number - 1] for (number,) in found[:SHOWN]]
        except (sqlite3.Error, IndexError, ValueError, TypeError):
            return "Sorry, I can't help with that."
        asked = [place for place, one in enumerate(self._names) if place and re.search(rf"\b{one}\b|\*", query)]
        return (
            " ".join(f"{row[0]}: {', '.join(row[place] or '' for place in asked)}." for row in rows) or "I found none."
        )


def _number(cell):
    found = re.search(r"\d+(\.\d+)?", (cell or "").replace(",", ""))
    return float(found[0]) if found else None


class ReadsRows(Retriever):
    def __init__(self, model):
        super().__init__(list(model_folder.read_kb(model)), BASELINE)
