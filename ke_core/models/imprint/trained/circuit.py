"""What the layers after the reader's compute: attention heads that copy blocks, and neurons that compare them.

They work in four stages. The pointers copy the codes that a request's meaning names to the token that ends it. Every
token of the reply fetches those that its gates ask for, and the cells of the last row. Neurons turn bounds into
ruled-out buckets. Last, the letters of a loose name are summed and compared.

Every number that must match exactly is ±1 times a power of two, so a match is exact in bf16 too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Literal

import numpy as np

from ke_core.models.imprint.english import letters
from ke_core.models.imprint.trained.blueprint import BOUNDS, LIKELY_SPAN, LOWER_BOUNDS, NAME, SPANS, Blueprint
from ke_core.models.imprint.trained.numbering import Scale
from ke_core.models.imprint.trained.tokens import bits, split

HELD, PASSED, COPIED = 2.0**-46, 2.0**-26, 2.0**-6
"""The size of a 1 in an embedding, on its way to the next token, and where it decides. Each drowns the one before."""
RULED_OUT, MISMATCH, RANK, SAID, FAR, LETTER, LEVEL = (2.0**power for power in (45, 29, 24, 24, 22, 16, 14))
"""What each costs, in logits."""
BIG, OVERRULING = 2.0**20, 2.0**26
"""In the scores of attention."""
CHOICE = 2.0**19
FIRMLY_SAID = 16 * SAID
"""Where a search is for the best row of those not yet said, it must outweigh the ranks."""


class Signal(dict[int, float]):
    """A weighted sum of dimensions."""

    def __add__(self, other: "Signal") -> "Signal":
        return Signal({place: self.get(place, 0) + other.get(place, 0) for place in self.keys() | other.keys()})

    def __mul__(self, factor: float) -> "Signal":
        return Signal({place: weight * factor for place, weight in self.items()})

    def __sub__(self, other: "Signal") -> "Signal":
        return self + other * -1


Copy = tuple[Signal, Signal]
"""What is read, and the dimensions that it is added to."""


@dataclass(frozen=True)
class Head:
    copies: list[Copy]
    scores: list[tuple[Signal, Signal]] = field(default_factory=list)
    """Products of something at the attending token and something at the attended one."""
    prefers: Literal["", "latest", "previous"] = ""
    pointer: int | None = None


@dataclass(frozen=True)
class Neuron:
    """Adds max(0, `test`) times `factor` to `target`."""

    test: Signal
    factor: Signal
    target: Signal


class Circuit:
    def __init__(
        self, blueprint: Blueprint, sizes: dict[str, int], scales: dict[int, Scale], readouts: np.ndarray, size: float
    ) -> None:
        """`sizes` are of the tokens' blocks. `readouts` are the reader's, of its flags and then of its two tags,
        and `size` is that of its states."""
        self._blueprint, self._sizes, self._scales = blueprint, sizes, scales
        self._readouts = [Signal(enumerate(row.tolist())) for row in readouts / size]
        self._state_size = 2.0 ** round(np.log2(size))
        self.width = readouts.shape[1]
        self.blocks: dict[str, range] = {}
        self.strengths: dict[str, float] = {}
        """Of the blocks that tokens need."""
        self._one, self._start = self._held("one"), self._held("start")
        self._gates = list(dict.fromkeys(gate for place in blueprint.places for gate in place.gates))
        uses = (
            ("+yes", "+no") * (column.kind == "yes_no") + ("-range",) * column.is_ordered
            for column in blueprint.columns
        )
        own_vetoes = (f"{use} {place}" for place, of_column in enumerate(uses) for use in of_column)
        self._vetoes = {*(block for block in sizes if block[0] in "+-"), *own_vetoes}
        self._from_request: list[str] = []

        self.pointing = list(self._pointers())
        self.constant = Head([(self._start, self._to("constant"))], [(self._one, self._start * BIG)])
        self.deciding = [*self._flags(), *self._own_state()]
        self.passing = [
            self._previous_letters(),
            self._head(self._one - self._held("last"), [(self._start, self._to("earlier"))]),
        ]
        self.pairing = list(self._letter_pairs())
        self.fetching = [*self._request_fetchers(), *self._reply_fetchers(), *self._quotes(), self._said()]
        self.summing = [self._name_letters(), self._any_tagged()]
        self.comparing = [*self._buckets(), *self._said_once(), *self._distance()]

    def dims(self, block: str, size: int = 1) -> range:
        if block not in self.blocks:
            self.blocks[block] = range(self.width, self.width + self._sizes.get(block, size))
            self.width = self.blocks[block].stop
        return self.blocks[block]

    def _held(self, block: str, place: int = 0, level: float = HELD) -> Signal:
        return Signal({self.dims(block)[place]: 1 / level})

    def _copied(self, block: str, place: int = 0) -> Signal:
        return self._held(block, place, COPIED)

    def _to(self, block: str, place: int = 0, level: float = COPIED) -> Signal:
        return Signal({self.dims(block)[place]: level})

    def _needed(self, block: str, place: int = 0, strength: float = RULED_OUT) -> Signal:
        self.strengths[block] = strength
        return self._to(block, place)

    def _copy_code(self, source: str, target: str, one: Signal) -> list[Copy]:
        """The bits, and a 1 that says that there is something to match."""
        *places, last = range(len(self.dims(target)))
        copies = [(self._held(source, place), self._needed(target, place, MISMATCH)) for place in places]
        return [*copies, (one, self._needed(target, last, MISMATCH))]

    def _fetch(self, source: str, target: str | None = None) -> list[Copy]:
        return [
            (self._copied(source, place), self._to(target or source, place)) for place in range(len(self.dims(source)))
        ]

    def _truth(self, condition: str, yes: Signal, no: Signal, is_of_request: bool = True) -> list[Copy]:
        used = {
            block: signal
            for block, signal in {f"+{condition}": yes, f"-{condition}": no}.items()
            if block in self._vetoes
        }
        self._from_request += used if is_of_request else []
        return [(signal, self._needed(block)) for block, signal in used.items()]

    def _head(self, veto: Signal, copies: list[Copy], gate: str = "", prefers: Literal["", "latest"] = "") -> Head:
        """It attends evenly to the tokens without a veto. Failing those or its gate, it copies the start's zeros."""
        scores = [(self._one, (self._start * 0.5 - veto) * BIG)]
        scores += [(self._one - self._held(f"gate {gate}"), self._start * OVERRULING)] if gate else []
        return Head(copies, scores, prefers)

    # The request's meaning.

    def _pointers(self) -> Iterator[Head]:
        read, start = self._held("read"), self._start
        silence = [(self._held("written"), self._held("control") * OVERRULING)]
        self.dims("second", len(self.dims(f"own {NAME}")))
        # Both name pointers read before either has written.
        for number, pointer in enumerate(self._blueprint.pointers):
            copies = self._truth(pointer, read, start)
            if pointer == "name":
                copies += self._truth("plain name", self._held("plain name"), read + start - self._held("plain name"))
            if pointer in BOUNDS:
                copies += self._bound(pointer)
            elif pointer == "avoid":
                shares = self._held("shares a bucket")
                copies += self._truth("overreach", shares, read + start - shares)
                for place in (
                    place for place in self._blueprint.facts if self._blueprint.columns[place].can_be_avoided
                ):
                    block, is_one = f"avoid {place}", self._held(f"avoidable {place}")
                    copies += [
                        (self._held(block, bucket), self._needed(block, bucket))
                        for bucket in range(len(self.dims(block)))
                    ]
                    copies += self._truth(block, is_one, read + start - is_one)
            else:
                source = f"own {NAME}" if pointer in ("name", "second") else pointer.replace("want", "own")
                copies += self._copy_code(source, "second" if pointer == "second" else source, read)
            yield Head(copies, silence, pointer=number)

    def _bound(self, bound: str) -> list[Copy]:
        """The number's place among all numbers, and half a step toward the side that the bound leaves out."""
        side, has_number = "lo" if bound in LOWER_BOUNDS else "hi", self._held("has number")
        self.dims(side, len(self.dims("number")) + 1)
        self.dims(f"{side} more", 3)
        half = has_number * (0.5 if bound in ("over", "at most") else -0.5)
        more = [
            (signal, self._to(f"{side} more", place)) for place, signal in enumerate([has_number, has_number, half])
        ]
        bad = self._truth(f"bad {bound}", self._held("read") - has_number, self._start + has_number)
        return self._copy_code("number", side, has_number) + more + bad

    def _flags(self) -> Iterator[Neuron]:
        for flag, logit in zip(self._blueprint.flags, self._readouts, strict=False):
            for test, target in self._truth(flag, logit, logit * -1):
                yield Neuron(test, self._held("prompt"), target)
        is_judged = self._held("read") + self._start - self._held("last")
        for number, (tag, threshold, _) in enumerate(SPANS):
            yield Neuron(self._one * threshold - self._readouts[tag - 2], is_judged, self._to(f"untagged {number}"))

    def _own_state(self) -> Iterator[Neuron]:
        """What a token's embedding says of the next token."""
        copies = [
            *self._copy_code("next slot", "slot", self._one),
            *self._truth("data", self._held("data"), self._one - self._held("data"), is_of_request=False),
            (self._one, self._needed("always") + self._needed("level", 0, LEVEL)),
            (self._held("written"), self._needed("started")),
        ]
        for gate in self._gates:
            if f"on {gate}" in self._sizes:
                copies.append((self._held(f"gate {gate}"), self._needed(f"on {gate}")))
            if f"rank {gate}" in self._sizes:
                copies.append(
                    (self._held(f"gate {gate}"), self._needed(f"rank {gate}", 0, RANK) + self._to(f"rank {gate}", 1))
                )
        return (Neuron(self._one, signal, target) for signal, target in copies)

    # What each token of the reply fetches.

    def _request_fetchers(self) -> Iterator[Head]:
        by_column: dict[int, list[Copy]] = {}
        for place in self._blueprint.facts:
            column = self._blueprint.columns[place]
            by_column[place] = search = self._fetch(f"own {place}") if column.is_typed else []
            search += self._fetch(f"avoid {place}") if column.can_be_avoided and not self._blueprint.recordings else []
            for answer in ("yes", "no") if column.kind == "yes_no" else ():
                search.append((self._copied(f"+{answer} {place}"), self._needed(f"searched {answer} {place}")))
        searches = {
            gate: [copy for place, copies in by_column.items() if gate != f"search but {place}" for copy in copies]
            for gate in ["search", *(gate for gate in self._gates if gate.startswith("search but"))]
        }
        meaning = [
            (Signal({place: 1 / self._state_size}), self._needed("meaning", place, CHOICE))
            for place in range(self._sizes.get("meaning", 0))
        ]
        groups = {
            "": [copy for block in self._from_request for copy in self._fetch(block)] + meaning,
            **searches,
            "first name": self._fetch(f"own {NAME}"),
            "second name": self._fetch("second", f"own {NAME}"),
            **{side: self._fetch(side) + self._fetch(f"{side} more") for side in ("lo", "hi") if self._scales},
        }
        return (self._head(self._one - self._held("prompt"), copies, gate) for gate, copies in groups.items() if copies)

    def _reply_fetchers(self) -> Iterator[Head]:
        written = self._held("written")
        blocks = [f"cell {place}" for place in range(len(self._blueprint.columns))]
        cells = [copy for block in blocks for copy in self._copy_code(block, block, written)]
        traits = [block.removeprefix("row ") for block in self._sizes if block.startswith("row ")]
        truths = [
            copy
            for trait in traits
            for copy in self._truth(trait, self._held(f"row {trait}"), self._one - self._held(f"row {trait}"), False)
        ]
        which = [
            (self._held("which", mark) * -1, self._needed("which", mark)) for mark in range(self._sizes.get("which", 0))
        ]
        for among, copies, gate in [
            *([("row", which, "other row")] if which else []),
            ("control", self._copy_code("next place", "place", self._one), ""),
            ("row", cells, "cells"),
            ("row", truths, ""),
            ("last named", self._copy_code("leads to", f"own {NAME}", written), "last name"),
        ]:
            yield self._head(self._one - self._held(among), copies, gate, "latest")

    def _quotes(self) -> Iterator[Head]:
        if truths := self._truth("quote", self._held("read"), self._start, is_of_request=False):
            yield self._head(self._one - self._held("spot 0 0"), truths)
        for gate in (gate for gate in self._gates if gate.startswith("quote")):
            copies = self._copy_code("letter", "letter", self._held("read"))
            copies.append((self._held("read"), self._needed("has letter", 0, LEVEL)))
            yield self._head(self._one - self._held(gate.replace("quote", "spot")), copies, gate)

    def _said(self) -> Head:
        """The marks of the rows said so far. Since it takes their mean, the prompt's token shows what one is worth."""
        strength = FIRMLY_SAID if self._blueprint.recordings else SAID
        copies = [
            (self._held("said", place), self._needed("said", place, -strength))
            for place in range(len(self.dims("said")))
        ]
        copies.append((self._held("prompt"), self._needed("said anchor", 0, strength)))
        head = self._head(self._one - self._held("named"), copies, "unsaid")
        head.scores.append((self._one - self._held("gate anywhere"), self._held("read name") * -BIG))
        return head

    def _said_once(self) -> Iterator[Neuron]:
        for place in range(len(self.dims("said"))):
            yield Neuron(
                self._copied("said", place) - self._copied("said anchor"), self._one, self._to("said", place) * -1
            )

    def _buckets(self) -> Iterator[Neuron]:
        """Strictly, a bucket is ruled out if any of it breaks a bound. Roughly, only if all of it does."""
        for (column, scale), side, gate in product(self._scales.items(), ("lo", "hi"), ("strictly", "roughly")):
            count = len(self.dims(side)) - 1
            ones = [self._copied(side, count), self._copied(f"{side} more", 0), self._copied(f"{side} more", 1)]
            bound = sum(
                (self._copied(side, bit) * 2.0 ** (bit - 1) for bit in range(count)), self._copied(f"{side} more", 2)
            )
            ends = scale.highest if (side == "hi") == (gate == "strictly") else scale.lowest
            ends = np.append(ends, 2**count if side == "hi" else -1) - (2**count - 1) / 2
            unused = self._copied(f"-range {column}") * 2.0**32
            for bucket, terms in enumerate(split(ends, len(ones)).tolist()):
                excess = sum((one * term for one, term in zip(ones, terms, strict=True)), bound * -1)
                test = (excess if side == "hi" else excess * -1) - unused
                yield Neuron(test, self._held(f"gate {gate}"), self._needed(f"range {column}", bucket))

    # A name that is matched by its letters.

    def _previous_letters(self) -> Head:
        """The reader tells whether a token is part of a name only when it has seen the next one."""
        places = [
            (block, place)
            for block in ("letters", "last letter", "tolerance", "plain name")
            for place in range(len(self.dims(block)))
        ]
        return Head([(self._held(*place), self._to(*place, PASSED)) for place in places], prefers="previous")

    def _letter_pairs(self) -> Iterator[Neuron]:
        signs: Sequence[list[float]] = bits(np.arange(letters.LETTERS), letters.LETTERS).tolist()
        lasts, firsts = (
            [sum((self._held(block, bit, level) * sign for bit, sign in enumerate(row)), Signal()) for row in signs]
            for block, level in [("last letter", PASSED), ("first letter", HELD)]
        )
        for pair in product(range(letters.LETTERS), repeat=2):
            test = lasts[pair[0]] + firsts[pair[1]] - self._one * (2 * len(signs[0]) - 1)
            yield Neuron(
                test, self._one, self._to("letters", letters.PAIR_PLACES[pair], PASSED) * letters.PAIR_SIGNS[pair]
            )

    def _name_letters(self) -> Head:
        """A row holds minus its letters. So the nearest wins, and one token later the sum is their difference."""
        copies = [
            (self._held("letters", place, PASSED), self._needed("letters", place, -2 * LETTER))
            for place in range(letters.SIZE)
        ]
        copies.append((self._held("last"), self._needed("letters anchor", 0, LETTER) + self._to("letters anchor", 1)))
        copies.append((self._held("tolerance", 0, PASSED), self._needed("+far", 0, FAR) * -1))
        head = self._head(self._copied("earlier"), copies, "by letters")
        for number in range(len(SPANS)):
            outside = self._copied(f"untagged {number}") + self._held("written") - self._held(f"gate checks {number}")
            head.scores.append((self._held(f"gate span {number}"), outside * -BIG))
        return head

    def _any_tagged(self) -> Head:
        """Whether the request has words of a name, apart from plain words that happen to be one."""
        untagged = self._copied(f"untagged {SPANS.index(LIKELY_SPAN)}")
        outside = untagged + self._copied("earlier") + self._held("written") + self._held("last")
        copies = self._truth("tagged", self._one - self._start, self._start, is_of_request=False)
        return self._head(outside + self._held("plain name", 0, PASSED), copies)

    def _distance(self) -> Iterator[Neuron]:
        for place, sign in product(range(letters.SIZE), (1, -1)):
            yield Neuron(self._copied("letters", place) * sign, self._one, self._to("+far"))
