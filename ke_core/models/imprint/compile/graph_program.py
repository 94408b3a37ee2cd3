"""The program of a graph. Each fact is one token, which is found by its node and its role."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ke_core.kb.graph import REVERSE, Graph, reverse
from ke_core.models.imprint.compile.automaton import Transitions, do, go, noting, say, when
from ke_core.models.imprint.compile.facts import IN_THE_REQUEST
from ke_core.models.imprint.compile.input_tokens import NO_ENTRY, Extras
from ke_core.models.imprint.compile.program import Program
from ke_core.models.imprint.compile.registers import Latch, Register, matching, ones, unless
from ke_core.models.imprint.english import phrases, relations
from ke_core.models.imprint.program.catalogue import Catalogue
from ke_core.models.imprint.program.roles import Plan, Role
from ke_core.models.imprint.program.voice import Voice
from ke_core.models.imprint.reader.weights import ReaderWeights
from ke_core.templates.template import Template

NO_ROLE = 0
FACTS, ROLE_OF_A_FACT = "facts of the graph", "role of the fact, tested"


class GraphProgram(Program):
    def __init__(
        self,
        graph: Graph,
        nodes: Catalogue,
        voice: Voice,
        reader: ReaderWeights,
        templates: Sequence[Template],
    ) -> None:
        words = dict(reversed(list(relations.words_for_roles(graph, voice.synonyms, templates))))
        super().__init__(nodes, voice, reader, Extras(voice.synonyms, relation_words=list(words)))
        machine, circuit, automaton = self.machine, self.machine.circuit, self._automaton
        # An active verb says which way it goes, even where only one way has an answer.
        plain = {one for one in relations.one_way(graph) if graph.phrasing(one)[0] != "verb"}
        self.roles = {
            role: 2 * number + (role != relation and relation not in plain)
            for number, relation in enumerate(graph.relation_sizes, 1)
            for role in (relation, REVERSE + relation)
        }
        self._role, self._is_turned = (
            Register(circuit, "role of the word", 2 * len(graph.relation_sizes) + 2),
            Register(circuit, "is turned", 2),
        )
        roles = np.array([self.roles[own] for role in words.values() for own in (role, reverse(role))], int)
        held = self._role.held_by(roles), self._is_turned.matched_by(np.arange(len(roles)) % 2)
        self._words = automaton.table(
            "relation words", [""] * len(roles), np.repeat(self.entries.ids_of(words), 2), *held
        )
        self._via, self._first, self._second = (
            Latch(circuit, f"role {name}", self._role.bits) for name in ("via", "asked", "asked too")
        )

        mismatches, self._by_role = circuit.wire(ROLE_OF_A_FACT, 2 * len(self._role.bits)), {}
        for number, latch in enumerate([self._via, self._first, self._second]):
            line = circuit.field(f"by role {number}")[0]
            self._by_role[latch] = ones(line)
            for place, bit in enumerate(latch.bits):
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

    def layout(self) -> dict[str, Any]:
        return super().layout() | {"roles": self.roles}

    def _reading(self, then: Transitions) -> Transitions:
        """A request may ask for two roles, and reach their node by a third."""
        machine, automaton, tape = self.machine, self._automaton, self.machine.clauses
        loop = automaton.state()
        onward = do(tape.advance, go(loop))
        failed = when(machine.is_old.is_up, onward) + machine.failing(automaton.pause(onward))

        def keeping(latches: list[Latch], is_turned: bool) -> Transitions:
            kept = [one for latch in latches for one in when(latch.equals(NO_ROLE), do(latch.save, onward))]
            kept = (when(unless(differs), onward) if self._second in latches else []) + kept
            found = automaton.look_up(
                self._words, machine.by_token, machine.item.save, found=kept + failed, otherwise=failed
            )
            return do(self._is_turned.set(is_turned), found)

        again = machine.reading.under([Plan.AGAIN], when(self._first.equals(NO_ROLE), do(machine.is_old.rise, onward)))
        asked = [self._first, self._second]
        pairs = zip(self._role.bits, self._first.bits, strict=True)
        differs = machine.circuit.rectified("is another role", *(one for a, b in pairs for one in (a - b, b - a)))
        loop.otherwise = when(tape.has_ended, then) + tape.at(
            [Role.HISTORY], when(machine.is_old.is_down, again) + then
        )
        loop.otherwise += tape.at([Role.BACK], keeping(asked, True)) + tape.at([Role.VIA], keeping([self._via], False))
        loop.otherwise += tape.at([Role.VIA_BACK], keeping([self._via], True))
        loop.otherwise += tape.at([Role.ASK, Role.IS, Role.OF_NEXT, Role.OF_PREVIOUS], keeping(asked, False))
        loop.otherwise += do(machine.item.save, automaton.pause(failed))
        return go(loop)

    def _answering(self) -> Transitions:
        machine, automaton, rows, tape = self.machine, self._automaton, self.rows, self.machine.names
        declines, following = self._voice.declines, automaton.state()
        lacking = when(machine.has_asked.is_up, say(phrases.REST_IS_UNKNOWN, self._closing)) + say(
            declines["fact"], automaton.end
        )

        def fact(latch: Latch, then: Transitions, otherwise: Transitions = lacking) -> Transitions:
            said = do(machine.has_asked.rise, automaton.pause(then))
            return automaton.look_up(self._facts, rows.by_name, self._by_role[latch], found=said, otherwise=otherwise)

        done = do(tape.advance, go(following))
        # What a node lacks may be meant of the one that was just named.
        of_the_other = automaton.pause(rows.named(machine.by_entry, fact(self._second, done), lacking))
        rest = when(self._second.equals(NO_ROLE), done) + fact(self._second, done, of_the_other)
        beyond = rows.named(machine.by_entry, fact(self._first, rest), say(phrases.ASK_ABOUT_ONE, self._closing))
        described = automaton.look_up(
            self._descriptions, rows.by_name, found=do(machine.has_asked.rise, done), otherwise=lacking
        )
        vague = machine.reading.under([Plan.FACT, Plan.CLAIM], lacking) + self.echo.if_all_was_used(described) + lacking

        def about(otherwise: Transitions) -> Transitions:
            direct = when(self._first.equals(NO_ROLE), vague) + fact(self._first, rest, otherwise)
            options = when(self._via.equals(NO_ROLE), direct) + when(
                self._first.equals(NO_ROLE), fact(self._via, done, otherwise)
            )
            return automaton.pause(options + fact(self._via, beyond, otherwise))

        unknown = when(machine.has_asked.is_up, say(f" {phrases.OTHER_NAME}", self._closing)) + say(
            declines["name"], automaton.end
        )
        named = self.names.look_up(noting(about(lacking), "name"), unknown, gap=" ")
        # The second name of a claim is the answer that was expected.
        following.otherwise = (
            machine.reading.under([Plan.CLAIM], self._closing) + tape.at(IN_THE_REQUEST, named) + self._closing
        )
        # "It" is the node that the last reply was about, or else the one that it named last.
        of_the_last = rows.named(self.names.by_the_last, about(lacking), lacking)
        earlier = tape.at([Role.SUBJECT], self.names.look_up(about(of_the_last), unknown))
        overlooked = rows.named(self.names.by_the_last, about(lacking), self._declining(phrases.NO_NAME))
        return tape.at(IN_THE_REQUEST, named) + earlier + overlooked
