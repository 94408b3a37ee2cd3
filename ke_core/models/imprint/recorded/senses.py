"""What the entries of a corpus's model mean, and which columns and tables its reader is told that they belong to."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ke_core.kb.ordering import MIDNIGHT
from ke_core.models.imprint.compile.input_tokens import Entries, Extras
from ke_core.models.imprint.english import numbers
from ke_core.models.imprint.english.alphabet import key_of
from ke_core.models.imprint.program import catalogue as cat
from ke_core.models.imprint.program.catalogue import Catalogue, Column
from ke_core.models.imprint.recorded.script import NAME, Script

Sense = str | float
"""The key of a name or a value, or a number as a column's order has it."""


def extras_for(catalogue: Catalogue, script: Script, synonyms: dict[str, list[str]]) -> Extras:
    """A pointer takes one token, so each time of day and each whole number of a column is an entry."""
    figures = dict(_figures(catalogue))
    known = {text: [text[1:]] for text in figures if text.startswith("0") and ":" in text}
    for meaning, words in [*script.synonyms.items(), *synonyms.items()]:
        known.setdefault(meaning, []).extend(words)
    typed = {text: round(numbers.as_typed(number), 2 * (number >= MIDNIGHT)) for text, number in figures.items()}
    return Extras(known, absent_values=[text for own in script.absent_values.values() for text in own], numbers=typed)


def _figures(catalogue: Catalogue) -> Iterator[tuple[str, float]]:
    for column in catalogue.columns:
        for number in [] if column.order is None else column.order["number"]:
            if numbers.is_time(column):
                yield _clock(int(number - MIDNIGHT) // 60)
            elif number.is_integer():
                yield str(int(number)), number
    if any(map(numbers.is_time, catalogue.columns)):
        yield from map(_clock, range(0, 24 * 60 + 50, 5))


def _clock(minutes: int) -> tuple[str, float]:
    return f"{minutes // 60:02}:{minutes % 60:02}", MIDNIGHT + 60 * minutes


class Senses:
    def __init__(self, catalogue: Catalogue, entries: Entries, script: Script) -> None:
        self.catalogue, self.entries = catalogue, entries
        self.columns = dict(enumerate(catalogue.facts, 1))
        texts = {NAME: catalogue.by_name[cat.NAME].to_list()} | {
            number: [*entries.values[column], *script.absent_values.get(number, [])]
            for number, column in self.columns.items()
            if column in entries.values
        }
        self.of_ids: dict[int, Sense] = {entries.id_of(text): number for text, number in self._numbers()}
        self.of_ids |= {entries.id_of(text): key_of(text) for own in texts.values() for text in own}
        self._ids = {number: entries.ids_of(own) for number, own in texts.items()}
        self.held = {number: {self.of_ids[one] for one in own.tolist()} for number, own in self._ids.items()}
        """By each column."""
        for number, column in self.columns.items():
            if column.is_ordered:
                self.held[number] = {self.of_cell(text, column) for text in catalogue.values(column)}

    def of_cell(self, text: str, column: Column | None) -> Sense:
        return self._orders.get(column, {}).get(text, key_of(text))

    def numbers_for(self, column: Column) -> dict[int, float]:
        """The entries that an ordered column can be compared with, by their ids."""
        figures = ((one, sense) for one, sense in self.of_ids.items() if isinstance(sense, float))
        return {one: sense for one, sense in figures if (sense >= MIDNIGHT) == numbers.is_time(column)}

    @cached_property
    def features(self) -> np.ndarray:
        """For each entry, whether it is a name, a value of each column, and a name in each table."""
        ids, rows = self._ids.copy(), self.catalogue.rows
        ids |= {n: np.array([*self.numbers_for(one)]) for n, one in self.columns.items() if one.is_ordered}
        groups: list[np.ndarray | list[int]] = [ids.get(number, []) for number in range(len(self.columns) + 1)]
        groups += [
            self.entries.ids_of(rows[cat.NAME].filter(rows[cat.TABLE] == table.name.replace("_", " ")))
            for table in self.catalogue.tables
        ]
        return np.stack([np.isin(self.entries.ids, own) for own in groups], 1)

    @cached_property
    def _orders(self) -> dict[Column | None, dict[str, float]]:
        orders = ((column, column.order) for column in self.columns.values())
        return {column: dict(own.select("text", "number").iter_rows()) for column, own in orders if own is not None}

    def _numbers(self) -> Iterator[tuple[str, float]]:
        """ "One" is seldom a number."""
        yield from ((word, float(number)) for number, word in enumerate(numbers.SMALL) if number > 1)
        for word, typed in numbers.clock_words().items():
            if word in self.entries.numbers:
                yield word, _clock(int(typed) * 60 + int(typed % 1 * 100))[1]
        yield from _figures(self.catalogue)
