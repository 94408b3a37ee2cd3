"""Which nodes a dialogue names. A large graph has a node for almost any word, so most matches need a second sign."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from ke_core.base.dialogue import Dialogue
from ke_core.base.english import FUNCTION_WORDS, OPENS_SENTENCE, plural, singular
from ke_core.base.mentions import Mention, MentionFinder, Spelling, Value, short_name, words
from ke_core.kb.graph import Graph

MIN_NAME_LENGTH = 5
COMMON_SHARE, MIN_COMMON = 0.03, 20
"""A word that this many dialogues write in lower case is no name."""
RARE_SHARE = 0.002
"""A word in fewer dialogues is misspelt, or particular to their nodes."""
TITLE_WORDS = 2
CATEGORY_SHARE = 0.3
"""Of a hub's degree."""
USUAL_SHARE = 0.3
"""Of the rate at which nodes of a word's main type are said to be one."""
MEANS = {"movie": "film", "read": "book"}


@dataclass(frozen=True)
class NodeMention:
    start: int
    end: int
    node: str
    forms: tuple[str, ...] = ()
    is_fixed: bool = False
    """A hub said as an ordinary word, as in "a fine thriller". It stays, and constrains the other nodes."""


def node_finder(graph: Graph) -> MentionFinder:
    """Each value's `column` is the node."""
    values = [Value(node, text) for node in graph.degrees for text in (node, short_name(node))]
    plurals = (Spelling(plural(value.text), value, ("plural",)) for value in values if value.text.isalpha())
    return MentionFinder(values, spellings=plurals)


class NodeReader:
    def __init__(self, graph: Graph, dialogues: Sequence[Dialogue], hub_degree: int) -> None:
        self._graph, self._finder, self._hub_degree = graph, node_finder(graph), hub_degree
        self._type_names, self._stated_types = set(graph.type_arcs["other"]), set(graph.types.values())
        self._usual_types = {
            name.lower(): types
            for name, types in _usual_types(graph)
            if self.is_hub(name) and name not in self._stated_types
        }
        written = (
            regex.findall(r"\p{L}+", " ".join(turn["content"] for turn in dialogue.messages)) for dialogue in dialogues
        )
        counts = Counter(word for lower_words in written for word in set(lower_words))
        self._common = {
            word for word, count in counts.items() if count >= max(MIN_COMMON, COMMON_SHARE * len(dialogues))
        }
        self._counts, self._rare_below = counts, RARE_SHARE * len(dialogues)

    def types_meant_by(self, word: str) -> set[str] | None:
        """For a common word such as "book", the types whose nodes the graph often says to be one."""
        return self._usual_types.get(MEANS.get(singular(word), singular(word))) if word in self._common else None

    def is_hub(self, node: str) -> bool:
        return self._graph.degrees[node] > self._hub_degree

    def is_rare(self, word: str) -> bool:
        return self._counts[word.lower()] + self._counts[word.capitalize()] < self._rare_below

    def read(self, dialogue: Dialogue) -> list[list[NodeMention]]:
        """For each turn, its mentions in order."""
        annotated = {end for subject, _, target in dialogue.hints.get("edges", []) for end in (subject, target)}
        found = [(turn["content"], self._finder.find(turn["content"])) for turn in dialogue.messages]
        mentions = [
            (text, match) for text, ones in found for match in ones if not self._is_plain(text[match.start : match.end])
        ]
        exact = {node for text, match in mentions for node in _spelt_exactly(text, match)}
        anchors = {node for text, match in mentions for node in self._sure(text, match)}
        anchors |= {node for node in exact if node in annotated or self._links_among(node, exact)}
        return [
            [spot for match in ones for spot in self._spots(text, match, anchors, annotated)] for text, ones in found
        ]

    def _spots(self, text: str, mention: Mention, anchors: set[str], annotated: set[str]) -> Iterator[NodeMention]:
        surface, sure = text[mention.start : mention.end], self._sure(text, mention)
        node = max(
            (value.column for value in mention.values),
            key=lambda candidate: (
                candidate in annotated,
                self._links_among(candidate, anchors),
                candidate in sure,
                self._graph.degrees[candidate],
            ),
        )
        is_linked = node in annotated or node in anchors or self._links_among(node, anchors)
        if node in self._type_names and surface.islower() and (self._is_plain(surface) or node in self._stated_types):
            return  # The types see to "this author".
        if self.is_hub(node) and surface.islower() and not node.islower():
            yield NodeMention(mention.start, mention.end, node, is_fixed=True)
        elif sure or (not self._is_plain(surface) and (is_linked or self._is_specific(node, surface))):
            yield NodeMention(mention.start, mention.end, node, mention.forms)

    def _is_specific(self, node: str, surface: str) -> bool:
        """A title or a category, which is not said by chance. Without an edge, it ends the template."""
        is_category = node in self._type_names or self._graph.degrees[node] > CATEGORY_SHARE * self._hub_degree
        return len(words(surface)) >= TITLE_WORDS or (is_category and len(surface) >= MIN_NAME_LENGTH)

    def _sure(self, text: str, mention: Mention) -> list[str]:
        """Long and in the graph's own case, unless it is one word whose capital may be the sentence's."""
        surface = text[mention.start : mention.end]
        opens = surface.isalpha() and OPENS_SENTENCE.match(text, mention.start)
        is_doubtful = (
            len(surface) < MIN_NAME_LENGTH
            or (opens and self._counts[surface.lower()])
            or (surface.islower() and self._is_plain(surface))
        )
        return [] if is_doubtful else _spelt_exactly(text, mention)

    def _is_plain(self, surface: str) -> bool:
        return all(word in FUNCTION_WORDS or word in self._common for word in words(surface))

    def _links_among(self, node: str, others: set[str]) -> int:
        links = self._graph.links(node)
        return sum(other in links for other in others if other != node)


def _usual_types(graph: Graph) -> Iterator[tuple[str, set[str]]]:
    sizes = Counter(graph.types.values())
    for name, nodes in graph.type_arcs.group_by("other", maintain_order=True).agg("node").iter_rows():
        counts = Counter(graph.types[node] for node in nodes)
        ((main, count),) = counts.most_common(1)
        yield name, {kind for kind in counts if counts[kind] / sizes[kind] >= USUAL_SHARE * count / sizes[main]}


def _spelt_exactly(text: str, mention: Mention) -> list[str]:
    """In the same case, whatever the spacing and punctuation."""
    letters = regex.sub(r"\W", "", text[mention.start : mention.end])
    return [value.column for value in mention.values if regex.sub(r"\W", "", value.text) == letters]
