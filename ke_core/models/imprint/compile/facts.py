"""The reply about rows that are named: their cells, a description, yes or no to a claim, and which of two wins."""

from functools import partial

import numpy as np

from ke_core.models.imprint.compile.automaton import Transitions, do, go, noting, say, when
from ke_core.models.imprint.compile.circuit import Signal
from ke_core.models.imprint.compile.conditions.bounds import Bounds
from ke_core.models.imprint.compile.echo import Echo
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.names import Names
from ke_core.models.imprint.compile.registers import Latch, Register, Test, unless
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.compile.searches import in_turn
from ke_core.models.imprint.compile.walk import Walk
from ke_core.models.imprint.english import numbers, phrases
from ke_core.models.imprint.program.catalogue import NAME, TABLE, Case, Column
from ke_core.models.imprint.program.roles import Plan, Role
from ke_core.models.imprint.program.voice import Phrase, Voice, as_phrase, columns_in

IN_THE_REQUEST = [Role.NAME, Role.SPELT]
MAX_NAMED = 26


class Facts:
    def __init__(
        self, machine: Machine, rows: Rows, names: Names, walk: Walk, bounds: Bounds, echo: Echo, voice: Voice
    ) -> None:
        self._machine, self._rows, self._names, self._walk, self._automaton = (
            machine,
            rows,
            names,
            walk,
            machine.automaton,
        )
        self._bounds, self._echo, self._voice = bounds, echo, voice
        self._first = Latch(machine.circuit, "first name", rows.name.bits)
        self._is_unmet = Register(machine.circuit, "the row misses a wish", 2)
        self._by_first = self._automaton.key("the first name", self._first.bits)

    def reply(self, closing: Transitions, nameless: Transitions) -> Transitions:
        """The register `count` has the number of names so far, and `quota` is 1 where no further one is meant."""
        machine, automaton, tape, rows = self._machine, self._automaton, self._machine.names, self._rows
        closing = automaton.pause(
            when(self._names.may_go_on | machine.has_wish.is_down, say(phrases.LAST_WORD, closing)) + closing
        )
        of_row, following = automaton.state(), automaton.state()
        is_the_only_one = machine.count.equals(0) | machine.reading.lacks("has a whole name", [Role.NAME])
        unknown = when(is_the_only_one, say(self._voice.declines["name"], automaton.end))
        unknown += say(f" {phrases.OTHER_NAME}", do(tape.advance, go(following)))
        found = noting(do(rows.anchor.save, go(of_row)), "name")
        named = self._names.look_up(found, automaton.pause(unknown), gap=" ")
        is_listed, ending = tape.role_is(Role.LISTED) | machine.means_the_list.is_up, self._winner(closing)
        following.otherwise = when(machine.quota.equals(1), ending) + when(
            self._walk.has_time, tape.at(IN_THE_REQUEST, named) + when(is_listed, named)
        )
        following.otherwise += (
            tape.at(IN_THE_REQUEST, say(phrases.GAVE_UP, closing))
            + when(is_listed, say(phrases.GAVE_UP, closing))
            + ending
        )
        of_row.otherwise = self._row(
            automaton.pause(do(tape.advance, machine.counting(MAX_NAMED, go(following)) + go(following)))
        )
        chosen = tape.at(IN_THE_REQUEST, do(machine.quota.set(0), named)) + when(
            machine.wants_nth.is_up, self._nth(found)
        )
        chosen += when(tape.role_is(Role.SUBJECT), do(machine.quota.set(1), named))
        chosen += when(tape.role_is(Role.LISTED), do(machine.means_the_list.rise | machine.quota.set(0), named))
        chosen += rows.named(self._names.by_the_last, do(machine.quota.set(1), found), nameless)
        return when(self._names.stand_apart, chosen) + say(self._voice.declines["name"], automaton.end)

    def _nth(self, found: Transitions) -> Transitions:
        machine, automaton, tape = self._machine, self._automaton, self._machine.names
        loop, none = automaton.state(), say(phrases.NO_SUCH_PLACE, automaton.end)
        is_last = machine.quota.equals(numbers.LAST)
        passed = automaton.pause(when(tape.role_is(Role.LISTED), go(loop)) + do(machine.quota.set(1), found))
        listed = when(is_last, self._names.look_up(do(tape.advance, passed), none)) + when(
            machine.quota.equals(1), self._names.look_up(found, none)
        )
        loop.otherwise = when(tape.role_is(Role.LISTED), listed + do(tape.advance, machine.spending(go(loop))))
        loop.otherwise += when(tape.has_ended, none) + do(tape.advance, go(loop))
        return go(loop)

    def _row(self, then: Transitions) -> Transitions:
        """Of several rows with this name, the first that meets the conditions is meant."""
        machine, automaton, rows, circuit = self._machine, self._automaton, self._rows, self._machine.circuit
        columns = machine.catalogue.columns

        def tests(column: Column) -> list[Test]:
            flags = machine.flags[column]
            return [
                flags.is_asked.is_up,
                *([flags.is_used.is_up] if column.name != TABLE else []),
                *([machine.has_word.is_up] if column.kind == "text" else []),
            ]

        then = automaton.pause(
            when(machine.has_word.is_up | self._is_unmet.equals(1), say(phrases.NOT_MENTIONED, then)) + then
        )
        description = self._description(then)
        cells = automaton.pause(in_turn(machine, columns, tests, self._fact_of_the_anchor, then))
        has_any = [test for column in columns for test in tests(column)]
        asks_no_cell = frozenset().union(
            *(machine.flags[one].is_asked.is_down for one in columns if one.kind != "text")
        )
        said = automaton.pause(
            when(asks_no_cell, machine.reading.under([Plan.ABOUT], description))
            + [one for test in has_any for one in when(test, cells)]
            + description
        )
        gaps = (rows.is_unknown[column] - machine.flags[column].is_used.down for column in columns)
        is_known = (
            unless(circuit.rectified("a condition's cell is unknown", circuit.one * 0, *gaps))
            | machine.has_word.is_down
        )

        def verdict(text: str, guard: Test) -> Transitions:
            return (
                machine.reading.under([Plan.CLAIM], self._echo.if_all_was_used(when(guard, say(f" {text}", said))))
                + said
            )

        # A text that has a word may deny it, so that gets no verdict.
        broken = rows.named(rows.by_anchor, verdict(phrases.NO, is_known), said)
        # A part of a name, with a word that its row lacks, may be the name of another.
        is_in_doubt = machine.has_word.is_up | machine.names.role_is(Role.SPELT)
        broken = when(is_in_doubt, say(f" {self._voice.declines['name']}", automaton.end)) + broken
        way = self._walk.way(
            lambda _: do(self._is_unmet.set(0), verdict(phrases.YES, machine.has_word.is_down)),
            do(self._is_unmet.set(1), broken),
            rows.named(rows.by_anchor, said, said),
            rows.by_anchor,
        )
        undecided = machine.reading.under(
            [Plan.CLAIM], when(self._is_neither_yes_nor_no(), do(self._is_unmet.set(0), said))
        )
        return undecided + when(machine.has_wish.is_up, way.start) + said

    def _is_neither_yes_nor_no(self) -> Test:
        """So is the row's cell in a yes/no column that a condition is on, as where its namesakes differ."""
        machine, rows = self._machine, self._rows
        columns = [column for column in machine.catalogue.columns if column.kind == "yes_no"]
        are_odd = [~rows.frame[one.name].is_in(["yes", "no"]).fill_null(True) for one in columns]
        held = rows.hold(odd=np.array(are_odd, np.int8).T)[0] if columns else []
        tests = (is_odd - machine.flags[one].is_used.down for one, is_odd in zip(columns, held, strict=True))
        is_odd = machine.circuit.rectified("a yes/no cell is odd", Signal(), *tests)
        return unless(machine.circuit.is_zero("no yes/no cell is odd", is_odd))

    def _fact_of_the_anchor(self, column: Column, then: Transitions) -> Transitions:
        """A row of a table that lacks the column gives that of the row which it names."""
        machine, rows, catalogue = self._machine, self._rows, self._machine.catalogue
        if column.is_ordered:
            is_compared = (
                machine.count.equals(0)
                | machine.order.equals(machine.number_of(column))
                | machine.has_wish.is_down
                | rows.knows(column)
            )
            kept = do(self._first.save | machine.has_anchor.rise, self._bounds.saving(column, "=", "equal", then))
            own = self._fact(column, self._automaton.pause(when(is_compared, kept) + then))
        else:
            own = self._fact(column, then)
        options: Transitions = []
        for title in catalogue.values(catalogue[TABLE]) if catalogue.tables[1:] else []:
            for link in catalogue.links_to(column, title):
                back = rows.named(rows.by_anchor, then, then)
                linked = rows.named(machine.by_entry, self._fact(column, back), self._fact(column, then))
                options += rows.if_cell(catalogue[TABLE], [title], when(rows.has(link), self._fact(link, linked)))
        return self._automaton.shared(options + own)

    def _fact(self, column: Column, then: Transitions) -> Transitions:
        rows, options = self._rows, Transitions()
        if phrase := self._voice.facts.get(column.name):
            is_filled = frozenset().union(
                *(rows.has(self._machine.catalogue[name]) for name in columns_in(phrase) if name != NAME)
            )
            options += when(is_filled, self._saying(phrase, then))

        def sentence(case: Case) -> Transitions:
            said = self._saying(as_phrase(phrases.fact(column, case), column.name), then)
            if not (verdict := phrases.verdict(column, case)):
                return said
            has_had_one = self._machine.reading.under([Plan.CLAIM], when(self._machine.has_wish.is_up, said))
            return has_had_one + say(verdict, said)

        return say(" ", options + rows.by_case(column, sentence) + sentence(Case.EMPTY))

    def _saying(self, phrase: Phrase, then: Transitions) -> Transitions:
        for piece in reversed(phrase):
            if isinstance(piece, str):
                then = say(piece, then)
            elif piece.column == NAME:
                then = self._rows.say_name(then)
            else:
                then = self._rows.say_cell(self._machine.catalogue[piece.column], then, piece.forms)
        return then

    def _description(self, then: Transitions) -> Transitions:
        rows, automaton, (columns, texts) = (
            self._rows,
            self._automaton,
            phrases.described_columns(self._machine.catalogue),
        )
        for column in reversed(texts):
            prose = self._saying(as_phrase(phrases.prose(column), column.name), then)
            then = automaton.pause(when(rows.has(column), prose) + then)
        rest = {stage: say(phrases.ending(stage), then) for stage in phrases.Stage}
        for column in reversed(columns):
            onward = {stage: automaton.shared(own) for stage, own in rest.items()}
            for stage in phrases.Stage:
                rest[stage] = rows.by_case(column, partial(self._describing, column, stage, onward)) + rest[stage]
        return say(" ", rows.say_name(rest[phrases.Stage.NAME]))

    def _describing(
        self, column: Column, stage: phrases.Stage, onward: dict[phrases.Stage, Transitions], case: Case
    ) -> Transitions:
        words, following = phrases.described(phrases.clause(column, case), stage)
        return self._saying(as_phrase(words, column.name), onward[following])

    def _winner(self, then: Transitions) -> Transitions:
        """The first row's cell was kept as a bound, so the second is below it, within it or above it."""
        machine, rows, bounds, options = self._machine, self._rows, self._bounds, Transitions()
        for column in bounds.columns:
            own = when(bounds.is_not_below[column] | bounds.is_not_above[column], say(phrases.tie(column), then))
            for way, loses in [(False, bounds.is_not_below[column]), (True, bounds.is_not_above[column])]:
                verdict = say(phrases.winner(column, way), then)
                names = when(loses, rows.say_name(verdict, self._by_first)) + rows.say_name(verdict)
                own += when(machine.is_descending.equals(way), say(" ", names))
            options += when(machine.order.equals(machine.number_of(column)) | rows.knows(column), own)
        return self._automaton.pause(when(machine.count.equals(2) | machine.has_anchor.is_up, options) + then)
