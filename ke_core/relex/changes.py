"""The dialogues of an update: those whose answers have changed, and a replay of the rest."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from ke_core.base.settings import GenerateSettings, UpdateSettings
from ke_core.kb.diff import Diff
from ke_core.kb.tables import KB
from ke_core.relex.carry_over import results_of
from ke_core.relex.choose import Coverage
from ke_core.relex.drills import drill_templates, empty_cell_templates, mixed_answer_templates, unknown_name_templates
from ke_core.relex.probes import make_probes
from ke_core.relex.relex import SCHEMA, fill, relex
from ke_core.templates import slots
from ke_core.templates.sql import query_results
from ke_core.templates.template import Template

MAX_COMPARED = 48
"""Of the examples' templates. Each costs two queries."""
REPLAYED_EXAMPLES = 6
"""The replay has this many times fewer of their dialogues than training, because drills hold more facts a token."""


def lessons(
    templates: Sequence[Template],
    old: KB,
    new: KB,
    change: Diff,
    generate: GenerateSettings,
    settings: UpdateSettings,
    seed: int,
) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    drills = {table.name: drill_templates(table, settings.drills_per_fact) for table in new}
    parts = [
        *_changed_facts(drills, new, change, random),
        *_forgotten_rows(drills, new, change, settings.drills_per_removed_row, random),
        *_changed_answers(templates, old, new, change, settings, random),
    ]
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
    return make_probes(kb, seed).filter(pl.col("fact").is_in(dialogues["facts"].explode().drop_nulls().implode()))


def removed_names(kb: KB, change: Diff) -> list[str]:
    """Those that no other table has either."""
    present = {name.lower() for table in kb for name in table.frame[table.name_column]}
    return [row.name for row in change.removed if row.name.lower() not in present]


def changes_written_answers(templates: Sequence[Template], old: KB, new: KB) -> bool:
    """A written query may read columns that hold no facts."""
    random = np.random.default_rng(0)
    return any(len(changed_results(one, old, new, random)) for one in templates if one.kind == "written")


def changed_results(template: Template, old: KB, new: KB, random: np.random.Generator) -> pl.DataFrame:
    """The results that are new, and those that answer a request whose old answer no longer holds."""
    before, after = (results_of(template, kb, random).cast(pl.String) for kb in (old, new))
    request = sorted(slots.slots_in_turns(turn for turn in template.messages if turn["role"] != "assistant"))
    fresh = after.join(before, after.columns, "anti", maintain_order="left")
    lost = before.join(after, after.columns, "anti")
    instead = after.join(lost, request, "semi", maintain_order="left") if request else after.head(len(lost))
    return pl.concat([fresh, instead]).unique(maintain_order=True)


def _changed_facts(
    drills: dict[str, list[Template]], kb: KB, change: Diff, random: np.random.Generator
) -> Iterator[pl.DataFrame]:
    """Every drill that asks for a changed cell, be it filled or empty now."""
    for table in kb:
        cells = {(fact.name, fact.column) for owner, fact in change.new + change.outdated if owner == table.name}
        cells |= {(row.name, column) for row in change.added if row.table == table.name for column in table.labels}
        for drill in drills[table.name] if cells else []:
            columns = {fact["column"] for fact in drill.facts}
            names = [name for name, column in cells if column in columns]
            rows = {table.name: table.by_name.filter(pl.col(table.name_column).is_in(names))}
            for template in (
                [drill, *empty_cell_templates([drill], table), *mixed_answer_templates([drill], table)] if names else []
            ):
                yield fill(template, query_results(template.query, rows, random))


def _forgotten_rows(
    drills: dict[str, list[Template]], kb: KB, change: Diff, times: int, random: np.random.Generator
) -> Iterator[pl.DataFrame]:
    gone = set(removed_names(kb, change))
    for table in kb:
        names = [row.name for row in change.removed if row.table == table.name and row.name in gone]
        refusals = list(unknown_name_templates(drills[table.name], kb)) if names else []
        for index in np.resize(random.permutation(len(refusals)), times if refusals else 0):
            yield fill(refusals[index], pl.DataFrame({"name": names}))


def _changed_answers(
    templates: Sequence[Template], old: KB, new: KB, change: Diff, settings: UpdateSettings, random: np.random.Generator
) -> Iterator[pl.DataFrame]:
    """Searches, counts, superlatives and the user's own queries."""
    for template in templates:
        if template.kind == "written" and len(results := changed_results(template, old, new, random)):
            most = settings.drills_per_fact * max(1, len(change.new) + len(change.outdated))
            yield fill(template, pl.concat([results] * settings.drills_per_fact).head(most))
    inferred = [template for template in templates if template.kind in ("example", "opposite", "search")]
    chosen = random.permutation(len(inferred))[:MAX_COMPARED]
    total = settings.dialogues_per_row * (len(change.added) + len(change.changed) + len(change.removed))
    coverage = Coverage()
    for place, index in enumerate(chosen if total else []):
        results = changed_results(inferred[index], old, new, random)
        share = coverage.choose(results, inferred[index], -(-total // (len(chosen) - place)))
        yield fill(inferred[index], share)
        if not (total := total - len(share)):
            break
