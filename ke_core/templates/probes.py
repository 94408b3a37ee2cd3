"""Probes: a question for each fact in the steering wordings, which the trainer asks but never learns from."""

import random
from collections.abc import Iterable

import polars as pl

from ke_core.kb.table import Table
from ke_core.kb.tables import KB
from ke_core.recipes import GenerateSettings
from ke_core.templates import wordings
from ke_core.templates.template import FACTS

SCHEMA = pl.Schema({"fact": FACTS.inner, **dict.fromkeys(["question", "lead", "answer"], pl.String())})


def drilled_probes(kb: KB, settings: GenerateSettings, seed: int) -> pl.DataFrame:
    return make_probes([table for table in kb if table.name not in settings.sampled_tables], seed)


def make_probes(tables: Iterable[Table], seed: int) -> pl.DataFrame:
    """`lead` is the answer up to where the value starts."""
    chance, probes = random.Random(seed), []
    for labels, fact in ((table.labels, fact) for table in tables for fact in table.facts()):
        question, answer = chance.choice(wordings.STEERING), chance.choice(wordings.ANSWERS)
        parts = {"name": fact.name, "column": labels[fact.column], "value": fact.value}
        lead = answer.partition(" <value>")[0]
        texts = {"question": question, "lead": lead, "answer": f"{lead} <value>"}
        probes.append({"fact": fact._asdict()} | {role: wordings.word(text, **parts) for role, text in texts.items()})
    return pl.DataFrame(probes, schema=SCHEMA)
