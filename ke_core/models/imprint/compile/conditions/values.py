"""Conditions on a column whose cells each have one value: any of several, and none of several.

The commonest values have a dimension each, which makes any set of them a linear test. The others are told apart by the
digits of their numbers. Two of those let their mixtures through too, so attention then looks for the row's value.
"""

import numpy as np

from ke_core.models.imprint.compile.automaton import Entry, Transitions, do, noting, say, when
from ke_core.models.imprint.compile.circuit import Block, Copy, Head, Score, total
from ke_core.models.imprint.compile.conditions.terms import MAX_AVOIDED, Terms
from ke_core.models.imprint.compile.machine import Machine, Sense, sense_of
from ke_core.models.imprint.compile.registers import (
    BIG,
    NEVER,
    Content,
    Writes,
    agreeing,
    angles,
    bit_count,
    one_hot,
)
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.program.catalogue import Column

MAX_OWN, COMMONEST, DIGIT_BITS = 24, 8, 4
"""A column with more than `MAX_OWN` values has dimensions for the commonest only."""
AVOIDING = -64
"""It outweighs any number of wishes for the same value."""


class Values:
    def __init__(self, machine: Machine, rows: Rows, terms: Terms) -> None:
        self._machine, self._rows, self._terms, circuit = machine, rows, terms, machine.circuit
        self.columns = [
            one
            for one in machine.catalogue.columns
            if one.kind == "yes_no" or (one in machine.entries.values and one.has_values)
        ]
        self.no_alternative = machine.previous.set(0)
        self._is_wanted, self._is_avoided = (
            {column: next(machine.raised) for column in self.columns} for _ in range(2)
        )
        self._values = {column: machine.catalogue.values(column).to_list() for column in self.columns}
        marks = {column: _marks(len(values)) for column, values in self._values.items()}
        field = circuit.field("values", sum(own.shape[1] for own in marks.values()))
        summed, first = circuit.wire_over(field), 0
        terms.add_up(field, summed)
        self._fields: dict[Column, Block] = {}
        for column, own in marks.items():
            self._fields[column] = Block(field.name, field.dimensions[first : first + own.shape[1]], "field")
            of_rows = np.concatenate([np.zeros_like(own[:1], shape=(1, own.shape[1])), own])[
                rows.cells[column][: rows.real]
            ]
            for place, veto in enumerate(rows.vetoes(f"not wanted in {column.name}", of_rows), first):
                is_unwanted = circuit.one - self._is_wanted[column].down - summed[place] * 2
                circuit.neuron(is_unwanted - machine.is_waived(column) * NEVER, veto, rows.searching)
            first += own.shape[1]
            self._add_terms(column, own)

    def clause(self, column: Column, is_wanted: bool, then: Transitions) -> Transitions:
        """After a term of this column has been found."""
        machine, terms, flags = self._machine, self._terms, self._machine.flags[column]
        if column.kind == "yes_no":
            inverse = when(machine.sense.equals(Sense.INVERSE), self.answer(column, not is_wanted, then))
            stated = (
                inverse
                + when(machine.sense.equals(Sense.YES), self.answer(column, True, then))
                + self.answer(column, is_wanted, then)
            )
        else:
            commit = noting(terms.commit(is_wanted, machine.by_item, then), "commit", "=" if is_wanted else "!=")
            aloud = machine.automaton.look_up(
                self._rows.said(column, ()), terms.by_text, found=commit, otherwise=commit
            )
            stated = self._stating(column, is_wanted, aloud, commit)
        # An earlier want gives way to any later wish for its column, and an exclusion only to a want.
        lasts = flags.is_replaced.is_down | (self._is_avoided[column].is_down if is_wanted else frozenset())
        replacing = flags.is_replaced.rise if is_wanted or column.kind == "yes_no" else self._is_avoided[column].rise
        return when(machine.is_old.is_down, do(replacing, stated)) + when(lasts, stated) + then

    def same(self, column: Column, then: Transitions) -> Transitions:
        """The value of the latest row, whose cell is filled."""
        machine, rows = self._machine, self._rows
        if column.kind == "yes_no":
            stated = rows.if_cell(column, ["yes"], self.answer(column, True, then)) + rows.if_cell(
                column, ["no"], self.answer(column, False, then)
            )
            return do(machine.flags[column].is_replaced.rise, stated)
        commit = do(
            machine.column.set(machine.number_of(column)),
            noting(self._terms.commit(True, machine.by_entry, then), "commit", "="),
        )
        said = rows.say_cell(column, commit)
        return do(machine.flags[column].is_replaced.rise, self._stating(column, True, said, said))

    def wanting(self, column: Column, key: Writes, then: Transitions) -> Transitions:
        """Without a word, the value that has this key. It may be one that no row has."""
        writes = self._wanting(column) | self._machine.column.set(self._machine.number_of(column))
        return do(writes, noting(self._terms.commit(True, key, then), "commit", "="))

    def _stating(self, column: Column, is_wanted: bool, aloud: Transitions, silently: Transitions) -> Transitions:
        machine, lead = self._machine, phrases.value(column, is_wanted)
        stated = machine.stating(lead, aloud, silently)
        if not is_wanted:
            return do(self.no_alternative | machine.flags[column].is_used.rise, stated)
        is_next = machine.previous.equals(machine.number_of(column))
        others = when(is_next, say(phrases.ALTERNATIVE, aloud)) + when(
            self._is_wanted[column].is_up, say(phrases.ALTERNATIVE + phrases.relative(lead), aloud)
        )
        return do(
            self._wanting(column) | machine.previous.set(machine.number_of(column)),
            when(machine.is_silent.is_down, others) + stated,
        )

    def _wanting(self, column: Column) -> Writes:
        return self._is_wanted[column].rise | self._machine.flags[column].is_used.rise

    def answer(self, column: Column, is_yes: bool, then: Transitions) -> Transitions:
        """No row may have that answer, and then none is let through."""
        text, values = "yes" if is_yes else "no", self._values[column]
        own = {self._fields[column].dimensions[values.index(text)]: 1.0} if text in values[:MAX_OWN] else {}
        counted = noting(self._terms.regroup(then), "commit", "=", "term", column.name, text)
        writes = own | self._terms.as_transition(column, text) | self._wanting(column) | self.no_alternative
        # Two words of one label are one wish. The flag of exclusions tells here that it was a no.
        said_no = self._is_avoided[column]
        is_repeated = self._is_wanted[column].is_up | (said_no.is_down if is_yes else said_no.is_up)
        stated = self._machine.stating(phrases.answer(column, is_yes), counted, counted)
        return when(is_repeated, then) + do(writes | ({} if is_yes else said_no.rise), stated)

    def _add_terms(self, column: Column, marks: np.ndarray) -> None:
        machine, terms, field, values = self._machine, self._terms, self._fields[column], self._values[column]
        if column.kind == "yes_no":
            words = list(
                {
                    machine.entries.id_of(word): word
                    for word, own in reversed(machine.entries.column_words)
                    if own is column
                }.items()
            )
            # A word that only resembles the label gives way to a value.
            entries = [
                Entry(key, {}, rank=0 if word.lower() in column.label.lower() else self._rows.real + 2)
                for key, word in words
            ]
            terms.add_words_of_column(entries, column, np.array([sense_of(word, column) for _, word in words]))
            return
        uses = np.bincount(self._rows.cells[column][: self._rows.real], minlength=len(values) + 1)[1:]
        wanted, avoided = self._checked(column) if len(values) > MAX_OWN else ({}, {})
        terms.add(column, values, uses, True, {field: marks} | wanted)
        own = marks[:MAX_AVOIDED] * (np.arange(marks.shape[1]) < (COMMONEST if len(values) > MAX_OWN else MAX_OWN))
        terms.add(
            column, values[:MAX_AVOIDED], uses[:MAX_AVOIDED], False, {field: own.astype(np.int8) * AVOIDING} | avoided
        )

    def _checked(self, column: Column) -> tuple[Content, Content]:
        """What the wanted and the avoided terms hold, so that a row can look for its value among them."""
        circuit, rows, base = self._machine.circuit, self._rows, 2**DIGIT_BITS
        points = angles(digits_of(len(self._values[column])), base)
        (own,) = rows.hold(**{f"angles of {column.name}": points[rows.cells[column][: rows.real] - 1]})
        keys, lines = circuit.field(f"angles of {column.name}", len(own)), circuit.field(f"terms of {column.name}", 2)
        hits = circuit.wire(f"{column.name} is among the terms", 2)
        for line, hit in zip(lines, hits, strict=True):
            others = total(circuit.one - circuit.start - signal for signal in (line, self._terms.counts))
            circuit.head(
                Head([Copy(line, hit)], [*agreeing(circuit, own, keys, base), Score(circuit.one, others * -BIG)])
            )
        waiving = self._machine.is_waived(column) * 2
        circuit.neuron(circuit.one - self._is_wanted[column].down - hits[0] * 2 - waiving, rows.misfit)
        circuit.neuron(hits[1] - waiving, rows.misfit)
        return {keys: points, lines: np.array([[1, 0]])}, {keys: points[:MAX_AVOIDED], lines: np.array([[0, 1]])}


def digits_of(count: int) -> np.ndarray:
    return np.arange(count)[:, None] >> np.arange(0, bit_count(count), DIGIT_BITS) & 2**DIGIT_BITS - 1


def _marks(count: int) -> np.ndarray:
    """For each value, the dimensions that a request must allow if a row with it is to come."""
    if count <= MAX_OWN:
        return np.eye(count, dtype=np.int8)
    is_rare = np.arange(count)[:, None] >= COMMONEST
    digits = (one_hot(own, own.max() + 1) * is_rare for own in digits_of(count).T)
    return np.hstack([one_hot(np.arange(count), COMMONEST), *digits])
