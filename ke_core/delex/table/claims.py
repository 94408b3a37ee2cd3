"""What a dialogue claims about the KB.

Claims are held in the source's own values. Equal values become one slot, and so stay equal in every KE dialogue.
"""

from dataclasses import dataclass, field

from ke_core.base.mentions import Value
from ke_core.delex.table.ordering import Cells, Offer, RankClaim


@dataclass(frozen=True)
class Count:
    where: Cells
    low: int
    high: int | None = None


@dataclass(frozen=True)
class RowValue:
    """A value with a slot of its own, whichever other rows have it too."""

    row: tuple[tuple[str, str], ...]
    """The cells that pick its row out."""
    value: Value


@dataclass(frozen=True)
class Span:
    turn: int
    start: int
    end: int
    meaning: Value | Count | RowValue
    forms: tuple[str, ...] = ()


@dataclass
class Claims:
    rows: list[Cells] = field(default_factory=list)
    counts: list[Count] = field(default_factory=list)
    """An absence is a count of zero."""
    spans: list[Span] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)
    places: list[RankClaim] = field(default_factory=list)
    speaks_of_pair: bool = False
    pinned: set[Value] = field(default_factory=set)
    """Values that stay as they are."""


@dataclass(frozen=True)
class Search:
    """A search that a reply answered, with or without a row."""

    reply: int
    before: Claims
    """What was claimed up to that reply."""
    wanted: Cells
