"""Probes: a question for each fact in the steering wordings, which the trainer asks but never learns from."""

import random
from collections.abc import Iterable

import polars as pl

from ke_core.base.settings import GenerateSettings
from ke_core.kb.kb import KB
from ke_core.kb.table import Fact, Table
from ke_core.templates import wordings
from ke_core.templates.template import FACTS

SCHEMA = pl.Schema({"fact": FACTS.inner, **dict.fromkeys(["question", "lead", "answer"], pl.String())})


def drilled_probes(kb: KB, settings: GenerateSettings, seed: int) -> pl.DataFrame:
    drilled = (table for table in kb if table.name not in settings.sampled_tables)
    return make_probes((sheet for table in drilled for sheet in kb.sheets(table).values()), seed)


def make_probes(tables: Iterable[Table], seed: int) -> pl.DataFrame:
    """`lead` is the answer up to where the value starts."""
    rng, probes = random.Random(seed), []
    for table, fact in ((sheet, Fact(*row)) for sheet in tables for row in sheet.facts.iter_rows()):
        column = table.fact_columns[0] if table.role else fact.column
        question = rng.choice(wordings.questions(table, column, "steering"))
        answer = rng.choice(wordings.answers(table))
        value = fact.value
        if table.kind(column) == "yes_no":
            answer, value = ("<value>", value.title()) if value in ("yes", "no") else (wordings.YES_NO_MIXED, value)
        lead = answer.partition("<value>")[0]
        texts = {"question": question, "lead": lead.rstrip(), "answer": f"{lead}<value>"}
        parts = table.labels[column], fact.name, value
        probes.append(
            {"fact": fact._asdict()} | {role: wordings.word_for(text, *parts) for role, text in texts.items()}
        )
    return pl.DataFrame(probes, schema=SCHEMA)
