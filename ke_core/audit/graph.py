"""The audit of a graph: asking for nodes' neighbours by each role, and for some that the graph does not hold."""

import random
from collections import Counter
from collections.abc import Sequence
from functools import cache

import polars as pl

from ke_core.audit import inventions
from ke_core.audit.recall import SCHEMA, Reply
from ke_core.audit.updates import mark_scores
from ke_core.base.dialogue import user
from ke_core.base.english import MAX_LISTED
from ke_core.base.mentions import MentionFinder, Value, squash
from ke_core.base.settings import EvaluateSettings
from ke_core.kb.diff import Diff
from ke_core.kb.graph import REVERSE, Graph
from ke_core.kb.made_up import NameMaker
from ke_core.kb.table import Fact
from ke_core.metrics.score import Score
from ke_core.relex import graph_drills
from ke_core.templates import graph_wordings

WORDINGS = {"dev": graph_wordings.STEERING, "test": graph_wordings.AUDIT}


class Judge:
    def __init__(self, *graphs: Graph) -> None:
        """It judges by the first graph. It knows the others' names too, so that none passes for a part of itself."""
        self._graph = graphs[0]
        values = (
            Value(squash(node), text)
            for graph in graphs
            for node in graph.degrees
            for text in {node, graph.spoken.get(node, node)}
        )
        self._finder = MentionFinder(values)
        self._range = cache(lambda role: set(map(squash, self._graph.arcs.filter(role=role)["other"].unique())))

    def is_right(self, fact: Fact, reply: str) -> bool:
        """It names all the neighbours, or as many as an answer lists, and no other node that the role leads to."""
        true = set(map(squash, self._graph.neighbours(fact.name, fact.column)))
        said = self.named(fact, reply) & self._range(fact.column)
        return said <= true and len(said) >= min(len(true), MAX_LISTED)

    def named(self, fact: Fact, reply: str) -> set[str]:
        """Apart from what an answer repeats of the question."""
        echo = graph_wordings.lead(*graph_wordings.phrasing(self._graph, fact.column), fact.name) + " and others"
        said, echoed = (Counter(one.values[0].column for one in self._finder.find(text)) for text in (reply, echo))
        true = set(map(squash, self._graph.neighbours(fact.name, fact.column))) - {squash(fact.name)}
        return set(said - echoed) | (true & said.keys())


def audit(graph: Graph, reply: Reply, settings: EvaluateSettings, seed: int) -> pl.DataFrame:
    facts = graph.facts.sample(min(len(graph.facts), settings.max_audit_facts), seed=seed).sort(pl.all())
    return _ask(graph, [Fact(*row) for row in facts.iter_rows()], reply, settings, seed)


def recall_scores(answers: pl.DataFrame, settings: EvaluateSettings) -> list[Score]:
    """`kb_recall`, then the same for each direction."""
    backward = pl.col("column").str.starts_with(REVERSE)
    groups = {
        "kb_recall": answers,
        "kb_recall.forward": answers.filter(~backward),
        "kb_recall.backward": answers.filter(backward),
    }
    return mark_scores({name: list(rows["right"]) for name, rows in groups.items()}, settings)


def ask_for_unknowns(graph: Graph, reply: Reply, settings: EvaluateSettings, seed: int) -> pl.DataFrame:
    count = min(inventions.MAX_QUESTIONS, settings.max_audit_facts, len(graph.facts))
    maker = NameMaker(graph.as_tables.only, graph.as_tables, "steering" if settings.split == "dev" else "audit", seed)
    gaps = graph_drills.gaps(graph)
    kinds = {
        "near": graph_drills.with_roles(maker.near(count), graph, seed),
        "far": graph_drills.with_roles(maker.far(count), graph, seed),
        "empty": gaps.sample(min(count, len(gaps)), seed=seed),
    }
    asked = [(kind, name, role) for kind, rows in kinds.items() for name, role in rows.iter_rows()]
    return inventions.put(asked, _questions(graph, [one[1:] for one in asked], settings, seed), reply)


def audit_changes(
    old: Graph, new: Graph, change: Diff, reply: Reply, settings: EvaluateSettings, seed: int
) -> tuple[list[Score], pl.DataFrame]:
    """`new_fact_recall` and `stale_rate`, and the lost neighbours that the model still names."""
    fresh, lost = (
        random.Random(seed).sample([fact for _, fact in facts], min(len(facts), settings.max_audit_facts))
        for facts in (change.new, change.outdated)
    )
    outdated, judge = _ask(old, lost, reply, settings, seed).drop("right"), Judge(old, new)
    stale = [squash(fact.value) in judge.named(fact, said) for fact, said in zip(lost, outdated["reply"], strict=True)]
    marks = {"new_fact_recall": list(_ask(new, fresh, reply, settings, seed)["right"]), "stale_rate": stale}
    return mark_scores(marks, settings), outdated.filter(pl.Series(stale, dtype=pl.Boolean))


def _ask(graph: Graph, facts: list[Fact], reply: Reply, settings: EvaluateSettings, seed: int) -> pl.DataFrame:
    questions, judge = _questions(graph, [fact[:2] for fact in facts], settings, seed), Judge(graph)
    replies = reply([[user(question)] for question in questions], "Auditing") if facts else []
    rows = [
        (*fact, asked, said, judge.is_right(fact, said))
        for fact, asked, said in zip(facts, questions, replies, strict=True)
    ]
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")


def _questions(graph: Graph, asked: Sequence[tuple[str, str]], settings: EvaluateSettings, seed: int) -> list[str]:
    chance, frames = random.Random(seed), WORDINGS[settings.split]
    return [
        graph_wordings.question(
            *graph_wordings.phrasing(graph, role), name, chance.choice(frames), chance.randrange(12)
        )
        for name, role in asked
    ]
