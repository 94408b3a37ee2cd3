"""The clauses that have a number: a bound, how many rows to show, and a place in an order."""

from collections.abc import Iterator

import numpy as np

from ke_core.models.imprint.compile.automaton import Entry, Table, Transitions, do, go, noting, when
from ke_core.models.imprint.compile.conditions.bounds import RELATIONS, Bounds
from ke_core.models.imprint.compile.machine import NO_COLUMN, Machine
from ke_core.models.imprint.compile.numerals import MAX_LENGTH, Numerals
from ke_core.models.imprint.compile.registers import Register, Writes
from ke_core.models.imprint.english import numbers
from ke_core.models.imprint.english.column_words import topic_of
from ke_core.models.imprint.program import roles
from ke_core.models.imprint.program.catalogue import Column
from ke_core.models.imprint.program.query import MAX_ASKED_FOR, MAX_COUNTED
from ke_core.models.imprint.program.roles import Role

TOP, NTH = len(RELATIONS), len(RELATIONS) + 1
NO_UNIT = 0


class NumberClauses:
    def __init__(
        self, machine: Machine, bounds: Bounds, numerals: Numerals, after_a_bound: Transitions, then: Transitions
    ) -> None:
        self._machine, self._bounds, self._numerals, self._automaton = machine, bounds, numerals, machine.automaton
        self._tape, self._then, self._after_a_bound = machine.clauses, then, after_a_bound
        self._fresh = machine.column.set(NO_COLUMN) | bounds.scale.set(NO_UNIT)
        self._usual, self._usual_scale = (
            Register(machine.circuit, "column of ranges", 64),
            Register(machine.circuit, "scale of ranges", 32),
        )
        """What a range names only at its end."""
        scales = [
            (column, n, word)
            for column in _price_first(bounds.columns)
            for n, scale in enumerate(bounds.scales_of(column), 1)
            for word in scale.words
        ]
        # A unit goes first to the columns whose own it is.
        entries = [
            Entry(
                machine.entries.id_of(word),
                bounds.scale.set(n),
                rank=place + len(scales) * (n > 1),
                note=("unit", word),
            )
            for place, (_, n, word) in enumerate(scales)
        ]
        columns = np.array([machine.number_of(column) for column, _, _ in scales], int)
        self._units = self._automaton.add(self._automaton.table("units"), entries, machine.of_column(columns))

    def by_role(self) -> dict[Role, Transitions]:
        machine, bounds, start = self._machine, self._bounds, self._reading()
        relations = {role: RELATIONS.index(sign) for role, sign in roles.RELATIONS.items()} | {
            Role.TOP: TOP,
            Role.NTH: NTH,
        }
        by_role = {
            role: noting(do(bounds.relation.set(n) | self._numerals.reset, start), "number")
            for role, n in relations.items()
        }
        onward = do(self._tape.advance | self._fresh, self._then)
        scales = [one for n in range(17) for one in when(bounds.scale.equals(n), do(self._usual_scale.set(n), onward))]
        kept = self._automaton.pause(scales)
        found = machine.by_column(bounds.columns, lambda column: do(self._usual.set(machine.number_of(column)), kept))
        word = self._automaton.look_up(machine.ordered_words, machine.by_token, found=found, otherwise=onward)
        return by_role | {
            Role.OF_NUMBERS: self._automaton.look_up(self._units, machine.by_token, found=found, otherwise=word)
        }

    def _reading(self) -> Transitions:
        machine, numerals, automaton, tape = self._machine, self._numerals, self._automaton, self._tape
        loop, skipping = automaton.state(), automaton.state()
        onward, past = do(tape.advance, go(loop)), do(tape.advance, go(skipping))
        failed = do(machine.has_odd_number.rise | self._fresh, self._then)
        skipping.otherwise = tape.at([Role.PART, Role.POINT, Role.OF_PREVIOUS], past) + failed
        options: Transitions = []

        def part(table: Table, *filters: Writes, otherwise: Transitions, is_read: bool = False) -> Transitions:
            state = automaton.state(automaton.opening(table), machine.by_token, *filters, otherwise=otherwise)
            state.found = options if is_read else onward
            return go(state)

        word = part(machine.words_after_a_number, otherwise=when(tape.role_is(Role.OF_PREVIOUS), onward) + past)
        late = part(numerals.late_multiples, otherwise=word, is_read=True)
        unit = part(self._units, otherwise=late)
        # After a currency, "m" is a million. Alone, it is a metre if the table has those.
        unless_typed = when(self._bounds.scale.equals(NO_UNIT), unit) + part(
            numerals.late_multiples, otherwise=unit, is_read=True
        )
        first = part(
            numerals.parts, otherwise=part(self._units, machine.in_that_column, otherwise=unless_typed), is_read=True
        )
        point = when(numerals.is_whole, noting(do(numerals.at_the_point, onward), "figures", ".")) + past
        options += when(tape.role_is(Role.PART), first) + when(tape.role_is(Role.POINT), point)
        options += when(tape.role_is(Role.OF_PREVIOUS), self._hint(onward)) + self._read(failed)
        loop.otherwise = options
        return first

    def _hint(self, onward: Transitions) -> Transitions:
        """A word that follows a number with a unit counts only if its column has that unit too."""
        machine, automaton, bounds = self._machine, self._automaton, self._bounds
        unit = automaton.look_up(self._units, machine.by_token, found=onward, otherwise=onward)
        options = when(
            bounds.scale.equals(NO_UNIT),
            automaton.look_up(machine.words_after_a_number, machine.by_token, found=onward, otherwise=unit),
        )
        for column in bounds.columns:
            if kin := [
                other for other in bounds.columns if other is not column and _units_of(other) == _units_of(column)
            ]:
                back = do(machine.column.set(machine.number_of(column)), onward)
                found = machine.by_column(kin, lambda _: onward) + back
                options += when(
                    machine.column_is(column),
                    automaton.look_up(machine.words_after_a_number, machine.by_token, found=found, otherwise=onward),
                )
        return options + onward

    def _read(self, failed: Transitions) -> Transitions:
        machine, numerals, automaton, bounds = self._machine, self._numerals, self._automaton, self._bounds
        done = do(self._fresh, self._then)

        def quota(most: int, name: str, writes: Writes) -> Transitions:
            sizes = {n: min(n, most) for n in range(1, 100 if name == "top" else most + 1)} | (
                {numbers.LAST: numbers.LAST} if name == "nth" else {}
            )
            return automaton.pause(
                [
                    one
                    for n, size in sizes.items()
                    for one in when(
                        numerals.small(n), noting(do(machine.quota.set(size) | writes, done), name, str(size))
                    )
                ]
                + failed
            )

        # The second number of a range keeps the column and the unit of the first.
        after = automaton.pause(
            when(self._tape.role_is(Role.THROUGH), self._after_a_bound) + do(self._fresh, self._after_a_bound)
        )
        stated = automaton.pause(bounds.typed(after, failed) + failed)
        scaled = when(bounds.scale.equals(NO_UNIT), do(bounds.scale.set(1), stated)) + stated
        known = machine.by_column(bounds.columns, lambda _: scaled)
        usual = [
            one
            for column in bounds.columns
            for n in range(len(bounds.scales_of(column)) + 1)
            for one in when(
                self._usual.equals(machine.number_of(column)) | self._usual_scale.equals(n),
                self._taking(column, max(1, n), stated),
            )
        ]
        by_size = [
            one
            for exponent, figure, column in self._likeliest()
            for one in when(numerals.beginning_with(exponent, figure), self._taking(column, 1, stated))
        ]
        bound = automaton.pause(known + usual + by_size + failed)
        options = when(bounds.relation.equals(TOP), quota(MAX_ASKED_FOR, "top", {})) + when(
            bounds.relation.equals(NTH), quota(MAX_COUNTED, "nth", machine.wants_nth.rise)
        )
        # "Under an hour" has a unit and no figure.
        lone_unit = when(numerals.is_unread | bounds.scale.equals(NO_UNIT), failed) + when(
            numerals.is_unread, noting(do(numerals.one, bound), "figures", "1")
        )
        return options + lone_unit + bound

    def _taking(self, column: Column, scale: int, then: Transitions) -> Transitions:
        return do(self._machine.column.set(self._machine.number_of(column)) | self._bounds.scale.set(scale), then)

    def _likeliest(self) -> Iterator[tuple[int, int, Column]]:
        """For a number that names no column, by its exponent and first digit: the price, or a bare number near it."""
        columns = self._bounds.columns
        ranges = {
            one: [float(numbers.as_typed(end)) for end in self._machine.addresses.numbers[one][[0, -1]].tolist()]
            for one in columns
        }
        for exponent in range(MAX_LENGTH):
            for figure in range(1, 10):
                low, high = (own * 10.0 ** (exponent - 1) for own in (figure, figure + 1))
                inside = [one for one, (least, most) in ranges.items() if low <= most and high > least]
                near = inside or [one for one, (least, most) in ranges.items() if low <= 3 * most and high > least / 3]
                years = (
                    [one for one in inside if one.kind == "date" or topic_of(one.label) == "date"]
                    if 1000 <= low < 3000
                    else []
                )
                prices = [one for one in near if topic_of(one.label) == "price"]
                lone = [one for one in (near if columns[1:] else columns) if not (near[1:] or one.unit)]
                if chosen := prices or years or lone:
                    yield exponent, figure, chosen[0]


def _price_first(columns: list[Column]) -> list[Column]:
    return sorted(columns, key=lambda column: topic_of(column.label) != "price")


def _units_of(column: Column) -> list[list[str]]:
    return [scale.words for scale in numbers.scales_of(column)]
