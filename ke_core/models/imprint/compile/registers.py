"""The memory of a compiled program. Tokens write it, and attention reads it back at every later token."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from ml_dtypes import bfloat16

from ke_core.models.imprint.compile.circuit import (
    Block,
    Circuit,
    CircuitError,
    Copy,
    Head,
    Score,
    Signal,
    number,
    total,
)

BIG = 2.0**22
"""In the scores of attention. It outweighs all that a token gains by being the latest."""
MANY = 256
"""More than the tokens that a head ever averages, so that one of them times this is still 1 or more."""
NEVER = 2.0**22
"""More than any number in a register. Taken from a neuron's test, it switches the neuron off."""

Test = frozenset[int]
"""The wires, by their dimensions, that must all be zero."""
Content = dict[Block, np.ndarray | float]
"""What some tokens hold: for each block, a number for all, a number for each, or a row for each."""
Writes = dict[int, float]
"""What one token holds, by dimension."""


def bit_count(size: int) -> int:
    return max(1, (size - 1).bit_length())


def bits_of(numbers: np.ndarray, count: int) -> np.ndarray:
    numbers = np.asarray(numbers, np.int64)
    if numbers.size and not 0 <= numbers.min() <= numbers.max() < 2**count:
        raise CircuitError(f"{numbers.min()} to {numbers.max()} do not fit {count} bits.")
    return (numbers[..., None] >> np.arange(count) & 1).astype(np.int8)


def bit_list(value: int, count: int) -> list[int]:
    if not 0 <= value < 2**count:
        raise CircuitError(f"{value} does not fit {count} bits.")
    return [value >> place & 1 for place in range(count)]


def one_hot(places: np.ndarray, size: int) -> np.ndarray:
    return (np.asarray(places)[:, None] == np.arange(size)).astype(np.int8)


def in_terms(values: np.ndarray, count: int) -> np.ndarray:
    """Terms that bf16 holds exactly, and that add up to each value."""
    rest, terms = values.astype(np.float64), []
    for _ in range(count):
        terms.append(rest.astype(np.float32).astype(bfloat16).astype(np.float32))
        rest = rest - terms[-1]
    return np.stack(terms, -1)


def unless(*wires: Signal) -> Test:
    return frozenset(wire.dimension for wire in wires)


def ones(*fields: Signal) -> Writes:
    return {field.dimension: 1 for field in fields}


def holding(writes: Writes) -> Content:
    """For all the entries of a table."""
    return {Block("", range(dimension, dimension + 1), "field"): value for dimension, value in writes.items()}


def among(circuit: Circuit, *conditions: Signal, gate: Signal | None = None) -> list[Score]:
    """Attention to the tokens where all conditions are 1. Failing those or its `gate`, it copies the start's zeros."""
    misfits = total(circuit.one - condition - circuit.start for condition in conditions)
    scores = [Score(circuit.one, (misfits + circuit.start * 0.5) * -BIG)]
    return scores + ([Score(circuit.one - gate, circuit.start * BIG)] if gate else [])


class Bits:
    """A number on wires, which steps may test."""

    def __init__(self, circuit: Circuit, name: str, bits: Sequence[Signal]) -> None:
        self._circuit, self._name, self.bits = circuit, name, list(bits)

    @property
    def number(self) -> Signal:
        return number(self.bits)

    @cached_property
    def mismatches(self) -> Block:
        """For each bit, a wire that is 1 if it is set, and then one that is 1 if it is clear."""
        block = self._circuit.wire(f"{self._name}, tested", 2 * len(self.bits))
        for place, bit in enumerate(self.bits):
            self._circuit.neuron(bit, block[2 * place])
            self._circuit.neuron(self._circuit.one - bit, block[2 * place + 1])
        return block

    def equals(self, value: int) -> Test:
        bits = bit_list(value, len(self.bits))
        return frozenset(self.mismatches.dimensions[2 * place + bit] for place, bit in enumerate(bits))

    def matched_by(self, values: np.ndarray) -> Content:
        """For tokens that may come only while this has their value."""
        return {self.mismatches: matching(values, len(self.bits))}

    def differs(self, value: int) -> Signal:
        """How many bits differ from the value's."""
        bits = bit_list(value, len(self.bits))
        return total(self._circuit.one - own if bit else own for own, bit in zip(self.bits, bits, strict=True))


