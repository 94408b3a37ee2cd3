"""The registers that all parts of the compiled program share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache

import numpy as np

from ke_core.models.imprint.compile.addresses import Addresses
from ke_core.models.imprint.compile.automaton import Automaton, Entry, Table, Transitions, do, noting, say, when
from ke_core.models.imprint.compile.circuit import Circuit, Signal
from ke_core.models.imprint.compile.input_tokens import Entries
from ke_core.models.imprint.compile.registers import (
    Content,
    Flag,
    Latch,
    Register,
    Test,
    bit_count,
    flags,
    matching,
    ones,
    together,
)
from ke_core.models.imprint.compile.tapes import Reading, Tape
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.column_words import DENIES, counted_words, is_inverse, loose_words
from ke_core.models.imprint.english.thesaurus import INTOLERANCE
from ke_core.models.imprint.program.catalogue import Catalogue, Column
from ke_core.models.imprint.program.roles import CLAUSE_ROLES
from ke_core.models.imprint.reader.weights import ReaderWeights

MAX_CLAUSE_TOKENS, MAX_NAMES, MAX_UNUSABLE = 56, 26, 16
NO_COLUMN, ANY_WORD = 0, 63
"""What the register `column` holds, if no column's number."""


class Sense(IntEnum):
    """How a word stands for its column."""

    PLAIN = 0
    INVERSE = 1
    LOOSE = 2
    YES = 3
    """It wants a yes, whether or not it is denied, as "nut allergy" does of "nut free"."""


@dataclass(frozen=True)
class ColumnFlags:
    is_asked: Flag
    is_used: Flag
    """A condition or the order is on it, so a row needs a cell there."""
    is_replaced: Flag
    """The request drops the earlier wishes for it."""


