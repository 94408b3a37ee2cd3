"""The edges that explain why a dialogue names its nodes together."""

import re
from collections.abc import Callable, Iterable

from ke_core.kb.graph import Graph, Triple, as_triple, relation_words
from ke_core.templates.cypher import Pattern

IRREGULAR = {"wrote": "writ", "written": "writ", "won": "win", "made": "mak", "sang": "sing", "sung": "sing"}
MIN_CUE_SHARE = 0.001
"""Of the edges. A large graph has a rare relation for almost any verb."""


def stem(word: str) -> str:
    return IRREGULAR.get(word) or re.sub(r"(\w)\1$", r"\1", re.sub(r"(?<=\w{3})(?:ed|ing|[eo]rs?|es?|s)$", "", word))


def stems_of(text: str) -> set[str]:
    return {stem(word) for word in re.findall(r"[a-z]+", text.lower())}


def relation_stems(relation: str) -> set[str]:
    return {stem(word) for word in relation_words(relation) if len(word) > 2}


def cue_stems(graph: Graph) -> set[str]:
    """Those of the verbs in relations' names. A sentence with one claims that relation."""
    usual = [relation for relation, size in graph.relation_sizes.items() if size >= MIN_CUE_SHARE * len(graph.triples)]
    return {stem(word) for one in usual for word in relation_words(one) if word.endswith("ed") or word in IRREGULAR}


class Linker:
    """Every edge between the named nodes, and where these leave parts apart, a spanning tree through unnamed ones."""

    def __init__(self, graph: Graph, annotated: Iterable[Triple], is_hub: Callable[[str], bool]) -> None:
        self._graph, self._annotated, self._is_hub = graph, set(annotated), is_hub
        self.nodes: list[str] = []
        self.edges: list[Triple] = []

    def add(self, node: str, spoken_stems: set[str]) -> None:
        """`said` are the stems around the mention. Of several relations to one node, they may name some."""
        if node in self.nodes:
            return
        links = self._graph.links(node)
        for other in filter(links.__contains__, self.nodes):
            if not (self._is_hub(node) and self._is_hub(other)):
                edges = [as_triple(node, role, other) for role in links[other]]
                self.edges += [edge for edge in edges if relation_stems(edge[1]) & spoken_stems] or [
                    max(edges, key=self._weight)
                ]
        self.nodes.append(node)

    def apart(self) -> list[str]:
        joined = Pattern(self.edges, []).reached_from(self.nodes[0]) if self.nodes else set()
        return [node for node in self.nodes if node not in joined]

    def bridge(self, node: str, recent: list[str]) -> bool:
        """Join a node to a recent one through one between. Off an annotated path, they are alike and it is no hub."""
        apart, ways = self.apart(), []
        for middle in self._graph.links(node).keys() - set(self.nodes):
            for other in recent:
                if other not in apart and middle in self._graph.links(other):
                    edges = [self._best_edge(end, middle) for end in (other, node)]
                    are_alike = edges[0][1] == edges[1][1] and self._graph.types[other] == self._graph.types[node]
                    if self._annotated.issuperset(edges) or (are_alike and not self._is_hub(middle)):
                        ways.append(
                            (
                                sum(edge in self._annotated for edge in edges),
                                -self._graph.degrees[middle],
                                middle,
                                edges,
                            )
                        )
        if ways:
            *_, middle, edges = max(ways)
            self.nodes.append(middle)
            self.edges += edges
        return bool(ways)

    def roles_of(self, node: str) -> set[tuple[str, str]]:
        """In the pattern, each with the node that it leads from."""
        return {(role, other) for other, role in Pattern(self.edges, []).arcs_to(node)}

    def stems_at(self, nodes: Iterable[str]) -> set[str]:
        """Those of the relations that these nodes have in the pattern."""
        ends = set(nodes)
        return {stem for edge in self.edges if ends & {edge[0], edge[2]} for stem in relation_stems(edge[1])}

    def _best_edge(self, node: str, other: str) -> Triple:
        return max((as_triple(node, role, other) for role in self._graph.links(node)[other]), key=self._weight)

    def _weight(self, edge: Triple) -> tuple[bool, int]:
        return edge in self._annotated, self._graph.relation_sizes[edge[1]]
