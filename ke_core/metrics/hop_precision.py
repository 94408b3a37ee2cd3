"""The KE paper's precision on OpenDialKG: are the entities of a reply within two hops of those that the user named?"""

from collections.abc import Iterable, Sequence
from functools import cache

from ahocorasick_rs import AhoCorasick

from ke_core.dialogue import Dialogue
from ke_core.graph.graph import Graph
from ke_core.metrics.score import Score, bootstrap

SIGNATURE = "ke-paper|match:substring|gold:2-hop+reference{}|average:replies"
MIN_LENGTH = 5
NOT_ENTITIES = {"author", "no problem", "you again", "watch", "information", "haven", "review"}
NEVER_OOV = {"check it out", "for you"}


class EntityMatcher:
    """The authors' matcher: any name that is a substring, whatever its case, unless it lies within a longer match."""

    def __init__(self, names: Iterable[str]) -> None:
        lowered = {name.lower() for name in names}
        # A shorter name can hide only numbers, which have no such limit.
        self._automaton = AhoCorasick(
            sorted(name for name in lowered if len(name) >= MIN_LENGTH or any(map(str.isnumeric, name)))
        )

    def __call__(self, text: str) -> set[str]:
        found = set(self._automaton.find_matches_as_strings(text.lower(), overlapping=True))
        longest = {name for name in found if not any(name in other and name != other for other in found)}
        return {name for name in longest if name.isnumeric() or len(name) >= MIN_LENGTH} - NOT_ENTITIES


def hop_precision(
    replies: list[list[str]],
    dialogues: Sequence[Dialogue],
    training: Sequence[Dialogue],
    graph: Graph,
    names: Sequence[str],
) -> list[Score]:
    """`precision`, and `oov_precision`, whose gold entities are in no training dialogue."""
    entities_in, nodes = EntityMatcher(names), {node.lower(): node for node in graph.degrees}
    seen = {
        name
        for one in training
        for turn in one.messages
        if turn["role"] != "system"
        for name in entities_in(turn["content"])
    }
    seen |= {
        end.lower() for one in training for edge in one.hints.get("edges", []) for end in (edge[0], edge[2])
    } | NEVER_OOV

    @cache
    def neighbours(name: str) -> frozenset[str]:
        return frozenset(other.lower() for other in graph.links(nodes[name])) if name in nodes else frozenset()

    counts: dict[str, list[tuple[float, int]]] = {"precision": [], "oov_precision": []}
    for dialogue, said in zip(dialogues, replies, strict=True):
        marks: dict[str, list[float]] = {name: [] for name in counts}
        for history, reference, reply in zip(dialogue.histories(), dialogue.replies(), said, strict=True):
            request = next((turn["content"] for turn in reversed(history) if turn["role"] == "user"), "")
            if not (near := set().union(*map(neighbours, entities_in(request)))):
                continue
            gold, predicted = near.union(*map(neighbours, near), entities_in(reference)), entities_in(reply)
            unseen = {name for name in gold - seen if name.isnumeric() or len(name) >= MIN_LENGTH} - NOT_ENTITIES
            for name, right in {"precision": gold, "oov_precision": unseen}.items():
                marks[name] += [len(predicted & right) / max(1, len(predicted))] if right else []
        for name in counts:
            counts[name].append((sum(marks[name]), len(marks[name])))
    return [
        bootstrap(name, rows, SIGNATURE.format("-training" if "oov" in name else "")) for name, rows in counts.items()
    ]
