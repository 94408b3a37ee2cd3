"""The words by which people speak of a column."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from ke_core.base.english import COMMON_WORDS, plural, singular
from ke_core.models.imprint.program.catalogue import Column
from ke_core.templates.wordings import trait_of

STOCK = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
GENERAL = COMMON_WORDS | set(
    "per has allowed accepts available options minimum maximum number total free non permitted welcome accepted".split()
)
"""Words of a label that do not stand for it alone."""
DENIES = re.compile(r"[ -]free$|^(non|no|not)[ -]", re.IGNORECASE)
OF_PEOPLE = {"cast", "director", "author", "teacher"}
BEFORE_AND_AFTER = ["before", "after", "since", "until"]


def _listed(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


STOCK_WORDS = {
    word for topic in STOCK["topics"].values() for part in ("words", "shared") for word in _listed(topic.get(part, ""))
}


def topic_of(label: str) -> str | None:
    # From the start of a word, since "coffee" is no fee and "destination" no nation.
    return next(
        (name for name, own in STOCK["topics"].items() if re.search(rf"\b({own['labels']})", label.lower())), None
    )


def inflected(word: str) -> list[str]:
    return list(dict.fromkeys([word, singular(word), plural(word)])) if word[-1].isalpha() else [word]


@cache
def alike(word: str) -> list[str]:
    """The word in each of its forms, and those that mean the same."""
    groups = (group for group in map(_listed, STOCK["alike"]["groups"]) if {word, singular(word)} & set(group))
    return list(dict.fromkeys(form for one in [word, *next(groups, [])] for form in inflected(one)))


def words_for(columns: Sequence[Column]) -> Iterator[tuple[str, Column]]:
    """Where a word fits several columns, the one that it fits best comes first."""
    yield from ((column.label, column) for column in columns)
    yield from ((form, column) for column in columns for form in inflected(column.label.lower()))
    traits = ((trait_of(column.label).rest, column) for column in columns if column.kind == "yes_no")
    yield from ((re.sub("^an? ", "", rest), column) for rest, column in traits)
    yield from ((form, column) for column in columns for form in _rewordings(column))
    topics = [(topic_of(column.label), column) for column in columns if column.kind != "yes_no"]
    for part in ("words", "shared"):
        for name, topic in STOCK["topics"].items():
            for column in (column for own, column in topics if own == name):
                yield from ((form, column) for word in _listed(topic.get(part, "")) for form in _forms(word))
        if part == "words":
            yield from ((form, column) for column in columns for form in _parts_of(column))
    dates = [column for topic, column in topics if column.is_ordered and (column.kind == "date" or topic == "date")]
    yield from ((word, column) for column in dates for word in BEFORE_AND_AFTER)


def is_inverse(word: str, column: Column) -> bool:
    """To want gluten is to want "gluten free" to be no, and the oldest has the highest age but the lowest year."""
    if column.kind == "yes_no":
        return bool(DENIES.search(column.label)) and not re.search(
            r"free|friendly|^(non|no|not)\b", word, re.IGNORECASE
        )
    return topic_of(column.label) == "age" and word.startswith(("old", "young"))


@cache
def loose_words() -> set[str]:
    """Those that many columns share, such as "by"."""
    return {
        form for topic in STOCK["topics"].values() for word in _listed(topic.get("shared", "")) for form in _forms(word)
    }


def _forms(word: str) -> list[str]:
    """A noun's plural, which is a verb's third person too."""
    return (
        [word] if " " in word or word in COMMON_WORDS or word.endswith(("er", "est", "ed", "ing")) else inflected(word)
    )


def _rewordings(column: Column) -> Iterator[str]:
    """Whole phrases, so that their words are not taken one by one, each for another column."""
    words = [singular(word) for word in column.label.lower().split() if word not in GENERAL]
    if rate := re.search(r" per (\w+)$", column.label.lower()):
        yield from (f"per {rate[1]}", f"a {rate[1]}")
    if len(words) == 2:
        yield from (form for phrase in (words, words[::-1]) for form in inflected(" ".join(phrase)))
    if len(words) == 2 and column.is_ordered and topic_of(column.label) is None:
        yield from (
            f"{phrase} {tail}" for phrase in (" ".join(words), words[0]) for tail in ("rating", "count", "score")
        )


def _parts_of(column: Column) -> Iterator[str]:
    """Each telling word of the label, and each run of them, as "hot tub" is of "has a hot tub"."""
    words = re.findall(r"[^\W\d_]{2,}", column.label.lower())
    telling = [word for word in words if word not in GENERAL]
    for part in dict.fromkeys([" ".join(telling), *telling]) if telling else []:
        yield from alike(part)
        yield from (f"{form} friendly" for form in alike(part) if column.kind == "yes_no")
