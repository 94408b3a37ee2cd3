"""English superlatives, read as a place in the order of one column of amounts."""

import re
from dataclasses import dataclass

from ke_core.kb.mentions import words
from ke_core.kb.table import Table
from ke_core.templates.ordering import Order, amount_columns

NEVER = "(?!)"
# The words for the least and for the most, with the words of a label that they can be about.
SCALES = [
    ("cheapest|least expensive", "most expensive|dearest|priciest", "price cost fee fare rent"),
    ("nearest|closest", "farthest|furthest", "distance"),
    ("lightest", "heaviest", "weight mass"),
    ("shortest", "longest", "length duration"),
    ("smallest", "largest|biggest", "size volume capacity"),
    ("(?:worst|lowest)[ -]rated", "(?:best|highest)[ -]rated", "rating stars score"),
    ("lowest temp(?:erature)?s?|coldest", NEVER, "low"),
    (NEVER, "highest temp(?:erature)?s?|hottest|warmest", "high"),
]
BEFORE_A_LABEL = ("lowest|least|fewest|smallest|shortest", "highest|most|greatest|largest|biggest|longest")
RANKS = {"": 1, "second": 2, "third": 3}
HEDGE = re.compile(r"\b(?:of|among|not|\w+n['’]t|next|\w+th|nearly|almost|but|except) (?:the |our |your )?$", re.I)


@dataclass(frozen=True)
class Superlative:
    start: int
    end: int
    order: Order
    rank: int


def find_superlative(text: str, kb: Table) -> Superlative | None:
    """None unless the text has just one, of just one column, and it is not hedged as in "one of the cheapest"."""
    found = []
    for column in amount_columns(kb):
        label = kb.labels[column]
        scales = [[f"(?:{end}) (?:amount of )?{re.escape(label)}" for end in BEFORE_A_LABEL]]
        scales += [ends for *ends, about in SCALES if set(about.split()) & set(words(label))]
        for descending in (False, True):
            phrases = "|".join(ends[descending] for ends in scales)
            for said in re.finditer(rf"\b(?:(second|third)[ -])?(?:{phrases})(?!\w)", text, re.IGNORECASE):
                found.append(Superlative(*said.span(), Order(column, descending), RANKS[(said[1] or "").lower()]))
    return found[0] if len(found) == 1 and not HEDGE.search(text, 0, found[0].start) else None