def matching(values: np.ndarray, count: int) -> np.ndarray:
    bits = bits_of(values, count)
    return -np.stack([1 - bits, bits], -1).reshape(*bits.shape[:-1], 2 * count)


class Register(Bits):
    """A number that keeps what the latest token to write it gave. It begins as zero."""

    def __init__(self, circuit: Circuit, name: str, size: int, written: Block | None = None) -> None:
        """It holds the numbers below `size`. Registers that share `written` are always written together."""
        self.field = circuit.field(name, bit_count(size))
        self.written = written or circuit.field(f"{name}, written")
        super().__init__(circuit, name, circuit.wire_over(self.field))
        if not written:
            fetch(circuit, self.written, self.copies)

    @property
    def copies(self) -> list[Copy]:
        return list(map(Copy, self.field, self.bits))

    def set(self, value: int) -> Writes:
        bits = bit_list(value, len(self.field))
        return dict(zip(self.field.dimensions, bits, strict=True)) | ones(self.written[0])

    def held_by(self, values: np.ndarray | int) -> Content:
        return {self.field: np.atleast_2d(bits_of(np.asarray(values), len(self.field))), self.written: 1}


def fetch(circuit: Circuit, written: Block, copies: Sequence[Copy]) -> None:
    circuit.head(Head(copies, among(circuit, written[0]), "latest"))


def together(circuit: Circuit, name: str, **sizes: int) -> list[Register]:
    written = circuit.field(f"{name}, written")
    registers = [Register(circuit, f"{name}: {part}", size, written) for part, size in sizes.items()]
    fetch(circuit, written, [copy for register in registers for copy in register.copies])
    return registers


class Latch(Bits):
    """What some wires were at the latest step that saved them."""

    def __init__(self, circuit: Circuit, name: str, source: Sequence[Signal]) -> None:
        saving, saved = circuit.field(f"{name}, saving"), circuit.wire(name, len(source))
        fetch(circuit, saving, list(map(Copy, source, saved)))
        super().__init__(circuit, name, saved)
        self.save = ones(saving[0])


@dataclass(frozen=True, eq=False)
class Flag:
    """Once a step has raised it, it stays raised."""

    _circuit: Circuit
    _name: str
    rise: Writes
    raised: Signal
    """Zero, or 1 and more."""

    @cached_property
    def is_down(self) -> Test:
        return unless(self._circuit.rectified(f"{self._name}, up", self.raised))

    @cached_property
    def down(self) -> Signal:
        """Exactly 1 or 0."""
        return self._circuit.is_zero(f"{self._name}, down", self.raised)

    @property
    def is_up(self) -> Test:
        return unless(self.down)


def flags(circuit: Circuit, name: str, count: int) -> list[Flag]:
    held, raising = circuit.field(name, count), circuit.field(f"{name}, raising", min(1, count))
    wires = circuit.wire_over(held)
    if count:
        circuit.head(
            Head([Copy(one, wire * MANY) for one, wire in zip(held, wires, strict=True)], among(circuit, raising[0]))
        )
    return [Flag(circuit, f"{name} {place}", ones(held[place], raising[0]), wires[place]) for place in range(count)]


def angles(digits: np.ndarray, base: int) -> np.ndarray:
    """Each digit as a point on a circle. The product of two such rows is largest where all digits agree."""
    turns = 2 * math.pi * digits / base
    return np.stack([np.cos(turns), np.sin(turns)], -1).reshape(*digits.shape[:-1], -1).astype(np.float32)


def agreeing(circuit: Circuit, queries: Sequence[Signal], keys: Sequence[Signal], base: int) -> list[Score]:
    """Attention to the tokens whose angles are all the query's, or else to the start."""
    gain, gap = 2.0**14, 1 - math.cos(2 * math.pi / base)
    scores = [Score(query, key * gain) for query, key in zip(queries, keys, strict=True)]
    whole = Score(circuit.one * (len(scores) // 2), circuit.start * gain)
    return [*scores, whole, Score(circuit.one, circuit.start * (-gain * gap / 2))]
