"""The program of a graph. Each fact is one token, which is found by its node and its role."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ke_core.kb.graph import REVERSE, Graph, reverse
from ke_core.models.imprint.compile.automaton import Transitions, do, go, noting, say, when, when_any
from ke_core.models.imprint.compile.circuit import Copy, Head
from ke_core.models.imprint.compile.facts import IN_THE_REQUEST
from ke_core.models.imprint.compile.input_tokens import NO_ENTRY, Extras
from ke_core.models.imprint.compile.program import Program
from ke_core.models.imprint.compile.registers import (
    Content,
    Latch,
    Register,
    Test,
    Writes,
    among,
    flags,
    matching,
    ones,
    unless,
)
from ke_core.models.imprint.english import phrases, relations
from ke_core.models.imprint.english.words import PLAIN
from ke_core.models.imprint.program.catalogue import NAME, Catalogue
from ke_core.models.imprint.program.roles import Plan, Role
from ke_core.models.imprint.program.voice import Voice
from ke_core.models.imprint.reader.weights import ReaderWeights
from ke_core.templates.template import Template

FACTS, ROLE_OF_A_FACT = "facts of the graph", "role of the fact, tested"
SMALL_WORDS = PLAIN | set("up out off over down back away".split())
"""A large graph has nodes with such names."""


class Asked(NamedTuple):
    """A word of the request for a relation."""

    word: Latch
    is_turned: Register
    key: Writes

    @property
    def is_unset(self) -> Test:
        return self.word.equals(NO_ENTRY)


class GraphProgram(Program):
    def __init__(
        self, graph: Graph, nodes: Catalogue, voice: Voice, reader: ReaderWeights, templates: Sequence[Template]
    ) -> None:
        words = relations.roles_of_words(graph, voice.synonyms, templates)
        synonyms = {node: [short] for node, short in graph.spoken.items()} | voice.synonyms
        super().__init__(nodes, voice, reader, Extras(synonyms, relation_words=list(words)))
        machine, circuit, automaton = self.machine, self.machine.circuit, self._automaton
        self.roles = {
            role: 2 * number + (role != relation)
            for number, relation in enumerate(graph.relation_sizes, 1)
            for role in (relation, REVERSE + relation)
        }
        self._role, self._is_turned, self._tried = (
            Register(circuit, name, size)
            for name, size in [
                ("role of the word", len(self.roles) + 2),
                ("is turned", 2),
                ("roles tried", 2 * relations.MAX_ROLES_OF_A_WORD + 1),
            ]
        )
        self._add_words(graph, words)
        self._via, self._first, self._second = map(self._new_slot, ("via", "asked", "asked too"))
        self._said = Latch(circuit, "role that was said", self._role.bits)
        self._is_small = circuit.field("is a small word")

        mismatches, line = circuit.wire(ROLE_OF_A_FACT, 2 * len(self._role.bits)), circuit.field("by role")[0]
        self._by_role = ones(line)
        for place, bit in enumerate(self._role.bits):
            circuit.neuron(bit + line - circuit.one, mismatches[2 * place])
            circuit.neuron(line - bit, mismatches[2 * place + 1])
        facts = relations.sentences(graph)
        self._facts = automaton.table(
            FACTS,
            (" " + facts["text"]).to_list(),
            self.entries.ids_of(facts["name"]),
            {mismatches: matching(facts["column"].replace_strict(self.roles).to_numpy(), len(self._role.bits))},
            machine.entry.held_by(
                np.array([self.entries.id_of(name) if name else NO_ENTRY for name in facts["other"]])
            ),
        )
        described = relations.descriptions(graph, facts)
        self._descriptions = automaton.table(
            "descriptions", (" " + described["text"]).to_list(), self.entries.ids_of(described["name"])
        )
        self._finish(self._reading(automaton.pause(self._answering())))

    def content_of_entries(self) -> Content:
        return {self._is_small: self.entries.texts.str.to_lowercase().is_in(list(SMALL_WORDS)).to_numpy()}

    def layout(self) -> dict[str, Any]:
        return super().layout() | {"roles": self.roles}

    def _new_slot(self, name: str) -> Asked:
        circuit = self.machine.circuit
        word = Latch(circuit, f"word {name}", self.machine.clauses.id)
        return Asked(word, Register(circuit, f"{name} is turned", 2), self._automaton.key(f"word {name}", word.bits))

    def _add_words(self, graph: Graph, words: dict[str, list[str]]) -> None:
        """Each entry gives the word's next role. An active verb says which way it goes, and no other way is tried."""
        plain = {one for one in relations.one_way(graph) if graph.phrasing(one)[0] != "verb"}
        rows = []
        for key, roles in {self.entries.id_of(word): roles for word, roles in reversed(words.items())}.items():
            for is_turned in (False, True):
                meant = [reverse(role) if is_turned else role for role in roles]
                meant += [reverse(role) for role in meant if role.removeprefix(REVERSE) in plain]
                rows += [(key, is_turned, n, self.roles[role]) for n, role in enumerate(dict.fromkeys(meant))]
        keys, turned, tried, roles = np.array(rows, int).T
        held = self._is_turned.matched_by(turned), self._tried.matched_by(tried), self._tried.held_by(tried + 1)
        self._words = self._automaton.table("relation words", [""] * len(rows), keys, *held, self._role.held_by(roles))

    def _reading(self, then: Transitions) -> Transitions:
        """A request may ask for two roles, and reach their node by a third."""
        machine, automaton, tape = self.machine, self._automaton, self.machine.clauses
        loop = automaton.state()
        onward = do(tape.advance, go(loop))
        failed = when(machine.is_old.is_up, onward) + machine.failing(automaton.pause(onward))

        def keeping(slots: list[Asked], is_turned: bool) -> Transitions:
            kept = Transitions()
            for slot in slots:
                kept += when(slot.is_unset, do(slot.word.save | slot.is_turned.set(is_turned), automaton.pause(onward)))
            filters = machine.by_token, machine.item.save, self._tried.set(0)
            return automaton.look_up(self._words, *filters, found=kept + failed, otherwise=failed)

        again = machine.reading.under([Plan.AGAIN], when(self._first.is_unset, do(machine.is_old.rise, onward)))
        asked = [self._first, self._second]
        loop.otherwise = when(tape.has_ended, then) + tape.at(
            [Role.HISTORY], when(machine.is_old.is_down, again) + then
        )
        loop.otherwise += tape.at([Role.BACK], keeping(asked, True)) + tape.at([Role.VIA], keeping([self._via], False))
        loop.otherwise += tape.at([Role.VIA_BACK], keeping([self._via], True))
        loop.otherwise += tape.at([Role.ASK, Role.IS, Role.OF_NEXT, Role.OF_PREVIOUS], keeping(asked, False))
        loop.otherwise += do(machine.item.save, automaton.pause(failed))
        return go(loop)

    def _fact(
        self, slot: Asked, then: Transitions, otherwise: Transitions, if_repeated: Transitions | None = None
    ) -> Transitions:
        """Of the latest node, by the first of the word's roles that it has."""
        automaton = self._automaton
        said = do(self.machine.has_asked.rise | self._said.save, automaton.pause(then))
        trying = automaton.state(automaton.opening(self._words), slot.key, otherwise=automaton.shared(otherwise))
        trying.found = when(self._is_repeated, if_repeated) if if_repeated else []
        trying.found += automaton.look_up(
            self._facts, self.rows.by_name, self._by_role, found=said, otherwise=go(trying)
        )
        start = do(self._tried.set(0), go(trying))
        return [one for way in (0, 1) for one in when(slot.is_turned.equals(way), do(self._is_turned.set(way), start))]

    @cached_property
    def _is_repeated(self) -> Test:
        pairs = zip(self._role.bits, self._said.bits, strict=True)
        return unless(
            self.machine.circuit.rectified("is another role", *(one for a, b in pairs for one in (a - b, b - a)))
        )

    def _is_a_stray_word(self) -> Test:
        """The latest node has a small word for its name, and the request names another that has not."""
        circuit, names = self.machine.circuit, self.rows.frame[NAME].str.to_lowercase()
        (is_small,) = self.rows.hold(small=names.is_in(list(SMALL_WORDS)).fill_null(False).to_numpy()[:, None])
        is_proper = circuit.rectified("is a proper name", self.machine.reading.roles[Role.NAME] - self._is_small[0])
        circuit.head(
            Head([Copy(is_proper, has_one := circuit.wire("has a proper name")[0])], among(circuit, is_proper))
        )
        return unless(circuit.rectified("is no stray word", circuit.one * 3 - (is_small[0] + has_one) * 2))

    def _answering(self) -> Transitions:
        machine, automaton, rows, tape = self.machine, self._automaton, self.rows, self.machine.names
        declines, following, lacks_one = (
            self._voice.declines,
            automaton.state(),
            flags(machine.circuit, "lacks a fact", 1)[0],
        )
        lacking = when(machine.has_asked.is_up, say(phrases.REST_IS_UNKNOWN, self._closing))
        lacking = automaton.pause(lacking + say(declines["fact"], automaton.end))
        closing = when(lacks_one.is_up, lacking) + self._closing
        done = do(tape.advance, go(following))
        missed = do(lacks_one.rise, done)
        # What a node lacks may be meant of the one that was just named.
        of_the_other = rows.named(machine.by_entry, self._fact(self._second, done, missed), missed)
        rest = when(self._second.is_unset, done) + self._fact(self._second, done, of_the_other, if_repeated=done)
        beyond = rows.named(
            machine.by_entry, self._fact(self._first, rest, lacking), say(phrases.ASK_ABOUT_ONE, self._closing)
        )
        described = automaton.look_up(
            self._descriptions, rows.by_name, found=do(machine.has_asked.rise, done), otherwise=lacking
        )
        vague = machine.reading.under([Plan.FACT, Plan.CLAIM], lacking) + self.echo.if_all_was_used(described) + lacking

        def about(otherwise: Transitions) -> Transitions:
            second = when(self._second.is_unset, otherwise) + self._fact(self._second, missed, otherwise)
            direct = when(self._first.is_unset, vague) + self._fact(self._first, rest, second)
            options = when(self._via.is_unset, direct) + when(
                self._first.is_unset, self._fact(self._via, done, otherwise)
            )
            return automaton.pause(options + self._fact(self._via, beyond, otherwise))

        unknown = when(machine.has_asked.is_up, say(f" {phrases.OTHER_NAME}", self._closing)) + say(
            declines["name"], automaton.end
        )
        found = when(self._is_a_stray_word(), done) + noting(about(missed), "name")
        named = self.names.look_up(automaton.pause(found), unknown, gap=" ")
        # The second name of a claim is the answer that was expected.
        following.otherwise = when_any(
            [machine.has_asked.is_up, lacks_one.is_up], machine.reading.under([Plan.CLAIM], closing)
        )
        following.otherwise += tape.at(IN_THE_REQUEST, named) + closing
        # "It" is the node that the last reply was about, or else the one that it named last.
        of_the_last = rows.named(self.names.by_the_last, about(lacking), lacking)
        earlier = tape.at([Role.SUBJECT], self.names.look_up(about(of_the_last), unknown))
        overlooked = rows.named(self.names.by_the_last, about(lacking), self._declining(phrases.NO_NAME))
        return tape.at(IN_THE_REQUEST, named) + earlier + overlooked
