"""What a request may want or avoid, as tokens. One is looked up once to learn its column, and again to count.

Each kind of condition gives its terms the content by which they rule rows out.
"""

from collections.abc import Sequence

import numpy as np

from ke_core.models.imprint.compile.automaton import Entry, Table, Transitions, do
from ke_core.models.imprint.compile.circuit import Block, Copy, Head, Score, Signal
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import BIG, MANY, Content, Register, Writes, among, ones, together
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.program.catalogue import Column
from ke_core.models.imprint.program.totals import Group, Totals

MAX_AVOIDED = 5000
"""A column's rarer values can only be wanted."""
OTHER_TERM = 0


class Terms:
    def __init__(self, machine: Machine, rows: Rows) -> None:
        self._machine, self._rows, self._automaton = machine, rows, machine.automaton
        circuit, automaton = machine.circuit, machine.automaton
        self.tables = {True: automaton.table("wanted terms"), False: automaton.table("avoided terms")}
        self.is_term, self._counts = circuit.field("is a term"), Register(circuit, "terms count", 2)
        self.counts, self._is_a_word = self._counts.bits[0], circuit.field("is a word")
        self.waives_words = Register(circuit, "waives words", 2)
        self.peeking, self.committing = self._counts.set(0), self._counts.set(1)
        self.totals = Totals(machine.catalogue)
        self._numbers = {
            value: n for n, value in enumerate(sorted({v for group in self.totals.counts for v in group}), 1)
        }
        self.text = Register(circuit, "text of the term", max(map(len, rows.texts.values()), default=0) + 2)
        self.by_text = automaton.key("the term's text", self.text.bits)
        self._number = Register(circuit, "term", len(self._numbers) + 1)
        self.groups: dict[Group, int] = {group: number for number, group in enumerate(self.totals.counts)}
        (self._group,) = together(circuit, "group", number=len(self.groups) + 1)
        self.by_group, self.no_group = automaton.key("the group", self._group.bits), self._group.set(len(self.groups))
        """What a condition holds after which no count or average is known beforehand."""
        steps = [
            (self.groups[group - {value}], self._numbers[value], n)
            for group, n in self.groups.items()
            for value in group
        ]
        parents, terms, children = np.array(steps, int).reshape(-1, 3).T
        held = self._number.matched_by(terms), self._group.held_by(children)
        self._subgroups = automaton.table("subgroups", [""] * len(steps), parents, *held)

    def add(
        self,
        column: Column | None,
        texts: Sequence[str],
        uses: np.ndarray,
        is_wanted: bool,
        content: Content,
        typed: Sequence[str] = (),
    ) -> None:
        """A text that several columns have is taken as of the one where most rows have it. Words have no `uses`.

        The texts may be `typed` as other words.
        """
        machine, name = self._machine, column.name if column else ""
        numbers = np.array([self._numbers.get((name, text), OTHER_TERM) * is_wanted for text in texts], int)
        places = np.arange(1, len(texts) + 1) if column else np.zeros(len(texts), int)
        held = (
            {self.is_term: 1.0, self._is_a_word: float(not column)}
            | self.text.held_by(places)
            | self._number.held_by(numbers)
            | content
        )
        ranks = self._automaton.by_rank(self._rows.real + 2 - uses)
        keys = machine.entries.ids_of(typed or texts)
        self._automaton.fill(
            self.tables[is_wanted], [""] * len(texts), keys, held, ranks, machine.of_column(machine.number_of(column))
        )
        self._automaton.tables[-1][1].notes = [("term", name, text) for text in texts]

    def add_words_of_column(self, entries: Sequence[Entry], column: Column, senses: np.ndarray) -> None:
        """These only tell their column."""
        for table in self.tables.values():
            self._automaton.add(table, entries, self._machine.of_column(self._machine.number_of(column), senses))

    def as_transition(self, column: Column, text: str) -> Writes:
        """What a transition holds that is itself a term."""
        return (
            ones(self.is_term[0])
            | self.committing
            | self._number.set(self._numbers.get((column.name, text), OTHER_TERM))
        )

    def commit(self, is_wanted: bool, key: Writes, then: Transitions) -> Transitions:
        table: Table = self.tables[is_wanted]
        filters = key, self._machine.in_that_column, self.committing
        return self._automaton.look_up(table, *filters, found=self.regroup(then), otherwise=self.regroup(then))

    def regroup(self, then: Transitions) -> Transitions:
        return self._automaton.look_up(self._subgroups, self.by_group, found=then, otherwise=do(self.no_group, then))

    def add_up(self, field: Block, wires: Sequence[Signal], factor: float = 1) -> None:
        """During a search, each wire is 0 or else beyond 1, with the sign of what the terms hold in its field."""
        circuit, copies = (
            self._machine.circuit,
            [Copy(held, wire * (MANY * factor)) for held, wire in zip(field, wires, strict=True)],
        )
        scores = among(circuit, self.is_term[0], self.counts, gate=self._rows.searching)
        circuit.head(Head(copies, [*scores, Score(self.waives_words.bits[0], self._is_a_word[0] * -BIG)]))
