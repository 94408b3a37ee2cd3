"""Finding a Cypher pattern's results: all of them in kuzu, or a sample under the paper's limit Z."""

import hashlib
import os
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ke_core.base import storage
from ke_core.base.errors import KEError
from ke_core.base.home import ke_home
from ke_core.kb.graph import REVERSE, Graph
from ke_core.templates.cypher import Pattern

BUFFER_BYTES = 2**29
LOADING_BUFFER_BYTES = 2**31
MAX_FILE_BYTES = 2**34
PATTERN_SECONDS = 5
EDGES_SECONDS = 120
MAX_RESULTS = 100_000
FILE = "graph.kuzu"
ROUND_TEMPLATES = 200
MAX_TRIES = 1500
"""Nodes that one draw may try."""
MAX_BRANCHES = 30
"""Of one node's neighbours, so that a hub does not use up the tries."""
Z_CAP = 10
"""The log counts this and all higher values together."""

Binding = dict[str, str]


class Store:
    def __init__(self, graph: Graph) -> None:
        self._connection = _connect(_loaded(graph) / FILE, BUFFER_BYTES, read_only=True)

    def edges(self, relation: str) -> pl.DataFrame:
        query = "MATCH (s:Node)-[e:Edge]->(o:Node) WHERE e.relation = $relation RETURN s.name AS s, o.name AS o"
        if (found := self._run(query, {"relation": relation}, EDGES_SECONDS)) is None:
            raise KEError(f"kuzu did not list the edges of {relation!r} within its bounds of time and memory.")
        return found

    def matches(self, pattern: Pattern) -> pl.DataFrame | None:
        """A column for each variable. None if there are too many, or if kuzu runs out of time or memory."""
        aliases = {variable: f"v{number}" for number, variable in enumerate(pattern.variables)}
        paths, values = [], {}
        for number, (subject, relation, target) in enumerate(pattern.edges):
            paths.append(f"({aliases[subject]}:Node)-[e{number}:Edge]->({aliases[target]}:Node)")
            values[f"e{number}.relation"] = relation
        values |= {f"{aliases[variable]}.kind": kind for variable, kind in pattern.types.items()}
        values |= {f"{aliases[variable]}.name": name for variable, name in pattern.names.items()}
        tests = [f"{place} = $p{number}" for number, place in enumerate(values)]
        tests += [f"{first}.name <> {other}.name" for first, other in combinations(aliases.values(), 2)]
        names = ", ".join(f"{alias}.name" for alias in aliases.values())
        query = f"MATCH {', '.join(paths)} WHERE {' AND '.join(tests)} RETURN {names} LIMIT {MAX_RESULTS + 1}"
        found = self._run(query, {f"p{number}": value for number, value in enumerate(values.values())}, PATTERN_SECONDS)
        if found is None or len(found) > MAX_RESULTS:
            return None
        return found.rename(dict(zip(found.columns, aliases, strict=True)))

    def _run(self, query: str, parameters: dict[str, str], seconds: float) -> pl.DataFrame | None:
        self._connection.set_query_timeout(int(1000 * seconds))
        try:
            return self._connection.execute(query, parameters).get_as_pl().sort(pl.all())
        except RuntimeError as error:  # kuzu raises nothing narrower.
            if "Interrupted" in str(error) or "Buffer manager" in str(error):
                return None
            raise


def _loaded(graph: Graph) -> Path:
    """The folder of this graph's database, which is loaded once."""
    nodes = pl.DataFrame(sorted(graph.types.items()), schema=["name", "kind"], orient="row")
    edges = graph.triples.select("subject", "object", "relation")
    key = hashlib.sha256((nodes.write_csv() + edges.write_csv()).encode()).hexdigest()[:32]
    folder = ke_home() / "cache" / "kuzu" / key
    if not (folder / FILE).is_file():
        with storage.atomic(folder / FILE) as draft:
            connection = _connect(draft, LOADING_BUFFER_BYTES, read_only=False)
            connection.execute("CREATE NODE TABLE Node(name STRING PRIMARY KEY, kind STRING)")
            connection.execute("CREATE REL TABLE Edge(FROM Node TO Node, relation STRING)")
            connection.execute("COPY Node FROM $rows", {"rows": nodes})
            connection.execute("COPY Edge FROM $rows", {"rows": edges})
            connection.execute("CHECKPOINT")
            connection.close()
            connection.database.close()
    os.utime(folder)  # Cleaning goes by the last use.
    return folder


def _connect(path: Path, buffer_bytes: int, read_only: bool) -> Any:
    import kuzu

    database = kuzu.Database(
        path, read_only=read_only, buffer_pool_size=buffer_bytes, max_db_size=MAX_FILE_BYTES, max_num_threads=2
    )
    return kuzu.Connection(database)


class Role(NamedTuple):
    others: dict[str, list[str]]
    pairs: set[tuple[str, str]]


