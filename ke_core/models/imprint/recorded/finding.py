"""A corpus's lookup in the weights: the reader's pointers become conditions, and the rows tell the outcome."""

from functools import cache

import numpy as np

from ke_core.models.imprint.compile.automaton import Transitions, do, when
from ke_core.models.imprint.compile.circuit import Copy, Head
from ke_core.models.imprint.compile.conditions.values import DIGIT_BITS, digits_of
from ke_core.models.imprint.compile.registers import Content, Register, agreeing, angles, together
from ke_core.models.imprint.compile.table_program import TableProgram
from ke_core.models.imprint.compile.walk import Way
from ke_core.models.imprint.program import catalogue as cat
from ke_core.models.imprint.program.catalogue import Column
from ke_core.models.imprint.recorded.pointers import Decisions
from ke_core.models.imprint.recorded.script import (
    NAME,
    NEARLY,
    NO_TABLE,
    NONE,
    ONE,
    OUTCOMES,
    SEVERAL,
    Lookup,
    Pointer,
    Script,
)
from ke_core.models.imprint.recorded.senses import Senses


class Finding:
    def __init__(self, program: TableProgram, decisions: Decisions, senses: Senses, script: Script) -> None:
        self._program, self._decisions, self._senses, self._script = program, decisions, senses, script
        self._machine = machine = program.machine
        circuit, automaton, rows = machine.circuit, machine.automaton, program.rows
        self.tables = [NO_TABLE, *(table.name for table in machine.catalogue.tables)]
        self.has_traits = any(senses.columns[one].kind == "yes_no" for one, _ in script.pointers if one != NAME)
        self._table, self._is_by_name, self._is_for_another = together(
            circuit, "lookup", table=len(self.tables), by_name=2, for_another=2
        )
        self._outcome = Register(circuit, "outcome", len(OUTCOMES))
        self.by_situation = automaton.key("the situation", [*self._outcome.bits, *self._table.bits])
        is_named = circuit.rectified("searches by name", rows.searching + self._is_by_name.bits[0] - circuit.one)
        automaton.key("the name that is pointed at", decisions.ids[Pointer(NAME)], is_named)
        self._names = circuit.field("angles of the name", 2 * digits_of(len(machine.catalogue.by_name)).shape[1])
        self._is_a_name = circuit.field("has angles")
        self._pass_over_named_rows()
        self._spans = automaton.table("spans of the entries")
        self._with_spans = cache(self._add_spans)

    def situation_of(self, table: str, outcome: str) -> int:
        return self.tables.index(table) * len(OUTCOMES) + OUTCOMES.index(outcome)

    def content(self) -> Content:
        """For the entries."""
        entries, names = self._machine.entries, self._machine.catalogue.by_name[cat.NAME]
        of_ids = np.zeros((entries.last_id, len(self._names)), np.float32)
        of_ids[entries.ids_of(names)] = angles(digits_of(len(names)), 2**DIGIT_BITS)
        return {self._names: of_ids[entries.ids], self._is_a_name: self._senses.features[:, NAME]}

    def way(self, then: Transitions) -> Way:
        """To the first row or to the next. It goes on whether or not there is one."""
        then = self._machine.automaton.shared(then)
        return self._program.walk.way(lambda _: then, then, then)

    def looking(self, then: Transitions) -> list[Transitions]:
        """For each of the script's lookups. Afterwards the latest row is the first that was found."""
        machine, walk, script = self._machine, self._program.walk, self._script
        one, several, nearly, none = (
            do(self._outcome.set(OUTCOMES.index(own)), then) for own in (ONE, SEVERAL, NEARLY, NONE)
        )
        alone = self.way(one).start
        second = walk.way(lambda _: self.way(several).start, alone, alone)
        without, lacking = walk.way(lambda _: nearly, none, none), Transitions()
        for table, number in script.spared.items():
            is_due = (
                self._table.equals(self.tables.index(table)) | machine.flags[self._senses.columns[number]].is_used.is_up
            )
            lacking += when(is_due, do(machine.waived.set(number), without.start))
        first = walk.way(lambda _: second.onward, lacking + none, none).start
        searches = {table: self._wishing(table, first) for table in self.tables[1:]}
        return [self._opening(lookup, searches.get(lookup.table, []), first, none) for lookup in script.lookups]

    def _opening(self, lookup: Lookup, search: Transitions, first: Transitions, none: Transitions) -> Transitions:
        machine, program, catalogue = self._machine, self._program, self._machine.catalogue
        writes = self._table.set(self.tables.index(lookup.table)) | machine.is_silent.rise
        writes |= self._is_by_name.set(lookup.is_by_name) | self._is_for_another.set(lookup.is_for_another)
        if lookup.table == NO_TABLE:
            return do(writes, none)
        then = search if lookup.is_a_search else first
        if catalogue.tables[1:]:
            kind = machine.entry.set(machine.entries.id_of(lookup.table.replace("_", " ")))
            then = do(kind, program.values.wanting(catalogue[cat.TABLE], machine.by_entry, then))
        if order := self._senses.columns.get(lookup.order):
            writes |= program.walk.along(order, lookup.is_descending) | machine.flags[order].is_used.rise
        return do(writes, when(self._decisions.is_set[Pointer(NAME)], then) + none if lookup.is_by_name else then)

    def _wishing(self, table: str, then: Transitions) -> Transitions:
        """Each pointer that is set becomes a condition."""
        automaton, columns = self._machine.automaton, self._senses.columns
        for pointer in self._script.pointers:
            if pointer.column != NAME and table in columns[pointer.column].tables:
                then = automaton.pause(when(self._decisions.is_set[pointer], self._wish(pointer, then)) + then)
        return then

    def _wish(self, pointer: Pointer, then: Transitions) -> Transitions:
        machine, program, column = self._machine, self._program, self._senses.columns[pointer.column]
        if column.kind == "yes_no":
            return program.values.answer(column, True, then)
        if not column.is_ordered:
            return program.values.wanting(column, self._decisions.keys[pointer], then)
        self._with_spans(column)
        writes = program.bounds.setting(column, pointer.relation) | program.terms.no_group
        found = do(writes, program.bounds.saving(column, pointer.relation, "equal", then))
        filters = self._decisions.keys[pointer], machine.in_that_column, machine.column.set(pointer.column)
        return machine.automaton.look_up(self._spans, *filters, found=found, otherwise=then)

    def _add_spans(self, column: Column) -> None:
        """For each entry that is a number, the rows that have it in this column."""
        machine, numbers = self._machine, self._senses.numbers_for(column)
        start, end = machine.addresses.span(column, machine.addresses.numbers[column], np.array([*numbers.values()]))
        held = machine.of_column(machine.number_of(column)), machine.start.held_by(start), machine.end.held_by(end)
        machine.automaton.fill(self._spans, [""] * len(numbers), np.array([*numbers], int), *held)

    def _pass_over_named_rows(self) -> None:
        """A row looks for its own name among the conversation's tokens."""
        circuit, rows, keys = self._machine.circuit, self._program.rows, self._machine.catalogue.by_name[cat.KEY]
        places = rows.frame[cat.KEY].replace_strict(keys, np.arange(len(keys))).to_numpy()
        (own,) = rows.hold(**{"angles of the name": angles(digits_of(len(keys)), 2**DIGIT_BITS)[places]})
        was_named = circuit.wire("was named")[0]
        circuit.head(Head([Copy(self._is_a_name[0], was_named)], agreeing(circuit, own, self._names, 2**DIGIT_BITS)))
        circuit.neuron(was_named * 2 + self._is_for_another.bits[0] * 2 - circuit.one * 3, rows.misfit)
