"""Going through a request's clauses, and then through those that it keeps from the last search."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ke_core.models.imprint.compile.automaton import Transitions, do, go, noting, say, when
from ke_core.models.imprint.compile.conditions.bounds import Bounds
from ke_core.models.imprint.compile.conditions.parts import Parts
from ke_core.models.imprint.compile.conditions.terms import Terms
from ke_core.models.imprint.compile.conditions.values import Values
from ke_core.models.imprint.compile.machine import NO_COLUMN, Machine, Sense
from ke_core.models.imprint.compile.names import Names
from ke_core.models.imprint.compile.number_clauses import NumberClauses
from ke_core.models.imprint.compile.numerals import Numerals
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.column_words import OF_PEOPLE, topic_of
from ke_core.models.imprint.program.catalogue import Column
from ke_core.models.imprint.program.roles import Plan, Role


class Clauses:
    def __init__(
        self,
        machine: Machine,
        rows: Rows,
        names: Names,
        terms: Terms,
        values: Values,
        parts: Parts,
        bounds: Bounds,
        numerals: Numerals,
    ) -> None:
        self._machine, self._rows, self._names, self._automaton, self._tape = (
            machine,
            rows,
            names,
            machine.automaton,
            machine.clauses,
        )
        self._terms, self._values, self._parts, self._bounds = terms, values, parts, bounds
        self._loop = machine.automaton.state()
        self.start = go(self._loop)
        self._forget = machine.column.set(NO_COLUMN) | machine.sense.set(Sense.PLAIN)
        self._next = do(self._tape.advance | self._forget, self.start)
        self._numbers = NumberClauses(
            machine, bounds, numerals, do(values.no_alternative | terms.no_group, self.start), self.start
        )

    def finish(self, then: Transitions) -> None:
        machine, tape, reading, automaton = self._machine, self._tape, self._machine.reading, self._automaton
        skip, columns = do(tape.advance, self.start), machine.catalogue.columns
        onward = do(machine.is_old.rise, self._next)
        keeping = reading.under([Plan.ANOTHER, Plan.MORE, Plan.AGAIN], onward) + reading.under(
            map(Plan, range(Plan.FACT)), when(reading.keeps_wishes, onward)
        )
        asking = automaton.pause(machine.by_column(columns, self._asking) + self._next)
        dropping = machine.by_column(columns, lambda column: do(machine.flags[column].is_replaced.rise, self._next))
        # The plan to find a like row has taken its column already.
        is_taken = machine.by_column(columns, lambda one: when(machine.flags[one].is_used.is_up, self._next))
        alike = reading.under([Plan.LIKE], is_taken) + self.same(columns, self._next) + self._failed
        by_role = {
            Role.HISTORY: automaton.pause(keeping + then),
            Role.IS: self._term(True),
            Role.NOT: self._term(False),
            Role.ASK: self._with_column(asking, self._by_a_term(asking)),
            Role.ANY: self._with_column(dropping + self._next, self._by_a_term(automaton.pause(dropping + self._next))),
            Role.OF_NEXT: automaton.look_up(machine.column_words, machine.by_token, found=skip, otherwise=skip),
            Role.LOWEST: self._ordering(False),
            Role.HIGHEST: self._ordering(True),
            Role.LESS: self._comparing(False),
            Role.MORE: self._comparing(True),
            Role.SAME: self._with_column(self._anchored(automaton.pause(alike)), self._failed),
            **self._numbers.by_role(),
        }
        by_role |= dict.fromkeys([Role.BACK, Role.VIA, Role.VIA_BACK], self._with_column(self._failed, self._failed))
        is_old = machine.is_old.is_up
        options = when(tape.has_ended | tape.is_within_reach, then) + when(
            tape.has_ended, say(f" {phrases.TOO_MUCH}", automaton.end)
        )
        # A request for the same of another row takes only the earlier questions, and a search takes all but those.
        options += when(
            is_old,
            reading.under([Plan.AGAIN], when(tape.role_is(Role.ASK), by_role[Role.ASK]) + skip)
            + when(tape.role_is(Role.ASK), skip),
        )
        self._loop.otherwise = (
            options + [one for role, own in by_role.items() for one in when(tape.role_is(role), own)] + skip
        )

    def same(self, columns: list[Column], then: Transitions) -> Transitions:
        """As the latest row has it in the column of the register. It has no option for a cell that is unknown."""
        machine, rows = self._machine, self._rows
        after = do(self._values.no_alternative | self._terms.no_group | machine.is_likening.rise, then)

        def of_column(column: Column) -> Transitions:
            if column.is_ordered:
                return self._bounds.relative(column, "=", after)
            return when(rows.knows(column), self._values.same(column, after)) if column in self._values.columns else []

        return machine.by_column(columns, of_column)

    @cached_property
    def _failed(self) -> Transitions:
        return self._machine.failing(self._automaton.pause(self._next))

    def _with_column(self, found: Transitions, otherwise: Transitions, is_ordered: bool = False) -> Transitions:
        machine = self._machine
        table = machine.ordered_words if is_ordered else machine.column_words
        return self._automaton.look_up(table, machine.by_token, machine.item.save, found=found, otherwise=otherwise)

    def _by_a_term(self, then: Transitions) -> Transitions:
        """A value may stand for its column."""
        found = when(self._machine.column_is(None), self._failed) + then
        return self._automaton.look_up(
            self._terms.tables[True], self._machine.by_item, self._terms.peeking, found=found, otherwise=self._failed
        )

    def _asking(self, column: Column) -> Transitions:
        return noting(
            do(self._machine.flags[column].is_asked.rise | self._machine.has_asked.rise, self._next), "ask", column.name
        )

    def _term(self, is_wanted: bool) -> Transitions:
        machine, automaton, tape, terms = self._machine, self._automaton, self._tape, self._terms
        # The column stays as a loose hint, for the next of several alternatives.
        then = self.start
        kinds = machine.by_column(self._values.columns, lambda column: self._values.clause(column, is_wanted, then))
        kinds += machine.by_column(self._parts.columns, lambda column: self._parts.clause(column, is_wanted, then))
        found = automaton.pause(kinds + self._parts.clause(None, is_wanted, then))
        failed = machine.failing(do(self._forget, self.start))
        # "Does it have a website?" asks for that column.
        unknown = (
            when(
                machine.is_silent.is_up,
                automaton.look_up(machine.column_words, machine.by_item, found=self._asked_instead(), otherwise=failed),
            )
            + failed
        )

        def anywhere(rivals: list[Column]) -> Transitions:
            refused = machine.by_column(rivals, lambda _: failed)
            return automaton.look_up(terms.tables[is_wanted], machine.by_item, found=refused + found, otherwise=unknown)

        strict = [one for column, rivals in self._rivals() for one in when(machine.column_is(column), anywhere(rivals))]
        elsewhere = when(machine.sense.equals(Sense.PLAIN), strict) + anywhere([])
        peek = automaton.look_up(
            terms.tables[is_wanted],
            machine.by_item,
            machine.in_that_column,
            terms.peeking,
            found=found,
            otherwise=elsewhere,
        )
        hinted = automaton.look_up(
            machine.column_words, machine.by_token, found=do(tape.advance, peek), otherwise=do(tape.advance, peek)
        )
        return do(
            machine.item.save,
            automaton.pause(do(tape.advance, automaton.pause(when(tape.role_is(Role.OF_PREVIOUS), hinted) + peek))),
        )

    def _asked_instead(self) -> Transitions:
        machine = self._machine
        return machine.by_column(
            machine.catalogue.columns,
            lambda one: noting(
                do(machine.flags[one].is_asked.rise | machine.has_asked.rise | self._forget, self.start),
                "ask",
                one.name,
            ),
        )

    def _rivals(self) -> Iterator[tuple[Column, list[Column]]]:
        """An actor is no answer to a request for a director, so a value of one is never taken for the other's."""
        ids = {column: self._machine.entries.ids_of(values) for column, values in self._machine.entries.values.items()}
        for column, own in ids.items():
            are_people = [other for other in ids if {topic_of(column.label), topic_of(other.label)} <= OF_PEOPLE]
            if rivals := [
                other
                for other in ids
                if other is not column and (other in are_people or np.isin(own, ids[other]).sum() > 1)
            ]:
                yield column, rivals

    def _order(self, is_descending: bool) -> Transitions:
        machine = self._machine

        def of_column(column: Column, is_descending: bool) -> Transitions:
            writes = (
                machine.order.set(machine.number_of(column))
                | machine.is_descending.set(is_descending)
                | machine.has_order.rise
            )
            ordered = do(writes | machine.flags[column].is_used.rise | self._terms.no_group, self._next)
            # Of "best rated", either word will do. Two columns cannot both decide the order.
            is_the_same = when(machine.order.equals(machine.number_of(column)), self._next)
            fresh = when(
                machine.has_order.is_down, noting(ordered, "order", column.name, "descending" if is_descending else "")
            )
            return (
                when(machine.is_old.is_up | machine.flags[column].is_replaced.is_up, self._next) + fresh + is_the_same
            )

        inverse = when(
            machine.sense.equals(Sense.INVERSE),
            machine.by_column(self._bounds.columns, lambda one: of_column(one, not is_descending)),
        )
        options = inverse + machine.by_column(self._bounds.columns, lambda one: of_column(one, is_descending))
        return self._automaton.pause(options + when(machine.is_old.is_up, self._next) + self._failed)

    def _ordering(self, is_descending: bool) -> Transitions:
        return self._with_column(self._order(is_descending), self._failed, is_ordered=True)

    def _comparing(self, is_more: bool) -> Transitions:
        """With no row to compare with, "cheaper" is an order. So it is in a question about two named rows."""
        machine, after = self._machine, do(self._values.no_alternative | self._terms.no_group, self._next)

        def by(is_more: bool) -> Transitions:
            return machine.by_column(
                self._bounds.columns, lambda column: self._bounds.relative(column, ">" if is_more else "<", after)
            )

        compared = self._automaton.pause(
            when(machine.sense.equals(Sense.INVERSE), by(not is_more)) + by(is_more) + self._failed
        )
        order = self._order(is_more)
        found = when(machine.names.has_ended, order) + when(machine.is_silent.is_up, order) + self._anchored(compared)
        return self._with_column(found, self._failed, is_ordered=True)

    def _anchored(self, then: Transitions) -> Transitions:
        """The row that is named, or else the one that was spoken of last."""
        machine = self._machine
        found = noting(do(self._rows.anchor.save | machine.has_anchor.rise, then), "name")
        return when(machine.is_silent.is_up, self._failed) + self._names.look_up(found, self._failed, gap=" ")
