"""The control of a compiled program. Every token of a reply is a transition or an entry of a table.

A transition writes its text and some registers, and leads to a state. A state may look a token up in a table. The
output layer then takes the entry that fits, or else the first transition whose guard holds.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ke_core.models.imprint.compile.circuit import Circuit, CircuitError, Signal, total
from ke_core.models.imprint.compile.registers import Content, Register, Test, Writes, bit_list, matching, ones, unless

RULED_OUT = 1.0
FALLBACK = RULED_OUT / 8
"""What the first transition costs. All that an entry may lose to a better entry must be less."""
MAX_TRANSITIONS = 4096
PRIORITY = FALLBACK / MAX_TRANSITIONS
"""What each further transition of a state costs, so that the last still beats a token that is ruled out."""
POSITION = FALLBACK / 2**21
"""What a row loses for each place in an order. A table has under 2^20 rows, and fp32 tells 2^24 places apart."""
NEVER_WRITTEN = -64.0
"""What a token that is only read holds in the dimension `never`."""
MAX_STATES, MAX_TABLES = 2**13, 2**9


Note = tuple[str, ...]
"""What a token means, for `ke explain`."""


@dataclass
class Tokens:
    texts: list[str]
    content: Content = field(default_factory=dict)
    looks: np.ndarray | None = None
    """What the reader sees of each."""
    held: Sequence[Writes] = ()
    """What each holds besides."""
    notes: Sequence[Note] = ()


class Entry(NamedTuple):
    """Of the entries whose key and guard fit, the one with the lowest `rank` comes."""

    key: int
    writes: Writes
    guard: Test = frozenset()
    rank: int = 0
    note: Note = ()


@dataclass(frozen=True)
class Table:
    number: int
    name: str


@dataclass(eq=False)
class State:
    number: int
    opens: Writes
    """What a transition holds that leads here: the table to look in, the key, and the filters."""
    found: "Transitions"
    """What follows the table's entry."""
    otherwise: "Transitions"


@dataclass(frozen=True)
class Transition:
    target: State
    text: str = ""
    guard: Test = frozenset()
    writes: Writes = field(default_factory=dict)
    note: Note = ()


Transitions = list[Transition]
"""The first whose guard holds is taken. Guards see the registers as they were before any of them wrote."""


def say(text: str, then: Transitions) -> Transitions:
    return [replace(one, text=text + one.text) for one in then]


def when(guard: Test, then: Transitions) -> Transitions:
    return [replace(one, guard=guard | one.guard) for one in then]


def when_any(guards: Iterable[Test], then: Transitions) -> Transitions:
    return [one for guard in guards for one in when(guard, then)]


def do(writes: Writes, then: Transitions) -> Transitions:
    return [replace(one, writes=writes | one.writes) for one in then]


def noting(then: Transitions, *note: str) -> Transitions:
    return [replace(one, note=note + one.note) for one in then]


def go(state: State) -> Transitions:
    return [Transition(state)]


def in_digits(places: np.ndarray) -> np.ndarray:
    """What a token holds that comes at this place of an order: three digits, which bf16 holds exactly."""
    return -(np.asarray(places, np.int64)[:, None] >> np.array([0, 7, 14]) & 127).astype(np.int8)


def per_place(wires: Sequence[Signal]) -> Signal:
    return total(wire * (POSITION * 128**place) for place, wire in enumerate(wires))


