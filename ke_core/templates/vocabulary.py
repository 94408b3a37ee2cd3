"""The words that stand for a table's values in a dialogue."""

import re
from collections.abc import Iterable, Iterator, Mapping

from ke_core.base.english import COMMON_WORDS, plural
from ke_core.base.mentions import MentionFinder, Spelling, Value, normalise, words
from ke_core.kb.table import LIST_GAP, PART, Table
from ke_core.templates.slots import NUMBER_WORDS, spell
from ke_core.templates.traits import VERBS

Synonyms = Mapping[str, Mapping[str, str]]
"""By column, other words for values, and the value that each means."""

MAY_BE_A_NOUN = r"^(\p{L}+[ -]){0,2}\p{L}{2,}$"
ELSEWHERE = ""
"""The column of a value that only another table holds."""


def kb_finder(kb: Table, extra: Iterable[Value] = (), synonyms: Synonyms | None = None) -> MentionFinder:
    given = [
        Spelling(text, Value(column, value))
        for column in kb.spoken_columns
        for text, value in (synonyms or {}).get(column, {}).items()
        if value in kb.frame[column]
    ]
    return MentionFinder([*values_of(kb), *extra], adverbs=True, spellings=[*given, *_spellings(kb)])


def values_of(kb: Table) -> list[Value]:
    """Names and facts, except for values such as "yes", which plain talk is full of."""
    return [
        Value(column, text)
        for column in [*kb.spoken_columns, *(column + PART for column in kb.list_columns)]
        for text in kb.values(column)
        if column == kb.name_column or normalise(text) not in COMMON_WORDS
    ]


def words_for_hidden_values(kb: Table, synonyms: Synonyms) -> set[str]:
    """What people call the columns whose values cannot be found in text."""
    return {
        word
        for column, label in kb.labels.items()
        if any(normalise(text) in COMMON_WORDS for text in kb.frame[column].drop_nulls().unique())
        for text in [*_words_for(label), *synonyms.get(column, ())]
        for word in set(words(text)) - COMMON_WORDS
    }


def _words_for(label: str) -> list[str]:
    """A column "has parking" is spoken of as "parking", and "in stock" as "available" too."""
    bare = re.sub(rf"(?i)^(?:{'|'.join(['has', 'is', *VERBS])}) ", "", label)
    return [bare, *(["in stock", "available"] if {"stock", "available"} & set(words(label)) else [])]


def _spellings(kb: Table) -> Iterator[Spelling]:
    for column, label in kb.labels.items():
        if column in kb.yes_no_columns:
            if yes := kb.yes_no_columns[column].get(True):
                yield from (Spelling(text, Value(column, yes)) for text in _words_for(label))
            continue
        texts = kb.values(column)
        if kb.kind(column) == "list":
            for text in texts.filter(texts.str.contains(LIST_GAP, literal=True)):
                yield Spelling(spell(text, ["and"]), Value(column, text), ("and",))
            continue
        for text in texts.filter(texts.is_in([str(number) for number in range(len(NUMBER_WORDS))])):
            yield Spelling(NUMBER_WORDS[int(text)], Value(column, text), ("words",))
        for text in texts.filter(texts.str.contains(MAY_BE_A_NOUN)):
            if COMMON_WORDS.isdisjoint([normalise(text), normalise(plural(text))]):
                yield Spelling(plural(text), Value(column, text), ("plural",))
