"""KE-DELEX on a graph: a dialogue's opening becomes a template, as far as edges explain what it says."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import regex

from ke_core.base.dialogue import Dialogue, Turn
from ke_core.base.english import OPENS_SENTENCE
from ke_core.base.mentions import words
from ke_core.base.settings import GenerateSettings
from ke_core.delex.graph.linking import Linker, cue_stems, stems_of
from ke_core.delex.graph.mentions import NodeMention, NodeReader
from ke_core.delex.graph.pronouns import neutral
from ke_core.delex.rejections import Rejection, UnsupportedClaim
from ke_core.kb.corpus import Corpus
from ke_core.kb.graph import Graph
from ke_core.templates import cues, slots
from ke_core.templates.cypher import MAX_EDGES, Pattern, pattern_facts
from ke_core.templates.template import Bound, Template

SENTENCE_END = re.compile(r"[.!?]+(?=\s|$|[A-Z])")
NOT_NAMES = {"I", "OK", "Ok", "TV"}
COUNT_OR_ORDER = re.compile(
    rf"(?i)\b(?:{'|'.join(slots.NUMBER_WORDS[2:])}|only|first|second|third|last|newer|older|recent\w*|sequel|prequel)\b"
)
LIST_GAP = re.compile(r"[\s\"]*(?:,|,? *(?:and|or|&))[\s\"]*")
BLANK = "·"


@dataclass(frozen=True)
class Sentence:
    turn: int
    end: int
    text: str
    """With its mentions blanked out."""
    nodes: list[str]


def delex(dialogues: Sequence[Dialogue], graph: Graph, hub_degree: int) -> tuple[list[Template], list[Rejection]]:
    if not dialogues:
        return [], []
    reader, cue_words = NodeReader(graph, dialogues, hub_degree), cue_stems(graph)
    templates, rejections = [], []
    for dialogue in dialogues:
        reading = _Reading(dialogue, graph, reader, cue_words)
        template, problem = reading.template()
        templates += [template] if template else []
        if problem:
            turn_text = dialogue.messages[reading.turn]["content"]
            rejections.append(Rejection(dialogue.id, not template, str(problem), turn_text, problem.word))
    return templates, rejections


def delex_graph(corpus: Corpus[Graph], settings: GenerateSettings) -> tuple[list[Template], list[Rejection]]:
    return delex(corpus.splits["train"], corpus.kb, settings.hub_degree)


class _Reading:
    def __init__(self, dialogue: Dialogue, graph: Graph, reader: NodeReader, cue_words: set[str]) -> None:
        self._dialogue, self._graph, self._reader, self._cues = dialogue, graph, reader, cue_words
        self._spots = reader.read(dialogue)
        self._linker = Linker(graph, ((s, r, o) for s, r, o in dialogue.hints.get("edges", [])), reader.is_hub)
        self.turn = 0

    def template(self) -> tuple[Template | None, UnsupportedClaim | None]:
        """It ends in the last reply that names a node and adds an edge, after the sentences that are explained."""
        kept: tuple[Sentence, int] | None = None
        problem = None
        try:
            for sentence in self._explained_replies():
                edges = len(self._linker.edges)
                is_telling = edges > (kept[1] if kept else 0) and self._fills_a_slot(sentence)
                if is_telling or (kept and sentence.turn == kept[0].turn):
                    kept = sentence, edges
        except UnsupportedClaim as error:
            problem = error
        if kept is None:
            return None, problem or UnsupportedClaim("no reply names a node that an edge links to another")
        return self._made(*kept), problem

    def _fills_a_slot(self, sentence: Sentence) -> bool:
        return any(spot.node in sentence.nodes and not spot.is_fixed for spot in self._spots[sentence.turn])

    def _explained_replies(self) -> Iterator[Sentence]:
        exchange: list[Sentence] = []
        for number, turn in enumerate(self._dialogue.messages):
            self.turn = number
            for sentence in _sentences(self.turn, turn["content"], self._spots[self.turn]):
                exchange.append(sentence)
                if turn["role"] != "system":
                    self._check_words(sentence, turn["role"] == "assistant")
                for node in sentence.nodes:
                    self._linker.add(node, stems_of(" ".join(part.text for part in exchange)) & self._cues)
                if turn["role"] == "assistant":
                    self._check_links(exchange)
                    self._check_types(exchange)
                    yield sentence
            if turn["role"] == "assistant":
                exchange = []

    def _check_words(self, sentence: Sentence, is_reply: bool) -> None:
        names = {word for node in [*self._linker.nodes, *sentence.nodes] for word in words(node) if len(word) > 3}
        for word in regex.finditer(r"(?<!\w['’])[\p{L}\p{N}]+", sentence.text):
            may_be_name = not OPENS_SENTENCE.match(sentence.text, word.start()) or word[0].lower() in names
            if word[0][0].isdigit() or (word[0][0].isupper() and may_be_name and word[0] not in NOT_NAMES):
                raise UnsupportedClaim("a name or a number is not in the graph", word[0])
            if self._reader.is_rare(word[0]):
                raise UnsupportedClaim("a rare word may fit these nodes alone", word[0])
        for cue in (cues.NEGATION, cues.REFUSAL, cues.RANKING, COUNT_OR_ORDER) if is_reply else ():
            if found := cue.search(sentence.text):
                raise UnsupportedClaim("a reply denies, counts or ranks, which no edge shows", found[0])

    def _check_links(self, exchange: list[Sentence]) -> None:
        everyone = [node for sentence in exchange for node in sentence.nodes]
        if not self._linker.edges and not exchange[-1].nodes:  # Such as "Sure!", before any answer.
            exchange = exchange[-1:]
        else:
            while apart := self._linker.apart():
                if not (self._may_be_indirect(exchange[-1], apart[0]) and self._linker.bridge(apart[0], everyone)):
                    raise UnsupportedClaim("no edge links a node to the others", apart[0])
        if len(self._linker.edges) > MAX_EDGES:
            raise UnsupportedClaim(f"it needs more than {MAX_EDGES} edges")
        for sentence in exchange:
            self._check_neighbours(sentence)
            is_statement = self._dialogue.messages[sentence.turn]["role"] == "assistant" and "?" not in sentence.text
            shown = self._linker.stems_at(sentence.nodes or ([] if is_statement else everyone or self._linker.nodes))
            if claimed := stems_of(sentence.text) & self._cues - shown:
                raise UnsupportedClaim("a verb claims a relation that these nodes lack", min(claimed))

    def _check_neighbours(self, sentence: Sentence) -> None:
        """The nodes of a list have one role in common, and those of a sentence are next to each other or alike."""
        roles, types = {node: self._linker.roles_of(node) for node in sentence.nodes}, self._graph.types
        gaps = re.split(f"{BLANK}+", sentence.text)[1:-1]
        for (first, other), gap in zip(pairwise(sentence.nodes), gaps, strict=False):
            if LIST_GAP.fullmatch(gap) and first != other and not roles[first] & roles[other]:
                raise UnsupportedClaim("the nodes of a list have no edge in common", other)
        if len(roles) < 2 or set.intersection(*({other for _, other in arcs} for arcs in roles.values())):
            return  # As in "It is a thriller with X".
        for node in roles:
            is_next = any(other in roles for _, other in roles[node])
            if not (
                is_next
                or any(roles[node] & roles[role] for role in roles if role != node and types[role] == types[node])
            ):
                raise UnsupportedClaim("no edge links a node to the others of its sentence", node)

    def _check_types(self, exchange: list[Sentence]) -> None:
        """A graph may have one node for a book and its film, whose slot would be filled with other films."""
        present = {self._graph.types[node] for node in self._linker.nodes}
        for word in words(" ".join(sentence.text for sentence in exchange)) if self._linker.edges else []:
            if (meant := self._reader.types_meant_by(word)) and not meant & present:
                raise UnsupportedClaim("a word names a type that no node has", word)

    def _may_be_indirect(self, sentence: Sentence, node: str) -> bool:
        """A plain "Try X" holds for a node two edges away. "She wrote X" does not."""
        is_direct = bool(stems_of(sentence.text) & self._cues) or neutral(sentence.text) != sentence.text
        return not is_direct and sentence.nodes == [node]

    def _made(self, last: Sentence, edge_count: int) -> Template:
        edges = self._linker.edges[:edge_count]
        linked = {end for subject, _, target in edges for end in (subject, target)}
        variables = {
            node: f"n{number}" for number, node in enumerate(filter(linked.__contains__, self._linker.nodes), 1)
        }
        texts = [turn["content"] for turn in self._dialogue.messages[: last.turn]]
        texts.append(self._dialogue.messages[last.turn]["content"][: last.end])
        spots = [[spot for spot in self._spots[turn] if spot.end <= len(text)] for turn, text in enumerate(texts)]
        fixed = {spot.node for found in spots for spot in found if spot.is_fixed}
        messages: list[Turn] = [
            {
                "role": turn["role"],
                "content": _with_slots(text, [mention for mention in found if mention.node not in fixed], variables),
            }
            for turn, text, found in zip(self._dialogue.messages, texts, spots, strict=False)
        ]
        used_slots = slots.slots_in_turns(messages)
        pattern = Pattern(
            [(variables[subject], relation, variables[target]) for subject, relation, target in edges],
            [variable for variable in variables.values() if variable in used_slots] or ["n1"],
            {variable: self._graph.types[node] for node, variable in variables.items() if node not in fixed},
            {variable: node for node, variable in variables.items() if node in fixed},
        )
        binding = [Bound(slot=variable, value=node) for node, variable in variables.items()]
        name = self._dialogue.id
        return Template(
            f"example-{name}",
            "example",
            messages,
            pattern.cypher(),
            pattern_facts(pattern),
            name,
            binding,
            pattern.returned,
        )


def _sentences(turn: int, text: str, spots: list[NodeMention]) -> Iterator[Sentence]:
    for spot in spots:
        text = text[: spot.start] + BLANK * (spot.end - spot.start) + text[spot.end :]
    ends = sorted({*(found.end() for found in SENTENCE_END.finditer(text)), len(text)})
    for start, end in zip([0, *ends], ends, strict=False):
        yield Sentence(turn, end, text[start:end].strip(), [spot.node for spot in spots if start <= spot.start < end])


def _with_slots(text: str, spots: list[NodeMention], variables: dict[str, str]) -> str:
    pieces, done = [], 0
    for spot in spots:
        # Names are spelt as the graph does, however the source had them.
        pieces.append(slots.delex_span(text[done : spot.start], spot.node, variables[spot.node], spot.node, spot.forms))
        done = spot.end
    return neutral("".join(pieces) + slots.escape(text[done:]))
