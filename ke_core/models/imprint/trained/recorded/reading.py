"""A real dialogue as the model's tokenizer reads it: text, and mentions of names, values and numbers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tokenizers import AddedToken, Tokenizer, models

from ke_core.base.dialogue import Dialogue, Role
from ke_core.kb.table import Row, Table
from ke_core.models.imprint.english.alphabet import NORMALISER, key_of
from ke_core.models.imprint.trained.blueprint import NAME
from ke_core.models.imprint.trained.numbering import Numbering
from ke_core.models.imprint.trained.typed import Entries

Sense = str | float
"""What a mention means: its number if it has one, and else its key."""
Cells = dict[int, Sense]


class Mention(NamedTuple):
    start: int
    end: int
    typed: str
    sense: Sense
    features: tuple[int, ...]
    columns: tuple[int, ...]
    """Those of the dialogue's table that it may be a value of, as far as the corpus's hints allow."""


@dataclass(frozen=True)
class Utterance:
    role: Role
    text: str
    mentions: list[Mention]
    asides: list[tuple[int, int]]
    """Where it is not about the KB."""


class DialogueReader:
    def __init__(self, numbering: Numbering) -> None:
        self._blueprint, entries = numbering.blueprint, Entries(numbering, {})
        self._senses: dict[str, Sense] = {
            key: key if number is None else number for key, number in zip(entries.keys, entries.numbers, strict=True)
        }
        holders = np.column_stack(
            [
                numbering.own_code(place, entries.keys)[:, 0] != 0 if column.is_typed else np.zeros(len(entries.keys))
                for place, column in enumerate(self._blueprint.columns)
            ]
        )
        self._entries = [
            (typed, self._senses[key], tuple(np.flatnonzero(features).tolist()), np.flatnonzero(columns).tolist())
            for typed, key, features, columns in zip(
                entries.typed, entries.keys, entries.features(), holders, strict=True
            )
        ]
        self._finder = Tokenizer(models.WordLevel({"": 0}, ""))
        self._finder.normalizer = NORMALISER
        self._finder.add_tokens([AddedToken(f" {text}", normalized=True) for text in entries.texts])
        self._cells: dict[str, Sense] = {}
        self._spelt = {(place, key) for place, texts in numbering.typed.items() for key in numbering.key(texts)}

    def places(self, table: Table) -> dict[str, int]:
        facts = {self._blueprint.columns[place].name: place for place in self._blueprint.tables[table.name]}
        return {table.name_column: NAME} | facts

    def sense(self, text: str) -> Sense:
        if text not in self._cells:
            found = self._finder.encode(f" {text}").ids
            self._cells[text] = self._entries[found[0] - 1][1] if len(found) == 1 and found[0] else key_of(text)
        return self._cells[text]

    def cells(self, row: Row, places: dict[str, int]) -> Cells:
        return {place: self.sense(text) for column, place in places.items() if (text := row[column])}

    def utterances(self, dialogue: Dialogue, places: dict[str, int]) -> list[Utterance]:
        """Calls to a booking system are left out, as the chat template leaves them out."""
        read = []
        meant_anyway = {self.sense(text) for _, sign, text in dialogue.hints.get("bounds", []) if sign == "="}
        for number, turn in enumerate(dialogue.messages):
            if number in dialogue.annotation.get("calls", ()):
                continue
            spans = [span[1:] for span in dialogue.hints.get("spans", []) if span[0] == number]
            text, found, mentions = turn["content"], self._finder.encode(f" {turn['content']}"), list[Mention]()
            for entry, (start, end) in zip(found.ids, found.offsets, strict=True):
                if not entry:
                    continue
                typed, sense, features, holders = self._entries[entry - 1]
                end -= 1
                start = start - 1 + (start == 0 or not text[start - 1].isalnum())
                start = max(start, mentions[-1].end if mentions else 0)
                hinted = {column for first, last, column in spans if column and first < end and start < last}
                is_aside = any(first <= start and end <= last and not column for first, last, column in spans)
                is_aside &= sense not in meant_anyway
                columns = [place for place in places.values() if place in holders]
                columns.sort(key=lambda place: (place, typed) not in self._spelt)  # "two" is not first a rating of 2.
                meant = [places[column] for column in sorted(places.keys() & hinted) if places[column] in holders]
                mentions.append(
                    Mention(start, end, typed, sense, features, () if is_aside else tuple(meant or columns))
                )
            asides = [(first, last) for first, last, column in spans if not column]
            read.append(Utterance(turn["role"], text, mentions, asides))
        return read