class Automaton:
    def __init__(self, circuit: Circuit, key_bits: int) -> None:
        self.key_bits, self.tested = key_bits, set[int]()
        self._circuit, self._states, self.tables = circuit, list[State](), list[tuple[Table, Tokens]]()
        self._state = Register(circuit, "state", MAX_STATES)
        self.is_transition = self._state.written[0]
        self._is_entry, self._table = circuit.field("is an entry"), circuit.field("table", MAX_TABLES.bit_length() - 1)
        self.table_mismatches = circuit.wire("table, tested", 2 * len(self._table))
        self.slot = range(self.table_mismatches.dimensions.start, self._state.mismatches.dimensions.stop)
        """The dimensions that rule out all but one table's entries and one state's transitions."""
        self._key_mismatches = circuit.wire("key, tested", 2 * key_bits)
        self.cost, self.never = circuit.wire("cost"), circuit.wire("never")
        self._priority = circuit.wire("priority", 2)  # In two digits, which bf16 holds exactly.
        circuit.neuron(
            circuit.one, self.cost[0] + self.never[0] + (self._priority[0] * 32 + self._priority[1]) * PRIORITY
        )
        self._rank = circuit.wire("rank", 3)
        circuit.neuron(circuit.one, per_place(self._rank))
        for place, bit in enumerate(self._table):
            circuit.neuron(bit, self.table_mismatches[2 * place])
            circuit.neuron(circuit.one - bit, self.table_mismatches[2 * place + 1])
        self._has_found = circuit.rectified("has found", self._is_entry[0])
        self._has_not_found = circuit.rectified("has not found", circuit.one - self._is_entry[0])
        self._table_count = 0
        self.first, self.end_table = self.state(), self.table("end")
        self.stop = go(self.state(self.opening(self.end_table)))
        self.answered = self.state(otherwise=self.stop)
        """What follows the answer to a request."""
        self.end = go(self.answered)

    def state(self, *opens: Writes, found: Transitions | None = None, otherwise: Transitions | None = None) -> State:
        """A loop declares its state first, and gives it its transitions later."""
        writes = {dimension: value for part in opens for dimension, value in part.items()}
        self._states.append(State(len(self._states), writes, found or [], otherwise or []))
        return self._states[-1]

    def pause(self, then: Transitions) -> Transitions:
        """A silent token, after which guards see what was written."""
        return go(self.state(otherwise=then))

    def shared(self, then: Transitions) -> Transitions:
        """Many options are put behind a pause, so that each way to them needs one token and not as many again."""
        return self.pause(then) if then[1:] else then

    def look_up(self, table: Table, *filters: Writes, found: Transitions, otherwise: Transitions) -> Transitions:
        return go(self.state(self.opening(table), *filters, found=found, otherwise=otherwise))

    def opening(self, table: Table) -> Writes:
        bits = bit_list(table.number, len(self._table))
        return dict(zip(self._table.dimensions, bits, strict=True))

    def key(self, name: str, bits: Sequence[Signal], line: Signal | None = None) -> Writes:
        """A filter that lets only the entries come whose key is this number. A given `line` switches it on."""
        line, circuit = line or self._circuit.field(f"key is {name}")[0], self._circuit
        circuit.neuron(line, total(self._key_mismatches[2 * place + 1] for place in range(self.key_bits)))
        for place, bit in enumerate(bits):
            circuit.neuron(
                bit + line - circuit.one, self._key_mismatches[2 * place] - self._key_mismatches[2 * place + 1]
            )
        return ones(line)

    def table(self, name: str, texts: list[str] | None = None, keys: np.ndarray | None = None, *held: Content) -> Table:
        """Further tokens may be given to `fill`."""
        self._table_count += 1
        table = Table(self._table_count, name)
        if texts is not None:
            self.fill(table, texts, keys, *held)
        return table

    def fill(self, table: Table, texts: list[str], keys: np.ndarray | None, *held: Content) -> None:
        content = {block: values for part in held for block, values in part.items()}
        self.tables.append((table, Tokens(texts, self.entries_of(table, keys) | content)))

    def add(self, table: Table, entries: Sequence[Entry], *held: Content) -> Table:
        """Silent entries, which differ too much to be given as arrays."""
        self.tested.update(*(entry.guard for entry in entries))
        ranks = self.by_rank(np.array([entry.rank for entry in entries], int))
        self.fill(table, [""] * len(entries), np.array([entry.key for entry in entries], int), ranks, *held)
        tokens = self.tables[-1][1]
        tokens.held = [dict.fromkeys(entry.guard, -RULED_OUT) | entry.writes for entry in entries]
        tokens.notes = [entry.note for entry in entries]
        return table

    def by_rank(self, ranks: np.ndarray) -> Content:
        """Of the entries that fit, the one with the lowest comes."""
        return {self._rank: in_digits(ranks)}

    def entries_of(self, table: Table, keys: np.ndarray | None) -> Content:
        content: Content = {
            self._is_entry: 1,
            self.table_mismatches: matching(np.array([table.number]), len(self._table)),
        }
        return content | ({} if keys is None else {self._key_mismatches: matching(keys, self.key_bits)})

    def transitions(self) -> tuple[list[Transition], list[Writes]]:
        """Those that can be reached, each with what its token holds."""
        reached, seen, made = [self.first], {self.first}, list[tuple[int, Transition, Writes]]()
        for state in reached:
            guard = self._state.equals(state.number)
            for options, is_due in [(state.found, self._has_not_found), (state.otherwise, self._has_found)]:
                options = options[: next((n + 1 for n, one in enumerate(options) if not one.guard), len(options))]
                if len(options) > MAX_TRANSITIONS:
                    raise CircuitError(f"State {state.number} has {len(options)} transitions.")
                for priority, one in enumerate(options):
                    needs = dict.fromkeys(guard | one.guard | unless(is_due), -RULED_OUT)
                    needs[self.cost.dimensions[0]] = -FALLBACK
                    needs |= zip(self._priority.dimensions, (-(priority // 32), -(priority % 32)), strict=True)
                    self.tested |= one.guard
                    made.append(
                        (state.number, one, needs | one.writes | one.target.opens | self._state.set(one.target.number))
                    )
                    reached += [] if one.target in seen else [one.target]
                    seen.add(one.target)
            if not (state.found or state.otherwise or state is self.stop[0].target):
                raise CircuitError(f"State {state.number} leads nowhere.")
        made.sort(key=itemgetter(0))  # A decoder can then pass over most of them at once.
        return [one for _, one, _ in made], [held for *_, held in made]
