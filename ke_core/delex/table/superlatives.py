"""English superlatives, and what they claim: a row's place among a search's results."""

import re
from dataclasses import dataclass, replace

from ke_core.base.mentions import words
from ke_core.delex.rejections import UnsupportedClaim
from ke_core.delex.table.mentions import BLANK, ReadTurn
from ke_core.delex.table.ordering import Cells, Offer, Order, RankClaim, amount_columns, place_of
from ke_core.kb.table import Table
from ke_core.templates import cues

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
            for phrase in re.finditer(rf"\b(?:(second|third)[ -])?(?:{phrases})(?!\w)", text, re.IGNORECASE):
                found.append(Superlative(*phrase.span(), Order(column, descending), RANKS[(phrase[1] or "").lower()]))
    return found[0] if len(found) == 1 and not HEDGE.search(text, 0, found[0].start) else None


class RankingTracker:
    def __init__(self, kb: Table) -> None:
        self._kb = kb
        self._open: Superlative | None = None
        self._scope: Cells = {}  # The values said along with it.
        self._was_requested = False

    @property
    def is_open(self) -> bool:
        """A superlative waits for its answer."""
        return self._open is not None

    def take(self, turn: ReadTurn) -> ReadTurn:
        """The turn with its superlative blanked out."""
        if not cues.RANKING.search(turn.blanked):
            return turn
        found, is_request = find_superlative(turn.blanked, self._kb), turn.role != "assistant"
        if found is None or (is_request and self._names(turn)):
            raise UnsupportedClaim("a superlative or comparison")
        blanked = turn.blanked[: found.start] + BLANK * (found.end - found.start) + turn.blanked[found.end :]
        repeats = self._open and (found.order, found.rank) == (self._open.order, self._open.rank)
        if cues.RANKING.search(blanked) or (self._open and not repeats):
            raise UnsupportedClaim("a superlative or comparison")
        if not repeats:
            # In "the cheapest black tea is X, from China", only "black" narrows the field.
            end = len(blanked) - len(blanked[found.end :].lstrip(f" {BLANK}"))
            self._scope = dict(
                mention.values[0] for mention in turn.mentions if is_request or found.end <= mention.start < end
            )
            self._open, self._was_requested = found, is_request
        return replace(turn, blanked=blanked)

    def settle(self, reply: ReadTurn, rows: list[Cells], wanted: Cells) -> list[RankClaim]:
        """The place that this reply claims, if any. `rows` are those that it speaks of."""
        if self._open is None or (self._was_requested and not reply.mentions):  # It may ask something back first.
            return []
        superlative, self._open = self._open, None
        if len(rows) == 1 and (name := rows[0].get(self._kb.name_column)):
            # The first of a wide field is the first of any part of it, so the wider reading is safe. Not so the second.
            for where in [self._scope, wanted | self._scope][superlative.rank > 1 :]:
                place = place_of(Offer(name, where), superlative.order, self._kb)
                if place and place.rank == superlative.rank and where.items() <= rows[0].items():
                    return [place]
        raise UnsupportedClaim("a superlative that the KB does not confirm")

    def _names(self, turn: ReadTurn) -> bool:
        return any(value.column == self._kb.name_column for mention in turn.mentions for value in mention.values)
