"""Going through the rows that meet the conditions, in the table's order or in a column's.

The next row has the same first digits of its address as the last one, and then a larger digit. That is a linear test
for each number of shared digits, so they are tried in turn. A row that turns out to be a misfit is passed over.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ke_core.models.imprint.compile.automaton import Transitions, go, in_digits, per_place, when
from ke_core.models.imprint.compile.circuit import Block, Copy, Head, Score, Signal, total
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import BIG, Writes, bits_of, one_hot, ones, together, unless
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.program.catalogue import Column

MAX_STEPS = 600
"""Tokens of a reply, after which a walk gives up. Attention finds the latest register only among 800."""
BEYOND = 64
"""More than any digit."""


class Track(NamedTuple):
    """The rows in one order."""

    address: Block
    """Of the latest row."""
    digits: list[Block]
    """Vetoes of the rows that have each value of each digit."""


class Limits(NamedTuple):
    """What the bounds on a column tell a walk along it."""

    low: Sequence[Signal]
    high: Sequence[Signal]
    """The bits of the first address that is allowed, and of the first one after those."""
    is_outside: Signal
    is_free: Signal


class Way(NamedTuple):
    start: Transitions
    onward: Transitions
    """From the latest row."""


class Walk:
    def __init__(self, machine: Machine, rows: Rows) -> None:
        self._machine, self._rows, self._circuit = machine, rows, machine.circuit
        circuit, addresses = machine.circuit, machine.addresses
        self._by, self._backward = together(circuit, "walk", column=64, backward=2)
        self._trying, self._from_edge = (
            circuit.field("trying", len(addresses.digit_bits)),
            circuit.field("from the edge")[0],
        )
        held = {f"address {n}": bits_of(self._address_of(key), addresses.bits) for n, key in enumerate(addresses.rows)}
        self.tracks = {key: self._track(key, own) for key, own in zip(addresses.rows, rows.hold(**held), strict=True)}
        self._is_past, self._is_bounded = circuit.wire("is past the end")[0], circuit.wire("walk is bounded")[0]
        share, is_counted = circuit.wire("steps: share")[0], machine.reading.is_replying + circuit.start
        circuit.head(Head([Copy(circuit.start, share)], [Score(circuit.one, (circuit.one - is_counted) * -BIG)]))
        self.has_time = unless(circuit.rectified("is tired", (circuit.one * (1 / (MAX_STEPS + 0.5)) - share) * 2.0**20))

    def along(self, column: Column | None, is_backward: bool = False) -> Writes:
        return self._by.set(self._machine.number_of(column) if column else 0) | self._backward.set(is_backward)

    def way(
        self, on_row: Callable[[Transitions], Transitions], ended: Transitions, given_up: Transitions, *filters: Writes
    ) -> Way:
        """`on_row` is given the way onward, and says what follows a row that fits."""
        automaton, rows = self._machine.automaton, self._rows
        found: Transitions = []

        def tries(*mode: Writes) -> Transitions:
            then = automaton.shared(ended)
            for line in self._trying:
                state = automaton.state(
                    automaton.opening(rows.table), rows.search, ones(line), *mode, *filters, otherwise=then
                )
                state.found, then = found, go(state)
            return then

        first = automaton.state(automaton.opening(rows.table), rows.search, *filters, otherwise=ended)
        first.found, onward = found, tries()
        found += when(unless(rows.misfit), on_row(onward))
        found += (
            when(unless(self._is_past) | self.has_time, onward)
            + when(unless(self._is_past), given_up)
            + automaton.shared(ended)
        )
        return Way(automaton.pause(when(unless(self._is_bounded), go(first)) + tries(ones(self._from_edge))), onward)

    def finish(self, limits: dict[Column, Limits]) -> None:
        circuit, addresses, one = self._circuit, self._machine.addresses, self._circuit.one
        backward, from_edge = self._backward.bits[0], self._from_edge
        cursor = circuit.wire("cursor", len(self._trying))
        circuit.neuron(Signal(), self._is_past + self._is_bounded)
        for key, track in self.tracks.items():
            is_walked = one - self._others(key)
            sources: list[tuple[Signal, Sequence[Signal]]] = [(is_walked - from_edge, list(track.address))]
            if key:
                low, high, is_outside, is_free = limits[key]
                sources += [
                    (is_walked + from_edge - one - backward, low),
                    (is_walked + from_edge + backward - one * 2, high),
                ]
                circuit.neuron(is_walked, self._is_past, is_outside)
                circuit.neuron(is_walked - is_free, self._is_bounded)
            for test, bits in sources:
                for digit, wire in zip(addresses.digits(bits), cursor, strict=True):
                    circuit.neuron(test, wire, digit)
        least, room = circuit.wire("least digit", len(cursor)), circuit.wire("room above the digit", len(cursor))
        for level, (digit, here) in enumerate(zip(cursor, self._trying, strict=True)):
            is_shared, above = total(list(self._trying)[level + 1 :]), one * BEYOND - digit
            circuit.neuron(is_shared, least[level], digit)
            circuit.neuron(is_shared, room[level], above)
            # The first address that a bound allows may itself be a row's.
            circuit.neuron(here - backward, least[level], digit + one - from_edge * (level == len(cursor) - 1))
            circuit.neuron(here + backward - one, room[level], above + one)
            for key, track in self.tracks.items():
                unless_walked = self._others(key) * (2 * BEYOND)
                for value, veto in enumerate(track.digits[level]):
                    circuit.neuron(least[level] - one * value - unless_walked, veto)
                    circuit.neuron(room[level] + one * (value - BEYOND) - unless_walked, veto)

    def _others(self, key: Column | None) -> Signal:
        """Zero if the walk is along this order, or else 1 and more."""
        return self._by.differs(self._machine.number_of(key) if key else 0)

    def _address_of(self, key: Column | None) -> np.ndarray:
        """A name that several rows share has the first address of its value."""
        rows, addresses = self._rows, self._machine.addresses
        own = rows.span_of(key, rows.frame[key.name])[0] if key else np.zeros(len(rows.frame), int)
        own[addresses.rows[key]] = addresses.at(key, np.arange(len(addresses.rows[key])))
        return own

    def _track(self, key: Column | None, address: Block) -> Track:
        rows, addresses, circuit, name = self._rows, self._machine.addresses, self._circuit, address.name
        order, digits = addresses.rows[key], []
        for level, (shift, size) in enumerate(zip(addresses.shifts, addresses.digit_bits, strict=True)):
            values = np.full(rows.real, -1)
            values[order] = addresses.at(key, np.arange(len(order))) >> shift & 2**size - 1
            digits.append(rows.vetoes(f"{name}: digit {level}", one_hot(values, values.max(initial=0) + 1)))
        positions, cost = np.zeros(len(rows.frame), int), circuit.wire(f"{name}: position", 3)
        positions[order] = np.arange(len(order))
        rows.content[cost] = in_digits(positions)
        circuit.neuron(rows.searching - self._others(key), per_place(cost), circuit.one - self._backward.bits[0] * 2)
        return Track(address, digits)
