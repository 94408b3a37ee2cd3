"""What a cell says of its row, as "sleeps {}" does. A column with no such phrase is spoken of by its label."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ke_core.base.english import is_plural
from ke_core.base.errors import InputError
from ke_core.models.imprint.english.column_words import cues_of, topic_of
from ke_core.models.imprint.program.catalogue import Column

VERBS = """sleeps seats serves holds fits weighs costs lasts takes pays contains includes requires covers offers speaks
    accepts supports treats measures feeds carries accommodates""".split()
OF_NUMBERS = {
    r"(?:price|cost|fee|fare|charge)( per \w+)?": r"costs {}\1",
    r"(?:net )?weight": "weighs {}",
    r"(?:average |customer |user |guest )?rating": "is rated {}",
    r"duration|run(?:ning)? ?time": "lasts {}",
    r"distance (?:to|from) (?:the )?([a-z ]+)": r"is {} from the \1",
    r"([a-z ]+) up to": r"has a \1 of up to {}",
    r"(check[ -](?:in|out))": r"has \1 at {}",
    r"in stock": "has {} in stock",
    r"(opens|closes|starts|ends|leaves|departs|arrives)": r"\1 at {}",
}
OF_VALUES = {
    r"(city|town|village|county|state|province|district|region|area|neighbou?rhood)": r"is in the \1 of {}",
    r"location": "is located in {}",
    r"(?:country of )?origin": "comes from {}",
    r"directors?": "was directed by {}",
    r"authors?": "was written by {}",
    r"artists?": "is by {}",
    r"album": "is on the album {}",
    r"cast|actors?|starring": "stars {}",
    r"amenities|facilities": "offers {}",
    r"brand|maker|manufacturer": "is made by {}",
    r"((?:comes|goes|works|pairs) (?:with|in))": r"\1 {}",
    r"materials?": "is made of {}",
    r"ingredients|allergens": "contains {}",
    r"((?:\w+ed|made|sold|built|grown|written|run|good|best|suitable|ideal|available|compatible)"
    r" (?:by|in|for|with|of|at))": r"is \1 {}",
}
PARTICIPLE = re.compile(r"(\w{2,}ed|built|born|made|sold)(?: (?:in|on|at))?")
UNCOUNTED = re.compile(r"\b(hours|minutes|days|years|months|sales|earnings|savings|takings|of|per|in)\b|[^\w ]")


def is_dated(column: Column) -> bool:
    return column.kind == "date" or topic_of(column.label) == "date"


def is_a_count(column: Column) -> bool:
    return column.phrase == f"has {{}} {column.label}" and is_plural(column.label)


def phrased(columns: Sequence[Column], own: Mapping[str, str]) -> list[Column]:
    """With the owner's `own` phrases, and built-in ones where their words could mean no other column."""
    known = {text.lower(): column for column in columns for text in (column.label, column.name)}
    for name, phrase in own.items():
        if name.lower() not in known or known[name.lower()].kind == "yes_no":
            names = ", ".join(column.name for column in columns if column.kind != "yes_no")
            raise InputError(f"imprint.phrases has {name!r}. The columns that take a phrase are {names}.")
        if phrase.count("{}") != 1 or not phrase[:1].isalpha():
            raise InputError(
                f"imprint.phrases: {phrase!r} must begin with a verb and have one {{}}, as in 'sleeps {{}}'."
            )
    chosen = {known[name.lower()]: phrase for name, phrase in own.items()}
    result = [replace(column, phrase=chosen.get(column) or _built_in(column)) for column in columns]
    cues = [cue.lower() for column in result for cue in {column.label, *cues_of(column)}]
    return [
        new if old in chosen or all(cues.count(cue.lower()) == 1 for cue in cues_of(new)) else old
        for old, new in zip(columns, result, strict=True)
    ]


def _built_in(column: Column) -> str:
    label = column.label.lower()
    if column.kind in ("yes_no", "text"):
        return ""
    if label in VERBS:
        return f"{label} {{}}"
    if column.order is not None and is_dated(column) and (verb := PARTICIPLE.fullmatch(label)):
        return f"was {verb[1]} {'in' if column.order['text'][0].isdigit() else 'on'} {{}}"
    for pattern, phrase in (OF_NUMBERS if column.is_ordered else OF_VALUES).items():
        if found := re.fullmatch(pattern, label):
            return found.expand(phrase)
    is_counted = column.kind == "amount" and not column.unit and is_plural(label) and not UNCOUNTED.search(label)
    return f"has {{}} {column.label}" if is_counted else ""
