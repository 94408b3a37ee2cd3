"""Finding KB values in text: longest first, on word boundaries, whatever their case or spacing."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import regex

# Punctuation between words counts as spacing, unless it changes the meaning, as in 4.5, -3, $9, <5, C++ or A-.
WORD = regex.compile(
    r"""(?xV1)
    [\p{Han}\p{Hiragana}\p{Katakana}]
    | (?: (?<![\w-] | \d\s) - (?=\d) )?
      (?: [[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]] | (?<=\d) [.,:/] (?=\d) )+
    | [\p{Sc}\p{So}%+\#<>≤≥]
    | (?<= \b\p{L}{1,2} ) - (?! [\w-] )
    """
)
SENTENCE_BREAK = regex.compile(r"([.!?;])\s")
SHORT_NUMBER_DIGITS = 4  # "4, 5" is not 45, but a phone number may be grouped in any way.
QUALIFIER = regex.compile(r" \([^()]*\)(?: #\d+)?$")
INSIDE_CONTRACTION = regex.compile(r"(?<=\w['’])")


class Value(NamedTuple):
    column: str
    text: str


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    values: tuple[Value, ...]
    """More than one where several columns hold the same text."""
    forms: tuple[str, ...] = ()
    """How the text differs from the value, such as `ly` for "moderately"."""


class Spelling(NamedTuple):
    """Other words for a value. A value that is itself spelt so wins."""

    text: str
    value: Value
    forms: tuple[str, ...] = ()


def words(text: str) -> list[str]:
    is_plain = text.isascii() and text.replace(" ", "").isalnum()  # As most cells are, and it is ten times faster.
    return text.lower().split() if is_plain else WORD.findall(text.casefold())


@lru_cache(2**16)
def normalise(text: str) -> str:
    """What is left of a value once case and spacing are set aside."""
    return "".join(words(text))


def short_name(node: str) -> str:
    """People say "Zodiac" for "Zodiac (Crime Fiction Film)"."""
    return QUALIFIER.sub("", node)


class MentionFinder:
    def __init__(self, values: Iterable[Value], adverbs: bool = False, spellings: Iterable[Spelling] = ()) -> None:
        self._adverbs = adverbs
        self._values: dict[str, list[Value]] = defaultdict(list)
        for value in dict.fromkeys(values):
            self._values[normalise(value.text)].append(value)
        self._spellings: dict[str, list[Spelling]] = defaultdict(list)
        for spelling in dict.fromkeys(spellings):
            self._spellings[normalise(spelling.text)].append(spelling)
        self._keys = sorted([*self._values, *self._spellings])

    def find(self, text: str) -> list[Mention]:
        """Mentions that do not overlap, in the order of the text."""
        tokens = list(WORD.finditer(text))
        candidates = []
        for first, opening in enumerate(tokens):
            if INSIDE_CONTRACTION.match(text, opening.start()):
                continue
            key = ""
            for closing in islice(tokens, first, None):
                key += closing[0].casefold()
                if mention := self._mention(text, opening.start(), closing.end(), key):
                    candidates.append(mention)
                place = bisect_right(self._keys, key)
                if place == len(self._keys) or not self._keys[place].startswith(key):
                    break
        kept: list[Mention] = []
        for mention in sorted(candidates, key=lambda found: found.start - found.end):
            if all(mention.end <= other.start or other.end <= mention.start for other in kept):
                kept.append(mention)
        return sorted(kept, key=lambda found: found.start)

    def _mention(self, text: str, start: int, end: int, key: str) -> Mention | None:
        if key not in self._values and key in self._spellings and not SENTENCE_BREAK.search(text, start, end):
            spellings = self._spellings[key]
            return Mention(start, end, tuple(spelling.value for spelling in spellings), spellings[0].forms)
        adverb = self._adverbs and key not in self._values and key.endswith("ly") and text[start:end].isalpha()
        values = self._values.get(key.removesuffix("ly") if adverb else key)
        if not values or (adverb and len(key) < len("fastly")):  # "Only" is not the adverb of "on".
            return None
        if any(mark not in values[0].text for mark in SENTENCE_BREAK.findall(text, start, end)):
            return None
        if key.isdigit() and len(key) <= SHORT_NUMBER_DIGITS and words(text[start:end]) != words(values[0].text):
            return None
        # A value's own outer punctuation, as in "Mug (large)", belongs to the mention.
        inner = list(WORD.finditer(values[0].text))
        before, after = values[0].text[: inner[0].start()], values[0].text[inner[-1].end() :]
        start -= len(before) if text.endswith(before, 0, start) else 0
        end += len(after) if text.startswith(after, end) else 0
        return Mention(start, end, tuple(values), ("ly",) if adverb else ())
