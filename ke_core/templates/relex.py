"""KE-RELEX: templates, filled with results of their goal queries, become KE dialogues."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ke_core import storage
from ke_core.dialogue import Turn
from ke_core.kb.table import Table
from ke_core.kb.tables import KB
from ke_core.recipes import GenerateSettings
from ke_core.storage import MESSAGES
from ke_core.templates import slots, wordings
from ke_core.templates.coverage import Coverage
from ke_core.templates.demand import Demand
from ke_core.templates.refusals import unknown_name_results
from ke_core.templates.results import query_results
from ke_core.templates.template import FACTS, Template
from ke_core.templates.written import written_results

SCHEMA = pl.Schema({"messages": MESSAGES, "template_id": pl.String(), "facts": FACTS, "self_contained": pl.Boolean()})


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
        yield from _examples(sharing, kinds["variant"], kb, settings, int(budget["shared"] * scale), random)
        yield from _drills(kinds["drill"], kinds["empty"], table, scale, random)
        yield from _searches(kinds["search"], table, settings.searches_per_fact * scale, random)
        if count := int(budget["unknown"] * scale):
            names = unknown_name_results(kinds["unknown"][0], kb, count, seed)
            for place, index in enumerate(random.permutation(len(kinds["unknown"]))):
                yield fill(kinds["unknown"][index], names[place :: len(kinds["unknown"])])


def _budget(kinds: dict[str, list[Template]], rows: int, all_rows: int, settings: GenerateSettings) -> dict[str, int]:
    return {
        "shared": settings.shared_dialogues(rows, all_rows) if kinds["example"] or kinds["written"] else 0,
        "drill": len(kinds["drill"]) * rows,  # A drill and its templates for empty cells share one set of rows.
        "search": settings.searches_per_fact * rows * len(kinds["search"]) // len(wordings.SEARCHES),
        "unknown": settings.refusals_per_row * rows if kinds["unknown"] else 0,
    }


def _examples(
    sharing: list[Template],
    variants: list[Template],
    kb: KB,
    settings: GenerateSettings,
    total: int,
    random: np.random.Generator,
) -> Iterator[pl.DataFrame]:
    families = defaultdict(list)
    for template in sharing + variants:
        families[template.variant_of or template.template_id].append(template)
    coverage, demand = Coverage(), Demand([template for template in sharing if template.kind == "example"])
    quota, remainder = divmod(total, max(1, len(sharing)))
    for rank, index in enumerate(random.permutation(len(sharing))):
        example, count = sharing[index], quota + (rank < remainder)
        if count and example.kind == "written":
            results = written_results(example, kb)
            chosen_results = coverage.choose(results[random.permutation(len(results))], example, count)
            yield fill(example, pl.concat([chosen_results] * min(count, settings.max_repeats)).head(count))
        elif count:
            results = query_results(example.query, kb.frames, random)
            familiar, others = demand.draw(results, example, round(count * settings.familiar_share), random)
            results = pl.concat([familiar, coverage.choose(others, example, count - len(familiar))])
            family = families[example.template_id][: len(results)]
            for place, template in enumerate(family):
                # A few real dialogues cannot teach thanks and goodbyes alone, but variants need not repeat them.
                turns = template.messages if template is example else without_closing(template)
                yield fill(template, results[place :: len(family)], turns)


def _drills(
    drills: list[Template], for_empty_cells: list[Template], kb: Table, scale: float, random: np.random.Generator
) -> Iterator[pl.DataFrame]:
    # Under a cap, each round of drills takes the next rows in turn, so that none is left to chance.
    queue = random.permutation(len(kb.frame))
    for place, template in enumerate(drills):
        chosen = _next_in_turn(queue, place // len(kb.fact_columns), scale)
        yield fill(template, query_results(template.query, {kb.name: kb.frame[chosen]}, random))
    for template in for_empty_cells:
        results = query_results(template.query, kb.frames, random)
        yield fill(template, results.head(int(len(results) * scale)))


def _searches(
    searches: list[Template], kb: Table, rounds: float, random: np.random.Generator
) -> Iterator[pl.DataFrame]:
    queue = random.permutation(len(kb.frame))
    for place, template in enumerate(searches):
        chosen = _next_in_turn(queue, place, rounds / len(wordings.SEARCHES))
        for start in range(0, len(chosen), len(queue)):
            rows = kb.frame[chosen[start : start + len(queue)]]
            yield fill(template, query_results(template.query, {kb.name: rows}, random))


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
