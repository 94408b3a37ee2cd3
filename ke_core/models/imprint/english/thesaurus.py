"""Words that stand for each other, and words that imply a thing, as "spaniel" does a dog."""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path

from ke_core.base.english import plural, singular

DENIAL = re.compile(r"\b(no|not|non|without)\b")
"""A phrase with one of these is left for the reader to take apart."""
INTOLERANCE = re.compile(r"allerg|intoleran|c[o]?eliac")
"""Whoever says one of these wants to be free of something, however the sentence goes."""
ALLERGENS = re.compile("allerg", re.IGNORECASE)
SAME_ALLERGEN = {"milk": ["dairy", "lactose"], "dairy": ["milk", "lactose"], "gluten": ["wheat"], "soya": ["soy"]}


@cache
def _groups(sign: str) -> dict[str, list[str]]:
    """A word of several lines has the words of them all, but no line leads on to another."""
    groups: dict[str, list[str]] = defaultdict(list)
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()[1:]:
        head, is_signed, rest = line.replace("-", " ").partition(f" {sign} ")
        group = [head, *(one for one in rest.split(", ") if _is_safe(one, head))]
        for word in (group if sign == "=" else [head]) if is_signed else []:
            groups[word] += group
    return dict(groups)


def _is_safe(text: str, head: str) -> bool:
    return not DENIAL.search(text) and (not INTOLERANCE.search(text) or head.endswith("free") or "allerg" in head)


def words() -> set[str]:
    return {word for sign in "=<>" for group in _groups(sign).values() for text in group for word in text.split()}


def inflected(word: str) -> list[str]:
    return list(dict.fromkeys([word, singular(word), plural(word)])) if word[-1].isalpha() else [word]


@cache
def alike(word: str) -> list[str]:
    """The word in each of its forms, and those that mean the same."""
    return _forms([word, *_group_of("=", word)])


@cache
def implying(word: str) -> list[str]:
    """Those by which a customer shows a wish for this."""
    return _forms([other for own in [word, *_group_of("=", word)] for other in _group_of("<", own)[1:]])


def broader(noun: str) -> list[str]:
    """What each of these may be called, as a kayak is a boat."""
    own = set(alike(noun))
    return _forms([head for head, group in _groups(">").items() if own.intersection(group[1:])])


def _group_of(sign: str, word: str) -> list[str]:
    spaced = word.replace("-", " ")
    return _groups(sign).get(spaced) or _groups(sign).get(singular(spaced), [])


def of_the_verb(word: str) -> list[str]:
    """The forms of the verb that a word such as "folding" or "hired" may be, and so some that are no words."""
    stem = re.sub(r"(?<=\w{3})(ing|ed|able|e)$", "", word)
    stems = [stem, stem[:-1]] if stem[-1] == stem[-2:-1] else [stem]
    forms = [own + ending for own in stems for ending in ("", "e", "s", "es", "ed", "ing", "able")]
    return [form for form in forms if len(form) > 3]


def _forms(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(form for text in texts for form in inflected(text)))
