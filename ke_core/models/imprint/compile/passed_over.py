"""A word of the table's to which the reader gave no role. It may have been a wish, so a search says that it left it."""

import numpy as np

from ke_core.base.english import singular
from ke_core.models.imprint.compile.automaton import Transitions, say, when
from ke_core.models.imprint.compile.labels import ColumnOfAToken
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import Content
from ke_core.models.imprint.english import numbers, phrases
from ke_core.models.imprint.english.column_words import GENERAL
from ke_core.models.imprint.english.words import PLAIN
from ke_core.models.imprint.program.catalogue import NAME, TABLE, Column
from ke_core.models.imprint.program.roles import Role


class PassedOver:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._column = machine, ColumnOfAToken(machine, "passed over", machine.reading.roles[Role.NONE])

    def content(self) -> Content:
        """For the entries: values, the words for some columns, currencies, and names, which have no column."""
        entries, price = self._machine.entries, phrases.price_of(self._machine.catalogue.columns)
        words: list[tuple[list[str], Column | None]] = []
        words += [(list(values), column) for column, values in entries.values.items() if column.name != TABLE]
        words += [([word], column) for word, column in entries.column_words if column.kind == "yes_no"]
        words += [([word], column) for word, column in entries.column_words if _is_its_own(word, column)]
        words += [(numbers.scales_of(price)[0].words, price)] if price else []
        words += [(self._machine.catalogue.by_name[NAME].to_list(), None)]
        is_telling = ~np.isin(entries.ids, entries.ids_of([*PLAIN, *entries.nouns, *entries.numeric_texts, "per"]))
        return self._column.content(words, is_telling)

    def admitting(self, then: Transitions) -> Transitions:
        options = when(self._column.equals(None), say(f"{phrases.PASSED_OVER}that name.", then))
        for column in self._machine.catalogue.columns:
            flags, is_it = self._machine.flags[column], self._column.equals(column)
            is_untouched = flags.is_used.is_down | flags.is_asked.is_down | flags.is_replaced.is_down
            options += when(is_it | is_untouched, say(phrases.passed_over(column), then))
            if column.kind == "list":
                options += when(is_it | flags.is_used.is_up, say(phrases.partly_passed_over(column), then))
        return self._machine.automaton.pause(options + then)


def _is_its_own(word: str, column: Column) -> bool:
    """As "beach" is a word of "distance to beach". Such words as "night" in a price's label stand in any request."""
    is_a_measure = column.is_ordered and not phrases.price_of([column])
    return is_a_measure and singular(word) in map(singular, column.label.lower().split()) and word not in GENERAL
