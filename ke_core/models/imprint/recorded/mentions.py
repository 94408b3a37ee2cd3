"""A real dialogue's mentions of names, values and numbers."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tokenizers import AddedToken, Tokenizer, models

from ke_core.base.dialogue import Dialogue, Role
from ke_core.kb.table import Row, Table
from ke_core.models.imprint.english.alphabet import NORMALISER, key_of
from ke_core.models.imprint.recorded.script import NAME
from ke_core.models.imprint.recorded.senses import Sense, Senses

Cells = dict[int, Sense]
MAX_COUNT = 200


class Mention(NamedTuple):
    start: int
    end: int
    sense: Sense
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
    def __init__(self, senses: Senses, synonyms: Mapping[str, list[str]]) -> None:
        self.senses, found = senses, dict[str, tuple[str, Sense]]()
        for text, sense in self._mentions(synonyms):
            found.setdefault(key_of(text), (text, sense))
        self._of_keys = {key: sense for key, (_, sense) in found.items()}
        self._finder, self._found = Tokenizer(models.WordLevel({"": 0}, "")), list(self._of_keys.values())
        self._finder.normalizer = NORMALISER
        self._finder.add_tokens([AddedToken(f" {text}", normalized=True) for text, _ in found.values()])

    def places(self, table: Table) -> dict[str, int]:
        catalogue = self.senses.catalogue
        facts = {own: catalogue[catalogue.sources[table.name, own]] for own in table.labels}
        return {table.name_column: NAME} | {own: catalogue.columns.index(one) + 1 for own, one in facts.items()}

    def sense(self, text: str) -> Sense:
        return self._of_keys.get(key := key_of(text), key)

    def cells(self, row: Row, places: dict[str, int]) -> Cells:
        texts = ((place, row[column]) for column, place in places.items())
        return {place: self.senses.of_cell(text, self.senses.columns.get(place)) for place, text in texts if text}

    def utterances(self, dialogue: Dialogue, places: dict[str, int]) -> list[Utterance]:
        """A call to a booking system precedes its result. It is left out, as the chat template leaves it out."""
        read, roles = [], [turn["role"] for turn in dialogue.messages]
        meant_anyway = {self.sense(text) for _, sign, text in dialogue.hints.get("bounds", []) if sign == "="}
        for number, turn in enumerate(dialogue.messages):
            if roles[number : number + 2] == ["assistant", "system"]:
                continue
            spans = [span[1:] for span in dialogue.hints.get("spans", []) if span[0] == number]
            text, found, mentions = turn["content"], self._finder.encode(f" {turn['content']}"), list[Mention]()
            for entry, (start, end) in zip(found.ids, found.offsets, strict=True):
                if not entry:
                    continue
                sense, end = self._found[entry - 1], end - 1
                start = start - 1 + (start == 0 or not text[start - 1].isalnum())
                start = max(start, mentions[-1].end if mentions else 0)
                hinted = {column for first, last, column in spans if column and first < end and start < last}
                is_aside = any(first <= start and end <= last and not column for first, last, column in spans)
                holders = [name for name, place in places.items() if sense in self.senses.held.get(place, ())]
                columns = tuple(places[name] for name in [name for name in holders if name in hinted] or holders)
                mentions.append(Mention(start, end, sense, () if is_aside and sense not in meant_anyway else columns))
            asides = [(first, last) for first, last, column in spans if not column]
            read.append(Utterance(turn["role"], text, mentions, asides))
        return read

    def _mentions(self, synonyms: Mapping[str, list[str]]) -> Iterator[tuple[str, Sense]]:
        """The model's entries, and the amounts that it writes in one token but reads in several."""
        senses, entries = self.senses, self.senses.entries
        pairs = zip(entries.texts, entries.ids.tolist(), strict=True)
        yield from ((text, senses.of_ids[one]) for text, one in pairs if one in senses.of_ids)
        for column in (column for column in senses.columns.values() if column.is_ordered):
            for text in (text for text in senses.catalogue.values(column) if re.search(r"\w", text)):
                forms = [text, *synonyms.get(text, []), *re.findall(r"^\W?(\d[\d.,]*) ", text)]
                yield from ((form, senses.of_cell(text, column)) for form in forms)
        yield from ((str(number), float(number)) for number in range(MAX_COUNT))
