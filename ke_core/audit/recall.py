"""The KB audit: ask for every fact in wordings that training never used, and check each reply."""

import random
from collections.abc import Callable

import polars as pl

from ke_core.base.dialogue import Turn, user
from ke_core.base.mentions import MentionFinder, Value, squash, words
from ke_core.base.settings import EvaluateSettings
from ke_core.kb.diff import TableFact
from ke_core.kb.table import Fact, Table
from ke_core.kb.tables import KB
from ke_core.metrics.score import Score, bootstrap
from ke_core.templates import wordings

PURPOSES: dict[str, wordings.Purpose] = {"dev": "steering", "test": "audit"}
FRAME_WORDS = {"the", "of", "for", "is", "it", "its"}
SCHEMA = pl.Schema({**dict.fromkeys([*Fact._fields, "question", "reply"], pl.String()), "right": pl.Boolean()})

Reply = Callable[[list[list[Turn]], str], list[str]]
"""Takes histories, and a label for the progress bar."""


def audit(kb: KB, reply: Reply, settings: EvaluateSettings, seed: int) -> pl.DataFrame:
    """One row for each fact asked: the question, the reply, and whether it was right."""
    return ask(kb, [(table.name, fact) for table in kb for fact in table.facts()], reply, settings, seed)


def ask(kb: KB, facts: list[TableFact], reply: Reply, settings: EvaluateSettings, seed: int) -> pl.DataFrame:
    chance = random.Random(seed)
    if len(facts) > settings.max_audit_facts:
        facts = chance.sample(facts, settings.max_audit_facts)
    questions = [question(kb[table], fact.name, fact.column, settings, chance) for table, fact in facts]
    return put(kb, facts, questions, reply)


def question(table: Table, name: str, column: str, settings: EvaluateSettings, chance: random.Random) -> str:
    wording = chance.choice(wordings.questions(table, column, PURPOSES[settings.split]))
    return wordings.word_for(wording, table.labels[column], name)


def put(kb: KB, facts: list[TableFact], questions: list[str], reply: Reply) -> pl.DataFrame:
    replies = reply([[user(question)] for question in questions], "Auditing") if facts else []
    judges = {table.name: Judge(table) for table in kb}
    rows = [
        (fact.name, kb.qualified(kb[table], fact.column), fact.value, asked, said, judges[table].is_right(fact, said))
        for (table, fact), asked, said in zip(facts, questions, replies, strict=True)
    ]
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")


def misses(answers: pl.DataFrame) -> pl.DataFrame:
    return answers.filter(~pl.col("right")).drop("right")


class Judge:
    def __init__(self, kb: Table) -> None:
        self._kb = kb
        # All columns at once, so that the "chinese" in a name or the "centre" in an address is no answer.
        values = (Value(column, text) for column in kb.spoken_columns for text in kb.frame[column].drop_nulls())
        self._finder = MentionFinder(values, adverbs=True)

    def is_right(self, fact: Fact, reply: str) -> bool:
        """The reply gives the value, case and spacing aside, and no wrong value of that column."""
        if self._is_verdict(fact) or self._is_merged(fact):
            return self.gives(fact, reply)
        return self.gives(fact, reply) and self._true(fact).issuperset(self._said(fact, reply))

    def _is_verdict(self, fact: Fact) -> bool:
        return self._kb.kind(fact.column) == "yes_no" and fact.value in ("yes", "no")

    def _is_merged(self, fact: Fact) -> bool:
        return fact.name in self._kb.shared_names and squash(fact.value) not in self._true(fact)

    def gives(self, fact: Fact, reply: str) -> bool:
        if self._is_verdict(fact):
            return words(reply)[:1] == [fact.value]
        if self._is_merged(fact):
            return squash(fact.value) in squash(reply)
        if not squash(fact.value):  # Only punctuation, such as a rating of ***.
            return fact.value in reply.rstrip(".").split()
        return squash(fact.value) in self._said(fact, reply)

    def _true(self, fact: Fact) -> set[str]:
        namesakes = self._kb.rows_with({self._kb.name_column: fact.name})
        return {squash(text) for row in namesakes if (text := row[fact.column])}

    def _said(self, fact: Fact, reply: str) -> list[str]:
        said = [
            squash(value.text)
            for mention in self._finder.find(reply)
            for value in mention.values
            if value.column == fact.column
        ]
        # An answer repeats the question's name and label, which may also hold values. So may its plainest words.
        label = self._kb.labels[fact.column]
        echoes = [squash(fact.name), *(squash(mention.values[0].text) for mention in self._finder.find(label))]
        for echo in [*echoes, *(FRAME_WORDS - self._true(fact))]:
            if echo in said:
                said.remove(echo)
        return said


def recall_scores(answers: pl.DataFrame, settings: EvaluateSettings) -> list[Score]:
    """`kb_recall`, then the same for each of several tables, and for each column."""
    groups = {"kb_recall": answers}
    for part in (pl.col("column").str.extract(r"(.+)\."), pl.col("column")):
        groups |= {f"kb_recall.{key}": rows for (key,), rows in answers.group_by(part=part, maintain_order=True) if key}
    return [
        bootstrap(name, [(right, 1) for right in rows["right"]], signature(settings)) for name, rows in groups.items()
    ]


def signature(settings: EvaluateSettings) -> str:
    return f"ke-audit|wordings:{'steering' if settings.split == 'dev' else 'audit'}"
