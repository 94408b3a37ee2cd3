"""What a dialogue's superlatives claim: that the row which answers one has that place among a search's results."""

from dataclasses import replace

from ke_core.kb.table import Table
from ke_core.templates import cues
from ke_core.templates.claims import Unexplained
from ke_core.templates.ordering import Cells, Offer, Place, place_of
from ke_core.templates.superlatives import Superlative, find_superlative
from ke_core.templates.turn_reader import BLANK, ReadTurn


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
            raise Unexplained("a superlative or comparison")
        blanked = turn.blanked[: found.start] + BLANK * (found.end - found.start) + turn.blanked[found.end :]
        repeats = self._open and (found.order, found.rank) == (self._open.order, self._open.rank)
        if cues.RANKING.search(blanked) or (self._open and not repeats):
            raise Unexplained("a superlative or comparison")
        if not repeats:
            # In "the cheapest black tea is X, from China", only "black" narrows the field.
            end = len(blanked) - len(blanked[found.end :].lstrip(f" {BLANK}"))
            self._scope = dict(one.values[0] for one in turn.mentions if is_request or found.end <= one.start < end)
            self._open, self._was_requested = found, is_request
        return replace(turn, blanked=blanked)

    def settle(self, reply: ReadTurn, rows: list[Cells], wanted: Cells) -> list[Place]:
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
        raise Unexplained("a superlative that the KB does not confirm")

    def _names(self, turn: ReadTurn) -> bool:
        return any(value.column == self._kb.name_column for mention in turn.mentions for value in mention.values)
