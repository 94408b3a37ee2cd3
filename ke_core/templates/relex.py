"""KE-RELEX: templates, filled with results of their goal queries, become KE dialogues."""

import heapq
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from ke_core.dialogue import Turn
from ke_core.kb.table import Table
from ke_core.recipes import GenerateSettings
from ke_core.storage import MESSAGES
from ke_core.templates import slots
from ke_core.templates.results import query_results
from ke_core.templates.template import FACTS, Template

SCHEMA = pl.Schema({"messages": MESSAGES, "template_id": pl.String, "facts": FACTS, "self_contained": pl.Boolean})
CANDIDATES_PER_DIALOGUE = 20


def relex(templates: Sequence[Template], kb: Table, settings: GenerateSettings, seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    examples = [template for template in templates if template.kind == "example"]
    drills = [template for template in templates if template.kind == "drill"]
    wanted = settings.dialogues_per_row * len(kb.frame) if examples else 0
    scale = min(1, settings.max_dialogues / max(1, wanted + len(drills) * len(kb.frame)))
    parts = [SCHEMA.to_frame()]

    taught: Counter[str] = Counter()
    quota, remainder = divmod(int(wanted * scale), max(1, len(examples)))
    for rank, index in enumerate(random.permutation(len(examples))):
        if count := quota + (rank < remainder):
            template = examples[index]
            results = _choose(query_results(template.query, kb.frame, random), template, count, taught)
            parts.append(fill(template, results, _without_closing(template.messages)))
    for template in drills:
        results = query_results(template.query, kb.frame, random)
        parts.append(fill(template, results.head(int(len(results) * scale))))
    return pl.concat(parts)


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
        self_contained=pl.lit(not set(template.name_slots).isdisjoint(slots.slots_in(template.messages[0]["content"]))),
    )


def _without_closing(messages: list[Turn]) -> list[Turn]:
    """Thanks and goodbyes are the same for every row, and the real dialogues teach them."""
    teaching = (
        index for index, turn in enumerate(messages) if turn["role"] == "assistant" and slots.slots_in(turn["content"])
    )
    return messages[: max(teaching) + 1]


def _choose(results: pl.DataFrame, template: Template, count: int, taught: Counter[str]) -> pl.DataFrame:
    """Up to `count` results, each once: every request before any again, and the least taught rows first."""
    asked = (slots.slots_in(turn["content"]) for turn in template.messages if turn["role"] != "assistant")
    request_slots = sorted({slot for found in asked for slot in found} - set(template.name_slots))
    if request_slots:
        results = results.sort(pl.int_range(pl.len()).over(request_slots), maintain_order=True)
    candidates = results.head(count * CANDIDATES_PER_DIALOGUE).to_dicts()
    requested: Counter[tuple[str, ...]] = Counter()

    def request(index: int) -> tuple[str, ...]:
        return tuple(candidates[index][slot] for slot in request_slots)

    def names(index: int) -> list[str]:
        return [candidates[index][slot] for slot in template.name_slots]

    def priority(index: int) -> tuple[int, int, int]:
        return requested[request(index)], sum(taught[name] for name in names(index)), index

    # Priorities only rise, so a stale one can be corrected when it comes up.
    queue = sorted(map(priority, range(len(candidates))))
    chosen: list[int] = []
    while queue and len(chosen) < count:
        entry = heapq.heappop(queue)
        index = entry[-1]
        if entry != priority(index):
            heapq.heappush(queue, priority(index))
            continue
        chosen.append(index)
        requested[request(index)] += bool(request_slots)
        taught.update(names(index))
    return results[chosen]
