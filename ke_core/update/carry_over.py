"""What a model brings to the next version of its KB: how to read it, its templates and its example dialogues."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from ke_core.dialogue import Turn
from ke_core.errors import InputError
from ke_core.kb.diff import Diff
from ke_core.kb.folder import read_kb
from ke_core.kb.mentions import MentionFinder, Value
from ke_core.kb.table import Table
from ke_core.kb.tables import KB
from ke_core.recipes import GenerateSettings, KBSettings
from ke_core.templates.generate import built_in_templates
from ke_core.templates.results import query_results
from ke_core.templates.template import Template
from ke_core.templates.written import written_results

logger = logging.getLogger(__name__)

OWN_KINDS = ("example", "variant", "written")
NAME = ""


def read_next_kb(path: Path, old: KB, settings: KBSettings) -> KB:
    """What was guessed of the old KB stands while its columns do, although the new rows might suggest otherwise."""
    try:
        kb = read_kb(path, settings.model_copy(update={"name_column": ",".join(old.name_columns)}))
    except InputError:
        kb = read_kb(path, settings)
    if len(kb.tables) == len(old.tables) == 1:
        kb = KB([replace(kb.only, name=old.only.name)])
    kept = [table.name for table in old if table.name in kb.frames]
    return KB([*(_like(kb[name], old[name], settings) for name in kept), *(one for one in kb if one.name not in kept)])


def _like(table: Table, old: Table, settings: KBSettings) -> Table:
    known = {column: label for column, label in old.labels.items() if column in table.frame}
    if settings.fact_columns or table.name_column != old.name_column:
        known = {column: label for column, label in known.items() if column in table.labels}
    return replace(table, labels=known | {one: label for one, label in table.labels.items() if one not in known})


def results_of(template: Template, kb: KB, random: np.random.Generator) -> pl.DataFrame:
    if template.kind == "written":
        return written_results(template, kb)
    return query_results(template.query, kb.frames, random)


def next_templates(templates: Sequence[Template], kb: KB, change: Diff, settings: GenerateSettings) -> list[Template]:
    """The model's own templates, whose goal queries hold for any rows, and built-in ones for these columns."""
    own = [template for template in templates if template.kind in OWN_KINDS]
    by_query = {template.query: template for template in reversed(own)}

    @cache
    def still_runs(query: str) -> bool:
        template = by_query[query]
        if not (change.changes_schema or template.kind == "written" or "CAST(" in query):
            return True
        try:
            results_of(template, kb, np.random.default_rng(0))
        except (InputError, KeyError, pl.exceptions.PolarsError) as error:
            problem = f"The template {template.template_id} cannot run on the new KB: {str(error).splitlines()[0]}"
            if not change.changes_schema:  # One stray cell must not cost the model a template for good.
                raise InputError(f"{problem}\nCorrect the KB, or make a new model with ke run.") from error
            logger.warning("%s. It is left out.", problem.rstrip("."))
            return False
        return True

    own = [template for template in own if still_runs(template.query)]
    examples = [template for template in own if template.kind == "example"]
    return own + [one for table in kb for one in built_in_templates(table, kb, examples, settings.for_templates)]


def current_examples(examples: pl.DataFrame, change: Diff) -> pl.DataFrame:
    """Without the dialogues that name a removed row, or name a changed one and give its old value."""
    removed = {row.name for row in change.removed}
    old_values = defaultdict(set)
    for _, fact in change.outdated:
        old_values[fact.name].add(fact.value)
    names = MentionFinder(Value(NAME, name) for name in [*removed, *old_values])
    values = MentionFinder((Value(fact.column, fact.value) for _, fact in change.outdated), adverbs=True)

    def holds(messages: list[Turn]) -> bool:
        named, said = (
            {value.text for turn in messages for mention in finder.find(turn["content"]) for value in mention.values}
            for finder in (names, values)
        )
        return not any(name in removed or old_values[name] & said for name in named)

    return examples.filter(pl.Series(list(map(holds, examples["messages"].to_list())), dtype=pl.Boolean))
