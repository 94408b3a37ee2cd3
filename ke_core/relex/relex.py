"""KE-RELEX: templates, filled with results of their goal queries, become KE dialogues."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ke_core.base import storage
from ke_core.base.dialogue import Turn
from ke_core.base.settings import GenerateSettings
from ke_core.base.storage import MESSAGES
from ke_core.kb.made_up import made_up_values
from ke_core.kb.table import Table
from ke_core.kb.tables import KB
from ke_core.relex.choose import Coverage, Demand
from ke_core.relex.drills import unknown_name_results
from ke_core.relex.searches import column_of
from ke_core.templates import slots, wordings
from ke_core.templates.sql import query_results
from ke_core.templates.template import FACTS, Template
from ke_core.templates.user_file import written_results

SCHEMA = pl.Schema({"messages": MESSAGES, "template_id": pl.String(), "facts": FACTS, "self_contained": pl.Boolean()})
FAILED_SEARCHES = 0.5
"""For each built-in search that finds a row."""
Derived = Mapping[str | None, list[Template]]
"""The templates that were made from another, by its id."""


def write_dialogues(templates: Sequence[Template], kb: KB, settings: GenerateSettings, seed: int, path: Path) -> None:
    storage.stream_parquet(relex(templates, kb, settings, seed), SCHEMA, path)


def relex(templates: Sequence[Template], kb: KB, settings: GenerateSettings, seed: int) -> Iterator[pl.DataFrame]:
    """The KE dialogues, one template's at a time."""
    random = np.random.default_rng(seed)
    by_table: dict[str, dict[str, list[Template]]] = {table.name: defaultdict(list) for table in kb}
    for template in templates:
        by_table[template.table][template.kind].append(template)
    rows = {table.name: settings.sampled_tables.get(table.name, len(table.frame)) for table in kb}
    budgets = {name: _budget(by_table[name], count, sum(rows.values()), settings) for name, count in rows.items()}
    scale = min(1, settings.max_dialogues / max(1, sum(sum(budget.values()) for budget in budgets.values())))

    for table in kb:
        kinds, budget = by_table[table.name], budgets[table.name]
        sharing = kinds["example"] + kinds["written"]
        derived = defaultdict(list)
        for template in kinds["variant"] + kinds["opposite"] + kinds["absent"]:
            derived[template.variant_of].append(template)
        yield from _examples(sharing, derived, kb, settings, int(budget["shared"] * scale), random)
        yield from _drills(kinds["drill"], kinds["empty"], table, scale, random)
        yield from _searches(kinds["search"], derived, kb, table, settings.searches_per_fact * scale, random)
        if count := int(budget["unknown"] * scale):
            names = unknown_name_results(kinds["unknown"][0], kb, count, seed)
            for place, index in enumerate(random.permutation(len(kinds["unknown"]))):
                yield fill(kinds["unknown"][index], names[place :: len(kinds["unknown"])])


def _budget(kinds: dict[str, list[Template]], rows: int, all_rows: int, settings: GenerateSettings) -> dict[str, int]:
    searches = settings.searches_per_fact * rows * len(kinds["search"]) // len(wordings.SEARCHES)
    return {
        "shared": settings.shared_dialogues(rows, all_rows) if kinds["example"] or kinds["written"] else 0,
        # A drill and its templates for empty or mixed cells share one set of rows.
        "drill": sum(not drill.variant_of for drill in kinds["drill"]) * rows,
        "search": math.ceil(searches * (1 + FAILED_SEARCHES)),
        "unknown": settings.refusals_per_row * rows if kinds["unknown"] else 0,
    }


def _examples(
    sharing: list[Template],
    derived: Derived,
    kb: KB,
    settings: GenerateSettings,
    total: int,
    random: np.random.Generator,
) -> Iterator[pl.DataFrame]:
    coverage, demand = Coverage(), Demand([template for template in sharing if template.kind == "example"])
    quota, remainder = divmod(total, max(1, len(sharing)))
    for rank, index in enumerate(random.permutation(len(sharing))):
        example, count = sharing[index], quota + (rank < remainder)
        if count and example.kind == "written":
            results = written_results(example, kb)
            chosen_results = coverage.choose(results[random.permutation(len(results))], example, count)
            yield fill(example, pl.concat([chosen_results] * min(count, settings.max_repeats)).head(count))
        elif count:
            variants = [one for one in derived[example.template_id] if one.kind == "variant"]
            outcomes = [one for one in derived[example.template_id] if one.kind != "variant"]
            share = count // 2 // max(1, len(outcomes))
            results = example_results(example, kb, random)
            for other in outcomes:
                dialogues = _other_outcome(other, kb, min(share, max(1, len(results))), settings.max_repeats, random)
                count -= len(dialogues)
                yield dialogues
            familiar, others = demand.draw(results, example, round(count * settings.familiar_share), random)
            results = pl.concat([familiar, coverage.choose(others, example, count - len(familiar))])
            family = [example, *variants][: len(results)]
            for place, template in enumerate(family):
                # A few real dialogues cannot teach thanks and goodbyes alone, but variants need not repeat them.
                turns = template.messages if template is example else without_closing(template)
                yield fill(template, results[place :: len(family)], turns)


