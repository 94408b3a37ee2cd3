"""Saying a token of the request again, as a reply does with the words that it cannot use."""

import numpy as np

from ke_core.models.imprint.compile.automaton import Transitions, do, go, say, when
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import Writes
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.compile.tapes import FRAGMENT
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.program.catalogue import NAME
from ke_core.models.imprint.program.roles import Role

MAX_VALUES = 300
"""Of each column. A rarer value is said as "that"."""


class Echo:
    def __init__(self, machine: Machine, rows: Rows) -> None:
        self._machine, self._rows, self._automaton, entries = machine, rows, machine.automaton, machine.entries
        rare = [text for values in entries.values.values() for text in values[MAX_VALUES:]]
        others = np.concatenate([entries.ids_of(machine.catalogue.by_name[NAME]), entries.ids_of(rare)])
        is_said = (entries.ids == np.arange(entries.last_id - len(entries.ids), entries.last_id)) & ~np.isin(
            entries.ids, others
        )
        self.table = self._automaton.table(
            "words", [f" {text}" for text in entries.texts.filter(is_said)], entries.ids[is_said]
        )
        """The reader's pieces are its entries too."""
        self._by_unusable = self._automaton.key("the unusable token", machine.unusable.id)
        self._by_failed = self._automaton.key("the failed item", machine.failed.bits)

    def say(self, key: Writes, then: Transitions) -> Transitions:
        automaton = self._automaton
        name = automaton.look_up(self._rows.names, key, found=then, otherwise=say(phrases.THAT.lstrip(), then))
        return automaton.look_up(self.table, key, found=then, otherwise=say(" ", name))

    def if_all_was_used(self, then: Transitions) -> Transitions:
        machine = self._machine
        then = when(machine.has_failed.is_down | machine.has_odd_number.is_down, then)
        return when(machine.unusable.has_ended, then) + when(machine.is_named_by_all.is_up, then)

    def what_was_not_used(self, then: Transitions) -> Transitions:
        machine, automaton, tape = self._machine, self._automaton, self._machine.unusable
        ending = automaton.pause(
            when(machine.has_failed_again.is_up, say(f"{phrases.AND_ANOTHER}.", then)) + say(".", then)
        )
        number = automaton.pause(when(machine.has_odd_number.is_up, say(f" or{phrases.THAT_NUMBER}", ending)) + ending)
        loop = automaton.state()
        loop.otherwise = when(tape.role_is(Role.UNUSABLE), self.say(self._by_unusable, do(tape.advance, go(loop))))
        loop.otherwise += when(tape.role_is(FRAGMENT), do(tape.advance, go(loop)))
        loop.otherwise += when(machine.has_failed.is_up, self.say(self._by_failed, number)) + number
        alone = when(tape.has_ended | machine.has_failed.is_down, say(phrases.THAT_NUMBER, ending))
        return automaton.pause(when(tape.role_is(FRAGMENT), say(f"{phrases.SOME_WORDS}.", then)) + alone + go(loop))
