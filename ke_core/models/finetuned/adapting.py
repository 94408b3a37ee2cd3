"""A copy of a base model, trained on the KE dialogues of one small KB."""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from ke_core.base import storage
from ke_core.base.dialogue import Turn
from ke_core.base.progress import progress_bar
from ke_core.base.settings import AdaptSettings, GenerateSettings, ModelSettings
from ke_core.kb.corpus import Corpus
from ke_core.kb.table import Table
from ke_core.kb.tables import Tables
from ke_core.metrics.predictions import read_predictions, write_predictions
from ke_core.models.finetuned.own_kbs import OwnKB, merge_replies, own_kbs
from ke_core.relex.built_in import make_probes
from ke_core.relex.fill import DIALOGUES, PROBES, SCHEMA, without_closing
from ke_core.relex.relex import relex
from ke_core.templates.template import Template, read_templates

CLOSING_SHARE = 0.25
"""Of the templates, those that keep their thanks and goodbyes, which the base model knows already."""
CHARACTERS_PER_TOKEN = 4.5
REPORT, KB_REPORTS = "report.json", "kbs.parquet"


class Base(BaseModel):
    """What all the KBs of a run start from."""

    weights: Path
    templates: Path
    kinds: Path
    """A KB with a table of each kind."""
    model: ModelSettings
    settings: AdaptSettings
    max_reply_tokens: int
    seed: int


def count_facts(table: Table) -> int:
    """Keys only pick a row out."""
    return sum(table.frame[column].count() for column in table.fact_columns if column not in table.key_columns)


def token_budget(table: Table, settings: AdaptSettings) -> int:
    whole = settings.tokens + settings.tokens_per_fact * count_facts(table)
    return max(1, round(whole * settings.table_shares.get(table.name, 1)))


def adaptation_dialogues(
    templates: Sequence[Template], table: Table, settings: AdaptSettings, seed: int
) -> pl.DataFrame:
    """About as many tokens as the budget. Fewer, if some templates find no rows here."""
    if settings.table_shares.get(table.name) == 0:
        return SCHEMA.to_frame()
    rng = np.random.default_rng(seed)
    candidates = densest([template for template in templates if template.table == table.name], settings.dense_share)
    drawn = [
        candidates[index]
        if rng.random() < CLOSING_SHARE
        else replace(candidates[index], messages=without_closing(candidates[index]))
        for index in rng.permutation(len(candidates))[: settings.templates]
    ]
    characters = sum(_length(template.messages) for template in drawn)
    count = max(1, round(token_budget(table, settings) * CHARACTERS_PER_TOKEN * len(drawn) / max(1, characters)))
    generate = GenerateSettings(dialogues_per_row=count, max_dialogues=count, familiar_share=0)
    return pl.concat([SCHEMA.to_frame(), *relex(drawn, Tables([table]), generate, seed)])


def densest(templates: Sequence[Template], share: float) -> list[Template]:
    """In their own order. They repeat each fact more often, and teach replies that give it."""
    density = [len(template.facts) / _length(without_closing(template)) for template in templates]
    ranked = np.argsort(np.negative(density), kind="stable")
    return [templates[index] for index in sorted(ranked[: math.ceil(share * len(templates))])]


def _length(messages: Sequence[Turn]) -> int:
    return sum(len(turn["content"]) for turn in messages)


def write_adaptation_dialogues(
    out: Path, templates: Path, corpus_file: Path, kb_file: Path, split: str, settings: AdaptSettings, seed: int
) -> None:
    """Write the dialogues of every KB in a split into one file. The column `kb` tells them apart."""
    corpus, loaded = Corpus.load(corpus_file, kb_file), read_templates(templates)
    parts = (
        adaptation_dialogues(loaded, own_kb.as_table(corpus.kb), settings, seed).with_columns(kb=pl.lit(name))
        for name, own_kb in progress_bar("Generating", own_kbs(corpus.splits[split]).items())
    )
    storage.stream_parquet(parts, pl.Schema({**SCHEMA, "kb": pl.String()}), out / DIALOGUES)


def split_kbs(out: Path, corpus_file: Path, split: str) -> None:
    """Write a file for each KB of the split, with the turns to answer from it."""
    for name, own_kb in own_kbs(Corpus.load_splits(corpus_file)[split]).items():
        (out / f"{name}.json").write_text(own_kb.model_dump_json(), encoding="utf-8")


def adapt(out: Path, kb_file: Path, base: Base) -> None:
    """Generate this KB's dialogues, train a copy of the base model on them, and answer with it."""
    from ke_core.lm.decoding import Responder
    from ke_core.lm.tuning import tune

    start, own_kb = time.perf_counter(), OwnKB.model_validate_json(kb_file.read_bytes())
    table, settings = own_kb.as_table(Tables.load(base.kinds)), base.settings
    dialogues = adaptation_dialogues(read_templates(base.templates), table, settings, base.seed)
    storage.write_parquet(dialogues, out / DIALOGUES)
    storage.write_parquet(make_probes([], base.seed), out / PROBES)
    reports, budget = [{"tokens": 0.0}], None if settings.passes else token_budget(table, settings)
    model: Any = base.weights
    if len(dialogues):
        model = tune(model, out / DIALOGUES, out / PROBES, base.model, settings, base.seed, budget, reports.append)
    replies = Responder(model, base.max_reply_tokens).reply(own_kb.model_dump()["histories"])
    (out / "replies.json").write_text(json.dumps(replies))
    report = {"table": own_kb.table, "facts": count_facts(table), "ke_dialogues": len(dialogues)}
    report |= {"tokens": int(reports[-1]["tokens"]), "loss": reports[-1].get("loss")}
    (out / REPORT).write_text(json.dumps(report | {"seconds": time.perf_counter() - start}))


def read_report(name: str, folder: Path) -> dict[str, Any]:
    return {"kb": name} | json.loads((folder / REPORT).read_text())


def merge(out: Path, corpus_file: Path, split: str, unadapted: Path, adapted: dict[str, Path]) -> None:
    """Gather the replies of the whole split, and what each KB cost."""
    dialogues = Corpus.load_splits(corpus_file)[split]
    by_kb = {name: json.loads((folder / "replies.json").read_text()) for name, folder in adapted.items()}
    write_predictions(merge_replies(dialogues, read_predictions(unadapted, dialogues), by_kb), out / "replies.jsonl")
    storage.write_parquet(pl.DataFrame([read_report(*item) for item in adapted.items()]), out / KB_REPORTS)
