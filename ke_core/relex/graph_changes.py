"""An update of a graph: the difference of two versions, and the dialogues that teach it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from ke_core.base.settings import GenerateSettings, KBSettings, UpdateSettings
from ke_core.kb.diff import Diff, RowName, TableFact
from ke_core.kb.graph import Graph
from ke_core.kb.graph_file import read_graph
from ke_core.kb.table import TABLE, Fact
from ke_core.relex import graph_drills
from ke_core.relex.carry_over import without_lost_values
from ke_core.relex.changes import replay_settings
from ke_core.relex.patterns import FILLED_KINDS, from_patterns, relex
from ke_core.relex.relex import SCHEMA
from ke_core.templates.template import Template

CELL = ["name", "column"]


def read_next(path: Path, old: Graph, settings: KBSettings) -> Graph:
    """Names keep the case that they had. A subgraph takes in the nodes that changed."""
    read = read_graph(path, settings.model_copy(update={"labels": {}, "fact_columns": None}))
    triples = read.triples
    for columns, before, now in [
        (["subject", "object"], old.degrees, read.degrees),
        (["relation"], old.relation_sizes, read.relation_sizes),
    ]:
        spellings = {name.lower(): name for name in before}
        recased = {name: spellings[name.lower()] for name in now if spellings.get(name.lower(), name) != name}
        triples = triples.with_columns(pl.col(columns).replace(recased))
    new = Graph(triples.sort(pl.all()), dict(settings.labels), settings.fact_columns, None, old.ranking)
    new = new.with_only(old.relation_sizes)
    if old.subgraph is None:
        return new
    return replace(new, subgraph=sorted({*old.subgraph, *_touched(diff(old, new))} & new.degrees.keys()))


def diff(old: Graph, new: Graph) -> Diff:
    """A node's neighbours by one role are one new fact. Each neighbour that it lost is an outdated one."""
    before, after = (graph.arcs.select(name="node", column="role", value="other") for graph in (old, new))
    lost, gained = (
        one.join(other, one.columns, "anti", maintain_order="left") for one, other in [(before, after), (after, before)]
    )
    cells = pl.concat([lost, gained]).select(CELL)
    touched = dict.fromkeys(cells["name"])
    return Diff(
        added=[RowName(TABLE, node) for node in touched if node not in old.degrees],
        changed=[RowName(TABLE, node) for node in touched if node in old.degrees and node in new.degrees],
        removed=[RowName(TABLE, node) for node in touched if node not in new.degrees],
        new=_facts(new.facts.join(cells, CELL, "semi", maintain_order="left")),
        outdated=_facts(lost.filter(pl.col("column").is_in(old.roles))),
        untouched=_facts(new.facts.join(cells, CELL, "anti", maintain_order="left")),
        columns_added=[],
        columns_removed=[],
    )


def next_templates(
    templates: Sequence[Template], graph: Graph, change: Diff, settings: GenerateSettings
) -> list[Template]:
    """A pattern runs on any graph. One whose relation is gone has no results."""
    own = without_lost_values([template for template in templates if template.kind in FILLED_KINDS], change)
    return own + graph_drills.built_in_templates(graph, settings.drills_per_fact, settings.for_templates.refusals)


def lessons(
    templates: Sequence[Template],
    old: Graph,
    new: Graph,
    change: Diff,
    generate: GenerateSettings,
    settings: UpdateSettings,
    seed: int,
) -> pl.DataFrame:
    built_in = graph_drills.built_in_templates(new, settings.drills_per_fact, refusals=True)
    fresh, lost = (
        pl.DataFrame([fact for _, fact in facts], schema=new.facts.schema, orient="row")
        for facts in (change.new, change.outdated)
    )
    gone = [row.name for row in change.removed]
    emptied = (
        lost.select(CELL)
        .unique(maintain_order=True)
        .filter(~pl.col("name").is_in(gone))
        .join(fresh, CELL, "anti", maintain_order="left")
    )
    # A removed node is asked about by its own roles, which the model knew, and by any others.
    forgotten = pl.concat(
        [lost.select(CELL).filter(pl.col("name").is_in(gone)), graph_drills.with_roles(gone, new, seed)]
    )
    touched = [node for node in _touched(change) if node in new.degrees]
    around = replace(new, subgraph=sorted({*touched, *(other for node in touched for other in new.links(node))}))
    parts = [
        *graph_drills.deal(built_in, "drill", fresh, settings.drills_per_fact * len(fresh), seed),
        *graph_drills.deal(built_in, "empty", emptied, settings.drills_per_fact * len(emptied), seed),
        *graph_drills.deal(built_in, "unknown", forgotten, settings.drills_per_removed_row * len(gone), seed),
        *from_patterns(
            templates,
            around,
            settings.drills_per_fact * settings.dialogues_per_row * len(touched),
            generate.max_repeats,
            seed,
        ),
    ]
    replay = relex(templates, new, replay_settings(generate, settings, sum(map(len, parts))), seed)
    return pl.concat([SCHEMA.to_frame(), *parts, *replay])


def probes_for(dialogues: pl.DataFrame, graph: Graph, seed: int) -> pl.DataFrame:
    taught = dialogues["facts"].explode().drop_nulls().struct.unnest()
    return graph_drills.make_probes(
        graph, graph.facts.join(taught, taught.columns, "semi", maintain_order="left"), seed
    )


def _touched(change: Diff) -> list[str]:
    return [row.name for row in change.added + change.changed]


def _facts(frame: pl.DataFrame) -> list[TableFact]:
    return [(TABLE, Fact(*row)) for row in frame.iter_rows()]
