"""The steps of KE-DELEX and KE-RELEX."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.settings import GenerateSettings
from ke_core.delex.rejections import Rejection, describe
from ke_core.kb.corpus import Corpus
from ke_core.kb.read import load_kb
from ke_core.kb.tables import Tables
from ke_core.relex import relex as filling
from ke_core.relex.built_in import built_in_templates, drilled_probes
from ke_core.relex.fill import DIALOGUES, PROBES, SCHEMA
from ke_core.relex.variants import variant_templates
from ke_core.templates.template import Template, read_templates, some_of, write_templates
from ke_core.templates.user_file import read_written_templates

logger = logging.getLogger(__name__)

TEMPLATES = "templates.parquet"
Delex = Callable[[Corpus[Any], GenerateSettings], tuple[list[Template], list[Rejection]]]


def delex(
    out: Path,
    corpus_file: Path,
    kb_file: Path,
    infer: Delex,
    settings: GenerateSettings,
    written: Path | None,
    table_name: str,
) -> None:
    """KE-DELEX: make the templates, each with its goal query."""
    corpus = Corpus.load(corpus_file, kb_file)
    templates, rejections = make_templates(corpus, infer, settings)
    write_templates(read_written_templates(written, corpus.kb, table_name) + templates, out / TEMPLATES)
    for line in describe(rejections):
        logger.info("%s", line)
    rejected = sum(rejection.rejected for rejection in rejections)
    counts = {
        "dialogues_used": sum(template.kind == "example" for template in templates),
        "dialogues_shortened": len(rejections) - rejected,
        "dialogues_rejected": rejected,
    }
    (out / "counts.json").write_text(json.dumps(counts))


def make_templates(
    corpus: Corpus[Any], infer: Delex, settings: GenerateSettings
) -> tuple[list[Template], list[Rejection]]:
    kb, names = corpus.kb, [table.name for table in corpus.kb]
    if unknown := set(settings.sampled_tables).difference(names):
        raise InputError(f"generate.sampled_tables: no table {min(unknown)!r}. The KB has {', '.join(names)}.")
    inferred, rejections = ([], []) if settings.templates == 0 else infer(corpus, settings)
    templates = some_of(inferred, settings.templates)
    for table in kb:
        examples = [template for template in templates if template.kind == "example" and template.table == table.name]
        if isinstance(kb, Tables):
            templates += variant_templates(examples, settings.variants, corpus.absent_values)
        templates += built_in_templates(table, kb, examples, settings)
    return templates, rejections


def relex(out: Path, templates: Path, kb_file: Path, settings: GenerateSettings, seed: int) -> None:
    """KE-RELEX: fill the templates with the results of their goal queries."""
    rounds: list[dict[str, int]] = []
    dialogues = filling.relex(read_templates(templates), load_kb(kb_file), settings, seed, rounds)
    storage.stream_parquet(dialogues, SCHEMA, out / DIALOGUES)
    if rounds:
        storage.write_parquet(pl.DataFrame(rounds), out / "rounds.parquet")


def write_probes(out: Path, kb_file: Path, settings: GenerateSettings, seed: int) -> None:
    """Write a question for each fact, by which training is steered."""
    storage.write_parquet(drilled_probes(load_kb(kb_file), settings, seed), out / PROBES)