class Sampler:
    def __init__(self, graph: Graph, store: Store, patterns: Sequence[Pattern], seed: int) -> None:
        self._store, self._patterns, self._types, self._rng = store, patterns, graph.types, random.Random(seed)
        self._degrees, self._allowed = graph.degrees, None
        if graph.subgraph is not None:
            inside = graph.arcs.filter(pl.col("node").is_in(graph.subgraph), pl.col("other").is_in(graph.subgraph))
            self._degrees = dict(Counter(inside["node"]))
            self._allowed = [*graph.subgraph, *(name for pattern in patterns for name in pattern.names.values())]
        self.z = dict(self._degrees)
        """How often each node may still be used."""
        self.log: list[dict[str, int]] = []
        """After each round, the number of nodes at each Z."""
        self._edges, self._role, self._starts = cache(self._fetch), cache(self._index), cache(self._holders)
        self._plans = list(map(_plan, patterns))

    def rounds(self, total: int) -> Iterator[tuple[int, Binding]]:
        """Results, each after its pattern's number. Z starts afresh once rounds yield half of what they did."""
        made, fresh_yield = 0, None
        while made < total and self._patterns:
            before = made
            for number in self._rng.choices(range(len(self._patterns)), k=ROUND_TEMPLATES):
                if made < total and (binding := self.draw(number)):
                    made += 1
                    yield number, binding
            counts = Counter(min(left, Z_CAP) for left in self.z.values())
            turn = len(self.log) // (Z_CAP + 1) + 1
            self.log += [{"round": turn, "dialogues": made, "z": z, "nodes": counts[z]} for z in range(Z_CAP + 1)]
            if fresh_yield is None and not (fresh_yield := made - before):
                return
            if made - before <= fresh_yield / 2:
                self.z, fresh_yield = dict(self._degrees), None

    def draw(self, number: int) -> Binding | None:
        pattern, binding = self._patterns[number], dict(self._patterns[number].names)
        if any(
            self._types.get(name) != pattern.types.get(node_variable, self._types.get(name, ""))
            for node_variable, name in binding.items()
        ):
            return None
        for subject, relation, target in pattern.edges:
            if {subject, target} <= binding.keys() and (binding[subject], binding[target]) not in self._role(
                relation
            ).pairs:
                return None
        if not self._extend(binding, self._plans[number], pattern, iter(range(MAX_TRIES))):
            return None
        for variable, _ in self._plans[number]:
            self.z[binding[variable]] -= 1
        return binding

    def _extend(self, binding: Binding, recipe: "Plan", pattern: Pattern, tries: Iterator[int]) -> bool:
        if not recipe:
            return True
        (variable, arcs), kind = recipe[0], pattern.types.get(recipe[0][0])
        bound = [(binding[other], self._role(role)) for other, role in arcs if other in binding]
        lists = [role.others.get(node, []) for node, role in bound] or [self._starts(arcs[0][1], kind)]
        candidates = min(lists, key=len)
        start = self._rng.randrange(len(candidates) or 1)
        branches = MAX_TRIES if len(binding) == len(pattern.names) else MAX_BRANCHES
        for place, _ in zip(range(start, start + min(len(candidates), branches)), tries, strict=False):
            node = candidates[place % len(candidates)]
            fits = self.z.get(node) and kind in (None, self._types[node]) and node not in binding.values()
            if fits and all((other, node) in role.pairs for other, role in bound):
                binding[variable] = node
                if self._extend(binding, recipe[1:], pattern, tries):
                    return True
                del binding[variable]
        return False

    def _fetch(self, relation: str) -> list[tuple[str, str]]:
        edges = self._store.edges(relation)
        pairs = (
            edges if self._allowed is None else edges.filter(pl.all_horizontal(pl.all().is_in(self._allowed)))
        ).rows()
        self._rng.shuffle(pairs)
        return pairs

    def _index(self, role: str) -> Role:
        pairs = self._edges(role.removeprefix(REVERSE))
        pairs = [pair[::-1] for pair in pairs] if role.startswith(REVERSE) else pairs
        others = defaultdict(list)
        for node, other in pairs:
            others[node].append(other)
        return Role(dict(others), set(pairs))

    def _holders(self, role: str, kind: str | None) -> list[str]:
        """The nodes that this role leads to, each once for every edge, so that edges are drawn evenly."""
        ends = (pair[not role.startswith(REVERSE)] for pair in self._edges(role.removeprefix(REVERSE)))
        return [node for node in ends if kind in (None, self._types[node])]


Plan = list[tuple[str, list[tuple[str, str]]]]


def _plan(pattern: Pattern) -> Plan:
    """The free variables with their arcs. The next is the one that most edges tie to those before it."""
    recipe: Plan = []
    placed = set(pattern.names)
    while free := [variable for variable in pattern.variables if variable not in placed]:
        variable = max(
            free, key=lambda node_variable: sum(other in placed for other, _ in pattern.arcs_to(node_variable))
        )
        recipe.append((variable, pattern.arcs_to(variable)))
        placed.add(variable)
    return recipe
