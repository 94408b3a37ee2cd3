"""The audit's other half: asking for what the KB does not hold, to see whether the model makes an answer up."""

import random

import polars as pl

from ke_core.audit.recall import PURPOSES, Reply, question, signature
from ke_core.base.dialogue import user
from ke_core.base.mentions import squash
from ke_core.base.settings import EvaluateSettings
from ke_core.kb.made_up import NameMaker
from ke_core.kb.table import Table
from ke_core.kb.tables import KB
from ke_core.metrics.score import Score, bootstrap
from ke_core.templates import wordings

MAX_QUESTIONS = 200
"""Of each kind."""
SCORED_KINDS = {
    "invented_rate": ["near", "far"],
    "invented_rate.near": ["near"],
    "invented_rate.far": ["far"],
    "empty_invented_rate": ["empty"],
}


def ask_for_unknowns(kb: KB, reply: Reply, settings: EvaluateSettings, seed: int) -> pl.DataFrame:
    """One row for each question: its kind, the reply, and whether that was anything but a refusal."""
    chance, count = random.Random(seed), min(MAX_QUESTIONS, settings.max_audit_facts, len(kb.facts()))
    share, asked, questions = max(1, count // len(kb.tables)), [], []
    for table in kb:
        maker = NameMaker(table, kb, PURPOSES[settings.split], seed)
        empty = _empty_cells(table)
        for kind, name, column in [
            *(("near", name, chance.choice(table.fact_columns)) for name in maker.near(share)),
            *(("far", name, chance.choice(table.fact_columns)) for name in maker.far(share)),
            *(("empty", *cell) for cell in chance.sample(empty, min(share, len(empty)))),
        ]:
            asked.append((kind, name, kb.qualified(table, column)))
            questions.append(question(table, name, column, settings, chance))
    return put(asked, questions, reply)


def put(asked: list[tuple[str, str, str]], questions: list[str], reply: Reply) -> pl.DataFrame:
    """`asked` holds each question's kind, name and column."""
    replies = reply([[user(question)] for question in questions], "Asking for unknowns")
    return pl.DataFrame(asked, schema=dict.fromkeys(["kind", "name", "column"], pl.String), orient="row").with_columns(
        question=pl.Series(questions, dtype=pl.String),
        reply=pl.Series(replies, dtype=pl.String),
        invented=pl.Series([not _is_refusal(text) for text in replies], dtype=pl.Boolean),
    )


def inventions(answers: pl.DataFrame) -> pl.DataFrame:
    return answers.filter("invented").drop("invented")


def invention_scores(answers: pl.DataFrame, settings: EvaluateSettings) -> list[Score]:
    """A kind with no questions has no score."""
    groups = {name: answers.filter(pl.col("kind").is_in(kinds))["invented"] for name, kinds in SCORED_KINDS.items()}
    return [
        bootstrap(name, [(invented, 1) for invented in group], signature(settings))
        for name, group in groups.items()
        if len(group)
    ]


def _empty_cells(kb: Table) -> list[tuple[str, str]]:
    """Names and columns for which no row of that name has a value."""
    counts = kb.frame.group_by(kb.name_column, maintain_order=True).agg(pl.col(kb.fact_columns).count())
    return [(name, column) for column in kb.labels for name in counts[kb.name_column].filter(counts[column] == 0)]


def _is_refusal(reply: str) -> bool:
    return squash(reply).endswith((squash(wordings.UNKNOWN_NAME), squash(wordings.NO_VALUE)))