class Machine:
    def __init__(self, catalogue: Catalogue, entries: Entries, reader: ReaderWeights, first_wish: str) -> None:
        self._first_wish = first_wish
        self.catalogue, self.entries, self.addresses = catalogue, entries, Addresses(catalogue)
        self.circuit = circuit = Circuit(reader.width)
        self.keys = 2 ** bit_count(max(entries.last_id + len(catalogue.rows), 4 * len(catalogue.rows)))
        """Every key is below this."""
        self.reading = reading = Reading(circuit, reader, bit_count(self.keys))
        self.automaton = Automaton(circuit, bit_count(self.keys))
        self.clauses = Tape(circuit, reading, "clauses", reading.of_roles(CLAUSE_ROLES), MAX_CLAUSE_TOKENS)
        self.names = Tape(circuit, reading, "names", reading.names(), MAX_NAMES)
        self.unusable = Tape(circuit, reading, "unusable", reading.unusable_words(), MAX_UNUSABLE)
        self.item = Latch(circuit, "item", self.clauses.id)
        """The id of the token that the clause is about."""
        self.failed = Latch(circuit, "failed", self.item.bits)
        self.by_token = self.automaton.key("the token", self.clauses.id)
        self.by_item = self.automaton.key("the item", self.item.bits)

        self.column, self.sense = together(circuit, "about", column=64, sense=len(Sense))
        self.count, self.quota = Register(circuit, "count", 64), Register(circuit, "quota", 64)
        self._had_a_verb = Register(circuit, "had a verb", 2)
        self.previous = Register(circuit, "previous want", 64)
        """The column of the last wish, if that was for a value, a part or a word."""
        self.waived = Register(circuit, "waived", 64)
        self.is_waived = cache(self._is_waived)
        """Exactly 1 while a search leaves a column's conditions out, and else 0."""
        self.order, self.is_descending = together(circuit, "order", column=64, descending=2)
        self.entry = Register(circuit, "entry", self.keys)
        """The id of the value that was said last."""
        self.by_entry = self.automaton.key("the entry", self.entry.bits)
        self.start, self.end = together(circuit, "span", start=self.addresses.end + 1, end=self.addresses.end + 1)
        """The rows that have a number, as addresses in its column."""
        self.raised = raised = iter(flags(circuit, "flags", 14 + 5 * len(catalogue.columns)))
        """Two more for each column are left to its kind of condition."""
        self.is_silent, self.is_old, self.has_wish, self.has_order, self.has_asked, self.has_word = (
            next(raised) for _ in range(6)
        )
        self.has_failed, self.has_failed_again, self.has_odd_number, self.wants_nth = (next(raised) for _ in range(4))
        self.has_anchor, self.is_likening, self.means_the_list = (next(raised) for _ in range(3))
        self.is_named_by_all = next(raised)
        """The words that the reader could not use have turned out to be parts of the name."""
        self.flags = {column: ColumnFlags(*(next(raised) for _ in range(3))) for column in catalogue.columns}

        filtering, self._other_column = circuit.field("in that column")[0], circuit.wire("in another column", 12)
        self.in_that_column = ones(filtering)
        for place, bit in enumerate(self.column.bits):
            circuit.neuron(bit + filtering - circuit.one, self._other_column[2 * place])
            circuit.neuron(filtering - bit, self._other_column[2 * place + 1])
        ordered = [(word, column) for word, column in entries.column_words if column.is_ordered]
        counted = [pair for pair in counted_words(catalogue.facts) if pair[1].is_ordered and entries.id_of(pair[0])]
        self.column_words = self._column_words("column words", entries.column_words)
        self.ordered_words = self._column_words("ordered words", ordered)
        self.words_after_a_number = self._column_words("words after a number", counted + ordered)

    def number_of(self, column: Column | None) -> int:
        return ANY_WORD if column is None else self.catalogue.columns.index(column) + 1

    def column_is(self, column: Column | None) -> Test:
        return self.column.equals(self.number_of(column))

    def by_column(self, columns: Iterable[Column], then: Callable[[Column], Transitions]) -> Transitions:
        """Goes on by the register `column`."""
        return [one for column in columns for one in when(self.column_is(column), then(column))]

    def of_column(self, numbers: np.ndarray | int, senses: np.ndarray | int = Sense.LOOSE) -> Content:
        """For entries that tell a column, and may be looked for in one."""
        pattern = np.atleast_2d(matching(np.asarray(numbers), len(self.column.bits)))
        return self.column.held_by(numbers) | self.sense.held_by(senses) | {self._other_column: pattern}

    def _is_waived(self, column: Column) -> Signal:
        return self.circuit.is_zero(f"{column.name} is waived", self.waived.differs(self.number_of(column)))

    def stating(self, clause: phrases.Clause, aloud: Transitions, silently: Transitions) -> Transitions:
        """A wish begins. The reply to a search states it, and one about a named row does not."""
        first, later = (say(lead + phrases.relative(clause), aloud) for lead in (self._first_wish, phrases.NEXT_WISH))
        if clause.has_a_verb:
            later = when(self._had_a_verb.equals(1), say(phrases.NEXT_WISH + clause.text, aloud)) + later
        options = when(self.is_silent.is_up, silently) + noting(when(self.has_wish.is_down, first) + later, "wish")
        return do(self.has_wish.rise | self._had_a_verb.set(clause.has_a_verb), options)

    def failing(self, then: Transitions) -> Transitions:
        """The clause cannot be used, and the reply will end by saying so."""
        first = when(self.has_failed.is_down, do(self.has_failed.rise | self.failed.save, then))
        return first + do(self.has_failed_again.rise, then)

    def counting(self, most: int, then: Transitions) -> Transitions:
        """One more, while the register `count` is below `most`."""
        return [one for n in range(most) for one in when(self.count.equals(n), do(self.count.set(n + 1), then))]

    def spending(self, then: Transitions) -> Transitions:
        """One less, while the register `quota` is above 1."""
        return [one for n in range(2, 64) for one in when(self.quota.equals(n), do(self.quota.set(n - 1), then))]

    def _column_words(self, name: str, words: list[tuple[str, Column]]) -> Table:
        firsts: dict[int, tuple[str, Column]] = {}
        for word, column in words:
            firsts.setdefault(self.entries.id_of(word), (word, column))
        entries = [
            Entry(key, self.column.set(self.number_of(column)) | self.sense.set(sense_of(word, column)))
            for key, (word, column) in firsts.items()
        ]
        return self.automaton.add(self.automaton.table(name), entries)


def sense_of(word: str, column: Column) -> Sense:
    if column.kind == "yes_no" and INTOLERANCE.search(word) and DENIES.search(column.label):
        return Sense.YES
    return Sense.INVERSE if is_inverse(word, column) else Sense.LOOSE if word in loose_words() else Sense.PLAIN
