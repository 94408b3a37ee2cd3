"""What MultiWOZ's annotation tells KE-DELEX: the column of each value, and which words are about a booking."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ke_core.base.dialogue import Dialogue, Hints, Turn
from ke_core.base.english import COMMON_WORDS
from ke_core.delex.table.mentions import Marked
from ke_core.kb.table import identifier
from ke_core.kb.tables import Tables
from ke_core.templates import cues

Record = dict[str, Any]

SPAN_COLUMNS = {"Depart": "departure", "Dest": "destination", "Leave": "leave_at", "Arrive": "arrive_by"}


SPAN_COLUMNS |= {"Price": "pricerange", "Addr": "address", "Post": "postcode", "Fee": "entrance_fee"}

BOUNDS = {"leaveAt": ">=", "arriveBy": "<="}

SMALL = r"(?:\d\d?|one|two|three|four|five|six|seven|eight)"

DETAILS = re.compile(
    rf"\b{SMALL}(?:[ -](?:people|persons?|guests?|adults?|nights?|days?|tickets?|seats?|rooms?|of us))\b"
    rf"|\b(?:for|party of|group of) {SMALL}\b(?![ -]star|:\d)|\bfor 15 minutes|\bfeel free|\b(?:good|nice|great) day",
    re.IGNORECASE,
)

TIME = re.compile(r"\b\d\d?:\d\d(?: ?[ap]m)?\b|\b\d\d? ?[ap]m\b", re.IGNORECASE)

TRAIN_TIME = re.compile(r"\b(?:(leav|depart)|arriv)(?:(?!leav|depart|arriv)\D)*(\d\d?:\d\d)", re.IGNORECASE)

AMENITY = re.compile(r"\b(?:(parking)|internet|wi-? ?fi)\b", re.IGNORECASE)

SENTENCE = re.compile(r".+?(?:[.!?](?= )|$)")

ABOUT_BOOKING = re.compile(r"book|reserv|table|room|availab|night|day|time|stay|set\b|^\W*(?:i.{0,3} )?sorry\W*$", re.I)

ABOUT_SEARCH = re.compile(r"hotels|restaurants|houses|places|match|other (?:hotel|rest|guest)", re.IGNORECASE)


class Marker:
    """Marks a dialogue's turns as they are read."""

    def __init__(self, domain: str, record: Record) -> None:
        self._domain, self._goal = domain, record["goal"][domain]
        self._bounds = {slot: self._goal["info"][slot] for slot in BOUNDS if slot in self._goal["info"]}
        bounds = [(identifier(slot), BOUNDS[slot], time) for slot, time in self._bounds.items()]
        self.hints = Hints(table=domain, spans=[], bounds=bounds)

    def mark(self, messages: list[Turn], source: Record, state: Record, follows_call: bool = False) -> None:
        text = messages[-1]["content"]
        values = self._annotated_values(source, state)
        marked: list[Marked] = [
            (*found.span(), column)
            for column, value in values
            for found in re.finditer(rf"\b{re.escape(value)}\b", text, re.IGNORECASE)
        ]
        if self._domain == "train" and not source.get("span_info"):
            marked += [(*time.span(2), "leave_at" if time[1] else "arrive_by") for time in TRAIN_TIME.finditer(text)]
        asides = [*self._booking_details(text, state), *(_booking_outcome(text) if follows_call else ())]
        if self._domain == "hotel":
            asides += _unmeant_hotel_words(messages[-1], values)
        marked += [(found.start(), found.end(), None) for found in asides]
        self.hints["spans"] += [(len(messages) - 1, *span) for span in marked]

    def mark_call(self, messages: list[Turn]) -> None:
        """All of it but the row's name."""
        text = messages[-1]["content"]
        name = re.search(r"(?:name|id) = '(.+?)'(?= \w+ = |$)", text)
        start, end = name.span(1) if name else (0, 0)
        self.hints["spans"] += [(len(messages) - 1, 0, start, None), (len(messages) - 1, end, len(text), None)]

    def _annotated_values(self, source: Record, state: Record) -> list[tuple[str, str]]:
        if spans := source.get("span_info"):
            values = [(SPAN_COLUMNS.get(slot, slot.lower()), value.lower()) for _, slot, value, *_ in spans]
            return values + [(column, state["semi"].get(column, "")) for column in ("parking", "internet")]
        # The state takes any talk of "a hotel" for a type.
        constraints = {slot: value for slot, value in state["semi"].items() if slot != "type"}
        cells = [*constraints.items(), *self._goal["info"].items(), *self._goal.get("fail_info", {}).items()]
        return [(identifier(slot), value) for slot, value in cells if value]

    def _booking_details(self, text: str, state: Record) -> Iterator[re.Match[str]]:
        yield from DETAILS.finditer(text)
        for booking in state["book"]["booked"]:
            if "reference" in booking:
                yield from re.finditer(re.escape(booking["reference"]), text, re.IGNORECASE)
        for time in TIME.finditer(text):
            if self._domain != "train" or time[0].zfill(5) in self._bounds.values():
                yield time


def _booking_outcome(text: str) -> Iterator[re.Match[str]]:
    """In "sorry, no table is free", nothing is denied of the KB."""
    for sentence in SENTENCE.finditer(text):
        if ABOUT_BOOKING.search(sentence[0]) and not ABOUT_SEARCH.search(sentence[0]):
            for cue in (cues.NEGATION, cues.REGRET, cues.JUDGEMENT, cues.RANKING, cues.UNIVERSAL):
                yield from cue.finditer(text, *sentence.span())


def _unmeant_hotel_words(turn: Turn, values: list[tuple[str, str]]) -> Iterator[re.Match[str]]:
    """People call a guesthouse a hotel too, and speak of parking to say that they need none."""
    text = turn["content"]
    if not {("type", "hotel"), ("type", "hotels")} & set(values):
        yield from re.finditer(r"\bhotels?\b", text, re.IGNORECASE)
    for amenity in AMENITY.finditer(text) if turn["role"] == "user" else ():
        if ("parking" if amenity[1] else "internet", "yes") not in values and cues.NEGATION.search(text):
            yield amenity


def absent_values(training: Sequence[Dialogue], kb: Tables) -> dict[str, list[str]]:
    """Kinds of food that users ask for, and that are not even part of a restaurant's."""
    asked = {
        dialogue.messages[turn]["content"][start:end].lower()
        for dialogue in training
        for turn, start, end, column in dialogue.hints["spans"]
        if column == "food" and dialogue.messages[turn]["role"] == "user"
    }
    served = " ".join([*kb["restaurant"].frame["food"], *synonyms(kb)["food"]])
    foods = [food for food in asked - COMMON_WORDS if not cues.NEGATION.search(food) and " and " not in food]
    return {"food": sorted(food for food in foods if food not in served)}


def synonyms(kb: Tables) -> dict[str, dict[str, str]]:
    names = [name for table in kb if "name" in table.frame for name in table.frame["name"]]
    times = {column: kb["train"].frame[column].unique().sort() for column in ("leave_at", "arrive_by")}
    return {
        "name": {name[4:]: name for name in names if name.startswith("the ") and " " in name[4:]},
        "area": {"center": "centre", "northern": "north", "southern": "south", "eastern": "east", "western": "west"},
        "food": {"portugese": "portuguese"},
        "internet": {"wifi": "yes"},
        "type": {"theater": "theatre", "multiple sports": "mutliple sports"},
        **{column: {time[1:]: time for time in cells if time.startswith("0")} for column, cells in times.items()},
    }
