"""The program of a corpus: any table's, and before it a lookup and the reader's choice among the replies that fit."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from ke_core.models.imprint.compile.automaton import NEVER_WRITTEN, Entry, Table, Tokens, Transitions, say, when
from ke_core.models.imprint.compile.registers import Content, Register, Test
from ke_core.models.imprint.compile.table_program import TableProgram
from ke_core.models.imprint.program.catalogue import Catalogue
from ke_core.models.imprint.program.query import MAX_COUNTED
from ke_core.models.imprint.program.voice import Voice
from ke_core.models.imprint.reader.weights import ReaderWeights
from ke_core.models.imprint.recorded import history
from ke_core.models.imprint.recorded.finding import Finding
from ke_core.models.imprint.recorded.lesson import USUAL
from ke_core.models.imprint.recorded.pointers import Decisions
from ke_core.models.imprint.recorded.quoting import Quotes
from ke_core.models.imprint.recorded.script import NAME, OUTCOMES, Blank, Script, Wording
from ke_core.models.imprint.recorded.senses import Senses, extras_for


class RecordedProgram(TableProgram):
    EARLIER_TURNS = history.EARLIER_TURNS

    def __init__(
        self, catalogue: Catalogue, voice: Voice, reader: ReaderWeights, script: Script, leanings: Mapping[str, float]
    ) -> None:
        self._reader, self._script, self._leanings = reader, script, leanings
        super().__init__(catalogue, voice, reader, extras_for(catalogue, script, voice.synonyms))

    def content_of_entries(self) -> Content:
        takeable = self._senses.features[:, [pointer.column for pointer in self._script.pointers]]
        return super().content_of_entries() | self._finding.content() | {self._decisions.takeable: takeable}

    def further_features(self) -> np.ndarray:
        return self._senses.features

    def marks(self) -> list[tuple[str, Tokens]]:
        looks = self._reader.looks(np.array([[*history.MARKS.values()]]).T, np.zeros((len(history.MARKS), 0)))
        content: Content = {self._automaton.never: NEVER_WRITTEN}
        content |= {self._decisions.opens_a_reply: np.array([0, 1])} if self._finding.has_traits else {}
        openings = ("openings", Tokens(list(history.MARKS), content, looks))
        return [openings, *([("quoted", self._quotes.marks())] if self._script.quotes else [])]

    def chat_template(self) -> str:
        return history.chat_template(self._script.quotes)

    def _opened(self, usual: Transitions) -> Transitions:
        machine, automaton, script = self.machine, self._automaton, self._script
        self._senses = Senses(machine.catalogue, self.entries, script)
        self._decisions = Decisions(machine, self._reader, script.pointers)
        self._finding = Finding(self, self._decisions, self._senses, script)
        if script.quotes:
            self._quotes = Quotes(machine)
        self._counts = cache(self._table_of_counts)
        route, readouts = Register(machine.circuit, "route", len(script.lookups) + 1), self._reader.readouts("routes")
        entries = [Entry(0, route.set(number)) for number in range(len(readouts))]
        routes = self._decisions.choice("routes", entries, readouts, np.zeros(len(readouts)))
        found, looking = when(route.equals(USUAL), automaton.shared(usual)), self._finding.looking(self._replies())
        found += [one for n, own in enumerate(looking, USUAL + 1) for one in when(route.equals(n), own)]
        return automaton.look_up(routes, found=found, otherwise=automaton.shared(usual))

    def _replies(self) -> Transitions:
        automaton, wordings, finding = self._automaton, self._script.wordings, self._finding
        chosen = Register(self.machine.circuit, "wording", len(wordings))
        fitting = [
            (number, finding.situation_of(table, outcome))
            for number, wording in enumerate(wordings)
            for table in finding.tables
            for outcome in OUTCOMES
            if wording.may_follow(table, outcome)
        ]
        entries = [Entry(key, chosen.set(number), self._needs(wordings[number])) for number, key in fitting]
        numbers = [number for number, _ in fitting]
        leanings = np.array([sum(map(self._leaning, wording.blanks)) for wording in wordings])
        table = self._decisions.choice(
            "wordings", entries, self._reader.readouts("wordings")[numbers], leanings[numbers]
        )
        said = [one for n, wording in enumerate(wordings) for one in when(chosen.equals(n), self._said(wording))]
        lacking = say(self._voice.declines["subject"], automaton.stop)
        return automaton.look_up(table, finding.by_situation, found=said, otherwise=lacking)

    def _leaning(self, blank: Blank) -> float:
        kind = blank.source if blank.source not in ("first", "second") else "cell" if blank.column else "name"
        return self._leanings.get(kind, 0)

    def _needs(self, wording: Wording) -> Test:
        """Of the second row's cells and of a count, the reader must learn when there are none."""
        needs: Test = frozenset()
        if wording.order != NAME:
            needs |= self.machine.flags[self._senses.columns[wording.order]].is_used.is_up
        for blank in wording.blanks:
            if blank.source == "wish":
                needs |= self._decisions.is_set[blank.pointer]
            elif blank.source == "quote":
                needs |= self._quotes.exist
            elif blank.source == "first" and blank.column != NAME:
                needs |= self.rows.has(self._senses.columns[blank.column])
        return needs

    def _said(self, wording: Wording) -> Transitions:
        rest, pieces = self._automaton.stop, wording.pieces
        seconds = [n for n, piece in enumerate(pieces) if isinstance(piece, Blank) and piece.source == "second"]
        for place, piece in reversed(list(enumerate(pieces))):
            if isinstance(piece, Blank):
                rest = self._filled(piece, rest)
            else:  # An echo has its own space.
                precedes_an_echo = any(
                    isinstance(one, Blank) and one.source == "wish" for one in pieces[place + 1 :][:1]
                )
                rest = say(piece.rstrip() if precedes_an_echo else piece, rest)
            if [place] == seconds[:1]:
                rest = self._finding.way(rest).onward
        return rest

    def _filled(self, blank: Blank, then: Transitions) -> Transitions:
        if blank.source == "wish":
            return self.echo.say(self._decisions.keys[blank.pointer], then)
        if blank.source == "quote":
            return self._quotes.say(blank.column, then)
        if blank.source == "count":
            return self._count(then)
        return (
            self.rows.say_name(then)
            if blank.column == NAME
            else self.rows.say_cell(self._senses.columns[blank.column], then)
        )

    def _count(self, then: Transitions) -> Transitions:
        """After counting row by row, it finds the first row again."""
        machine, automaton, again = self.machine, self._automaton, self._finding.way(then).start
        counted = [one for n in range(MAX_COUNTED + 1) for one in when(machine.count.equals(n), say(str(n), again))]
        many = say("many", again)
        way = self.walk.way(lambda onward: machine.counting(MAX_COUNTED, onward) + many, automaton.pause(counted), many)
        return automaton.look_up(self._counts(), self.terms.by_group, found=then, otherwise=way.start)

    def _table_of_counts(self) -> Table:
        counts = self.terms.totals.counts.values()
        return self._automaton.table("bare counts", list(map(str, counts)), np.arange(len(counts)))
