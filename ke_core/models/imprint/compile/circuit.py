"""A circuit: named dimensions of a transformer's state, and the heads and neurons between them.

A *field* is part of a token's embedding. A *wire* is computed by the layers. The embeddings are the output layer too,
so a token that has -1 on a wire's dimension is ruled out whenever that wire is 1 or more. Whatever should be zero is
exactly zero, so nothing depends on rounding.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ke_core.models.imprint.reader.weights import HEAD_SIZE

HEADS, NEURONS = 8, 512
"""Of every layer."""
Level = Literal["reader", "field", "wire"]


class CircuitError(Exception):
    """The compiler built something that cannot work. It is never the user's fault."""


class Signal(dict[tuple[int, Level], float]):
    """A weighted sum of dimensions."""

    def __add__(self, other: "Signal") -> "Signal":
        return total([self, other])

    def __mul__(self, factor: float) -> "Signal":
        return Signal({place: weight * factor for place, weight in self.items()})

    def __sub__(self, other: "Signal") -> "Signal":
        return self + other * -1

    @property
    def dimension(self) -> int:
        ((dimension, _),) = self
        return dimension


def total(signals: Iterable[Signal]) -> Signal:
    result = Signal()
    for signal in signals:
        for place, weight in signal.items():
            result[place] = result.get(place, 0) + weight
    return result


def number(bits: Sequence[Signal]) -> Signal:
    """The lowest bit comes first."""
    return total(bit * 2.0**place for place, bit in enumerate(bits))


def of_the_reader(readouts: np.ndarray) -> list[Signal]:
    """For each row, its product with the reader's last state."""
    rows = readouts.tolist()
    return [Signal({(place, "reader"): weight for place, weight in enumerate(row) if weight}) for row in rows]


@dataclass(frozen=True)
class Block(Sequence[Signal]):
    """A field or a wire of several dimensions."""

    name: str
    dimensions: range
    level: Level

    def __len__(self) -> int:
        return len(self.dimensions)

    def __getitem__(self, place: int) -> Signal:  # type: ignore[override]
        return Signal({(self.dimensions[place], self.level): 1})

    def __iter__(self) -> Iterator[Signal]:
        return (self[place] for place in range(len(self)))


class Copy(NamedTuple):
    source: Signal
    target: Signal


class Score(NamedTuple):
    """The product of something at the attending token and something at the attended one."""

    query: Signal
    key: Signal


@dataclass(frozen=True)
class Head:
    copies: Sequence[Copy]
    scores: Sequence[Score] = ()
    prefers: Literal["", "latest", "previous"] = ""


class Neuron(NamedTuple):
    """Adds max(0, `test`) times `factor` to `target`."""

    test: Signal
    factor: Signal
    target: Signal


@dataclass
class Layer:
    heads: list[Head] = field(default_factory=list)
    neurons: list[Neuron] = field(default_factory=list)


