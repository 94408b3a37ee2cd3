"""Drills on a graph: each node's neighbours by each role, and refusals that are asked in the same words."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from ke_core.base.dialogue import assistant, user
from ke_core.kb.graph import REVERSE, Graph
from ke_core.kb.made_up import NameMaker
from ke_core.lm.job import DRILL_PREFIX
from ke_core.relex import probes
from ke_core.relex.drills import MAX_DISTINCT_NAMES
from ke_core.relex.relex import fill
from ke_core.templates import graph_wordings
from ke_core.templates.cypher import quoted
from ke_core.templates.slots import escape
from ke_core.templates.template import Template
from ke_core.templates.wordings import UNKNOWN_NAME

MIN_HOLDER_SHARE = 0.5
"""A role that this share of a type's nodes have is a gap in the others."""


def built_in_templates(graph: Graph, rounds: int, refusals: bool) -> list[Template]:
    """Each role's templates have its number in their ids, and itself as their `table`."""
    templates = []
    for number, role in enumerate(graph.roles if rounds else []):
        form, label = graph_wordings.phrasing(graph, role)
        edge = f"[:{quoted(role.removeprefix(REVERSE))}]"
        path = f"(name)<-{edge}-(other)" if role.startswith(REVERSE) else f"(name)-{edge}->(other)"
        for turn in range(rounds):
            frame = graph_wordings.TRAINING[(turn + 7 * number) % len(graph_wordings.TRAINING)]
            asked = user(graph_wordings.question(form, escape(label), "{name}", frame, turn))
            drill = Template(
                f"{DRILL_PREFIX}{number}-{turn}",
                "drill",
                [asked, assistant(graph_wordings.lead(form, escape(label), "{name}") + " {value}.")],
                f"MATCH {path}\nRETURN name, collect(other) AS value",
                [{"name": "name", "column": role, "value": "value"}],
                name_slots=["name"],
                table=role,
            )
            templates += [drill, *(_refusals(drill, path) if refusals else [])]
    return templates


def _refusals(drill: Template, path: str) -> Iterator[Template]:
    ending, asked = drill.template_id.removeprefix(DRILL_PREFIX), drill.messages[0]
    bare = replace(drill, facts=[])
    query = f"MATCH (name)\nWHERE NOT EXISTS {{ MATCH {path} }}\nRETURN name"
    yield replace(
        bare,
        template_id=f"empty-{ending}",
        kind="empty",
        messages=[asked, assistant(graph_wordings.NO_NEIGHBOUR)],
        query=query,
    )
    query = "UNWIND $made_up_names AS name\nRETURN name"
    yield replace(
        bare, template_id=f"unknown-{ending}", kind="unknown", messages=[asked, assistant(UNKNOWN_NAME)], query=query
    )


def deal(templates: Sequence[Template], kind: str, rows: pl.DataFrame, total: int, seed: int) -> Iterator[pl.DataFrame]:
    """`total` dialogues, evenly over the rows. A row takes the templates of its `column` in turn."""
    by_role = defaultdict(list)
    for template in templates:
        if template.kind == kind:
            by_role[template.table].append(template)
    if rows.is_empty():
        return
    place = pl.int_range(total, eager=True)
    drawn = rows.sample(fraction=1, shuffle=True, seed=seed)[place % len(rows)]
    drawn = drawn.with_columns(turn=place // len(rows) + place % len(rows))
    for (role,), group in drawn.group_by("column", maintain_order=True):
        own = by_role[role]
        for (turn,), results in group.group_by(wording=pl.col("turn") % len(own), maintain_order=True) if own else []:
            yield fill(own[turn], results)


def gaps(graph: Graph) -> pl.DataFrame:
    """The roles that taught nodes lack, although most nodes of their types have them."""
    typed = pl.DataFrame(sorted(graph.types.items()), schema=["name", "type"], orient="row")
    held = graph.facts.join(typed.with_columns(size=pl.len().over("type")), "name")
    usual = held.filter(pl.len().over("type", "column") >= MIN_HOLDER_SHARE * pl.col("size")).select("type", "column")
    taught = typed if graph.subgraph is None else typed.filter(pl.col("name").is_in(graph.subgraph))
    expected = taught.join(usual.unique(), "type").select("name", "column")
    return expected.join(graph.facts, ["name", "column"], "anti").sort(pl.all())


def unknown_names(graph: Graph, count: int, seed: int) -> pl.DataFrame:
    """Near and far ones, each with a role to ask for."""
    maker, half = (
        NameMaker(graph.as_tables.only, graph.as_tables, "training", seed),
        min(MAX_DISTINCT_NAMES, count // 2 + 1),
    )
    return with_roles([*maker.near(half), *maker.far(half)], graph, seed)


def with_roles(names: Sequence[str], graph: Graph, seed: int) -> pl.DataFrame:
    """Roles are as common as among the facts, so that none of them tells the model when to refuse."""
    roles = graph.facts["column"].sample(len(names), with_replacement=True, seed=seed)
    return pl.DataFrame({"name": names, "column": roles}, schema=dict.fromkeys(["name", "column"], pl.String))


def make_probes(graph: Graph, facts: pl.DataFrame, seed: int) -> pl.DataFrame:
    chance, rows = random.Random(seed), []
    phrasings = {role: graph_wordings.phrasing(graph, role) for role in graph.roles}
    for fact in facts.iter_rows(named=True):
        parts = *phrasings[fact["column"]], fact["name"]
        asked, lead = (
            graph_wordings.question(*parts, chance.choice(graph_wordings.STEERING), chance.randrange(12)),
            graph_wordings.lead(*parts),
        )
        rows.append({"fact": fact, "question": asked, "lead": lead, "answer": f"{lead} {fact['value']}"})
    return pl.DataFrame(rows, schema=probes.SCHEMA)
