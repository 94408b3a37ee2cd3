"""Finding a row by the letters of a name that is misspelt or cut short."""

import numpy as np
import polars as pl

from ke_core.models.imprint.compile.automaton import FALLBACK
from ke_core.models.imprint.compile.circuit import Copy, Head, Score, Signal, total
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import BIG, Bits, Content, bits_of, in_terms, ones
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.english import letters
from ke_core.models.imprint.english.names import TELLS_SIBLINGS_APART
from ke_core.models.imprint.program.catalogue import KEY, NAME

SCALE = 2.0**-18
"""Of a squared distance between codes, in the output layer. It keeps the longest name's far below a veto."""
MAX_TOKENS, CROWDED = 24, 2000
LETTER_BITS = 5


class Spelling:
    def __init__(self, machine: Machine, rows: Rows, is_loose: Signal, is_cut_off: Signal) -> None:
        """A token `is_loose` if it has no other use. The name `is_cut_off` if such a word stands right beside it."""
        self._machine, self._rows, circuit = machine, rows, machine.circuit
        self._code, self._edges = circuit.field("letters", letters.SIZE), circuit.field("edge letters", 2 * LETTER_BITS)
        self._spelling, self._widely = circuit.field("spelling, and widely", 2)
        self.as_marked, self.with_loose_words = ones(self._spelling), ones(self._spelling, self._widely)
        """Filters that let the nearest row come, if it is near enough."""
        self._compile_distances(self._pairs_across_tokens(), is_loose, is_cut_off)

    def content_of(self, texts: list[bytes]) -> Content:
        codes = letters.codes_of(texts)
        codes[[text == b" " for text in texts], letters.WORDS] = letters.WORD_WEIGHT  # A digit follows it.
        edges = (bits_of(letters.edge_letters(texts, end) + 1, LETTER_BITS) for end in (0, -1))
        return {self._code: codes, self._edges: np.hstack(list(edges))}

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

    def _compile_distances(self, pairs: list[Signal], is_loose: Signal, is_cut_off: Signal) -> None:
        """A row's logit is its tolerance less its squared distance from the typed code, over the number of tokens."""
        machine, rows, circuit, one = self._machine, self._rows, self._machine.circuit, self._machine.circuit.one
        mean, share = circuit.wire_over(self._code), circuit.wire("letters: share")
        circuit.scoring.add(mean)
        is_other = one - circuit.start - machine.reading.is_spelt
        scores = [Score(one - self._widely, is_other * -BIG), Score(self._widely, (is_other - is_loose) * -BIG)]
        scores.append(Score(one - self._spelling, circuit.start * BIG))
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
        circuit.neuron(step, cost * SCALE * 2**10, square)  # More tokens than it can count are no name.

        named = len(rows.frame) - len(rows.shorts)
        keys = pl.concat([rows.frame[KEY].head(named), rows.shorts["short"].alias(KEY)])
        codes, is_name = letters.codes_of(letters.bytes_of_keys(keys)), np.arange(len(keys)) < named
        tolerances = letters.tolerances(keys, codes, is_name, rows.real > CROWDED)
        has_siblings = rows.frame[NAME].str.contains(TELLS_SIBLINGS_APART).fill_null(False).to_numpy()
        tolerances = np.where(has_siblings, np.minimum(tolerances, letters.NO_SLIP), tolerances)
        margins = tolerances - np.square(codes, dtype=np.int64).sum(1)
        # Outside a spelling, the head rests on the start and the share is 1. A gate keeps that from the rows.
        gated = circuit.wire("letters: gated share", 3)
        circuit.neuron(self._spelling, total(gated), share[0])
        rows.content |= {self._code: codes, gated: in_terms(margins, 3), circuit.blocks["letters: cost"]: -1.0}
        rows.rule_out("is a namesake", is_name & ~rows.is_whole, self._spelling)
        rows.rule_out(
            "is a short form", ~is_name, self._spelling - self._widely - circuit.is_zero("is apart", is_cut_off)
        )
