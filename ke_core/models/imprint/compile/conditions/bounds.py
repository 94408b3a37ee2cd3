"""Bounds on an ordered column, by a typed number or by another row's cell.

They are kept as two addresses. The first digits of those rule most rows out, and the rest are found to be misfits.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from ke_core.models.imprint.compile.automaton import Transitions, do, noting, say, when, when_any
from ke_core.models.imprint.compile.circuit import number
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.numerals import Numerals
from ke_core.models.imprint.compile.registers import NEVER, Latch, Register, Test, Writes, ones, unless
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.compile.walk import Limits, Walk
from ke_core.models.imprint.english import numbers, phrases
from ke_core.models.imprint.program.catalogue import Column

RELATIONS = ["<", "<=", ">", ">=", "="]
LOW, HIGH = range(2)
SIDES = {"<": [HIGH], "<=": [HIGH], ">": [LOW], ">=": [LOW], "=": [LOW, HIGH]}
MAX_SCALES = 16


class Bounds:
    def __init__(self, machine: Machine, rows: Rows, walk: Walk, numerals: Numerals) -> None:
        self._machine, self._rows, self._numerals, circuit = machine, rows, numerals, machine.circuit
        self.columns = [column for column in machine.catalogue.columns if column.is_ordered]
        self.relation, self.scale = Register(circuit, "relation", 8), Register(circuit, "scale", MAX_SCALES + 1)
        """The scale is 0 where no unit was typed, or else one more than its number."""
        self._takes_the_end, edge = circuit.field("takes the end")[0], circuit.wire("edge", machine.addresses.bits)
        for start, end, bit in zip(machine.start.bits, machine.end.bits, edge, strict=True):
            circuit.neuron(start - self._takes_the_end, bit)
            circuit.neuron(end + self._takes_the_end - circuit.one, bit)
        # A latch begins as zero, so the upper limit is kept as its complement.
        sources = [list(edge), [circuit.one - circuit.start - bit for bit in edge]]
        self._limits = {
            one: [Latch(circuit, f"limit {n} of {one.name}", own) for n, own in enumerate(sources)]
            for one in self.columns
        }
        self._is_set = {column: [next(machine.raised), next(machine.raised)] for column in self.columns}
        self._trees = machine.automaton.table("numbers")
        self.is_not_below, self.is_not_above = dict[Column, Test](), dict[Column, Test]()
        """Where the latest row is to a column's limits."""
        self.limits = {column: self._compile(column, walk) for column in self.columns}

    def is_bounded(self, column: Column) -> list[Test]:
        return [flag.is_up for flag in self._is_set[column]]

    def typed(self, then: Transitions, failed: Transitions) -> Transitions:
        """After the number has been read, and the registers have its column, its scale and its relation."""
        machine, numerals, automaton = self._machine, self._numerals, self._machine.automaton
        search = automaton.pause(self._search(then))

        def by_scale(column: Column, of: Callable[[numbers.Scale], Transitions]) -> Transitions:
            return [
                one
                for n, scale in enumerate(self.scales_of(column), 1)
                for one in when(self.scale.equals(n), of(scale))
            ]

        def with_unit(column: Column) -> Transitions:
            return by_scale(column, lambda scale: say(scale.after, _after(column, [numerals.small(1)], search)))

        units = automaton.pause(machine.by_column(self.columns, with_unit))
        figures = {
            is_time: numerals.say(":" if is_time else ".", units) for is_time in set(map(numbers.is_time, self.columns))
        }

        def stated(column: Column, relation: str) -> Transitions:
            digits, lead = figures[numbers.is_time(column)], phrases.bound(column, relation)
            signed = by_scale(
                column,
                lambda scale: (
                    when(numerals.is_negative.equals(1), say(f"-{scale.before}", digits)) + say(scale.before, digits)
                ),
            )
            is_free = frozenset().union(*(self._is_set[column][side].is_down for side in SIDES[relation]))
            used = noting(
                do(self.setting(column, relation), machine.stating(lead, automaton.pause(signed), search)),
                "bound",
                column.name,
                relation,
            )
            is_new, lasts = machine.is_old.is_down, machine.flags[column].is_replaced.is_down
            return when(is_free | is_new, used) + when(is_new, failed) + when(is_free | lasts, used) + then

        def of_column(column: Column) -> Transitions:
            return automaton.pause(
                [one for n, sign in enumerate(RELATIONS) for one in when(self.relation.equals(n), stated(column, sign))]
            )

        return machine.by_column(self.columns, of_column)

    def relative(self, column: Column, relation: str, then: Transitions) -> Transitions:
        """By the cell of the latest row. It has no options if that is unknown, or if this side has a bound already."""
        machine = self._machine
        saved = self.saving(column, relation, "equal", then)
        said = self._rows.say_cell(column, _after(column, self._rows.is_among(column, ["1"]), saved))
        is_free = frozenset().union(*(self._is_set[column][side].is_down for side in SIDES[relation]))
        stated = noting(machine.stating(phrases.bound(column, relation), said, said), "relative", column.name, relation)
        return when(
            is_free | self._rows.knows(column),
            do(self.setting(column, relation) | machine.flags[column].is_replaced.rise, stated),
        )

    def saving(self, column: Column, relation: str, outcome: str, then: Transitions) -> Transitions:
        """The span is that of a number to which the bound's is `less`, `equal` or `more`."""
        for side in SIDES[relation]:
            is_after = outcome == "more" or (outcome == "equal" and (side == LOW) == ("=" not in relation))
            then = do(
                self._limits[column][side].save | (ones(self._takes_the_end) if is_after else {}),
                self._machine.automaton.pause(then),
            )
        return then

    def scales_of(self, column: Column) -> list[numbers.Scale]:
        return numbers.scales_of(column)[:MAX_SCALES]

    def setting(self, column: Column, relation: str) -> Writes:
        writes = dict(self._machine.flags[column].is_used.rise)
        for side in SIDES[relation]:
            writes |= self._is_set[column][side].rise
        return writes

    def _search(self, then: Transitions) -> Transitions:
        def saved(outcome: str) -> Transitions:
            def of_column(column: Column) -> Transitions:
                return [
                    one
                    for n, sign in enumerate(RELATIONS)
                    for one in when(self.relation.equals(n), self.saving(column, sign, outcome, then))
                ]

            return self._machine.automaton.pause(self._machine.by_column(self.columns, of_column))

        return self._numerals.search(
            self._trees, self._machine.in_that_column, less=saved("less"), equal=saved("equal"), more=saved("more")
        )

    def _compile(self, column: Column, walk: Walk) -> Limits:
        machine, circuit, rows, addresses = self._machine, self._machine.circuit, self._rows, self._machine.addresses
        one, track, (lows, highs) = circuit.one, walk.tracks[column], self._limits[column]
        values = np.unique(addresses.numbers[column])
        start, end = addresses.span(column, addresses.numbers[column], values)
        typed = [Fraction(numbers.as_typed(value)) for value in values.tolist()]
        for n, scale in enumerate(self.scales_of(column), 1):
            held = (
                machine.of_column(machine.number_of(column)),
                self.scale.matched_by(np.array([n])),
                machine.start.held_by(start),
                machine.end.held_by(end),
            )
            self._numerals.tree(self._trees, [value / scale.size for value in typed], *held)

        high_bits = [one - bit for bit in highs.bits]
        low, high, own, half = lows.number, number(high_bits), number(track.address), one * 0.5
        below, above = (
            circuit.rectified(f"{name} {column.name}", test)
            for name, test in [("below", low - own - half), ("above", own - high + half)]
        )
        is_free = circuit.rectified(
            f"{column.name} is free", self._is_set[column][LOW].down + self._is_set[column][HIGH].down - one
        )
        circuit.neuron(below + above - (is_free + machine.is_waived(column)) * NEVER, rows.misfit)
        self.is_not_below[column], self.is_not_above[column] = unless(below), unless(above)
        bucket, size = 2.0**addresses.low_bits, 2.0 ** addresses.shifts[1]
        base = addresses.digits(lows.bits)[0] * bucket
        is_wide = circuit.rectified(f"{column.name} spans buckets", high - base - one * bucket - half)
        ranges = [(veto, one * (value * bucket), bucket, one * 0) for value, veto in enumerate(track.digits[0])]
        ranges += [
            (veto, base + one * (value * size), size, is_wide * (2 * NEVER))
            for value, veto in enumerate(track.digits[1])
        ]
        for veto, first, length, unless_narrow in ranges:
            off = unless_narrow + machine.is_waived(column) * (2 * NEVER)
            circuit.neuron(low - first - one * length + half - off, veto, rows.searching)
            circuit.neuron(first - high + half - off, veto, rows.searching)
        return Limits(lows.bits, high_bits, below + above, is_free)


def _after(column: Column, is_one: list[Test], then: Transitions) -> Transitions:
    single, several = (phrases.after(column, own) for own in (True, False))
    return when_any(is_one if single != several else [], say(single, then)) + say(several, then)
