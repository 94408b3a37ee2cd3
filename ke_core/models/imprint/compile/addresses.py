"""Where each row stands in the table's order and in each ordered column's.

An address is a bucket of whole values and a place within it, so that a bound on a column with few values is a bound on
buckets alone. It is split into a few digits, each of which has a dimension for each of its values.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from ke_core.models.imprint.compile.circuit import Signal, number
from ke_core.models.imprint.compile.registers import bit_count
from ke_core.models.imprint.program.catalogue import Catalogue, Column

MAX_BITS = 21
"""Sums of addresses stay exact in fp32."""


class Addresses:
    def __init__(self, catalogue: Catalogue) -> None:
        size = len(catalogue.rows)
        digit_bits = 3 if size <= 64 else 4 if size <= 512 else 5
        measures = {column: catalogue.measures(column) for column in catalogue.columns if column.is_ordered}
        places: dict[Column | None, np.ndarray] = {None: np.arange(size, dtype=float)}
        places |= {column: own["place"].cast(float).to_numpy() for column, own in measures.items()}
        self.rows = {key: np.argsort(own, kind="stable")[: np.isfinite(own).sum()] for key, own in places.items()}
        """For each order, the rows that have a place in it. The table's own order has no column."""
        self.places = {key: places[key][rows] for key, rows in self.rows.items()}
        self.numbers = {column: own["number"].to_numpy()[self.rows[column]] for column, own in measures.items()}
        pairs = {key: _in_buckets(own, digit_bits) for key, own in self.places.items()}
        self.low_bits = bit_count(max(int(offsets.max(initial=0)) for _, offsets in pairs.values()) + 2)
        levels = -(-self.low_bits // digit_bits)
        self.digit_bits = [digit_bits, *map(len, np.array_split(range(self.low_bits), levels))]
        """The most significant digit comes first."""
        self.bits = digit_bits + self.low_bits
        self.end = 2**self.bits - 1
        self._sorted = {
            key: np.append(buckets << self.low_bits | offsets, self.end) for key, (buckets, offsets) in pairs.items()
        }
        self.shifts = [self.bits - taken for taken in accumulate(self.digit_bits)]

    def at(self, key: Column | None, positions: np.ndarray) -> np.ndarray:
        """One position past the last row has the `end`."""
        return self._sorted[key][positions]

    def span(self, column: Column, among: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of the `values`, the address of the first row that has it, and that of the first row after those."""
        return self.at(column, np.searchsorted(among, values)), self.at(column, np.searchsorted(among, values, "right"))

    def digits(self, bits: Sequence[Signal]) -> list[Signal]:
        return [number(bits[shift : shift + size]) for shift, size in zip(self.shifts, self.digit_bits, strict=True)]


def _in_buckets(places: np.ndarray, digit_bits: int) -> tuple[np.ndarray, np.ndarray]:
    count, positions = 2**digit_bits, np.arange(len(places))
    values, firsts, ranks = np.unique(places, return_index=True, return_inverse=True)
    buckets = ranks if len(values) <= count else firsts[ranks] * count // len(places)
    if np.bincount(buckets, minlength=1).max() >= 2 ** (MAX_BITS - digit_bits):
        buckets = positions * count // len(places)
    _, starts, buckets = np.unique(buckets, return_index=True, return_inverse=True)
    return buckets, positions - starts[buckets]
