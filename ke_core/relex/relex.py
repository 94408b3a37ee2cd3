"""KE-RELEX: templates, filled with results of their goal queries, become KE dialogues."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from ke_core.base.settings import GenerateSettings
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.table import Table
from ke_core.kb.tables import Tables
from ke_core.relex.drills import unknown_name_results
from ke_core.relex.examples import Derived, from_patterns, from_queries, with_made_up_values
from ke_core.relex.fill import fill
from ke_core.templates import wordings
from ke_core.templates.sql import query_results
from ke_core.templates.template import Template

FAILED_SEARCHES = 0.5
"""How many built-in searches find nothing, for each that finds a row."""

ByKind = dict[str, list[Template]]


def relex(
    templates: Sequence[Template],
    kb: KB,
    settings: GenerateSettings,
    seed: int,
    log: list[dict[str, int]] | None = None,
) -> Iterator[pl.DataFrame]:
    """Make the KE dialogues, one template's at a time. A graph's sampler adds its rounds to `log`."""
    rng = np.random.default_rng(seed)
    by_table: dict[str, ByKind] = {table.name: defaultdict(list) for table in kb}
    derived = defaultdict(list)
    for template in templates:
        by_table[template.table][template.kind].append(template)
        derived[template.variant_of].append(template)
    rows = {table.name: settings.sampled_tables.get(table.name, kb.taught_rows(table)) for table in kb}
    budgets = {table.name: _budget(by_table[table.name], kb, table, rows, settings) for table in kb}
    scale = min(1, settings.max_dialogues / max(1, sum(sum(budget.values()) for budget in budgets.values())))

    for table in kb:
        kinds, budget = by_table[table.name], budgets[table.name]
        sharing, shared = kinds["example"] + kinds["written"], int(budget["shared"] * scale)
        if isinstance(kb, Graph):
            yield from from_patterns(sharing, kb, shared, settings.max_repeats, seed, log)
        elif isinstance(kb, Tables):
            yield from from_queries(sharing, derived, kb, settings, shared, rng)
        for role, drills in _by_role(kinds["drill"] + kinds["empty"]).items():
            yield from _drills(drills, kb.sheets(table)[role], scale, rng)
        yield from _searches(kinds["search"], derived, kb, table, settings.searches_per_fact * scale, rng)
        yield from _refusals(kinds["unknown"], kb, table, int(budget["unknown"] * scale), seed, rng)


def _budget(kinds: ByKind, kb: KB, table: Table, rows: Mapping[str, int], settings: GenerateSettings) -> dict[str, int]:
    size = rows[table.name]
    shared = settings.dialogues_per_row * size
    if settings.dialogues is not None:
        shared = settings.dialogues * size // max(1, sum(rows.values()))
    searches = settings.searches_per_fact * size * len(kinds["search"]) // len(wordings.SEARCHES)
    return {
        "shared": shared if kinds["example"] or kinds["written"] else 0,
        # A drill and its templates for empty or mixed cells share one set of rows.
        "drill": sum(len(kb.sheets(table)[drill.role].frame) for drill in kinds["drill"] if not drill.variant_of),
        "search": math.ceil(searches * (1 + FAILED_SEARCHES)),
        "unknown": settings.refusals_per_row * size if kinds["unknown"] else 0,
    }


def _by_role(templates: list[Template]) -> dict[str | None, list[Template]]:
    groups = defaultdict(list)
    for template in templates:
        groups[template.role].append(template)
    return groups


def _drills(templates: list[Template], sheet: Table, scale: float, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    rows = sheet.by_name
    queue = rng.permutation(len(rows))
    rounds = [template for template in templates if template.kind == "drill" and not template.variant_of]
    for place, template in enumerate(rounds):
        # Under a cap, each round of drills takes the next rows in turn, so that none is left to chance.
        if len(chosen := _next_in_turn(queue, place // len(sheet.fact_columns), scale)):
            yield fill(template, query_results(template.query, {sheet.name: rows[chosen]}, rng))
    empty = [template for template in templates if template.kind == "empty"]
    for template in empty + [template for template in templates if template.kind == "drill" and template.variant_of]:
        results = query_results(template.query, {sheet.name: rows}, rng)
        yield fill(template, results.head(int(len(results) * scale)))


def _refusals(
    templates: list[Template], kb: KB, table: Table, count: int, seed: int, rng: np.random.Generator
) -> Iterator[pl.DataFrame]:
    """A graph's roles are as common here as among its facts, so that none of them tells the model when to refuse."""
    if not count:
        return
    names, groups = unknown_name_results(templates[0], kb, count, seed), _by_role(templates)
    ends = np.cumsum([0, *(len(kb.sheets(table)[role].frame) for role in groups)])
    for group, (start, end) in zip(groups.values(), pairwise(ends * len(names) // ends[-1]), strict=True):
        for place, index in enumerate(rng.permutation(len(group))[: end - start]):
            yield fill(group[index], names[start + place : end : len(group)])


def _searches(
    searches: list[Template], derived: Derived, kb: KB, table: Table, rounds: float, rng: np.random.Generator
) -> Iterator[pl.DataFrame]:
    queue = rng.permutation(len(table.frame))
    for place, template in enumerate(searches):
        chosen = _next_in_turn(queue, place, rounds / len(wordings.SEARCHES))
        for start in range(0, len(chosen), len(queue)):
            rows = table.frame[chosen[start : start + len(queue)]]
            results = query_results(template.query, {table.name: rows}, rng).head(len(rows))
            yield fill(template, results)
            for absent in derived[template.template_id]:
                some = results.head(int(len(results) * FAILED_SEARCHES + rng.random() * (rounds >= 1)))
                yield fill(absent, with_made_up_values(absent, some, kb, rng))


def _next_in_turn(queue: np.ndarray, turn: int, share: float) -> np.ndarray:
    start, end = (int((turn + later) * len(queue) * share) for later in (0, 1))
    return queue.take(np.arange(start, end), mode="wrap")
