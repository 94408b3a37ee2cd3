"""A typed number in registers: reading it token by token, saying it, and finding it among a column's numbers.

It is held as 0.DIGITS times ten to an exponent, so two numbers compare by their exponents and then by their digits.
"""

from collections.abc import Iterator, Sequence
from decimal import ROUND_DOWN, Context, Decimal, Inexact
from fractions import Fraction

import numpy as np

from ke_core.models.imprint.compile.automaton import Entry, Table, Transitions, do, go, say, when, when_any
from ke_core.models.imprint.compile.circuit import Copy, Signal, total
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import Content, Register, Test, Writes, fetch, ones, unless
from ke_core.models.imprint.english import numbers

DIGITS, MAX_LENGTH = 10, 15
"""Further digits must be zeros."""
EXPONENTS = range(-7, MAX_LENGTH + 1)
BIAS, LEAST, GREATEST = 8, 0, 31
"""The register holds an exponent plus the bias. Zero has the least, as has any number too small to be typed."""
WHOLE, FRACTION, CLOSED = range(3)


class Numerals:
    def __init__(self, machine: Machine, pieces: dict[str, int]) -> None:
        self._machine, self._automaton, circuit = machine, machine.automaton, machine.circuit
        self._digits = [Register(circuit, f"digit {place}", 10) for place in range(DIGITS)]
        self.length, self._exponent = Register(circuit, "digits", MAX_LENGTH + 1), Register(circuit, "exponent", 32)
        self._stage, self.is_negative = Register(circuit, "stage", 3), Register(circuit, "is negative", 2)
        self._has_a_zero = Register(circuit, "has a zero", 2)
        self.reset = (
            self._holding(Decimal(0)) | self._has_a_zero.set(0) | self._stage.set(WHOLE) | self.is_negative.set(0)
        )
        self.one, self.at_the_point = self._holding(Decimal(1)), self._stage.set(FRACTION)
        self.is_whole = self._stage.equals(WHOLE)
        self.is_unread = self.length.equals(0) | self._stage.equals(WHOLE) | self._has_a_zero.equals(0)
        units = set(machine.entries.ids_of(machine.entries.units))
        multiples = list(self._multiples())
        parts = [*self._typed_digits(pieces), *self._words(), *(entry for entry in multiples if entry.key not in units)]
        self.parts, self.late_multiples = (
            self._automaton.add(
                self._automaton.table(name), [one._replace(writes=one.writes | machine.clauses.advance) for one in own]
            )
            for name, own in [
                ("parts of numbers", parts),
                ("multiples that are units too", [one for one in multiples if one.key in units]),
            ]
        )
        self._figures = self._automaton.table("figures", list("0123456789"), np.arange(10))
        self._by_digit = [self._automaton.key(f"digit {place}", own.bits) for place, own in enumerate(self._digits)]

        self._node, self._goes_right = Register(circuit, "node", machine.keys // 2), circuit.field("goes right")[0]
        self._by_child = self._automaton.key("the child", [self._goes_right, *self._node.bits])
        # A node's digits, then its exponent, whether it was cut short, and its sign.
        self._held = circuit.field("node's number", DIGITS + 3)
        wires = circuit.wire_over(self._held)
        fetch(circuit, self._node.written, list(map(Copy, self._held, wires)))
        *digits, exponent, is_cut, is_negative = wires
        self._node_is_positive = unless(circuit.rectified("node is negative", is_negative))
        typed = [own.number for own in self._digits]
        halves = [_in_sixteens(typed[part]) - _in_sixteens(digits[part]) for part in (slice(5), slice(5, None))]
        differences = [self._exponent.number - exponent, halves[0], halves[1] * 2 - is_cut]
        half = circuit.one * 0.5
        self._signs = [
            (
                unless(circuit.rectified(f"typed is more {n}", own - half)),
                unless(circuit.rectified(f"typed is less {n}", own * -1 - half)),
            )
            for n, own in enumerate(differences)
        ]

    def small(self, value: int) -> Test:
        """The number is this whole one, below 100."""
        figures = [*map(int, str(value)), 0][:2]
        tests = (own.equals(figure) for own, figure in zip(self._digits, figures, strict=False))
        return self._exponent.equals(BIAS + len(str(value))).union(*tests, self.length.equals(len(str(value))))

    def beginning_with(self, exponent: int, figure: int) -> Test:
        return self._exponent.equals(BIAS + exponent) | self._digits[0].equals(figure)

    def say(self, point: str, then: Transitions) -> Transitions:
        automaton, following = self._automaton, then
        for place in reversed(range(MAX_LENGTH)):
            after: Transitions = []
            for exponent in range(place + 2, MAX_LENGTH + 1):
                is_grouped = exponent > 4 and (exponent - place - 1) % 3 == 0
                after += when(self._exponent.equals(BIAS + exponent), say("," * is_grouped, following))
            after += when_any(map(self.length.equals, range(place + 2)), then)
            after += when(self._exponent.equals(BIAS + place + 1), say(point, following)) + following
            if place < DIGITS:
                following = automaton.look_up(self._figures, self._by_digit[place], found=after, otherwise=then)
            else:
                following = say("0", automaton.pause(after))
        small = [
            when(self._exponent.equals(BIAS + n), say(f"0{point}{'0' * -n}", following)) for n in range(EXPONENTS[0], 1)
        ]
        return automaton.pause(
            when(self.length.equals(0), say("0", then)) + [one for own in small for one in own] + following
        )

    def tree(self, table: Table, values: Sequence[Fraction], *held: Content) -> None:
        """Sorted numbers, as a tree to search. The children of node n are 2n and 2n + 1."""
        nodes, spans = np.zeros(len(values), int), [(0, len(values), 1)]
        for first, stop, node in spans:
            if first < stop:
                nodes[middle := (first + stop) // 2] = node
                spans += [(first, middle, 2 * node), (middle + 1, stop, 2 * node + 1)]
        content = {self._held: np.array([_parts_of(value) for value in values], np.int8)} | self._node.held_by(nodes)
        self._automaton.fill(table, [""] * len(values), nodes, content, *held)

    def search(
        self, table: Table, *filters: Writes, less: Transitions, equal: Transitions, more: Transitions
    ) -> Transitions:
        """It ends at a node that is equal to the number or next to it, and goes on by what the number is to that."""
        automaton = self._automaton
        left, right = (
            automaton.state(automaton.opening(table), self._by_child, side, *filters, otherwise=then)
            for side, then in [({}, less), (ones(self._goes_right), more)]
        )

        def by_size(smaller: Transitions, larger: Transitions) -> Transitions:
            options = when(frozenset().union(*(test for pair in self._signs for test in pair)), equal)
            for level in reversed(range(len(self._signs))):
                same = frozenset().union(*(test for pair in self._signs[:level] for test in pair))
                options += when(same | self._signs[level][1], larger) + when(same, smaller)
            return options

        is_positive = self.is_negative.equals(0)
        left.found = when(is_positive | self._node_is_positive, by_size(go(left), go(right))) + when(
            is_positive, go(right)
        )
        left.found += when(self._node_is_positive, go(left)) + by_size(go(right), go(left))
        right.found, start = left.found, do(self._node.set(0), go(right))
        return when(self.length.equals(0), do(self._exponent.set(LEAST) | self.is_negative.set(0), start)) + start

    def _holding(self, value: Decimal) -> Writes:
        _, figures, power = value.as_tuple()
        figures = figures if value else ()
        writes = self.length.set(len(figures)) | self._exponent.set(BIAS + (len(figures) + int(power) if value else 0))
        for register, figure in zip(self._digits, [*figures, *[0] * DIGITS], strict=False):
            writes |= register.set(figure)
        return writes

    def _typed_digits(self, pieces: dict[str, int]) -> Iterator[Entry]:
        yield Entry(pieces["-"], self.is_negative.set(1), self.is_unread, note=("figures", "-"))
        for figure in range(10):
            key, note = pieces[str(figure)], ("figures", str(figure))
            for length in range(MAX_LENGTH if not figure else DIGITS):
                stored = self.length.set(length + 1) | (self._digits[length].set(figure) if length < DIGITS else {})
                if length or figure:
                    guard = self.length.equals(length)
                    yield Entry(key, stored | self._exponent.set(BIAS + length + 1), guard | self.is_whole, note=note)
                    yield Entry(key, stored, guard | self._stage.equals(FRACTION), note=note)
        zero, is_first, note = pieces["0"], self.length.equals(0), ("figures", "0")
        yield Entry(zero, self._has_a_zero.set(1), is_first | self.is_whole, note=note)
        for exponent in range(EXPONENTS[0] + 1, 1):
            guard = is_first | self._stage.equals(FRACTION) | self._exponent.equals(BIAS + exponent)
            yield Entry(zero, self._exponent.set(BIAS + exponent - 1), guard, note=note)

    def _words(self) -> Iterator[Entry]:
        entries = self._machine.entries
        words = entries.numbers | {text: Decimal(text) for text in entries.numeric_texts}
        words |= {word: Decimal(1).scaleb(power) for word, power in numbers.MULTIPLES.items() if len(word) > 2}
        for word, value in words.items():
            if len(value.as_tuple().digits) <= DIGITS:
                yield Entry(
                    entries.id_of(word),
                    self._holding(value) | self._stage.set(CLOSED),
                    self.is_unread,
                    note=("figures", f"{value:f}"),
                )
        yield from (Entry(entries.id_of(ending), {}) for ending in numbers.ORDINAL_ENDINGS)

    def _multiples(self) -> Iterator[Entry]:
        for word, power in numbers.MULTIPLES.items():
            for exponent in range(-2, MAX_LENGTH + 1 - power):
                writes = self._exponent.set(BIAS + exponent + power) | self._stage.set(CLOSED)
                yield Entry(
                    self._machine.entries.id_of(word),
                    writes,
                    self._exponent.equals(BIAS + exponent),
                    1,
                    ("figures", f"e{power}"),
                )


def _in_sixteens(digits: Sequence[Signal]) -> Signal:
    """They compare as in tens, and bf16 holds the weights exactly."""
    return total(digit * 16.0**place for place, digit in enumerate(reversed(digits)))


def _parts_of(value: Fraction) -> list[int]:
    context = Context(DIGITS, ROUND_DOWN)
    cut = context.divide(abs(value.numerator), value.denominator)
    exponent = min(GREATEST, max(LEAST, BIAS + cut.adjusted() + 1)) if value else LEAST
    return [*[*cut.as_tuple().digits, *[0] * DIGITS][:DIGITS], exponent, bool(context.flags[Inexact]), value < 0]
