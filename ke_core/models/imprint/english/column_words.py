"""The words by which people speak of a column."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from ke_core.base.english import COMMON_WORDS, singular
from ke_core.models.imprint.english.meanings import meanings, unit
from ke_core.models.imprint.english.thesaurus import alike, implying, inflected, of_the_verb
from ke_core.models.imprint.english.words import PLAIN, all_words
from ke_core.models.imprint.program.catalogue import Column
from ke_core.templates.traits import trait_of

STOCK = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
GENERAL = COMMON_WORDS | set(
    """per has allowed accepts available options min max minimum maximum number total free non permitted welcome
    accepted""".split()
)
"""Words of a label that do not stand for it alone."""
MERE_ADJECTIVES = set("hot cold open new private own double single full half long short high low large small".split())
"""Hot water is no hot tub."""
DENIES = re.compile(r"[ -]free$|^(non|no|not)[ -]", re.IGNORECASE)
OF_PEOPLE = {"cast", "director", "author", "teacher"}
AUXILIARY = re.compile(r"^(is|was|has|can) (an? |the )?")
SAME_MEANING, CLEAR_LEAD = 0.68, 0.1
"""Cosines."""
OPPOSITES = dict.fromkeys(["in stock", "available"], ("out of stock", "sold out", "unavailable"))
PERIODS = {"hourly": "hour", "daily": "day", "nightly": "night", "weekly": "week", "monthly": "month"}
MAX_SAMPLED = 30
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


def words_for(columns: Sequence[Column]) -> Iterator[tuple[str, Column]]:
    """Where a word fits several columns, the one that it fits best comes first."""
    yield from ((label, column) for column in columns for label in (column.label, *column.aliases))
    yield from ((form, column) for column in columns for form in inflected(column.label.lower()))
    yield from ((cue, column) for column in columns for cue in cues_of(column))
    traits = ((trait_of(column.label).rest, column) for column in columns if column.kind == "yes_no")
    yield from ((re.sub("^an? ", "", rest), column) for rest, column in traits)
    yield from ((word, column) for column in columns for word in opposites_of(column))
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
    wholes = ((" ".join(_telling(column)), column) for column in columns if _telling(column))
    for text, column in [*((column.label.lower(), column) for column in columns), *wholes]:
        yield from ((word, column) for word in alike(text) + (implying(text) if column.kind == "yes_no" else []))


def counted_words(columns: Sequence[Column]) -> Iterator[tuple[str, Column]]:
    """ "Ratings over 4" are scores, but "over 400 ratings" are reviews."""
    for column in columns:
        yield from (
            (word, column) for word in _listed(STOCK["topics"].get(topic_of(column.label), {}).get("counted", ""))
        )


def words_by_meaning(columns: Sequence[Column]) -> Iterator[tuple[str, Column]]:
    """Those much nearer to one label than to any other. A near word of a yes/no column may be its opposite."""
    likeness = unit(meanings().vectors) @ meanings().of_texts(column.label for column in columns).T
    for number in np.flatnonzero(likeness.max(1, initial=0) > SAME_MEANING):
        best, *others = np.argsort(-likeness[number])
        is_clear = not others or likeness[number, best] - likeness[number, others[0]] > CLEAR_LEAD
        if is_clear and columns[best].kind != "yes_no" and meanings().words[number] not in PLAIN | GENERAL:
            yield meanings().words[number], columns[best]


def words_by_values(values: Mapping[Column, Iterable[str]]) -> Iterator[tuple[str, Column]]:
    """A column of metals tells what a row is made of, whatever its label is."""
    for column, own in values.items():
        texts = [set(all_words(text)) for text in islice(own, MAX_SAMPLED)] if column.kind != "code" else []
        for topic in STOCK["topics"].values():
            if 2 * sum(not text.isdisjoint(topic.get("values", "").split()) for text in texts) > len(texts):
                words = [*_listed(topic.get("words", "")), *_listed(topic.get("shared", ""))]
                yield from ((form, column) for word in words for form in _forms(word))


def cues_of(column: Column) -> list[str]:
    """The words of its phrase by which a later turn knows the column again: as it is said, and as it is denied."""
    before, _, after = column.phrase.partition("{}")
    if not column.phrase or column.label.lower() in column.phrase.lower():
        return [column.label]
    verb, _, rest = AUXILIARY.sub("", before).strip().partition(" ")
    if verb and verb not in COMMON_WORDS:
        return [f"{form} {rest}".strip() for form in dict.fromkeys([verb, singular(verb)])]
    return [word for word in after.split() if word not in COMMON_WORDS][-1:] or [before.strip()]


def opposites_of(column: Column) -> list[str]:
    """Words for a no that have no denial in them."""
    label = column.label.lower()
    own = [*OPPOSITES.get(label, []), *[f"un{label}"] * (f"un{label}" in meanings())]
    return own if column.kind == "yes_no" else []


def is_inverse(word: str, column: Column) -> bool:
    """To want gluten is to want "gluten free" to be no. The oldest has the highest age, but the lowest year."""
    if word in opposites_of(column):
        return True
    if column.kind == "yes_no":
        label, denies = column.label.lower(), re.search(r"free|friendly|^(non|no|not|gf)\b|less$", word, re.IGNORECASE)
        return bool(DENIES.search(label)) and not denies and word not in [*alike(label), *implying(label)]
    turned = {"age": ("old", "young"), "price": ("better ", "best ")}
    return word.startswith(turned.get(topic_of(column.label) or "", ()))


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
    if period := next((PERIODS[word] for word in words if word in PERIODS), None):
        yield from (f"per {period}", f"a {period}", f"an {period}")
    if len(words) == 2:
        yield from (form for phrase in (words, words[::-1]) for form in inflected(" ".join(phrase)))
    if len(words) == 2 and column.is_ordered and topic_of(column.label) is None:
        phrases = " ".join(words), " ".join(words[::-1]), words[0]
        yield from (f"{phrase} {tail}" for phrase in phrases for tail in ("rating", "rated", "count", "score"))


def _parts_of(column: Column) -> Iterator[str]:
    """Each telling word of the label, and each run of them, as "hot tub" is of "has a hot tub"."""
    telling = _telling(column)
    alone = [word for word in telling if word == telling[-1] or word not in MERE_ADJECTIVES]
    for part in dict.fromkeys([" ".join(telling), *alone]) if telling else []:
        yield from alike(part)
        yield from (form for form in of_the_verb(part) if column.kind == "yes_no" and form in meanings())
        yield from implying(singular(part)) if column.is_ordered and not column.unit else []
        yield from (f"{form} friendly" for form in alike(part) if column.kind == "yes_no")


def _telling(column: Column) -> list[str]:
    """A price per person is not about persons."""
    label = re.sub(r" per (person|head|guest)$", "", column.label.lower())
    return [word for word in re.findall(r"[^\W\d_]{2,}", label) if word not in GENERAL]
