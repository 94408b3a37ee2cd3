"""The real replies that the model keeps, as wordings with slots, and how well each would have served at each turn.

Their names and values come from rows and requests. Their other words are the corpus's.
"""

import random
import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ke_core.models.imprint.recorded.claims import Claims, ranks
from ke_core.models.imprint.recorded.composing import composed
from ke_core.models.imprint.recorded.explaining import Turn
from ke_core.models.imprint.recorded.mentions import Mention
from ke_core.models.imprint.recorded.quoting import quoted_words
from ke_core.models.imprint.recorded.script import NAME, ONE, SEVERAL, Blank, Wording
from ke_core.models.imprint.recorded.senses import Sense
from ke_core.templates import cues

MAX_CANDIDATES, TURNS_PER_WORDING, MIN_WORDINGS = 4000, 80, 30
MORE_BY_COMPOSING = 1.6
VALUE_WEIGHT, SILENCE_WEIGHT = 1.5, 0.1
"""Beside the likeness of the words: what a reply's values count, and what it counts to say none where none was said."""
UNFIT = -1.0
SPEAKS_OF_ROWS = re.compile(r"\b(?:there (?:is|are)|we have|I (?:have|found)|options)\b", re.I)


class Chooser:
    def __init__(self, turns: Sequence[Turn], can_count: bool, recall_share: float) -> None:
        self._turns, self._claims, self._recall_share = turns, Claims(turns), recall_share
        self._fillings = [self._filling(turn, can_count) for turn in turns]
        self._own = [self._wording(turn, filling) for turn, filling in zip(turns, self._fillings, strict=True)]

    def choose(self, fallback: str) -> tuple[list[Wording], np.ndarray]:
        """Return those that together serve the turns best, and their merits at each. The first fits every turn."""
        candidates = list(dict.fromkeys(wording for wording, is_whole, _ in self._own if is_whole))
        candidates = random.Random(0).sample(candidates, min(len(candidates), MAX_CANDIDATES))
        candidates.append(Wording((fallback,), None))
        whole, _ = self._best_of(candidates)
        return self._best_of(list(dict.fromkeys([*whole, *composed(whole)]))[:MAX_CANDIDATES], MORE_BY_COMPOSING)

    def _best_of(self, candidates: list[Wording], factor: float = 1) -> tuple[list[Wording], np.ndarray]:
        merits, most = self._merits(candidates), factor * (MIN_WORDINGS + len(self._turns) // TURNS_PER_WORDING)
        always_fits = [wording.table is None and not wording.blanks for wording in candidates]
        chosen = [int(np.argmax(merits.sum(0) * always_fits + always_fits))]
        best = merits[:, chosen[0]].copy()
        gains = np.maximum(merits - best[:, None], 0).sum(0, dtype=np.float64)
        while len(chosen) < most and gains.max() > 0.01:
            chosen.append(int(gains.argmax()))
            better = np.flatnonzero(merits[:, chosen[-1]] > best)
            gains -= np.maximum(merits[better] - best[better, None], 0).sum(0, dtype=np.float64)
            best[better] = merits[better, chosen[-1]]
            gains += np.maximum(merits[better] - best[better, None], 0).sum(0, dtype=np.float64)
        # One that was a good compromise at first may have been beaten everywhere since.
        winners = set(merits[:, chosen].argmax(1))
        chosen = [number for place, number in enumerate(chosen) if not place or place in winners]
        return [candidates[number] for number in chosen], merits[:, chosen]

    def _filling(self, turn: Turn, can_count: bool) -> dict[Blank, Sense]:
        """What each blank would say at this turn."""
        found, wishes, lookup = turn.found, turn.wishes, turn.lookup
        filling = {Blank("first", column): sense for row in found.rows[:1] for column, sense in row.items()}
        filling |= {Blank("second", column): sense for row in found.rows[1:] for column, sense in row.items()}
        filling |= {Blank("wish", *pointer): sense for pointer, sense in wishes.pointers.items()}
        filling = {blank: sense for blank, sense in filling.items() if blank.column not in turn.talk.traits}
        is_plain = lookup.is_a_search and not (lookup.is_by_name or lookup.is_for_another or wishes.bound)
        if can_count and is_plain and found.outcome == SEVERAL:
            filling[Blank("count")] = float(found.size)
        results = [earlier.text for earlier in turn.talk.utterances[: turn.place] if earlier.role == "system"]
        words = quoted_words(results[-1]) if results else []
        return filling | {Blank("quote", place): word.lower() for place, word in enumerate(words)}

    def _wording(self, turn: Turn, filling: dict[Blank, Sense]) -> tuple[Wording, bool, set[Sense]]:
        """The turn's own, whether its blanks give all of its values, and those values."""
        text, is_whole = turn.reply.text, True
        quotes = [
            (*found.span(), blank, word)
            for blank, word in filling.items()
            if blank.source == "quote" and (found := re.search(rf"\b{re.escape(str(word))}\b", text, re.I))
        ]
        spots, has_second = list(quotes), False
        # What is said of a count holds for all of its rows, so it is a wish and no cell of the first.
        is_of_a_row = turn.is_telling and all(one.sense != filling.get(Blank("count")) for one in turn.reply.mentions)
        for mention in turn.reply.mentions:
            if any(start < mention.end and mention.start < end for start, end, *_ in quotes):
                continue
            blank = _blank_for(mention, filling, has_second, is_of_a_row)
            has_second |= bool(blank and blank.source == "second")
            is_whole &= blank is not None
            spots.append(
                (mention.start, mention.end, blank or Blank("first", [*mention.columns, -1][0]), mention.sense)
            )
        pieces: list[str | Blank] = []
        position = 0
        for start, end, blank, _ in sorted(spots):
            pieces += [text[position:start], blank]
            position = end
        pieces.append(text[position:])
        words = " · ".join(piece for piece in pieces if isinstance(piece, str))
        is_whole &= not cues.NUMBER.search(words)
        blanks = {blank for _, _, blank, _ in spots}
        is_whole &= not has_second or any(blank.source == "first" for blank in blanks)
        is_whole &= not {Blank("first"), Blank("wish")} <= blanks
        wording = _restricted(tuple(pieces), words, turn)
        if ranks(wording):
            wording = wording._replace(order=turn.lookup.order)
            is_whole &= wording.order != NAME
        return wording, is_whole and self._claims.are_confirmed(wording, turn), {sense for *_, sense in spots}

    def _merits(self, candidates: list[Wording]) -> np.ndarray:
        """The F-score of a wording's runs of up to four words, and the F1 of the values which it would say."""
        runs: dict[tuple, int] = {}
        own, offered = (
            [[runs.setdefault(run, len(runs)) for run in _runs(wording)] for wording in wordings]
            for wordings in ([wording for wording, *_ in self._own], candidates)
        )
        own_runs, offered_runs = _marks(own, len(runs)), _marks(offered, len(runs))
        merits = (own_runs @ offered_runs.T).toarray()
        merits /= self._recall_share * own_runs.sum(1)[:, None] + (1 - self._recall_share) * offered_runs.sum(1)
        blanks = sorted({blank for wording in candidates for blank in wording.blanks})
        holds = np.array([[blank in wording.blanks for wording in candidates] for blank in blanks], np.float32)
        holds = holds.reshape(len(blanks), len(candidates))
        sizes, orders = holds.sum(0), np.array([wording.order for wording in candidates])
        fits: dict[tuple[str, str], np.ndarray] = {}
        for row, turn, filling, (*_, values) in zip(merits, self._turns, self._fillings, self._own, strict=True):
            if (case := (turn.talk.table, turn.found.outcome)) not in fits:
                fits[case] = np.array([wording.may_follow(*case) for wording in candidates])
            hits = (
                np.array([_is_new(blank, filling) and filling[blank] in values for blank in blanks], np.float32) @ holds
            )
            gaps = np.array([blank not in filling for blank in blanks], np.float32)
            is_seen = np.array([_is_checked(blank) for blank in blanks], np.float32)
            if values:
                row += VALUE_WEIGHT * 2 * np.minimum(hits, len(values)) / (sizes + len(values))
            else:
                row += SILENCE_WEIGHT * (sizes == 0)
            row[gaps @ holds > 0] = 0
            row[~fits[case] | ((orders != NAME) & (orders != turn.lookup.order)) | ((gaps * is_seen) @ holds > 0)] = (
                UNFIT
            )
        return merits


def _is_checked(blank: Blank) -> bool:
    """Whether the weights tell that it cannot be filled. Of the others, the reader must learn it."""
    return blank.source in ("first", "wish") or blank == Blank("quote", 0)


def _is_new(blank: Blank, filling: dict[Blank, Sense]) -> bool:
    repeats = blank.source == "second" and filling.get(blank) == filling.get(Blank("first", blank.column))
    return blank in filling and not repeats


def _blank_for(mention: Mention, filling: dict[Blank, Sense], has_second: bool, is_of_a_row: bool) -> Blank | None:
    """Once the second row has been found, the first one's cells are out of reach."""
    sources = (
        ["second", "wish"]
        if has_second
        else ["first", "wish", "second"]
        if is_of_a_row
        else ["wish", "first", "second"]
    )
    places = {source: rank for rank, source in enumerate([*sources, "count"])}
    fitting = [
        blank
        for blank, sense in filling.items()
        if sense == mention.sense
        and blank.source in places
        and (blank.source == "count" or blank.relation != "=" or blank.column in mention.columns)
    ]
    return min(fitting, key=lambda blank: (blank.relation != "=", places[blank.source]), default=None)


def _restricted(pieces: tuple[str | Blank, ...], words: str, turn: Turn) -> Wording:
    """A wording that says anything of the rows may follow only the outcome that it was said after."""
    sources = {piece.source for piece in pieces if isinstance(piece, Blank)}
    denies = cues.NEGATION.search(words) or cues.REGRET.search(words)
    counts = any(cue.search(words) for cue in (cues.EXACTLY_ONE, cues.UNIVERSAL, cues.PAIR, *cues.VAGUE_COUNTS))
    if sources <= {"quote"} and not (denies or counts or SPEAKS_OF_ROWS.search(words)):
        return Wording(pieces, None)
    outcome = turn.found.outcome
    is_any_find = outcome in (ONE, SEVERAL) and not (counts or sources & {"second", "count"})
    return Wording(pieces, turn.talk.table, (ONE, SEVERAL) if is_any_find else (outcome,))


def _runs(wording: Wording) -> set[tuple]:
    words = [
        word
        for piece in wording.pieces
        for word in (re.findall(r"\w+|\S", piece.lower()) if isinstance(piece, str) else [str(piece.column)])
    ]
    return {tuple(words[start : start + size]) for size in range(1, 5) for start in range(len(words) - size + 1)}


def _marks(rows: list[list[int]], size: int) -> sparse.csr_array:
    columns = [column for row in rows for column in row]
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(rows), size))
