"""What a corpus's reader has decided, for the compiled program: some choices, and pointers at earlier tokens."""

from collections.abc import Sequence

import numpy as np

from ke_core.models.imprint.compile.automaton import Entry, Table
from ke_core.models.imprint.compile.circuit import Copy, Head, Score, Signal, of_the_reader
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import BIG, Content, among, unless
from ke_core.models.imprint.reader.weights import HEAD_SIZE, ReaderWeights
from ke_core.models.imprint.recorded.script import Pointer

PER_LOGIT = 2.0**-11
"""What a choice gains in the output layer. The best must stay below a veto, and the worst above a fallback."""
SHARPNESS = 2.0**11
"""Of a pointer's attention, so that it copies one token's id and no mixture."""
BARRIER = 2.0**4
"""On each side of the score that bars a token, as far as 16 bits allow. Training never bounds such a token's logit."""
TO_KEY = 2.0**6
"""This factor moves from one side of a score to the other, so that both fit llama.cpp's 16 bits."""


class Decisions:
    """They are made at the token that ends the request's first reading."""

    def __init__(self, machine: Machine, reader: ReaderWeights, pointers: Sequence[Pointer]) -> None:
        self._machine, circuit, automaton, ids = machine, machine.circuit, machine.automaton, machine.reading.id
        at_the_decision = among(circuit, machine.reading.marks[0])
        self._state = circuit.wire("the reader's state", reader.width + 1)
        sources = [*of_the_reader(np.eye(reader.width)), machine.reading.marks[0]]
        circuit.head(
            Head([Copy(one, wire * PER_LOGIT) for one, wire in zip(sources, self._state, strict=True)], at_the_decision)
        )
        self.opens_a_reply, self.takeable = (
            circuit.field("opens an earlier reply"),
            circuit.field("takeable", len(pointers)),
        )
        """Held by the tokens that each pointer may take. That for a yes takes the opening of a reply."""
        self.is_set, self.keys, self.ids = {}, {}, {}
        for number, pointer in enumerate(pointers):
            is_takeable = self.takeable[number]
            if pointer.column and machine.catalogue.columns[pointer.column - 1].kind == "yes_no":
                is_takeable += self.opens_a_reply[0] + machine.reading.marks[0]
            here, kept = (circuit.wire(f"pointer {number}{name}", len(ids) + 1) for name in ("", ", kept"))
            barred = Score(circuit.one * BARRIER, (circuit.one - circuit.start - is_takeable) * (-BIG * BARRIER))
            scores = [barred, *_learnt(reader, number)]
            circuit.head(Head(list(map(Copy, [is_takeable, *ids], here)), scores))
            circuit.head(Head(list(map(Copy, here, kept)), at_the_decision))
            self.is_set[pointer] = unless(circuit.is_zero(f"pointer {number} is not set", kept[0]))
            self.ids[pointer] = list(kept)[1:]
            self.keys[pointer] = automaton.key(f"pointer {number}", self.ids[pointer])

    def choice(self, name: str, entries: Sequence[Entry], readouts: np.ndarray, leanings: np.ndarray) -> Table:
        """Of the entries that fit, the one comes whose readout and leaning give the largest logit."""
        automaton, content = self._machine.automaton, Content({self._state: np.column_stack([readouts, leanings])})
        return automaton.add(automaton.table(name), entries, content)


def _learnt(reader: ReaderWeights, number: int) -> list[Score]:
    """A head's scores fill its pairs of dimensions from the slowest on. The first pair is for the tokens' kind."""
    queries, keys = (of_the_reader(reader.readouts(name)[number]) for name in ("queries", "keys"))
    places = [2 * pair + side for pair in reversed(range(HEAD_SIZE // 2 - 1)) for side in (0, 1)]
    return [
        Score(Signal(), Signal()),
        *(Score(queries[place] * (1 / TO_KEY), keys[place] * (TO_KEY * SHARPNESS)) for place in places),
    ]
