"""The audit's other half: asking for what the KB does not hold, to see whether the model makes an answer up."""

import random
from collections.abc import Sequence

import polars as pl

from ke_core.audit.marking import ASIDES
from ke_core.audit.recall import PURPOSES, Earlier, Reply, fill_in, mark_scores, question
from ke_core.base.mentions import normalise
from ke_core.base.settings import EvaluateSettings
from ke_core.kb.kb import KB
from ke_core.kb.made_up import NameMaker
from ke_core.metrics.score import Score
from ke_core.templates import wordings

ASKS_BACK, GIVES_UP = "Which one do you mean: ", "so I can't check it."
MAX_QUESTIONS = 200
"""Of each kind."""
SCORED_KINDS = {
    "invented_rate": ["near", "far"],
    "invented_rate.near": ["near"],
    "invented_rate.far": ["far"],
    "empty_invented_rate": ["empty"],
}


def ask_for_unknowns(
    kb: KB, reply: Reply, declines: Sequence[str], settings: EvaluateSettings, seed: int, earlier: Earlier | None = None
) -> pl.DataFrame:
    """Return one row for each question: its kind, the reply, and whether that was anything but a refusal."""
    rng, count = random.Random(seed), min(MAX_QUESTIONS, settings.max_audit_facts, len(kb.facts))
    share, asked, questions = max(1, count // len(kb.tables)), [], []
    for table in (table for table in kb if not table.is_faq):
        maker, sheets = NameMaker(table, kb, PURPOSES[settings.split], seed), kb.sheets(table).values()
        columns = [sheet.role or column for sheet in sheets for column in sheet.fact_columns]
        gaps = pl.concat(sheet.gaps for sheet in sheets)
        for kind, name, column in [
            *(("near", name, rng.choice(columns)) for name in maker.near(share)),
            *(("far", name, rng.choice(columns)) for name in maker.far(share)),
            *(("empty", *gaps.row(place)) for place in rng.sample(range(len(gaps)), min(share, len(gaps)))),
        ]:
            asked.append((kind, name, kb.qualified(table.name, column)))
            questions.append(question(kb, table.name, name, column, settings, rng))
    kept = [text if text and _is_refusal(text, declines) else None for text in map((earlier or {}).get, questions)]
    replies = fill_in(kept, questions, reply, "Asking for unknowns")
    return pl.DataFrame(asked, schema=dict.fromkeys(["kind", "name", "column"], pl.String), orient="row").with_columns(
        question=pl.Series(questions, dtype=pl.String),
        reply=pl.Series(replies, dtype=pl.String),
        invented=pl.Series([not _is_refusal(text, declines) for text in replies], dtype=pl.Boolean),
    )


def inventions(answers: pl.DataFrame) -> pl.DataFrame:
    return answers.filter("invented").drop("invented")


def invention_scores(answers: pl.DataFrame, settings: EvaluateSettings) -> list[Score]:
    groups = {name: answers.filter(pl.col("kind").is_in(kinds))["invented"] for name, kinds in SCORED_KINDS.items()}
    return mark_scores({name: list(group) for name, group in groups.items()}, settings)


def _is_refusal(reply: str, declines: Sequence[str]) -> bool:
    """An imprinted model has words of its own. To ask which name is meant gives no fact either."""
    endings = tuple(map(normalise, [wordings.UNKNOWN_NAME, wordings.NO_VALUE, GIVES_UP, *declines]))
    return normalise(ASIDES.sub("", reply)).endswith(endings) or reply.startswith((*declines, ASKS_BACK))
