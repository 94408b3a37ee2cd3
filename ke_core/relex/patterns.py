"""KE-RELEX on a graph: templates, filled with results of their patterns, become KE dialogues."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from ke_core.base import storage
from ke_core.base.settings import GenerateSettings, TemplateSettings
from ke_core.delex.graph.delex import delex
from ke_core.delex.rejections import Shortfall
from ke_core.kb.corpus import Corpus
from ke_core.kb.graph import REVERSE, Graph
from ke_core.relex import graph_drills
from ke_core.relex.relex import SCHEMA, fill
from ke_core.templates.cypher import parse
from ke_core.templates.cypher_run import Sampler, Store
from ke_core.templates.template import Template, some_of

FILLED_KINDS = ("example", "written")


def make_templates(corpus: Corpus[Graph], settings: TemplateSettings) -> tuple[list[Template], list[Shortfall]]:
    dialogues = [] if settings.examples == 0 else corpus.splits["train"]
    examples, shortfalls = delex(dialogues, corpus.kb, settings.hub_degree)
    built_in = graph_drills.built_in_templates(corpus.kb, settings.drills_per_fact, settings.refusals)
    return some_of(examples, settings.examples) + built_in, shortfalls


def write_dialogues(
    templates: Sequence[Template], graph: Graph, settings: GenerateSettings, seed: int, path: Path
) -> pl.DataFrame:
    """Returns the sampler's log of Z."""
    log: list[dict[str, int]] = []
    storage.stream_parquet(relex(templates, graph, settings, seed, log), SCHEMA, path)
    return pl.DataFrame(log)


def relex(
    templates: Sequence[Template],
    graph: Graph,
    settings: GenerateSettings,
    seed: int,
    log: list[dict[str, int]] | None = None,
) -> Iterator[pl.DataFrame]:
    nodes, kinds = len(graph.subgraph or graph.degrees), {template.kind for template in templates}
    facts = graph.taught_facts if "drill" in kinds else pl.DataFrame()
    gaps = graph_drills.gaps(graph) if "empty" in kinds else pl.DataFrame()
    budget = {
        "shared": settings.shared_dialogues(nodes, nodes) if kinds.intersection(FILLED_KINDS) else 0,
        "drill": settings.drills_per_fact * len(facts),
        "empty": settings.drills_per_fact * len(gaps),
        "unknown": settings.refusals_per_row * nodes if "unknown" in kinds else 0,
    }
    scale = min(1, settings.max_dialogues / max(1, sum(budget.values())))
    budget = {kind: int(count * scale) for kind, count in budget.items()}
    yield from from_patterns(templates, graph, budget["shared"], settings.max_repeats, seed, log)
    unknown = graph_drills.unknown_names(graph, budget["unknown"], seed) if budget["unknown"] else pl.DataFrame()
    for kind, rows in {"drill": facts, "empty": gaps, "unknown": unknown}.items():
        yield from graph_drills.deal(templates, kind, rows, budget[kind], seed)


def from_patterns(
    templates: Sequence[Template],
    graph: Graph,
    total: int,
    max_repeats: int,
    seed: int,
    log: list[dict[str, int]] | None = None,
) -> Iterator[pl.DataFrame]:
    """A written pattern that kuzu can run whole goes evenly through its results. All others are sampled under Z."""
    sharing = [template for template in templates if template.kind in FILLED_KINDS]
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


def make_probes(graph: Graph, settings: GenerateSettings, seed: int) -> pl.DataFrame:
    """Where the cap on dialogues leaves facts out, they have no probe either."""
    facts = graph.taught_facts.sample(fraction=1, shuffle=True, seed=seed).head(settings.max_dialogues)
    return graph_drills.make_probes(graph, facts if settings.drills_per_fact else facts.clear(), seed)


def coverage(graph: Graph, dialogues: Path) -> tuple[dict[str, int], list[str]]:
    facts = pl.scan_parquet(dialogues, glob=False).select(pl.col("facts").explode().drop_nulls())
    stated = facts.unnest("facts").unique().collect()
    backward = stated.select(name="value", column=REVERSE + pl.col("column"), value="name")
    taught = len(graph.facts.join(pl.concat([stated, backward]), stated.columns, "semi"))
    sizes = {
        "nodes": len(graph.degrees),
        "edges": len(graph.triples),
        "facts": len(graph.facts),
        "facts_taught": taught,
    }
    missing = len(graph.facts) - taught
    advice = "See kb.subgraph_nodes, generate.max_dialogues and generate.drills_per_fact."
    return sizes, [f"{missing} facts are whole in no dialogue. {advice}"] if missing else []
