"""The replies of a model of real dialogues: a lookup, and then the reader's choice among the wordings that fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ke_core.models.imprint.trained.blueprint import NAME, Blueprint, Slot
from ke_core.models.imprint.trained.quoting import WORD_LENGTH
from ke_core.models.imprint.trained.recorded.choosing import Blank, Wording, fits_after
from ke_core.models.imprint.trained.recorded.lookups import MODES, NO_TABLE, OUTCOMES, Lookup
from ke_core.models.imprint.trained.replies import Replies, Steps, Voice, say, when

SIDES = [("at least", "lo"), ("at most", "hi")]


class RecordedReplies(Replies):
    def __init__(
        self,
        blueprint: Blueprint,
        voice: Voice,
        lookups: Mapping[str, list[Lookup]],
        spared: Mapping[str, int],
        wordings: Sequence[Wording],
    ) -> None:
        super().__init__(blueprint, voice)
        self._lookups, self._spared, self._wordings = lookups, spared, wordings
        self._written: dict[tuple, Steps] = {}

    def _about_the_kb(self) -> dict[str, Steps]:
        plans = {lookup.plan: self._look(lookup) for lookups in self._lookups.values() for lookup in lookups}
        return self._facts() | plans | {Lookup(NO_TABLE).plan: self._choice(NO_TABLE, OUTCOMES[-1], [])}

    def _look(self, lookup: Lookup) -> Steps:
        gates = [*MODES[lookup.mode], f"table {lookup.table}"]
        gates += ["lo", "hi", "strictly"] * ("search" in gates and bool(self._bounds))
        gates += [f"{lookup.end} {lookup.column}"] * bool(lookup.end)
        one, several, nearly, none = (self._choice(lookup.table, outcome, gates) for outcome in OUTCOMES)
        lacking = none
        if "search" in gates and (spared := self._spared.get(lookup.table)):
            others = [f"search but {spared}" if gate == "search" else gate for gate in gates]
            lacking = self._row(others, nearly, none)
        found = self._row(gates, self._place(Slot("probe"), [*gates, "other row"], several, one), lacking)
        return when({"name": True}, found) + none if "first name" in gates else found

    def _choice(self, table: str, outcome: str, gates: list[str]) -> Steps:
        steps = []
        for number, wording in enumerate(self._wordings):
            if fits_after(wording, table, outcome):
                needs = dict(filter(None, map(self._need, sorted(wording.blanks))))
                steps += [replace(step, choice=number) for step in when(needs, self._said(wording, table, gates))]
        return self._pause(steps)

    def _need(self, blank: Blank) -> tuple[str, bool] | None:
        if blank.source == "wish":
            return "name" if blank.column == NAME else f"want {blank.column}", True
        if blank.source == "bound":
            return SIDES[blank.column][0], True
        if blank.source == "quote":
            return "quote", True
        return (f"empty {blank.column}", False) if blank.source == "first" and blank.column != NAME else None

    def _said(self, wording: Wording, table: str, gates: list[str]) -> Steps:
        """A wording is written once, unless it goes on to the lookup's second row."""
        seconds = [piece for piece in wording.pieces if isinstance(piece, Blank) and piece.source == "second"]
        key = (wording, tuple(gates) if seconds else ())
        if key not in self._written:
            rest = self._end
            for place, piece in reversed(list(enumerate(wording.pieces))):
                rest = say(piece, rest) if isinstance(piece, str) else self._filled(piece, table, rest)
                if seconds and place == wording.pieces.index(seconds[0]):
                    rest = self._row([*gates, "other row"], rest, rest)
            self._written[key] = rest
        return self._written[key]

    def _filled(self, blank: Blank, table: str, rest: Steps) -> Steps:
        value = Slot("value", column=blank.column)
        if blank.source == "wish":
            return self._place(value, ["first name" if blank.column == NAME else "search"], rest, say("that", rest))
        if blank.source == "bound":
            return self._place(Slot("number"), [SIDES[blank.column][1]], rest, say("then", rest))
        if blank.source == "count":
            return self._place(Slot("count", table, forms=["bare"]), ["search"], rest, say("several", rest))
        if blank.source == "quote":
            letters = rest
            for place in reversed(range(WORD_LENGTH)):
                letters = self._place(Slot("letter"), [f"quote {blank.column} {place}"], letters, rest)
            return letters
        return self._phrase([value], rest)
