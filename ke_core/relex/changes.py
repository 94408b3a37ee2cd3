"""An update: the templates that carry over, and dialogues for what has changed, with a replay of the rest."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from ke_core.base.english import COMMON_WORDS
from ke_core.base.errors import InputError
from ke_core.base.mentions import MentionFinder, Value, normalise
from ke_core.base.settings import GenerateSettings, UpdateSettings
from ke_core.kb.diff import Diff
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.table import LIST_GAP, Table
from ke_core.kb.tables import Tables
from ke_core.relex.built_in import built_in_templates, drilled_probes
from ke_core.relex.choose import EvenSampler
from ke_core.relex.drills import drill_templates, empty_cell_templates, mixed_answer_templates, unknown_name_templates
from ke_core.relex.examples import example_results, from_patterns
from ke_core.relex.fill import SCHEMA, fill
from ke_core.relex.relex import relex
from ke_core.templates import slots
from ke_core.templates.sql import query_results
from ke_core.templates.template import Template
from ke_core.templates.user_file import written_results

MAX_COMPARED = 48
"""Of the examples' templates. Each costs two queries."""
REPLAYED_EXAMPLES = 6
"""The replay has this many times fewer of their dialogues than training, because drills hold more facts a token."""
logger = logging.getLogger(__name__)

OWN_KINDS = ("example", "variant", "opposite", "written")
NAME = ""
QUOTED = re.compile(r"'(?:[^']|'')*'")


def update_dialogues(
    templates: Sequence[Template],
    old: KB,
    new: KB,
    change: Diff,
    generate: GenerateSettings,
    settings: UpdateSettings,
    seed: int,
) -> pl.DataFrame:
    rng, parts = np.random.default_rng(seed), list[pl.DataFrame]()
    for table in new:
        drills = {
            sheet: drill_templates(sheet, settings.drills_per_fact, position)
            for position, sheet in enumerate(new.sheets(table).values())
        }
        for sheet in drills:
            parts += _changed_facts(drills[sheet], sheet, change, rng)
        parts += _forgotten_rows(drills, new, table, change, settings.drills_per_removed_row, rng)
    if isinstance(new, Graph):
        touched = change.touched_names
        around = replace(new, subgraph=sorted({*touched, *(other for node in touched for other in new.links(node))}))
        sharing = [template for template in templates if template.kind in ("example", "written")]
        total = settings.drills_per_fact * settings.dialogues_per_row * len(touched)
        parts += from_patterns(sharing, around, total, generate.max_repeats, seed)
    elif isinstance(old, Tables) and isinstance(new, Tables):
        parts += _changed_answers(templates, old, new, change, settings, rng)
    replay = relex(templates, new, replay_settings(generate, settings, sum(map(len, parts))), seed)
    return pl.concat([SCHEMA.to_frame(), *parts, *replay])


def replay_settings(generate: GenerateSettings, settings: UpdateSettings, about_changes: int) -> GenerateSettings:
    mix = {
        "max_dialogues": max(settings.min_replay, round(settings.replay * about_changes)),
        "dialogues_per_row": generate.dialogues_per_row // REPLAYED_EXAMPLES,
        "dialogues": generate.dialogues and generate.dialogues // REPLAYED_EXAMPLES,
    }
    return generate.model_copy(update=mix)


def probes_for(dialogues: pl.DataFrame, kb: KB, seed: int) -> pl.DataFrame:
    """Steering asks only for the facts that it has a dialogue to mend with."""
    return drilled_probes(kb, GenerateSettings(), seed).filter(
        pl.col("fact").is_in(dialogues["facts"].explode().drop_nulls().implode())
    )


def removed_names(kb: KB, change: Diff) -> list[str]:
    """Those that no other table has either."""
    present = {name.lower() for table in kb for name in table.frame[table.name_column]}
    return [row.name for row in change.removed if row.name.lower() not in present]


