"""What the owner and the example dialogues say in place of the built-in words, and beside them."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ke_core.models.imprint.program.catalogue import NAME
from ke_core.models.imprint.program.roles import Plan

NAME_SLOT, VALUE_SLOT = "\0name\0", "\0value\0"
MAX_INPUTS = 3
"""The values and names in a template's request."""


class Slot(NamedTuple):
    """A cell of the row, or its name."""

    column: str
    forms: tuple[str, ...] = ()


Phrase = list[str | Slot]


class Derived(NamedTuple):
    """What a template of the owner's answers."""

    request: str
    """Without its slots."""
    replies: dict[tuple[str, ...], str]
    """By the values of those slots."""
    denies_or_bounds: bool


@dataclass
class Voice:
    declines: dict[str, str]
    small_talk: dict[Plan, str]
    facts: dict[str, Phrase] = field(default_factory=dict)
    answers: list[tuple[str, str]] = field(default_factory=list)
    """Requests that no cell answers, each with its reply."""
    templates: list[Derived] = field(default_factory=list)
    synonyms: dict[str, list[str]] = field(default_factory=dict)
    """Other words for a name, a value or a column."""
    nouns: list[str] = field(default_factory=list)
    """What the rows are called."""
    column_words: list[tuple[str, str]] = field(default_factory=list)
    """Words by which the examples speak of a column, each with its name."""


def as_phrase(sentence: str, column: str) -> Phrase:
    """Of a built-in sentence about this column."""
    slots = {NAME_SLOT: Slot(NAME), VALUE_SLOT: Slot(column)}
    return [slots.get(piece, piece) for piece in re.split(f"({NAME_SLOT}|{VALUE_SLOT})", sentence) if piece]


def columns_in(phrase: Phrase) -> list[str]:
    return [piece.column for piece in phrase if isinstance(piece, Slot)]
