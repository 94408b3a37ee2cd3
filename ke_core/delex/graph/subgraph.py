"""The part of a large graph that is taught: the nodes that dialogues name most, with their neighbours."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations

from ahocorasick_rs import AhoCorasick, MatchKind

from ke_core.base.dialogue import Dialogue
from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.delex.graph.mentions import MIN_NAME_LENGTH
from ke_core.kb.graph import Graph

MIN_ROLE_SHARE = 0.01
"""Of the links between the nodes that dialogues name. People do not talk about rarer roles."""
MAX_NEIGHBOURS = 30
"""A node with more by one role is a hub, whose neighbours are not taken for its sake."""


def with_subgraph(graph: Graph, splits: Mapping[str, Sequence[Dialogue]], settings: KBSettings) -> Graph:
    if settings.subgraph_nodes is None or len(graph.degrees) <= settings.subgraph_nodes:
        return graph
    if settings.subgraph_around not in splits:
        raise InputError(f"kb.subgraph_around: there is no {settings.subgraph_around} split.")
    named, roles = _named(graph, splits[settings.subgraph_around])
    usual = [role for role, count in roles.items() if count >= MIN_ROLE_SHARE * roles.total()] or graph.roles
    chosen: dict[str, None] = {}
    for node in sorted(graph.degrees, key=lambda candidate: (-named[candidate], -graph.degrees[candidate])):
        if len(chosen) >= settings.subgraph_nodes:
            break
        groups = [found for role in usual if len(found := graph.neighbours(node, role)) <= MAX_NEIGHBOURS]
        chosen |= dict.fromkeys([node, *(other for group in groups for other in group)])
    return replace(graph, subgraph=sorted(list(chosen)[: settings.subgraph_nodes]))


def _named(graph: Graph, dialogues: Sequence[Dialogue]) -> tuple[Counter[str], Counter[str]]:
    """How many dialogues name each node beside a neighbour, which "Thanks" seldom is, and the roles between them."""
    nodes = [node for node in graph.degrees if len(node) >= MIN_NAME_LENGTH]
    finder = AhoCorasick(nodes, MatchKind.LeftmostLongest)
    named: Counter[str] = Counter()
    roles: Counter[str] = Counter()
    for dialogue in dialogues:
        mentioned = dict.fromkeys(
            node
            for turn in dialogue.messages
            if turn["role"] != "system"
            for node in finder.find_matches_as_strings(turn["content"])
        )
        links = [
            (node, role) for node, other in permutations(mentioned, 2) for role in graph.links(node).get(other, ())
        ]
        named.update({node for node, _ in links})
        roles.update(role for _, role in links)
    return named, roles
