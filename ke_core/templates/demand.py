"""What the examples show to be in demand: the values that users ask for, and the rows that they are offered."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from ke_core.templates import slots
from ke_core.templates.template import Template

UNSEEN = 0.3
"""The weight of a value that is in no example. Each example adds 1."""


class Demand:
    def __init__(self, examples: Sequence[Template]) -> None:
        self._times: Counter[str] = Counter()
        for template in examples:
            counted = {*_requested(template), *template.name_slots}
            self._times.update(bound["value"] for bound in template.binding if bound["slot"] in counted)

    def draw(
        self, results: pl.DataFrame, template: Template, count: int, random: np.random.Generator
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """`count` of the results, drawn by the demand for their rows, or else for their values; and the rest."""
        deciding = template.name_slots or _requested(template)
        if not (count and deciding and len(results)):
            return results.clear(), results
        times = pl.col(deciding).cast(pl.String).replace_strict(self._times, default=0, return_dtype=pl.Int64)
        log_weights = np.log(results.select(times).to_numpy() + UNSEEN).mean(1)
        drawn = np.argsort(-log_weights - random.gumbel(size=len(results)))[:count]
        is_drawn = pl.Series(np.isin(np.arange(len(results)), drawn))
        return results.filter(is_drawn), results.filter(~is_drawn)


def _requested(template: Template) -> list[str]:
    return sorted(slots.slots_in_turns(turn for turn in template.messages if turn["role"] != "assistant"))