class Circuit:
    """A head or a neuron goes into the first layer that has its inputs and room, so writers come before readers."""

    def __init__(self, reader_width: int) -> None:
        self.width = reader_width
        self.blocks: dict[str, Block] = {}
        self.layers = [Layer()]
        """The first layer's attention only fixes the scale, and has no room for heads."""
        self._written: dict[int, int] = {}
        self._read: dict[tuple[int, Level], int] = {}
        self.scoring: set[Block] = set()
        """The wires over fields that count in the output layer. The others only carry numbers between layers."""
        self.ones, self.start = self.field("one", 3), self.field("start")[0]
        """A weight has eight bits, so a constant is spread over three dimensions that are all 1."""
        self.one = self.ones[0]

    def field(self, name: str, size: int = 1) -> Block:
        return self._declare(Block(name, range(self.width, self.width + size), "field"))

    def wire(self, name: str, size: int = 1) -> Block:
        return self._declare(Block(name, range(self.width, self.width + size), "wire"))

    def wire_over(self, held: Block) -> Block:
        """A wire on a field's dimensions. It drowns the field, which later layers then cannot read."""
        return self._declare(Block(f"{held.name}, fetched", held.dimensions, "wire"))

    def _declare(self, block: Block) -> Block:
        if block.name in self.blocks:
            raise CircuitError(f"{block.name!r} is declared twice.")
        self.blocks[block.name], self.width = block, max(self.width, block.dimensions.stop)
        return block

    def head(self, head: Head) -> None:
        """One that copies more than a head holds becomes several."""
        for first in range(0, len(head.copies), HEAD_SIZE):
            part = Head(head.copies[first : first + HEAD_SIZE], head.scores, head.prefers)
            inputs = [*(copy.source for copy in part.copies), *(side for score in part.scores for side in score)]
            self._place(inputs, [copy.target for copy in part.copies], is_head=True).heads.append(part)

    def neuron(self, test: Signal, target: Signal, factor: Signal | None = None) -> None:
        neuron = Neuron(test, factor or self.one, target)
        self._place([neuron.test, neuron.factor], [target], is_head=False).neurons.append(neuron)

    def rectified(self, name: str, *tests: Signal) -> Signal:
        """The sum of their positive parts. It is zero if none is positive."""
        result = self.wire(name)[0]
        for test in tests:
            self.neuron(test, result)
        return result

    def is_zero(self, name: str, signal: Signal) -> Signal:
        """Exactly 1 or 0, for a signal that is 0 or at least about 1."""
        return self.rectified(name, self.one - signal * 2)

    def _place(self, inputs: list[Signal], targets: list[Signal], is_head: bool) -> Layer:
        """Layer n's attention is stage 2n, and its neurons are stage 2n + 1."""
        reads = {place for signal in inputs for place in signal}
        writes = {dimension for signal in targets for dimension, _ in signal}
        for dimension, level in reads:
            if level == "wire" and dimension not in self._written:
                raise CircuitError(f"{self._name_of(dimension)} is read, and nothing has written it.")
            if level == "field" and dimension in self._written:
                raise CircuitError(f"{self._name_of(dimension)} is read after a wire has drowned it.")
        if late := [dimension for dimension in writes if (dimension, "wire") in self._read]:
            raise CircuitError(f"{self._name_of(late[0])} is written after it has been read.")
        ready = [self._written[dimension] + 1 for dimension, level in reads if level == "wire"]
        stage = max([1, *ready, *(self._read.get((dimension, "field"), 0) for dimension in writes)])
        stage += stage % 2 == is_head
        while True:
            self.layers += [Layer() for _ in range(stage // 2 + 1 - len(self.layers))]
            layer = self.layers[stage // 2]
            if len(layer.heads) < HEADS if is_head else len(layer.neurons) < NEURONS:
                break
            stage += 2
        self._read |= {place: max(stage, self._read.get(place, 0)) for place in reads}
        self._written |= {dimension: max(stage, self._written.get(dimension, 0)) for dimension in writes}
        return layer

    def _name_of(self, dimension: int) -> str:
        return repr(next(block.name for block in self.blocks.values() if dimension in block.dimensions))

    def is_scored(self, block: Block) -> bool:
        return block.level == "wire" and (block in self.scoring or not block.name.endswith(", fetched"))

    def validate(self, in_tokens: set[int], tested: set[int]) -> None:
        """`in_tokens` are the dimensions that some embedding uses, and `tested` those that a guard needs to be zero."""
        scored = {
            dimension for block in self.blocks.values() if self.is_scored(block) for dimension in block.dimensions
        }
        for dimension in tested - (scored & self._written.keys()):
            raise CircuitError(f"A guard tests {self._name_of(dimension)}, which never reaches the output layer.")
        read = {dimension for dimension, _ in self._read} | scored
        for block in self.blocks.values():
            if block.level == "wire" and len(block) and self._written.keys().isdisjoint(block.dimensions):
                raise CircuitError(f"{block.name!r} is never written.")
            if read.isdisjoint(block.dimensions) and not in_tokens.isdisjoint(block.dimensions):
                raise CircuitError(f"{block.name!r} is never read.")