def example_results(template: Template, kb: KB, random: np.random.Generator) -> pl.DataFrame:
    """A question about a shared name would have two answers, so those are left to the drills."""
    results, shared = query_results(template.query, kb.frames, random), kb[template.table].shared_names
    said = [slot for slot in template.name_slots if slot in slots.slots_in_turns(template.requests)]
    return results.filter(~pl.any_horizontal(pl.col(said).is_in(list(shared)))) if said and shared else results


def _other_outcome(template: Template, kb: KB, count: int, repeats: int, random: np.random.Generator) -> pl.DataFrame:
    results = example_results(template, kb, random)
    results = pl.concat([Coverage().choose(results, template, count)] * repeats).head(count)
    return fill(template, _with_made_up_values(template, results, kb, random))


def _with_made_up_values(
    template: Template, results: pl.DataFrame, kb: KB, random: np.random.Generator
) -> pl.DataFrame:
    if not (slot := template.made_up_slot) or results.is_empty():
        return results
    values = made_up_values(kb, kb[template.table], column_of(slot), len(results), int(random.integers(2**32)))
    return results.head(len(values)).with_columns(pl.Series(slot, values, pl.String))


def _drills(
    drills: list[Template], for_empty_cells: list[Template], kb: Table, scale: float, random: np.random.Generator
) -> Iterator[pl.DataFrame]:
    # Under a cap, each round of drills takes the next rows in turn, so that none is left to chance.
    rows = kb.by_name
    queue = random.permutation(len(rows))
    for place, template in enumerate(drill for drill in drills if not drill.variant_of):
        chosen = _next_in_turn(queue, place // len(kb.fact_columns), scale)
        yield fill(template, query_results(template.query, {kb.name: rows[chosen]}, random))
    for template in for_empty_cells + [drill for drill in drills if drill.variant_of]:
        results = query_results(template.query, {kb.name: rows}, random)
        yield fill(template, results.head(int(len(results) * scale)))


def _searches(
    searches: list[Template], derived: Derived, kb: KB, table: Table, rounds: float, random: np.random.Generator
) -> Iterator[pl.DataFrame]:
    queue = random.permutation(len(table.frame))
    for place, template in enumerate(searches):
        chosen = _next_in_turn(queue, place, rounds / len(wordings.SEARCHES))
        for start in range(0, len(chosen), len(queue)):
            rows = table.frame[chosen[start : start + len(queue)]]
            results = query_results(template.query, {table.name: rows}, random).head(len(rows))
            yield fill(template, results)
            for absent in derived[template.template_id]:
                some = results.head(int(len(results) * FAILED_SEARCHES + random.random() * (rounds >= 1)))
                yield fill(absent, _with_made_up_values(absent, some, kb, random))


def _next_in_turn(queue: np.ndarray, turn: int, share: float) -> np.ndarray:
    start, end = (int((turn + later) * len(queue) * share) for later in (0, 1))
    return queue.take(np.arange(start, end), mode="wrap")


def fill(template: Template, results: pl.DataFrame, turns: list[Turn] | None = None) -> pl.DataFrame:
    """One KE dialogue for each result row."""
    messages = [
        pl.struct(role=pl.lit(turn["role"]), content=slots.fill(turn["content"], results))
        for turn in turns or template.messages
    ]
    facts = [
        pl.struct(name=pl.col(fact["name"]), column=pl.lit(fact["column"]), value=pl.col(fact["value"]))
        for fact in template.facts
    ]
    return results.select(
        messages=pl.concat_list(messages),
        template_id=pl.lit(template.template_id),
        facts=pl.concat_list(facts) if facts else pl.lit([], dtype=FACTS),
        # A dialogue that opens by naming its row means the same whatever was said before it.
        self_contained=pl.lit(not set(template.name_slots).isdisjoint(slots.slots_in_turns(template.messages[:1]))),
    )


def without_closing(template: Template) -> list[Turn]:
    messages = template.messages
    replies = [index for index, turn in enumerate(messages) if turn["role"] == "assistant"]
    stating = [index for index in replies if slots.slots_in_turns([messages[index]])]
    return messages[: max(stating or replies) + 1]
