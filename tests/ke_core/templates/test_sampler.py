import random
import time
from collections import Counter
from dataclasses import replace
from itertools import permutations

import pytest

from ke_core.base.home import ke_home
from ke_core.base.settings import KBSettings
from ke_core.delex.graph.subgraph import with_subgraph
from ke_core.templates import cypher_run as store_module
from ke_core.templates.cypher import parse
from ke_core.templates.cypher_run import Sampler, Store
from tests.helpers import dialogue, graph_of

QUERIES = [
    "MATCH (a)-[:p]->(b) RETURN a",
    "MATCH (a)-[:p]->(b)<-[:p]-(c) RETURN a",
    "MATCH (a)-[:p]->(b)-[:q]->(c)<-[:q]-(a) RETURN a",
    "MATCH (a:p)-[:q]->(b)<-[:p]-(c)-[:q]->(d) RETURN a",
    "MATCH (a)-[:p]->(b {name: 'n0'})-[:q]->(c) RETURN a",
]


@pytest.mark.parametrize("seed", range(2))
def test_the_sampler_and_kuzu_agree_with_trying_every_binding(seed):
    chance = random.Random(seed)
    graph = graph_of(*(f"n{chance.randrange(7)}|{chance.choice('pq')}|n{chance.randrange(7)}" for _ in range(30)))
    store, triples, total = Store(graph), set(graph.triples.rows()), 0
    for pattern in map(parse, QUERIES):
        bindings = (
            dict(zip(pattern.variables, nodes, strict=True))
            for nodes in permutations(graph.degrees, len(pattern.variables))
        )
        expected = {
            tuple(one.values())
            for one in bindings
            if all((one[s], r, one[o]) in triples for s, r, o in pattern.edges)
            and pattern.names.items() <= one.items()
            and all(graph.types[one[variable]] == kind for variable, kind in pattern.types.items())
        }
        drawn = {
            tuple(map(one.get, pattern.variables)) for _, one in Sampler(graph, store, [pattern], seed).rounds(400)
        }
        assert set(store.matches(pattern).rows()) == expected
        assert drawn <= expected
        assert len(drawn) >= len(expected) * 0.8
        total += len(expected)
    assert total > 20


def test_a_node_is_used_as_often_as_it_has_edges_and_the_log_says_so():
    graph = graph_of(*(f"leaf{number}|p|hub{number % 3}" for number in range(600)))
    sampler = Sampler(graph, Store(graph), [parse(QUERIES[0])], 0)
    uses = Counter(one["a"] for _, one in sampler.rounds(400))
    assert (len(uses), max(uses.values())) == (400, 1)
    assert [(row["round"], row["nodes"]) for row in sampler.log if row["z"] == 0] == [(1, 200), (2, 400)]


def test_a_join_that_explodes_is_given_up_in_time_and_can_still_be_sampled(monkeypatch):
    monkeypatch.setattr(store_module, "PATTERN_SECONDS", 0.3)
    graph = graph_of(*(f"leaf{number}|p|hub" for number in range(2000)))
    star = parse("MATCH " + ", ".join(f"(v{number})-[:p]->(h)" for number in range(6)) + " RETURN h")
    store, started = Store(graph), time.monotonic()
    assert store.matches(star) is None
    assert time.monotonic() - started < 5
    assert [len(set(one.values())) for _, one in Sampler(graph, store, [star], 0).rounds(20)] == [7] * 20


def test_names_are_values_and_a_graph_is_loaded_once():
    odd = "x'}) RETURN 1; //"
    graph = graph_of(f"a|{odd}|{odd}", f"b|{odd}|c")
    pattern = replace(parse("MATCH (a)-[:r]->(b) RETURN a"), edges=[("a", odd, "b")], names={"b": odd})
    assert Store(graph).matches(pattern).rows() == [("a", odd)]
    before = {path: path.stat().st_mtime_ns for path in ke_home().glob("cache/kuzu/*/*")}
    Store(graph)
    assert before == {path: path.stat().st_mtime_ns for path in ke_home().glob("cache/kuzu/*/*")} != {}


def test_the_subgraph_looks_at_the_test_split_only_when_told_and_bounds_the_sampler():
    graph = graph_of(*(f"Book {name}{number}|p|Writer {name}" for name in "ABC" for number in (1, 2)))
    splits = {"train": [dialogue("Book B1?", "Writer B.")], "test": [dialogue("Book C1?", "Writer C.")]}
    for around, name in [({}, "B"), ({"subgraph_around": "test"}, "C")]:
        part = with_subgraph(graph, splits, KBSettings(subgraph_nodes=3, **around))
        assert part.subgraph == [f"Book {name}1", f"Book {name}2", f"Writer {name}"]
        assert {one["b"] for _, one in Sampler(part, Store(part), [parse(QUERIES[0])], 0).rounds(9)} == {
            f"Writer {name}"
        }
