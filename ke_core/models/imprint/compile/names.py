"""Finding the row that a request names: by its entry, or by the letters of a name that is misspelt or cut short."""

import numpy as np
import polars as pl

from ke_core.models.imprint.compile.automaton import Transitions, do, say, when
from ke_core.models.imprint.compile.circuit import Copy, Head, Score, Signal, total
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import BIG, Content, Test, among, bits_of, unless
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.compile.spelling import Spelling
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.words import PLAIN
from ke_core.models.imprint.program.roles import Feature, Role

MEANINGFUL = [Feature.VALUE, Feature.PART, Feature.COLUMN, Feature.UNIT, Feature.NOUN]


class Names:
    def __init__(self, machine: Machine, rows: Rows) -> None:
        self._machine, self._rows, self._automaton, circuit = machine, rows, machine.automaton, machine.circuit
        self._by_tape = self._automaton.key("the named token", machine.names.id)
        self._is_a_name, last = circuit.field("is a name"), circuit.wire("the last name", len(machine.reading.id))
        circuit.head(Head(list(map(Copy, machine.reading.id, last)), among(circuit, self._is_a_name[0]), "latest"))
        self.by_the_last = self._automaton.key("the last name", last)
        """Whatever its role. The reader may overlook a name that is made of plain words."""
        self.is_one_read = unless(circuit.is_zero("no name is read", total(last)))
        self._words = circuit.field("begins a word, a stray one, may be in a name, is a noun", 4)
        reading, one, is_spelt = machine.reading, circuit.one, machine.reading.is_spelt
        unused = reading.roles[Role.UNUSABLE], self._words[2] + reading.roles[Role.NONE] - one
        is_loose = circuit.rectified("is loose", *(own - is_spelt - reading.is_outside for own in unused))
        own = reading.roles[Role.NAME], is_spelt, is_loose - self._words[3]
        before = circuit.wire("follows a name, a spelling, a loose word", 3)
        circuit.head(Head(list(map(Copy, own, before)), prefers="previous"))

        def beside_a_spelling(name: str, kind: int) -> Signal:
            touches = circuit.rectified(name, before[kind] + is_spelt - one, before[1] + own[kind] - one)
            return reading.anywhere(f"{name}, anywhere", touches)

        self.stand_apart = unless(beside_a_spelling("a name touches a spelling", 0))
        """No row's name is part of a longer one that is spelt, as Red is of "Big Red Bus"."""
        self._spelling = Spelling(machine, rows, is_loose, beside_a_spelling("a loose word touches a spelling", 2))
        self.may_go_on = self._ends_in_a_stray_word(before[0])
        several = rows.shorts["several"]
        choices = several.drop_nulls().unique(maintain_order=True)
        numbers = several.replace_strict(
            choices, np.arange(1, len(choices) + 1), default=0, return_dtype=pl.Int64
        ).to_numpy()
        held = np.concatenate([np.zeros(len(rows.frame) - len(several), int), numbers])
        (choice,) = rows.hold(choice=bits_of(held, max(1, len(choices).bit_length())))
        self._is_clear = unless(circuit.rectified("fits several names", total(choice)))
        self._by_choice = self._automaton.key("the choice", choice)
        self._choices = self._automaton.table(
            "choices", [f"{text}?" for text in choices], np.arange(1, len(choices) + 1)
        )

    def content_of(self, texts: list[bytes], features: np.ndarray) -> Content:
        """For the tokens that text is read as."""
        begins = np.array([text[:1] == b" " and text[1:2].isalnum() for text in texts])
        goes_on = np.array([text.isalnum() for text in texts])
        is_telling = np.array([text[1:].decode(errors="replace") not in PLAIN for text in texts])
        is_stray, is_a_noun = begins & is_telling & ~features[:, MEANINGFUL].any(1), features[:, Feature.NOUN]
        words = np.stack([begins, is_stray, is_stray | goes_on | is_a_noun, is_a_noun], 1)
        return {self._is_a_name: features[:, Feature.NAME], self._words: words} | self._spelling.content_of(texts)

    def look_up(self, found: Transitions, unknown: Transitions, gap: str = "") -> Transitions:
        """The whole row of the name at which the tape stands. `gap` precedes a question which one is meant."""
        rows, automaton = self._rows, self._automaton
        asking = automaton.look_up(self._choices, self._by_choice, found=automaton.end, otherwise=automaton.end)
        near = when(self._is_clear, rows.named(rows.by_name, found, unknown)) + say(gap + phrases.WHICH_ONE, asking)
        spelt = automaton.look_up(rows.table, self._spelling.as_marked, found=near, otherwise=automaton.pause(unknown))
        # The reader may mark too little of a name, so it is tried first with all the words that have no other use.
        wholly = do(self._machine.is_named_by_all.rise, automaton.pause(near))
        spelt = automaton.look_up(rows.table, self._spelling.with_loose_words, found=wholly, otherwise=spelt)
        return when(self._machine.names.role_is(Role.SPELT), spelt) + rows.named(self._by_tape, found, unknown)

    def _ends_in_a_stray_word(self, follows: Signal) -> Test:
        """The request ends with a name and one more word, which may make it another name, as in "Chai Latte"."""
        circuit, reading = self._machine.circuit, self._machine.reading
        last = circuit.wire("ends after a name")[0]
        is_stray = circuit.rectified("strays", follows + self._words[1] + reading.roles[Role.NONE] - circuit.one * 2)
        scores = [*among(circuit, self._words[0]), Score(circuit.one, reading.is_outside * -BIG)]
        circuit.head(Head([Copy(is_stray, last)], scores, "latest"))
        return unless(circuit.is_zero("ends otherwise", last))
