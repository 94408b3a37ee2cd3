"""The examples' and the user's templates, filled with results of their SQL or their patterns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from ke_core.base.settings import GenerateSettings
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.made_up import made_up_values
from ke_core.kb.tables import Tables
from ke_core.relex.choose import EvenSampler, PopularitySampler
from ke_core.relex.fill import fill, without_closing
from ke_core.templates import slots
from ke_core.templates.cypher import parse
from ke_core.templates.cypher_run import Sampler, Store
from ke_core.templates.sql import query_results
from ke_core.templates.template import Template
from ke_core.templates.user_file import written_results

Derived = Mapping[str | None, list[Template]]
"""The templates that were made from another, by its id."""


def from_queries(
    sharing: list[Template],
    derived: Derived,
    kb: Tables,
    settings: GenerateSettings,
    total: int,
    rng: np.random.Generator,
) -> Iterator[pl.DataFrame]:
    coverage, demand = (
        EvenSampler(),
        PopularitySampler([template for template in sharing if template.kind == "example"]),
    )
    quota, remainder = divmod(total, max(1, len(sharing)))
    for rank, index in enumerate(rng.permutation(len(sharing))):
        example, count = sharing[index], quota + (rank < remainder)
        if count and example.kind == "written":
            results = written_results(example, kb)
            chosen_results = coverage.choose(results[rng.permutation(len(results))], example, count)
            yield fill(example, pl.concat([chosen_results] * min(count, settings.max_repeats)).head(count))
        elif count:
            variants = [one for one in derived[example.template_id] if one.kind == "variant"]
            outcomes = [one for one in derived[example.template_id] if one.kind != "variant"]
            # Half for the first search's other outcome, since every other dialogue shows its own, and so on.
            lengths = sorted(len(other.messages) for other in outcomes)
            shares = {
                length: count // 2 ** (place + 1) // lengths.count(length)
                for place, length in enumerate(dict.fromkeys(lengths))
            }
            results = example_results(example, kb, rng)
            for other in outcomes:
                dialogues = _other_outcome(
                    other, kb, min(shares[len(other.messages)], 2 * len(results)), settings.max_repeats, rng
                )
                count -= len(dialogues)
                yield dialogues
            familiar, others = demand.draw(results, example, round(count * settings.familiar_share), rng)
            results = pl.concat([familiar, coverage.choose(others, example, count - len(familiar))])
            family = [example, *variants][: len(results)]
            for place, template in enumerate(family):
                # A few real dialogues cannot teach thanks and goodbyes alone, but variants need not repeat them.
                turns = template.messages if template is example else without_closing(template)
                yield fill(template, results[place :: len(family)], turns)


def example_results(template: Template, kb: Tables, rng: np.random.Generator) -> pl.DataFrame:
    """A question about a shared name would have two answers, so those are left to the drills."""
    results, shared = query_results(template.query, kb.frames, rng), kb[template.table].shared_names
    asked_names = [slot for slot in template.name_slots if slot in slots.slots_in_turns(template.requests)]
    return (
        results.filter(~pl.any_horizontal(pl.col(asked_names).is_in(list(shared))))
        if asked_names and shared
        else results
    )


def _other_outcome(template: Template, kb: Tables, count: int, repeats: int, rng: np.random.Generator) -> pl.DataFrame:
    results = example_results(template, kb, rng)
    results = pl.concat([EvenSampler().choose(results, template, count)] * repeats).head(count)
    return fill(template, with_made_up_values(template, results, kb, rng))


def with_made_up_values(template: Template, results: pl.DataFrame, kb: KB, rng: np.random.Generator) -> pl.DataFrame:
    if not (slot := template.made_up_slot) or results.is_empty():
        return results
    values = made_up_values(kb, kb[template.table], slots.column_of(slot), len(results), int(rng.integers(2**32)))
    return results.head(len(values)).with_columns(pl.Series(slot, values, pl.String))


def from_patterns(
    sharing: Sequence[Template],
    graph: Graph,
    total: int,
    max_repeats: int,
    seed: int,
    log: list[dict[str, int]] | None = None,
) -> Iterator[pl.DataFrame]:
    """A written pattern that kuzu can run whole goes evenly through its results. All others are sampled under Z."""
    if not (total and sharing):
        return
    store, quota, sampled = Store(graph), total // len(sharing), []
    for template in sharing:
        results = store.matches(parse(template.query)) if template.kind == "written" else None
        if results is None:
            sampled.append(template)
            continue
        if graph.subgraph is not None:
            results = results.filter(pl.any_horizontal(pl.all().is_in(graph.subgraph)))
        results = pl.concat([results.sample(fraction=1, shuffle=True, seed=seed).head(quota)] * max_repeats).head(quota)
        total -= len(results)
        yield _filled(template, results, graph)

    sampler, drawn = Sampler(graph, store, [parse(template.query) for template in sampled], seed), defaultdict(list)
    for number, binding in sampler.rounds(total):
        drawn[number].append(binding)
    for number in sorted(drawn):
        yield _filled(sampled[number], pl.DataFrame(drawn[number]), graph)
    if log is not None:
        log += sampler.log


def _filled(template: Template, results: pl.DataFrame, graph: Graph) -> pl.DataFrame:
    """The turns say short names, and the facts keep the whole ones."""
    short = {node: graph.spoken[node] for nodes in results for node in nodes if node in graph.spoken}
    dialogues = fill(template, results)
    return (
        dialogues.with_columns(fill(template, results.select(pl.all().replace(short)))["messages"])
        if short
        else dialogues
    )
