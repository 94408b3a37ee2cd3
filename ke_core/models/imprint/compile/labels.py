"""The column whose label a request has. Where the reader finds no question about a named row, that is the question."""

import numpy as np

from ke_core.models.imprint.compile.automaton import Transitions, do, noting, when
from ke_core.models.imprint.compile.circuit import Copy, Head, Score
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import BIG, Bits, Content, among, bits_of

BITS = 6


class Labels:
    def __init__(self, machine: Machine) -> None:
        self._machine, circuit = machine, machine.circuit
        self._is_label, self._field = circuit.field("is a label"), circuit.field("label of", BITS)
        wires, is_outside = circuit.wire_over(self._field), machine.reading.is_outside * -BIG
        scores = [*among(circuit, self._is_label[0]), Score(circuit.one, is_outside)]
        circuit.head(Head(list(map(Copy, self._field, wires)), scores, "latest"))
        self._column = Bits(circuit, "label of", wires)

    def content(self) -> Content:
        """For the entries."""
        machine, numbers = self._machine, np.zeros(len(self._machine.entries.ids), int)
        for column in reversed(machine.catalogue.facts):
            numbers[machine.entries.ids == machine.entries.id_of(column.label)] = machine.number_of(column)
        return {self._is_label: numbers > 0, self._field: bits_of(numbers, BITS)}

    def asking(self, then: Transitions) -> Transitions:
        machine, options = self._machine, Transitions()
        for column in machine.catalogue.facts:
            asked = noting(do(machine.flags[column].is_asked.rise, then), "ask", column.name)
            options += when(self._column.equals(machine.number_of(column)), asked)
        return options
