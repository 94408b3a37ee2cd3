"""KE-RELEX: templates, filled with results of their goal queries, become KE dialogues."""

from collections import Counter, defaultdict, deque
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
CANDIDATES_PER_DIALOGUE = 50


def relex(templates: Sequence[Template], kb: Table, settings: GenerateSettings, seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    examples = [template for template in templates if template.kind == "example"]
    drills = [template for template in templates if template.kind == "drill"]
    wanted = settings.dialogues_per_row * len(kb.frame) if examples else 0
    scale = min(1, settings.max_dialogues / max(1, wanted + len(drills) * len(kb.frame)))
    parts = [SCHEMA.to_frame()]

    families = defaultdict(list)
    for template in templates:
        families[template.variant_of or template.template_id].append(template)
    coverage = _Coverage()
    quota, remainder = divmod(int(wanted * scale), max(1, len(examples)))
    for rank, index in enumerate(random.permutation(len(examples))):
        if count := quota + (rank < remainder):
            example = examples[index]
            results = coverage.choose(query_results(example.query, kb.frame, random), example, count)
            family = families[example.template_id][: len(results)]
            for place, template in enumerate(family):
                parts.append(fill(template, results[place :: len(family)], _without_closing(template.messages)))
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
        self_contained=pl.lit(not set(template.name_slots).isdisjoint(slots.slots_in_turns(template.messages[:1]))),
    )


def _without_closing(messages: list[Turn]) -> list[Turn]:
    """Thanks and goodbyes are the same for every row, and the real dialogues teach them."""
    replies = [index for index, turn in enumerate(messages) if turn["role"] == "assistant"]
    return messages[: max(index for index in replies if slots.slots_in_turns([messages[index]])) + 1]


class _Coverage:
    """Spreads dialogues evenly over what users can ask for, and then over rows."""

    def __init__(self) -> None:
        self._asked: Counter[frozenset[str]] = Counter()
        self._taught: Counter[str] = Counter()

    def choose(self, results: pl.DataFrame, template: Template, count: int) -> pl.DataFrame:
        """Up to `count` results, each once."""
        said = slots.slots_in_turns(turn for turn in template.messages if turn["role"] != "assistant")
        pools: dict[frozenset[str], list[int]] = defaultdict(list)
        for index, *values in results.select(pl.int_range(pl.len()), *said - set(template.name_slots)).iter_rows():
            pools[frozenset(values)].append(index)
        names = [results[slot].to_list() for slot in template.name_slots]
        waiting = deque(sorted(pools, key=self._asked.__getitem__))
        chosen: list[int] = []
        while waiting and len(chosen) < count:
            request = waiting.popleft()
            pool = pools[request]
            place = min(
                range(len(pool))[-CANDIDATES_PER_DIALOGUE:],
                key=lambda place: sum(self._taught[slot[pool[place]]] for slot in names),
            )
            chosen.append(pool.pop(place))
            self._asked[request] += 1
            self._taught.update(slot[chosen[-1]] for slot in names)
            if pool:
                waiting.append(request)
        return results[chosen]
