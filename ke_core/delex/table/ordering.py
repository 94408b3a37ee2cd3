"""Rows in the order of a column of amounts: where a row stands, and the order in which examples make their offers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product

from ke_core.base.errors import InputError
from ke_core.kb.amounts import read_amounts
from ke_core.kb.table import Table

MAX_CHANCE = 1e-4
"""An order is believed only if offers at random would keep to it this rarely."""

Cells = dict[str, str]
"""Values by column: what is known of a row, or what a search asks for."""


@dataclass(frozen=True)
class Order:
    column: str
    descending: bool


@dataclass(frozen=True)
class Offer:
    """A row that the assistant is the first to name, and the search that it answers."""

    name: str
    where: Cells


@dataclass(frozen=True)
class RankClaim:
    offer: Offer
    order: Order
    rank: int
    """From 1. Rows that tie share a rank."""
    row: Cells = field(default_factory=dict)
    """Which of the name's rows, if it has several."""


@lru_cache(maxsize=4)
def amount_columns(kb: Table) -> list[str]:
    columns = []
    for column in (column for column in kb.fact_columns if kb.kinds.get(column, "amount") == "amount"):
        try:
            amounts = read_amounts(kb, column)
        except InputError:
            continue
        # A dialogue's order of offers says nothing where a row has no place in it.
        if all(cell in amounts.numbers and cell.lower() != "free" for cell in amounts.odd):
            columns.append(column)
    return columns


def place_of(offer: Offer, order: Order, kb: Table) -> RankClaim | None:
    """None for a row that does not meet the search, or has no amount."""
    return (
        RankClaim(offer, order, ranks[offer.name]) if offer.name in (ranks := _ranks(offer.where, order, kb)) else None
    )


def order_of_offers(dialogues: Sequence[Sequence[Offer]], kb: Table) -> Order | None:
    """The order, if any, in which each offer is the first of those that were left."""
    if not any(dialogues):
        return None
    chances = {
        order: sum(_log_chance(offers, order, kb) for offers in dialogues)
        for order in (Order(*pair) for pair in product(amount_columns(kb), (True, False)))
    }
    likeliest = min(chances, key=chances.__getitem__, default=None)
    return likeliest if likeliest and chances[likeliest] < math.log(MAX_CHANCE) else None


def _log_chance(offers: Sequence[Offer], order: Order, kb: Table) -> float:
    """Of keeping to the order by luck. It is infinite if an offer breaks the order."""
    total = 0.0
    for number, offer in enumerate(offers):
        made = {earlier.name for earlier in offers[:number]}
        left = {name: rank for name, rank in _ranks(offer.where, order, kb).items() if name not in made}
        if offer.name not in left or left[offer.name] > min(left.values()):
            return math.inf
        total += math.log(list(left.values()).count(left[offer.name]) / len(left))
    return total


def _ranks(where: Cells, order: Order, kb: Table) -> dict[str, int]:
    numbers, sign = read_amounts(kb, order.column).numbers, -1 if order.descending else 1
    rows = [(row[kb.name_column], row[order.column]) for row in kb.rows_with(where)]
    first_at: dict[float, int] = {}
    ranks: dict[str, int] = {}
    for place, (number, name) in enumerate(sorted((sign * numbers[text], str(name)) for name, text in rows if text), 1):
        ranks.setdefault(name, first_at.setdefault(number, place))
    return ranks
