"""The KB audit: asking for facts in wordings that training never used, and checking each reply."""

import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import polars as pl

from ke_core.audit.judges import judges_for
from ke_core.base.dialogue import Turn, user
from ke_core.base.mentions import normalise
from ke_core.base.settings import EvaluateSettings
from ke_core.kb.diff import Diff, TableFact, as_table_facts
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.table import Fact
from ke_core.metrics.score import Score, bootstrap
from ke_core.templates import wordings

PURPOSES: dict[str, wordings.Purpose] = {"dev": "steering", "test": "audit"}
SCHEMA = pl.Schema({**dict.fromkeys([*Fact._fields, "question", "reply"], pl.String()), "right": pl.Boolean()})

Item = TypeVar("Item")
Reply = Callable[[list[list[Turn]], str], list[str]]
"""Takes histories, and a label for the progress bar."""
Earlier = Mapping[str, str]
"""The replies of a version that reads each question as this one does. Those that are still right are kept."""


def fill_in(kept: Sequence[str | None], questions: Sequence[str], reply: Reply, label: str) -> list[str]:
    """Ask the questions for which no reply is kept."""
    due = [[user(question)] for question, text in zip(questions, kept, strict=True) if text is None]
    fresh = iter(reply(due, label) if due else [])
    return [next(fresh) if text is None else text for text in kept]


def audit(kb: KB, reply: Reply, settings: EvaluateSettings, seed: int, earlier: Earlier | None = None) -> pl.DataFrame:
    """Return one row for each fact asked: the question, the reply, and whether it was right."""
    rng = random.Random(seed)
    facts = kb.facts[list(some(range(len(kb.facts)), settings, rng))]
    return ask(kb, as_table_facts(facts), reply, settings, rng, earlier)


def subgraph_scores(kb: KB, reply: Reply, settings: EvaluateSettings, seed: int) -> list[Score]:
    """Of a graph with a subgraph, the recall of that part alone."""
    if not isinstance(kb, Graph) or kb.subgraph is None:
        return []
    rng, facts = random.Random(seed), kb.facts.filter(pl.col("name").is_in(kb.subgraph))
    asked = ask(kb, as_table_facts(facts[list(some(range(len(facts)), settings, rng))]), reply, settings, rng)
    return mark_scores({"subgraph_recall": list(asked["right"])}, settings)


def some(items: Sequence[Item], settings: EvaluateSettings, rng: random.Random) -> Sequence[Item]:
    return rng.sample(items, settings.max_audit_facts) if len(items) > settings.max_audit_facts else items


def ask(
    kb: KB,
    facts: Sequence[TableFact],
    reply: Reply,
    settings: EvaluateSettings,
    rng: random.Random,
    earlier: Earlier | None = None,
) -> pl.DataFrame:
    questions = [question(kb, table, fact.name, fact.column, settings, rng) for table, fact in facts]
    judges = judges_for(kb)
    kept = [
        text if earlier and (text := earlier.get(asked)) and judges[table].is_right(fact, text) else None
        for (table, fact), asked in zip(facts, questions, strict=True)
    ]
    replies = fill_in(kept, questions, reply, "Auditing")
    rows = [
        (fact.name, kb.qualified(table, fact.column), fact.value, asked, answer, judges[table].is_right(fact, answer))
        for (table, fact), asked, answer in zip(facts, questions, replies, strict=True)
    ]
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")


def question(kb: KB, table: str, name: str, column: str, settings: EvaluateSettings, rng: random.Random) -> str:
    sheet, column = kb.sheet_of(table, column)
    wording = rng.choice(wordings.questions(sheet, column, PURPOSES[settings.split]))
    return wordings.word_for(wording, sheet.labels[column], name)


def misses(answers: pl.DataFrame) -> pl.DataFrame:
    return answers.filter(~pl.col("right")).drop("right")


def recall_scores(answers: pl.DataFrame, kb: KB, settings: EvaluateSettings) -> list[Score]:
    """Score `kb_recall`, and its parts: each table and column, or each direction of a graph."""
    marks = defaultdict(list, kb_recall=list(answers["right"]))
    for column, right in answers.select("column", "right").iter_rows():
        for group in kb.groups_of(column):
            marks[f"kb_recall.{group}"].append(right)
    return mark_scores(marks, settings)


def mark_scores(marks: Mapping[str, list[bool]], settings: EvaluateSettings) -> list[Score]:
    """A score with no questions is left out."""
    return [
        bootstrap(name, [(mark, 1) for mark in group], signature(settings)) for name, group in marks.items() if group
    ]


def signature(settings: EvaluateSettings) -> str:
    return f"ke-audit|wordings:{'steering' if settings.split == 'dev' else 'audit'}"


def audit_changes(
    old: KB, new: KB, change: Diff, reply: Reply, settings: EvaluateSettings, seed: int
) -> tuple[list[Score], pl.DataFrame]:
    """Score `new_fact_recall` and `stale_rate`, and list the outdated cells without what is gone."""
    rng = random.Random(seed)
    fresh = ask(new, some(change.new, settings, rng), reply, settings, rng)
    # A reply is judged whatever its case and punctuation, so it cannot show which of two such spellings it gives.
    current = {(table, fact.name, fact.column, normalise(fact.value)) for table, fact in change.new}
    gone = [
        (table, fact) for table, fact in change.outdated if (table, *fact[:2], normalise(fact.value)) not in current
    ]
    lost = some(gone, settings, rng)
    outdated, judges = ask(old, lost, reply, settings, rng), judges_for(old, new)
    stale = [
        judges[table].gives(fact, answer) and not judges[table].is_about_another(fact, answer)
        for (table, fact), answer in zip(lost, outdated["reply"], strict=True)
    ]
    scores = mark_scores({"new_fact_recall": list(fresh["right"]), "stale_rate": stale}, settings)
    name = pl.col("name").replace({row.name: "(a removed row)" for row in change.removed})
    return scores, outdated.filter(pl.Series(stale, dtype=pl.Boolean)).select(name, "column")


def audit_untouched(
    answers: pl.DataFrame, old_answers: pl.DataFrame, new: KB, change: Diff, settings: EvaluateSettings
) -> list[Score]:
    """Score the untouched facts in two audits on the new KB: the new model's and the old one's."""
    touched = {(fact.name, new.qualified(table, fact.column)) for table, fact in change.new}
    audits = {"untouched_fact_recall": answers, "untouched_fact_recall_before": old_answers}
    marks = {name: [row[-1] for row in rows.iter_rows() if row[:2] not in touched] for name, rows in audits.items()}
    return mark_scores(marks, settings)
