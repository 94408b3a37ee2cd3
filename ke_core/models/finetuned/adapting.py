"""A copy of a base model, trained on the KE dialogues of one small KB."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from tqdm import tqdm

from ke_core.base import storage
from ke_core.base.dialogue import Turn
from ke_core.base.settings import AdaptSettings, GenerateSettings, ModelSettings, Recipe
from ke_core.kb.corpus import Corpus
from ke_core.kb.table import Table
from ke_core.kb.tables import KB
from ke_core.lm.network import Loaded
from ke_core.lm.tuning import tune
from ke_core.models.finetuned.own_kbs import own_kbs
from ke_core.relex.probes import make_probes
from ke_core.relex.relex import SCHEMA, relex, without_closing
from ke_core.templates.template import Template

CLOSING_SHARE = 0.25
"""Of the templates, those that keep their thanks and goodbyes, which the base model knows already."""
CHARACTERS_PER_TOKEN = 4.5


def count_facts(table: Table) -> int:
    """Keys only pick a row out."""
    return sum(table.frame[column].count() for column in table.fact_columns if column not in table.key_columns)


def token_budget(table: Table, settings: AdaptSettings) -> int:
    whole = settings.tokens + settings.tokens_per_fact * count_facts(table)
    return max(1, round(whole * settings.table_shares.get(table.name, 1)))


def lessons(templates: Sequence[Template], table: Table, settings: AdaptSettings, seed: int) -> pl.DataFrame:
    """About as many tokens as the budget. Fewer, if some templates find no rows here."""
    random = np.random.default_rng(seed)
    own = densest([template for template in templates if template.table == table.name], settings.dense_share)
    drawn = [
        own[index] if random.random() < CLOSING_SHARE else replace(own[index], messages=without_closing(own[index]))
        for index in random.permutation(len(own))[: settings.templates]
    ]
    characters = sum(_length(template.messages) for template in drawn)
    count = max(1, round(token_budget(table, settings) * CHARACTERS_PER_TOKEN * len(drawn) / max(1, characters)))
    generate = GenerateSettings(dialogues_per_row=count, max_dialogues=count, familiar_share=0)
    return pl.concat([SCHEMA.to_frame(), *relex(drawn, KB([table]), generate, seed)])


def densest(templates: Sequence[Template], share: float) -> list[Template]:
    """In their own order. They repeat each fact more often, and teach replies that give it."""
    density = [len(template.facts) / _length(without_closing(template)) for template in templates]
    ranked = np.argsort(np.negative(density), kind="stable")
    return [templates[index] for index in sorted(ranked[: math.ceil(share * len(templates))])]


def _length(messages: Sequence[Turn]) -> int:
    return sum(len(turn["content"]) for turn in messages)


def write_lessons(templates: Sequence[Template], corpus: Corpus, recipe: Recipe, path: Path) -> None:
    """Those of every KB in the split that is scored, in one file. The column `kb` tells them apart."""
    parts = (
        lessons(templates, own.as_table(corpus.kb), recipe.adapt, recipe.seed).with_columns(kb=pl.lit(name))
        for name, own in tqdm(own_kbs(corpus.splits[recipe.evaluate.split]).items(), "Generating", unit="KB")
    )
    storage.stream_parquet(parts, pl.Schema({**SCHEMA, "kb": pl.String()}), path)


def adapted(
    base: Path,
    dialogues: pl.DataFrame,
    tokens: int,
    model: ModelSettings,
    settings: AdaptSettings,
    seed: int,
    out: Path,
) -> tuple[Path | Loaded, dict[str, Any]]:
    """The model to answer with, and what it trained on. Without dialogues, that is the base model itself."""
    taught = out / "dialogues.parquet", out / "probes.parquet"
    storage.write_parquet(dialogues, taught[0])
    storage.write_parquet(make_probes([], seed), taught[1])
    reports = [{"tokens": 0.0}]
    budget = None if settings.passes else tokens
    tuned = tune(base, *taught, model, settings, seed, budget, reports.append) if len(dialogues) else base
    return tuned, {
        "ke_dialogues": len(dialogues),
        "tokens": int(reports[-1]["tokens"]),
        "loss": reports[-1].get("loss"),
    }