def changes_written_answers(templates: Sequence[Template], old: KB, new: KB) -> bool:
    """A written query may read columns that hold no facts. Any edge that a pattern could read is in the diff."""
    if not (isinstance(old, Tables) and isinstance(new, Tables)):
        return False
    rng = np.random.default_rng(0)
    return any(len(changed_results(template, old, new, rng)) for template in templates if template.kind == "written")


def changed_results(template: Template, old: Tables, new: Tables, rng: np.random.Generator) -> pl.DataFrame:
    """The results that are new, and those that answer a request whose old answer no longer holds."""
    before, after = (results_of(template, kb, rng).cast(pl.String) for kb in (old, new))
    request = sorted(slots.slots_in_turns(turn for turn in template.messages if turn["role"] != "assistant"))
    fresh = after.join(before, after.columns, "anti", maintain_order="left")
    lost = before.join(after, after.columns, "anti")
    instead = after.join(lost, request, "semi", maintain_order="left") if request else after.head(len(lost))
    return pl.concat([fresh, instead]).unique(maintain_order=True)


def _changed_facts(
    drills: list[Template], sheet: Table, change: Diff, rng: np.random.Generator
) -> Iterator[pl.DataFrame]:
    """Every drill that asks for a changed cell, be it filled or empty now."""
    cells = {(fact.name, fact.column) for table, fact in change.new + change.outdated if table == sheet.name}
    if not sheet.role:
        cells |= {(row.name, column) for row in change.added if row.table == sheet.name for column in sheet.labels}
    removed = {row.name for row in change.removed}
    for drill in drills:
        columns = {drill.role or fact["column"] for fact in drill.facts}
        if names := sorted({name for name, column in cells if column in columns} - removed):
            # A node that lost its last neighbour is no row of that role's sheet any more.
            rows = pl.DataFrame({sheet.name_column: names}).join(
                sheet.by_name, sheet.name_column, "left", maintain_order="left"
            )
            changed = replace(sheet, frame=rows)
            for template in [drill, *empty_cell_templates([drill], changed), *mixed_answer_templates([drill], sheet)]:
                yield fill(template, query_results(template.query, changed.frames, rng))


def _forgotten_rows(
    drills: dict[Table, list[Template]], kb: KB, table: Table, change: Diff, times: int, rng: np.random.Generator
) -> Iterator[pl.DataFrame]:
    gone = set(removed_names(kb, change))
    if names := [row.name for row in change.removed if row.table == table.name and row.name in gone]:
        refusals = list(unknown_name_templates([drill for group in drills.values() for drill in group], kb))
        # A removed node is asked about by its own roles first, since those are what the model knew.
        known = {None} | {fact.column for _, fact in change.outdated if fact.name in gone}
        order = sorted(rng.permutation(len(refusals)), key=lambda index: refusals[index].role not in known)
        for index in np.resize(order, times if refusals else 0):
            yield fill(refusals[index], pl.DataFrame({"name": names}))


def _changed_answers(
    templates: Sequence[Template],
    old: Tables,
    new: Tables,
    change: Diff,
    settings: UpdateSettings,
    rng: np.random.Generator,
) -> Iterator[pl.DataFrame]:
    """Searches, counts, superlatives and the user's own queries."""
    for template in templates:
        if template.kind == "written" and len(results := changed_results(template, old, new, rng)):
            most = settings.drills_per_fact * max(1, len(change.new) + len(change.outdated))
            yield fill(template, pl.concat([results] * settings.drills_per_fact).head(most))
    inferred = [template for template in templates if template.kind in ("example", "opposite", "search")]
    chosen = rng.permutation(len(inferred))[:MAX_COMPARED]
    total = settings.dialogues_per_row * (len(change.added) + len(change.changed) + len(change.removed))
    coverage = EvenSampler()
    for place, index in enumerate(chosen if total else []):
        results = changed_results(inferred[index], old, new, rng)
        share = coverage.choose(results, inferred[index], -(-total // (len(chosen) - place)))
        yield fill(inferred[index], share)
        if not (total := total - len(share)):
            break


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
            # Only the owner's own query may read a column that is no longer taught.
            results_of(template, kb if template.kind == "written" else kb.with_only([]), np.random.default_rng(0))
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
