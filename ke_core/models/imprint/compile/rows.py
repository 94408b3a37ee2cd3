"""The rows as tokens. One writes nothing, and makes its row the one whose cells the reply can say."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import polars as pl

from ke_core.models.imprint.compile.automaton import Table, Transitions, say, when, when_any
from ke_core.models.imprint.compile.circuit import Block, Copy, Signal
from ke_core.models.imprint.compile.input_tokens import looked_up
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import (
    Bits,
    Content,
    Latch,
    Test,
    Writes,
    bit_count,
    bits_of,
    fetch,
    ones,
    unless,
)
from ke_core.models.imprint.english import phrases, spellings
from ke_core.models.imprint.program.catalogue import KEY, NAME, Case, Column
from ke_core.templates import slots

EMPTY = 0
"""The number of no cell's text."""


class Rows:
    """First come the real rows, then one for each name that several share, and then the short forms of names."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._circuit, self._automaton = machine, machine.circuit, machine.automaton
        catalogue, circuit, entries = machine.catalogue, machine.circuit, machine.entries
        self.real = len(catalogue.rows)
        is_alone = catalogue.rows[KEY].is_unique()
        merged = catalogue.by_name.join(catalogue.rows.filter(is_alone), KEY, "anti", maintain_order="left")
        self.shorts = spellings.short_names(catalogue.by_name.select(key=KEY, text=NAME))
        self.frame = pl.concat([catalogue.rows, merged, self.shorts.select(**{KEY: "key"})], how="diagonal")
        self.is_whole = np.concatenate(
            [is_alone.to_numpy(), np.ones(len(merged), bool), np.zeros(len(self.shorts), bool)]
        )
        self.table, self._is_row = self._automaton.table("rows"), circuit.field("is a row")
        self.content: Content = {self._is_row: 1}
        self._copies: list[Copy] = []

        names = catalogue.by_name[NAME]
        self.names = self._automaton.table("names", names.to_list(), entries.ids_of(names))
        ids = looked_up(self.frame[KEY], catalogue.by_name[KEY], pl.Series(entries.ids_of(names)))
        self._name_ids = ids.to_numpy().astype(np.int64)
        self.texts = {column: self._texts_of(column) for column in catalogue.columns}
        self.cells = {column: self._numbers_of(column) for column in catalogue.columns}
        held = {
            f"cell {one.name}": bits_of(own, bit_count(len(self.texts[one]) + 1)) for one, own in self.cells.items()
        }
        unknown = np.array([self._is_unknown(column) for column in self.cells], np.int8).reshape(
            len(self.cells), len(ids)
        )
        name, lacking, *cells = self.hold(
            name=bits_of(self._name_ids, self._automaton.key_bits), unknown=unknown.T, **held
        )
        self.name = Bits(circuit, "name", name)
        self._cell = {
            column: Bits(circuit, f"cell {column.name}", own) for column, own in zip(self.cells, cells, strict=True)
        }
        self.is_unknown = dict(zip(self.cells, lacking, strict=True))
        self.by_name = self._automaton.key("the name", name)
        self.by_cell = {one: self._automaton.key(f"cell {one.name}", cell.bits) for one, cell in self._cell.items()}
        self.anchor = Latch(circuit, "anchor", name)
        """The name of the row that the request is about."""
        self.by_anchor = self._automaton.key("the anchor", self.anchor.bits)
        self.said, self.has, self.knows = cache(self._table_of_texts), cache(self._has), cache(self._knows)

        self.searching = circuit.field("searching")[0]
        """Held by a transition that looks for a row which meets the conditions."""
        self.misfit = circuit.wire("misfit")[0]
        """A row may come although it breaks a condition that no linear test can tell. This is then not zero."""
        differences = [
            one for own, other in zip(name, self.anchor.bits, strict=True) for one in (own - other, other - own)
        ]
        is_other = circuit.rectified("is not the anchor", *differences)
        circuit.neuron(circuit.one - is_other * 2 - machine.is_likening.down, self.misfit)
        self.search = self.only("real", np.arange(len(self.frame)) < self.real, self.searching)
        self.whole = self.only("whole", self.is_whole)
        for column, marked in zip(self.cells, unknown, strict=True):
            is_needed = self.searching - machine.flags[column].is_used.down - machine.is_waived(column)
            self.rule_out(f"{column.name} unknown", marked, is_needed)

    def hold(self, **values: np.ndarray) -> list[Block]:
        """Each row holds its row of each of these. Return the wires that have them for the latest row."""
        fields = [self._circuit.field(f"row: {name}", own.shape[1]) for name, own in values.items()]
        wires = list(map(self._circuit.wire_over, fields))
        self.content |= {field: self.padded(own) for field, own in zip(fields, values.values(), strict=True)}
        copies = [
            Copy(*pair) for field, wire in zip(fields, wires, strict=True) for pair in zip(field, wire, strict=True)
        ]
        fetch(self._circuit, self._is_row, copies)
        return wires

    def padded(self, values: np.ndarray) -> np.ndarray:
        """For all tokens, given those of the first ones."""
        return np.concatenate([values, np.zeros((len(self.frame) - len(values), *values.shape[1:]), values.dtype)])

    def vetoes(self, name: str, marks: np.ndarray, over: Block | None = None) -> Block:
        """Wires, of which each rules out the rows that have its mark."""
        block = self._circuit.wire_over(over) if over is not None else self._circuit.wire(name, marks.shape[1])
        self._circuit.scoring.add(block)
        self.content[block] = -self.padded(marks.astype(np.int8))
        return block

    def rule_out(self, name: str, marked: np.ndarray, test: Signal) -> None:
        if marked.any():
            self._circuit.neuron(test, self.vetoes(name, marked[:, None])[0])

    def only(self, name: str, are_allowed: np.ndarray, line: Signal | None = None) -> Writes:
        """A filter that lets only these rows come."""
        line = line or self._circuit.field(f"only {name}")[0]
        self._circuit.neuron(line, self.vetoes(f"not {name}", ~are_allowed[:, None])[0])
        return ones(line)

    def finish(self) -> None:
        self._automaton.fill(self.table, [""] * len(self.frame), self._name_ids, self.content)
        self._automaton.tables[-1][1].notes = [("row", name) for name in self.frame[NAME].drop_nulls()]

    def named(self, key: Writes, found: Transitions, otherwise: Transitions) -> Transitions:
        return self._automaton.look_up(self.table, key, self.whole, found=found, otherwise=otherwise)

    def is_among(self, column: Column, texts: Sequence[str]) -> list[Test]:
        return [self._cell[column].equals(place + 1) for place in self.texts[column].is_in(list(texts)).arg_true()]

    def if_cell(self, column: Column, texts: Sequence[str], then: Transitions) -> Transitions:
        return when_any(self.is_among(column, texts), then)

    def by_case(self, column: Column, of: Callable[[Case], Transitions]) -> Transitions:
        """Goes on by the latest row's cell. It has no option for an empty one."""
        if column.kind == "yes_no":
            known = self.if_cell(column, ["yes"], of(Case.YES)) + self.if_cell(column, ["no"], of(Case.NO))
        elif column.is_ordered:
            known = self.if_cell(column, ["1"], of(Case.ONE)) + when(self.knows(column), of(Case.PLAIN))
        else:
            return when(self.has(column), of(Case.PLAIN))
        return known + when(self.has(column), of(Case.ODD))

    def say_name(self, then: Transitions, key: Writes | None = None) -> Transitions:
        return self._automaton.look_up(self.names, key or self.by_name, found=then, otherwise=then[-1:])

    def say_cell(self, column: Column, then: Transitions, forms: tuple[str, ...] = ()) -> Transitions:
        lacking = say(phrases.NO_VALUE, self._automaton.shared(then))
        return self._automaton.look_up(self.said(column, forms), self.by_cell[column], found=then, otherwise=lacking)

    def _has(self, column: Column) -> Test:
        is_empty = self._circuit.rectified(
            f"{column.name} is empty", self._circuit.one - self._cell[column].differs(EMPTY)
        )
        return unless(is_empty)

    def _knows(self, column: Column) -> Test:
        """The cell is filled, and in an ordered column it has a place."""
        return unless(self._circuit.rectified(f"{column.name} is unknown", self.is_unknown[column]))

    def _texts_of(self, column: Column) -> pl.Series:
        """A value's number among these is its place among the catalogue's values, from 1."""
        values = self._machine.catalogue.values(column)
        return pl.concat([values, self.frame[column.name].drop_nulls().alias(values.name)]).unique(maintain_order=True)

    def _numbers_of(self, column: Column) -> np.ndarray:
        texts = self.texts[column]
        return (
            looked_up(self.frame[column.name], texts, pl.int_range(1, len(texts) + 1, eager=True))
            .fill_null(EMPTY)
            .to_numpy()
        )

    def _is_unknown(self, column: Column) -> np.ndarray:
        cells = self.frame[column.name]
        is_known = cells.is_not_null() if column.order is None else cells.is_in(column.order["text"].implode())
        return ~is_known.fill_null(False).to_numpy()

    def span_of(self, column: Column, texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        assert column.order is not None
        addresses, places = self._machine.addresses, looked_up(texts, column.order["text"], column.order["place"])
        return addresses.span(column, addresses.places[column], places.fill_null(0).to_numpy())

    def _table_of_texts(self, column: Column, forms: tuple[str, ...]) -> Table:
        machine, texts = self._machine, self.texts[column]
        held: Content = {}
        if column.is_ordered:
            start, end = self.span_of(column, texts)
            held = machine.start.held_by(start) | machine.end.held_by(end)
        elif column.is_typed and column.has_values:
            held = machine.entry.held_by(machine.entries.ids_of(texts))
        said = (texts.str.strip_suffix(".") if column.kind == "text" else texts).to_list()
        said = [slots.spell(text, list(forms)) for text in said] if forms else said
        return self._automaton.table(f"texts {column.name}{''.join(forms)}", said, np.arange(1, len(texts) + 1), held)
