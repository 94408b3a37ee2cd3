"""The column whose label a request has. Where the reader finds no question about a named row, that is the question."""

from collections.abc import Sequence

import numpy as np

from ke_core.models.imprint.compile.automaton import Transitions, do, noting, when
from ke_core.models.imprint.compile.circuit import Copy, Head, Score, Signal
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import BIG, Bits, Content, Test, among, bits_of
from ke_core.models.imprint.program.catalogue import Column

BITS = 6


class ColumnOfAToken:
    """That of the request's last token which has one, and at which `counts` is 1."""

    def __init__(self, machine: Machine, name: str, counts: Signal) -> None:
        self._machine, circuit = machine, machine.circuit
        self._has_one, self._field = circuit.field(f"{name}: has a column"), circuit.field(f"{name}: column", BITS)
        wires, is_outside = circuit.wire_over(self._field), machine.reading.is_outside * -BIG
        is_chosen = circuit.rectified(f"{name}: counts", self._has_one[0] + counts - circuit.one)
        scores = [*among(circuit, is_chosen), Score(circuit.one, is_outside)]
        circuit.head(Head(list(map(Copy, self._field, wires)), scores, "latest"))
        self._column = Bits(circuit, name, wires)

    def content(self, words: Sequence[tuple[list[str], Column | None]], where: np.ndarray | bool = True) -> Content:
        """For the entries. A word of several columns goes to the first."""
        machine, entries = self._machine, self._machine.entries
        of_ids = np.zeros(entries.last_id + 1, int)
        for texts, column in reversed(words):
            of_ids[entries.ids_of(texts)] = machine.number_of(column)
        numbers = of_ids[entries.ids] * where
        return {self._has_one: numbers > 0, self._field: bits_of(numbers, BITS)}

    def equals(self, column: Column | None) -> Test:
        return self._column.equals(self._machine.number_of(column))


class Labels:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._column = machine, ColumnOfAToken(machine, "label", machine.circuit.one)

    def content(self) -> Content:
        return self._column.content([([column.label], column) for column in self._machine.catalogue.facts])

    def asking(self, then: Transitions) -> Transitions:
        machine, options = self._machine, Transitions()
        for column in machine.catalogue.facts:
            asked = noting(do(machine.flags[column].is_asked.rise, then), "ask", column.name)
            options += when(self._column.equals(column), asked)
        return options
