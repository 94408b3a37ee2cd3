"""KE-RELEX on a graph: templates, filled with results of their patterns, become KE dialogues."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

from ke_core.kb.graph import Graph
from ke_core.relex.fill import fill
from ke_core.templates.cypher import parse
from ke_core.templates.cypher_run import Sampler, Store
from ke_core.templates.template import Template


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
