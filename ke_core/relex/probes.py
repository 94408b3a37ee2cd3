"""Probes: a question for each fact in the steering wordings, which the trainer asks but never learns from."""

import random
from collections.abc import Iterable

import polars as pl

from ke_core.base.settings import GenerateSettings
from ke_core.kb.table import Table
from ke_core.kb.tables import KB
from ke_core.templates import wordings
from ke_core.templates.template import FACTS

SCHEMA = pl.Schema({"fact": FACTS.inner, **dict.fromkeys(["question", "lead", "answer"], pl.String())})


def drilled_probes(kb: KB, settings: GenerateSettings, seed: int) -> pl.DataFrame:
    return make_probes([table for table in kb if table.name not in settings.sampled_tables], seed)


def make_probes(tables: Iterable[Table], seed: int) -> pl.DataFrame:
    """`lead` is the answer up to where the value starts."""
    chance, probes = random.Random(seed), []
    for table, fact in ((one, fact) for one in tables for fact in one.facts()):
        question, answer = (
            chance.choice(wordings.questions(table, fact.column, "steering")),
            chance.choice(wordings.ANSWERS),
        )
        value = fact.value
        if table.kind(fact.column) == "yes_no":
            answer, value = ("<value>", value.title()) if value in ("yes", "no") else (wordings.YES_NO_MIXED, value)
        lead = answer.partition("<value>")[0]
        texts = {"question": question, "lead": lead.rstrip(), "answer": f"{lead}<value>"}
        parts = table.labels[fact.column], fact.name, value
        probes.append(
            {"fact": fact._asdict()} | {role: wordings.word_for(text, *parts) for role, text in texts.items()}
        )
    return pl.DataFrame(probes, schema=SCHEMA)
