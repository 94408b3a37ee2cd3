"""Choosing among a goal query's results: evenly, or by what the examples show to be in demand."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from ke_core.templates import slots
from ke_core.templates.template import Template

UNSEEN = 0.3
"""The weight of a value that is in no example. Each example adds 1."""


class EvenSampler:
    def __init__(self) -> None:
        self._asked, self._taught = _Tally(), _Tally()

    def choose(self, results: pl.DataFrame, template: Template, count: int) -> pl.DataFrame:
        """Up to `count` of the shuffled results, each once. Every request is answered before any is answered twice."""
        requested = slots.slots_in_turns(turn for turn in template.messages if turn["role"] != "assistant")
        # A sum of hashes stands for a set of values, whichever slots hold them.
        request = [pl.col(slot).hash() // 1024 for slot in sorted(requested - set(template.name_slots))]
        names = [f"name_{number}" for number in range(len(template.name_slots))]
        keys = results.select(
            *(pl.col(slot).hash().alias(name) for name, slot in zip(names, template.name_slots, strict=True)),
            place=pl.int_range(pl.len()),
            request=pl.sum_horizontal(pl.lit(0, pl.UInt64), *request),
        )
        if names:
            keys = keys.sort(pl.sum_horizontal(map(self._taught.times, names)), maintain_order=True)
            keys = keys.sort(pl.max_horizontal(_times_before(keys[name]) for name in names), maintain_order=True)
        chosen = keys.sort(_times_before(keys["request"]), self._asked.times("request"), maintain_order=True).head(
            count
        )
        self._asked.add(chosen["request"])
        for name in names:
            self._taught.add(chosen[name])
        return results[chosen["place"]]


def _times_before(keys: pl.Series) -> pl.Expr:
    """How often each has come already. A window is several times slower where most are distinct."""
    return pl.lit(keys.rank("ordinal") - keys.rank("min"))


class _Tally:
    def __init__(self) -> None:
        self._counts = pl.DataFrame(schema={"key": pl.UInt64, "times": pl.Int64})

    def times(self, column: str) -> pl.Expr:
        return pl.col(column).replace_strict(*self._counts.get_columns(), default=0, return_dtype=pl.Int64)

    def add(self, keys: pl.Series) -> None:
        more = keys.to_frame("key").with_columns(times=pl.lit(1, pl.Int64))
        self._counts = pl.concat([self._counts, more]).group_by("key").sum()


class PopularitySampler:
    def __init__(self, examples: Sequence[Template]) -> None:
        self._times: Counter[str] = Counter()
        for template in examples:
            counted = {*_requested(template), *template.name_slots}
            self._times.update(bound["value"] for bound in template.binding if bound["slot"] in counted)

    def draw(
        self, results: pl.DataFrame, template: Template, count: int, rng: np.random.Generator
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """`count` of the results, drawn by the demand for their rows, or else for their values; and the rest."""
        deciding = template.name_slots or _requested(template)
        if not (count and deciding and len(results)):
            return results.clear(), results
        times = pl.col(deciding).cast(pl.String).replace_strict(self._times, default=0, return_dtype=pl.Int64)
        log_weights = np.log(results.select(times).to_numpy() + UNSEEN).mean(1)
        drawn = np.argsort(-log_weights - rng.gumbel(size=len(results)))[:count]
        is_drawn = pl.Series(np.isin(np.arange(len(results)), drawn))
        return results.filter(is_drawn), results.filter(~is_drawn)


def _requested(template: Template) -> list[str]:
    return sorted(slots.slots_in_turns(turn for turn in template.messages if turn["role"] != "assistant"))
