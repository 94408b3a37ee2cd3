"""What a cell says of its row, as "sleeps {}" does. A column with no such phrase is spoken of by its label."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ke_core.base.english import is_plural
from ke_core.base.errors import InputError
from ke_core.base.predicates import predicate_of
from ke_core.models.imprint.english.column_words import cues_of, topic_of
from ke_core.models.imprint.program.catalogue import Column

VERBS = """sleeps seats serves holds fits weighs costs lasts takes pays contains includes requires covers offers speaks
    accepts supports treats measures feeds carries accommodates""".split()
PARTICIPLE = re.compile(r"(\w{2,}ed|built|born|made|sold)(?: (?:in|on|at))?")
UNCOUNTED = re.compile(r"\b(hours|minutes|days|years|months|sales|earnings|savings|takings|of|per|in)\b|[^\w ]")


def is_dated(column: Column) -> bool:
    return column.kind == "date" or topic_of(column.label) == "date"


def is_a_count(column: Column) -> bool:
    return column.phrase == f"has {{}} {column.label}" and is_plural(column.label)


def phrased(columns: Sequence[Column], own: Mapping[str, str]) -> list[Column]:
    """With the owner's `own` phrases, and built-in ones where their words could mean no other column."""
    known = {text.lower(): column for column in columns for text in column.names}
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
    if phrase := predicate_of(label, column.is_ordered):
        return phrase
    is_counted = column.kind == "amount" and not column.unit and is_plural(label) and not UNCOUNTED.search(label)
    return f"has {{}} {column.label}" if is_counted else ""
