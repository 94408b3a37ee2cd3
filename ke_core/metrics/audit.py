"""The KB audit: ask for every fact in wordings that training never used, and check each reply."""

import random
from collections.abc import Callable

import polars as pl

from ke_core.dialogue import Turn, user
from ke_core.kb.mentions import MentionFinder, Value, squash
from ke_core.kb.table import Fact, Table
from ke_core.kb.tables import KB
from ke_core.metrics.score import Score, bootstrap
from ke_core.recipes import EvaluateSettings
from ke_core.templates import wordings

WORDINGS = {"dev": wordings.STEERING, "test": wordings.AUDIT}
FRAME_WORDS = {"the", "of", "for", "is", "it", "its"}


def audit(
    kb: KB, reply: Callable[[list[list[Turn]], str], list[str]], settings: EvaluateSettings, seed: int
) -> pl.DataFrame:
    """One row for each fact asked: the question, the reply, and whether it was right."""
    facts, chance = [(table, fact) for table in kb for fact in table.facts()], random.Random(seed)
    if len(facts) > settings.max_audit_facts:
        facts = chance.sample(facts, settings.max_audit_facts)
    questions = [
        wordings.word(chance.choice(WORDINGS[settings.split]), column=table.labels[fact.column], name=fact.name)
        for table, fact in facts
    ]
    replies = reply([[user(question)] for question in questions], "Auditing")
    judges = {table: Judge(table) for table in kb}
    rows = [(fact.name, kb.qualified(table, fact.column), fact.value) for table, fact in facts]
    return pl.DataFrame(rows, schema=Fact._fields, orient="row").with_columns(
        question=pl.Series(questions),
        reply=pl.Series(replies),
        right=pl.Series(
            [judges[table].is_right(fact, said) for (table, fact), said in zip(facts, replies, strict=True)]
        ),
    )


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
        if not squash(fact.value):  # Only punctuation, such as a rating of ***.
            return fact.value in reply.rstrip(".").split()
        namesakes = self._kb.rows_with({self._kb.name_column: fact.name})
        true = {squash(text) for row in namesakes if (text := row[fact.column])}
        said = [
            squash(value.text)
            for mention in self._finder.find(reply)
            for value in mention.values
            if value.column == fact.column
        ]
        # An answer repeats the question's name and label, which may also hold values. So may its plainest words.
        label = self._kb.labels[fact.column]
        echoes = [squash(fact.name), *(squash(mention.values[0].text) for mention in self._finder.find(label))]
        for echo in [*echoes, *(FRAME_WORDS - true)]:
            if echo in said:
                said.remove(echo)
        return squash(fact.value) in said and true.issuperset(said)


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
