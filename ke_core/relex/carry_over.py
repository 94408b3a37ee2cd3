"""What a model brings to the next version of its KB: how to read it, its templates and its example dialogues."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from ke_core.base.english import COMMON_WORDS
from ke_core.base.errors import InputError
from ke_core.base.mentions import MentionFinder, Value, normalise
from ke_core.base.settings import GenerateSettings
from ke_core.kb.diff import Diff
from ke_core.kb.kb import KB
from ke_core.kb.table import LIST_GAP
from ke_core.kb.tables import Tables
from ke_core.relex.built_in import built_in_templates
from ke_core.relex.examples import example_results
from ke_core.templates import slots
from ke_core.templates.template import Template
from ke_core.templates.user_file import written_results

logger = logging.getLogger(__name__)

OWN_KINDS = ("example", "variant", "opposite", "written")
NAME = ""
QUOTED = re.compile(r"'(?:[^']|'')*'")


def results_of(template: Template, kb: Tables, rng: np.random.Generator) -> pl.DataFrame:
    if template.kind == "written":
        return written_results(template, kb)
    return example_results(template, kb, rng)


def next_templates(templates: Sequence[Template], kb: KB, change: Diff, settings: GenerateSettings) -> list[Template]:
    """The model's own templates, whose goal queries hold for any rows, and built-in ones for these columns."""
    carried = [template for template in templates if template.kind in OWN_KINDS]
    ids = {template.template_id for template in carried}
    carried += [template for template in templates if template.kind == "absent" and template.variant_of in ids]
    by_query = {template.query: template for template in reversed(carried)}

    @cache
    def still_runs(query: str) -> bool:
        template = by_query[query]
        may_fail = change.changes_schema or template.kind == "written" or template.is_ranked
        if not (may_fail and isinstance(kb, Tables)):  # A pattern runs on any graph.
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

    carried = [template for template in without_lost_values(carried, change) if still_runs(template.query)]
    examples = [template for template in carried if template.kind == "example"]
    return carried + [template for table in kb for template in built_in_templates(table, kb, examples, settings)]


def without_lost_values(templates: Sequence[Template], change: Diff) -> list[Template]:
    """Without the templates that name a removed row, and without the bindings of examples that no longer hold."""
    removed = MentionFinder(Value(NAME, row.name) for row in change.removed if normalise(row.name) not in COMMON_WORDS)
    lost = {fact.value for _, fact in change.outdated} | {row.name for row in change.removed}
    lost |= {part for value in lost for part in value.split(LIST_GAP)}
    kept = []
    for template in templates:
        texts = [*(slots.literal_text(turn["content"]) for turn in template.messages), *QUOTED.findall(template.query)]
        if change.removed and any(map(removed.find, texts)):
            logger.warning("The template %s names a removed row, and is left out.", template.template_id)
        else:
            is_stale = any(bound["value"] in lost for bound in template.binding)
            kept.append(replace(template, binding=[]) if is_stale else template)
    return kept
