"""The reply to a search, after its conditions: rows, a count, a column's values, a range or an average."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from ke_core.models.imprint.compile.automaton import Transitions, do, go, noting, say, when, when_any
from ke_core.models.imprint.compile.conditions.bounds import Bounds
from ke_core.models.imprint.compile.conditions.terms import Terms
from ke_core.models.imprint.compile.conditions.values import Values
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import Latch, Test, unless
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.compile.walk import Walk, Way
from ke_core.models.imprint.english import numbers, phrases
from ke_core.models.imprint.program.catalogue import Case, Column
from ke_core.models.imprint.program.interpreter import written_average
from ke_core.models.imprint.program.query import MAX_COUNTED, MAX_COUNTED_OFFERS, MAX_LISTED, MAX_OFFERED, MAX_VALUES
from ke_core.models.imprint.program.roles import Plan, Role


def in_turn(
    machine: Machine,
    columns: Iterable[Column],
    tests: Callable[[Column], list[Test]],
    of: Callable[[Column, Transitions], Transitions],
    then: Transitions,
) -> Transitions:
    """What `of` says of each of the columns that meet one of their `tests`."""
    options = then
    for column in reversed(list(columns)):
        options = when_any(tests(column), of(column, machine.automaton.shared(options))) + options
    return options


class Searches:
    def __init__(
        self,
        machine: Machine,
        rows: Rows,
        walk: Walk,
        terms: Terms,
        values: Values,
        bounds: Bounds,
        closing: Transitions,
    ) -> None:
        self._machine, self._rows, self._walk, self._automaton = machine, rows, walk, machine.automaton
        self._terms, self._values, self._bounds = terms, values, bounds
        self._last = Latch(machine.circuit, "last listed", rows.name.bits)
        self._by_last = self._automaton.key("the last listed", self._last.bits)
        gaps = [column for column in machine.catalogue.columns if machine.catalogue.has_gaps(column)]
        noted = in_turn(
            machine,
            gaps,
            lambda one: [machine.flags[one].is_used.is_up],
            lambda one, then: say(phrases.gap(one), then),
            closing,
        )
        self._done = self._automaton.shared(noted)
        self._unfinished, self._none = say(phrases.UNFINISHED, self._done), say(phrases.FOUND_NONE, self._done)
        counts = np.array(list(terms.totals.counts.values()), int)
        self._counts = self._automaton.table(
            "counts",
            list(map(phrases.count, counts)),
            np.arange(len(counts)),
            machine.count.held_by(counts.clip(max=63)),
        )

    def reply(self) -> Transitions:
        machine, automaton, walk, under = self._machine, self._automaton, self._walk, self._machine.reading.under
        listed = automaton.pause(when(machine.wants_nth.is_up, self._nth()) + self._list())
        summary = automaton.pause(
            [
                one
                for column in machine.catalogue.columns
                for one in when(machine.flags[column].is_asked.is_up, self._summary(column))
            ]
            + listed
        )
        findings = automaton.pause(
            under([Plan.COUNT], self._count(MAX_COUNTED, say(".", self._done), self._none))
            + under([Plan.VALUES, Plan.RANGE, Plan.AVERAGE], summary)
            + listed
        )
        findings = when(machine.has_word.is_up, self._with_words(findings)) + findings
        orders: Transitions = []
        for column in self._bounds.columns:
            for way in (False, True):
                is_asked_for = machine.order.equals(machine.number_of(column)) | machine.is_descending.equals(way)
                orders += when(is_asked_for, say(phrases.order(column, way), do(walk.along(column, way), findings)))
        for column in self._bounds.columns:
            orders += when_any(self._bounds.is_bounded(column), do(walk.along(column), findings))
        ordered = automaton.pause(orders + findings)
        other = when(machine.is_likening.is_up, say(phrases.OTHER_THAN, ordered)) + ordered
        return when(machine.has_wish.is_down, say(phrases.NO_WISH, other)) + other

    def _with_words(self, then: Transitions) -> Transitions:
        """Where only the words are in the way, it says so, and goes on without them if any wish is left."""
        waiving = self._terms.waives_words
        kept = do(waiving.set(0), then)
        are_used = (flags.is_used.is_up for flags in self._machine.flags.values())
        rest = when_any(are_used, noting(say(phrases.WITHOUT_WORDS, then), "without words"))
        without = self._walk.way(lambda _: rest + say(phrases.NONE_HAS_THE_WORD, self._automaton.end), kept, kept)
        return self._walk.way(lambda _: then, do(waiving.set(1), without.start), then).start

    def _count(self, most: int, then: Transitions, none: Transitions) -> Transitions:
        """It says the count, and leaves it in its register."""
        machine, automaton = self._machine, self._automaton
        counted = [
            one for n in range(1, most + 1) for one in when(machine.count.equals(n), say(phrases.count(n), then))
        ]
        way = self._walk.way(
            lambda onward: machine.counting(most, onward) + say(phrases.count(most, is_exact=False), then),
            automaton.pause(counted + none),
            self._unfinished,
        )
        return automaton.look_up(self._counts, self._terms.by_group, found=then, otherwise=way.start)

    def _list(self) -> Transitions:
        machine, automaton, walk, done = self._machine, self._automaton, self._walk, self._done
        under, quota = machine.reading.under, machine.quota
        beyond = walk.way(lambda _: say(f".{phrases.THERE_ARE_MORE}", done), say(".", done), say(".", done))
        offering = automaton.state()
        following = when(quota.equals(1), say(phrases.FOUND_LAST, go(offering))) + say(phrases.FOUND_NEXT, go(offering))
        later = walk.way(lambda _: following, say(".", done), say(f".{phrases.GAVE_UP}", done))
        # With an order, what follows is plain without a word about it.
        last = when(machine.has_order.is_up, say(".", done)) + beyond.onward
        offered = (
            when(quota.equals(1), last)
            + when(walk.has_time, machine.spending(later.onward))
            + say(f".{phrases.GAVE_UP}", done)
        )
        offering.otherwise = self._offered(automaton.pause(offered))
        none, no_more = (
            self._way_out(),
            say(phrases.FOUND_NO_MORE, self._rows.say_name(say(phrases.WAS_THE_LAST, done), self._by_last)),
        )

        def finding(lead: str, ended: Transitions, given_up: Transitions) -> Way:
            return walk.way(lambda _: say(lead, go(offering)), ended, given_up)

        first = finding(phrases.FOUND, none, self._unfinished)
        resumed = finding(phrases.ALSO_FOUND, no_more, self._unfinished)

        def counted(size: int) -> Transitions:
            leads = phrases.ALL_OF_THEM, phrases.SOME_OF_THEM
            whole, some = (finding(lead, say(".", done), say(f".{phrases.GAVE_UP}", done)).start for lead in leads)
            few = [one for n in range(1, size + 1) for one in when(machine.count.equals(n), do(quota.set(n), whole))]
            return self._count(MAX_COUNTED_OFFERS, few + do(quota.set(size), some), none)

        onward = automaton.pause(self._after_the_last(resumed.onward, first.start))
        usual = under([Plan.MORE], do(quota.set(MAX_LISTED), onward)) + under([Plan.ANOTHER], do(quota.set(1), onward))
        in_order = under([Plan.LIST], do(quota.set(MAX_LISTED), first.start)) + do(quota.set(1), first.start)
        usual += (
            when(machine.has_order.is_up, in_order) + under([Plan.LIST], counted(MAX_LISTED)) + counted(MAX_OFFERED)
        )
        return when(quota.equals(0), usual) + under([Plan.ANOTHER, Plan.MORE], onward) + first.start

    def _way_out(self) -> Transitions:
        """None fits. It searches again without each wish in turn, and names the first that was in the way."""
        machine, columns = self._machine, phrases.to_be_waived(self._machine.catalogue.columns)
        following = self._automaton.state()
        is_waived = {column: machine.waived.equals(machine.number_of(column)) for column in columns}
        found = [
            one for column in columns for one in when(is_waived[column], say(phrases.would_fit(column), self._done))
        ]
        way = self._walk.way(lambda _: found + self._done, go(following), self._done)
        rest = self._done
        for column in reversed(columns):
            following.otherwise += when(is_waived[column], self._automaton.shared(rest))
            waiving = machine.waived.set(machine.number_of(column)) | self._walk.along(None)
            rest = when(machine.flags[column].is_used.is_up, do(waiving, way.start)) + rest
        return say(phrases.FOUND_NONE, self._automaton.shared(rest))

    def _after_the_last(self, onward: Transitions, anew: Transitions) -> Transitions:
        """It finds the row with which the last list ended."""
        machine, automaton, rows, tape = self._machine, self._automaton, self._rows, self._machine.names
        by_tape, loop = automaton.key("the listed token", tape.id), automaton.state()
        fits = when(unless(rows.misfit), onward) + anew
        # In the table's order, the rows of one name are together, and the list goes on after them all.
        forward = automaton.pause(
            when(unless(rows.misfit), do(self._walk.along(None), automaton.pause(onward)))
            + do(self._walk.along(None), anew)
        )
        last = automaton.look_up(
            rows.table,
            rows.by_name,
            rows.search,
            self._walk.along(None, True),
            found=forward,
            otherwise=do(self._walk.along(None), anew),
        )
        in_order = automaton.look_up(rows.table, rows.by_name, rows.search, found=fits, otherwise=anew)
        is_ordered = [
            machine.has_order.is_up,
            *(test for column in self._bounds.columns for test in self._bounds.is_bounded(column)),
        ]
        passed = do(
            tape.advance | self._last.save,
            automaton.pause(
                when(tape.role_is(Role.LISTED), go(loop)) + noting(when_any(is_ordered, in_order) + last, "after")
            ),
        )
        loop.otherwise = when(tape.role_is(Role.LISTED), rows.named(by_tape, passed, do(tape.advance, go(loop))))
        loop.otherwise += when(tape.has_ended, anew) + do(tape.advance, go(loop))
        return go(loop)

    def _nth(self) -> Transitions:
        """The register `count` keeps the place that was asked for, while `quota` is spent."""
        machine, automaton, done = self._machine, self._automaton, self._done
        places, offered = range(1, MAX_COUNTED + 1), self._offered(say(".", done))
        found = automaton.pause(
            [one for n in places for one in when(machine.count.equals(n), say(phrases.place(n), offered))]
        )
        too_few = automaton.pause(
            [one for n in places for one in when(machine.count.equals(n), say(phrases.too_few(n), done))]
        )
        way = self._walk.way(lambda onward: machine.spending(onward) + found, too_few, self._unfinished)
        asked = [one for n in places for one in when(machine.quota.equals(n), do(machine.count.set(n), way.start))]
        return automaton.pause(asked + say(phrases.NO_LAST, done))

    def _offered(self, then: Transitions) -> Transitions:
        """Its name, with its price, the cells that were asked for and those that were compared."""
        machine, rows, closed = self._machine, self._rows, say(phrases.LAST_CELL, then)

        def tests(column: Column) -> list[Test]:
            flags = machine.flags[column]
            return [flags.is_asked.is_up, *([flags.is_used.is_up] if column.is_ordered else [])]

        def cell(column: Column, then: Transitions, case: Case) -> Transitions:
            before, after = phrases.cell(column, case, column is price)
            return say(before, rows.say_cell(column, say(after, then)))

        first, later, price = then, closed, phrases.price_of(machine.catalogue.columns)
        for column in reversed(machine.catalogue.columns):
            onward = machine.automaton.shared(later) if column.is_ordered else later
            filled = rows.by_case(column, partial(cell, column, onward)) if column.is_ordered else []
            options = filled * (column is price) + when_any(tests(column), filled + cell(column, onward, Case.EMPTY))
            first, later = (
                say(lead, options) + own for lead, own in [(phrases.FIRST_CELL, first), (phrases.NEXT_CELL, later)]
            )
        return rows.say_name(first)

    def _summary(self, column: Column) -> Transitions:
        machine, done = self._machine, self._done
        if column.is_ordered:
            return do(machine.flags[column].is_used.rise, self._span(column))
        if not column.is_typed:
            return say(phrases.no_values(column), done)
        values = machine.catalogue.values(column).to_list()
        listed = phrases.FOUND_NEXT.join(values[:MAX_VALUES]) + phrases.AND_OTHERS * (len(values) > MAX_VALUES)
        every = when(
            machine.has_wish.is_down, say(f"{phrases.values(column)}{listed}.", done) if values else self._none
        )
        if column not in self._values.columns:
            return every + say(phrases.no_values(column), done)
        # Each value that has been said is avoided from then on.
        saying = self._automaton.state()
        others = say(f"{phrases.AND_OTHERS}.", done)
        later = self._walk.way(
            lambda _: machine.counting(MAX_VALUES, say(phrases.FOUND_NEXT, go(saying))) + others,
            say(".", done),
            say(f".{phrases.GAVE_UP}", done),
        )
        filters = (
            machine.by_entry,
            machine.in_that_column,
            self._terms.committing,
            machine.column.set(machine.number_of(column)),
        )
        saying.otherwise = self._rows.say_cell(
            column,
            self._automaton.look_up(self._terms.tables[False], *filters, found=later.onward, otherwise=later.onward),
        )
        first = self._walk.way(
            lambda _: do(machine.count.set(1), say(phrases.values(column), go(saying))), self._none, self._unfinished
        )
        return every + do(machine.flags[column].is_used.rise, first.start)

    def _span(self, column: Column) -> Transitions:
        machine, rows, walk, terms, done = self._machine, self._rows, self._walk, self._terms, self._done
        before, between = phrases.span(column)
        ending = machine.reading.under([Plan.AVERAGE], say(f".{phrases.NO_AVERAGE}", done)) + say(".", done)
        highest = walk.way(lambda _: say(between, rows.say_cell(column, ending)), self._unfinished, self._unfinished)
        lowest = walk.way(
            lambda _: say(before, rows.say_cell(column, do(walk.along(column, True), highest.start))),
            self._none,
            self._unfinished,
        )
        span = do(walk.along(column), lowest.start)
        if not (averages := terms.totals.averages.get(column.name)) or numbers.is_time(column):
            return span
        texts = [f"{phrases.average(column)}{written_average(mean, column)}." for mean in averages.values()]
        table = self._automaton.table(
            f"averages of {column.name}", texts, np.array([terms.groups[group] for group in averages])
        )
        return (
            machine.reading.under(
                [Plan.AVERAGE], self._automaton.look_up(table, terms.by_group, found=done, otherwise=span)
            )
            + span
        )
