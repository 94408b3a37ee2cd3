"""Finding the row that a request names: by its entry, or by the letters of a name that is misspelt or cut short."""

import numpy as np
import polars as pl

from ke_core.models.imprint.compile.automaton import FALLBACK, Transitions, say, when
from ke_core.models.imprint.compile.circuit import Copy, Head, Score, Signal, total
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import BIG, Bits, Content, Test, among, bits_of, in_terms, ones, unless
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.english import letters, phrases
from ke_core.models.imprint.english.names import TELLS_SIBLINGS_APART
from ke_core.models.imprint.english.words import PLAIN
from ke_core.models.imprint.program.catalogue import KEY, NAME
from ke_core.models.imprint.program.roles import Feature, Role

SCALE = 2.0**-18
"""Of a squared distance between codes, in the output layer. It keeps the longest name's far below a veto."""
MAX_TOKENS, CROWDED = 24, 2000
LETTER_BITS = 5
MEANINGFUL = [Feature.VALUE, Feature.PART, Feature.COLUMN, Feature.UNIT, Feature.NOUN]
SQUARED_SLIPS = [24.5, 21.5]
"""The squared distances of any one slip, and of a letter too many or too few."""


class Names:
    def __init__(self, machine: Machine, rows: Rows) -> None:
        self._machine, self._rows, self._automaton, circuit = machine, rows, machine.automaton, machine.circuit
        self._by_tape = self._automaton.key("the named token", machine.names.id)
        self._code, self._edges = circuit.field("letters", letters.SIZE), circuit.field("edge letters", 2 * LETTER_BITS)
        self._spelling = circuit.field("spelling")[0]
        self._compile_distances(self._pairs_across_tokens())
        self._is_a_name, last = circuit.field("is a name"), circuit.wire("the last name", len(machine.reading.id))
        circuit.head(Head(list(map(Copy, machine.reading.id, last)), among(circuit, self._is_a_name[0]), "latest"))
        self.by_the_last = self._automaton.key("the last name", last)
        """Whatever its role. The reader may overlook a name that is made of plain words."""
        self._words = circuit.field("begins a word, and a stray one", 2)
        self.may_go_on = self._ends_in_a_stray_word()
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
        codes = letters.codes_of(texts)
        codes[[text == b" " for text in texts], letters.WORDS] = letters.WORD_WEIGHT  # A digit follows it.
        edges = (bits_of(letters.edge_letters(texts, end) + 1, LETTER_BITS) for end in (0, -1))
        begins = np.array([text[:1] == b" " and text[1:2].isalnum() for text in texts])
        is_telling = np.array([text[1:].decode(errors="replace") not in PLAIN for text in texts])
        is_stray = begins & is_telling & ~features[:, MEANINGFUL].any(1)
        words: Content = {self._is_a_name: features[:, Feature.NAME], self._words: np.stack([begins, is_stray], 1)}
        return words | {self._code: codes, self._edges: np.hstack(list(edges))}

    def look_up(self, found: Transitions, unknown: Transitions, gap: str = "") -> Transitions:
        """The whole row of the name at which the tape stands. `gap` precedes a question which one is meant."""
        rows, automaton = self._rows, self._automaton
        asking = automaton.look_up(self._choices, self._by_choice, found=automaton.end, otherwise=automaton.end)
        near = when(self._is_clear, rows.named(rows.by_name, found, unknown)) + say(gap + phrases.WHICH_ONE, asking)
        spelt = automaton.look_up(rows.table, ones(self._spelling), found=near, otherwise=automaton.pause(unknown))
        return when(self._machine.names.role_is(Role.SPELT), spelt) + rows.named(self._by_tape, found, unknown)

    def _ends_in_a_stray_word(self) -> Test:
        """The request ends with a name and one more word, which may make it another name, as in "Chai Latte"."""
        circuit, reading = self._machine.circuit, self._machine.reading
        follows, last = (circuit.wire(name)[0] for name in ("follows a name", "ends after a name"))
        circuit.head(Head([Copy(reading.roles[Role.NAME], follows)], prefers="previous"))
        is_stray = circuit.rectified("strays", follows + self._words[1] + reading.roles[Role.NONE] - circuit.one * 2)
        scores = [*among(circuit, self._words[0]), Score(circuit.one, reading.is_outside * -BIG)]
        circuit.head(Head([Copy(is_stray, last)], scores, "latest"))
        return unless(circuit.is_zero("ends otherwise", last))

    def _pairs_across_tokens(self) -> list[Signal]:
        circuit, edges = self._machine.circuit, list(self._edges)
        before, pairs = (
            circuit.wire("last letter before", LETTER_BITS),
            circuit.wire("pairs across tokens", letters.PAIRS),
        )
        circuit.head(Head(list(map(Copy, edges[LETTER_BITS:], before)), prefers="previous"))
        last, first = Bits(circuit, "last letter", before), Bits(circuit, "first letter", edges[:LETTER_BITS])
        offset = letters.LETTERS + letters.DIGITS
        for one, other in np.ndindex(letters.PAIR_PLACES.shape):
            test = circuit.one - last.differs(one + 1) - first.differs(other + 1)
            circuit.neuron(
                test, pairs[int(letters.PAIR_PLACES[one, other]) - offset] * float(letters.PAIR_SIGNS[one, other])
            )
        return [*[Signal()] * offset, *pairs, Signal(), Signal()]

    def _compile_distances(self, pairs: list[Signal]) -> None:
        """A row's logit is its tolerance less its squared distance from the typed code, over the number of tokens."""
        machine, rows, circuit, one = self._machine, self._rows, self._machine.circuit, self._machine.circuit.one
        mean, share = circuit.wire_over(self._code), circuit.wire("letters: share")
        circuit.scoring.add(mean)
        is_spelt = machine.reading.roles[Role.SPELT] + machine.reading.roles[Role.SPELLING]
        scores = [Score(one, (one - circuit.start - is_spelt) * -BIG), Score(one - self._spelling, circuit.start * BIG)]
        copies = [Copy(own + pair, wire * (2 * SCALE)) for own, pair, wire in zip(self._code, pairs, mean, strict=True)]
        circuit.head(Head([Copy(circuit.start, share[0] * SCALE), *copies], scores))
        square, cost = circuit.wire("letters: square")[0], circuit.wire("letters: cost")[0]
        for wire in (wire * sign for wire in mean for sign in (1 / SCALE, -1 / SCALE)):
            circuit.neuron(wire, square * 0.25, wire)
        # The sum's square is the mean's, times the square of the count. Each step adds it once more.
        for count in range(MAX_TOKENS + 1):
            step = (one * (1 / (count + 0.5)) - share[0] * (1 / SCALE)) * 2.0**11
            circuit.neuron(step, cost * SCALE, square)
            circuit.neuron(step - one, cost * -SCALE, square)
        circuit.neuron(self._spelling, cost * FALLBACK)

        named = len(rows.frame) - len(rows.shorts)
        keys = pl.concat([rows.frame[KEY].head(named), rows.shorts["short"].alias(KEY)])
        codes, is_name = letters.codes_of(letters.bytes_of_keys(keys)), np.arange(len(keys)) < named
        tolerances = letters.tolerances(keys, codes, is_name, rows.real > CROWDED)
        has_siblings = rows.frame[NAME].str.contains(TELLS_SIBLINGS_APART).fill_null(False).to_numpy()
        tolerances = np.select([tolerances > 10, tolerances > 9], SQUARED_SLIPS, tolerances)
        tolerances = np.where(has_siblings, np.minimum(tolerances, 1.5), tolerances)
        margins = tolerances - np.square(codes, dtype=np.int64).sum(1)
        # Outside a spelling, the head rests on the start and the share is 1. A gate keeps that from the rows.
        gated = circuit.wire("letters: gated share", 3)
        circuit.neuron(self._spelling, total(gated), share[0])
        rows.content |= {self._code: codes, gated: in_terms(margins, 3), circuit.blocks["letters: cost"]: -1.0}
        rows.rule_out("is a namesake", is_name & ~rows.is_whole, self._spelling)
