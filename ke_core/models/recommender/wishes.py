"""Which entities have what a customer asked for, and which of their words nothing in the catalogue matches.

A model that learnt from KE dialogues has only ever met requests that it could fulfil, and would offer something to any.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ke_core.base.english import COMMON_WORDS, MAX_LISTED, listed, singular
from ke_core.base.mentions import MentionFinder, Spelling, Value, normalise, short_name, words
from ke_core.models.imprint.english.thesaurus import alike, implying
from ke_core.models.imprint.lessons import lines
from ke_core.models.imprint.program.roles import Plan
from ke_core.models.recommender.facts import TYPE_HEADERS, Facts
from ke_core.models.recommender.grounding import HARMLESS, WORDS, is_about_the_last, words_for
from ke_core.models.recommender.ke_dialogues import WORDINGS
from ke_core.models.recommender.linking import Linked, Utterance
from ke_core.models.recommender.precedents import UNWANTED

COMPARISON = re.compile(
    r"(?i)\b(?:under|over|above|below|before|after|since|until|than|least|most|between|up to|within)\b[^,;?!\d]{0,12}"
    r"\d(?:[\d.,:]*\d)?\w*(?: and \W?\d+)?|\d[\d.,]*(?:\+| ?\w* or (?:more|less|\w+er|above|below)\b)"
)
"""It compares no numbers, and must not take such a one for a value."""
EVERYDAY = COMMON_WORDS | HARMLESS
OF_CHATTER = (Plan.OFFER, Plan.LIST, Plan.LIKE, Plan.ANOTHER, Plan.MORE, Plan.HELLO, Plan.THANKS)
MIN_CHATTER_USES, CHATTER_ODDS, MAX_RESPELT = 2, 3, 300


class Wish(NamedTuple):
    words: str
    """As the customer put it."""
    holders: list[int]
    value: Value | None = None
    is_wanted: bool = True


class Reading(NamedTuple):
    fits: np.ndarray
    met: list[Wish]
    """The latest first."""
    unmet: list[str]
    is_understood: bool
    """Whether there is anything to offer by."""

    @property
    def values(self) -> list[str]:
        return [wish.value.text for wish in self.met if wish.is_wanted and wish.value and wish.value.column]

    @property
    def mere_words(self) -> list[str]:
        return [wish.words for wish in self.met if wish.is_wanted and not wish.value]

    def around(self, offer: str) -> str:
        """An offer, with what it does not meet and with the words that it was chosen by."""
        before = [WORDS["unmet"].format(_quoted(self.unmet))] if self.unmet else []
        after = [WORDS["mentions"].format(_quoted(self.mere_words))] if self.mere_words else []
        return " ".join([*before, offer, *after])


class Wishes:
    def __init__(self, facts: Facts, types: Sequence[str], texts: Sequence[str]) -> None:
        self._size, self._with_value, self._with_word = len(texts), defaultdict(list), defaultdict(list)
        for row, (cells, kind, text) in enumerate(zip(facts.cells, types, texts, strict=True)):
            own = [Value(label, one) for label in cells if label not in TYPE_HEADERS for one in cells[label]]
            for value in [*own, Value("", kind.replace("_", " "))]:
                self._with_value[value].append(row)
            for word in set(map(singular, words(text))):
                self._with_word[word].append(row)
        self._names, sizes = facts.names, Counter(value.column for value in self._with_value)
        values = [value for value in self._with_value if value.text.lower() not in COMMON_WORDS]
        spellings = [
            Spelling(text, value)
            for value in values
            if sizes[value.column] <= MAX_RESPELT and value.text
            for text in [*alike(value.text.lower()), *implying(value.text.lower())]
        ]
        self._finder = MentionFinder(values, spellings=spellings)
        self._labels = [label for label in sizes if label]
        of_the_catalogue = [*facts.labels, *(word for kind in set(types) for word in words_for(kind))]
        # Where all are of one type, any word for a type means them.
        of_the_catalogue += [] if len(set(types)) > 1 else [group["types"] for group in WORDS["kinds"]]
        self._plain = _chatter() | {singular(word) for text in of_the_catalogue for word in words(text)}

    def read(self, history: Linked) -> Reading:
        """The latest wishes count first. An earlier one lapses where a later one is about the same column."""
        fits, met, unmet, is_current = np.ones(self._size, bool), list[Wish](), list[str](), True
        fits[[row for turn in history for row in turn.entities]] = False
        for age, turn in enumerate(turn for turn in reversed(history) if not turn.is_reply):
            settled = _columns_of(met)
            wishes = [wish for wish in self._wishes_in(turn) if wish.holders or not age]
            for wish in wishes:
                if wish.is_wanted and not is_current and (not wish.value or wish.value.column in settled):
                    continue
                narrowed = fits & (np.isin(np.arange(self._size), wish.holders) == wish.is_wanted)
                if wish.holders and narrowed.any():
                    fits = narrowed
                    met.append(wish)
                elif is_current and not (age and wish.value and wish.value.column in _columns_of(met)):
                    unmet.append("not " * (not wish.is_wanted) + wish.words)
            names_one = not all(map(self._is_a_number, turn.entities))
            reading = Reading(fits, met, unmet, True)
            if not age and unmet and not (names_one or reading.values):
                return Reading(fits, [], [*reading.mere_words, *unmet], False)
            if names_one:  # To ask for something like a name is to begin again.
                break
            is_current &= not wishes
        return Reading(fits, met, unmet, True)

    def are_stated(self, history: Linked) -> bool:
        """Whether the last turn asks for a value, and is about no entity."""
        if not history or history[-1].is_reply or history[-1].entities or is_about_the_last(history[-1]):
            return False
        return bool(_columns_of(self._wishes_in(history[-1])) - {""})

    def declining(self, reading: Reading) -> str:
        invitation = WORDS["invitation"].format(listed(self._labels[:MAX_LISTED])) if self._labels else WORDS["prompt"]
        return f"{WORDS['unmet'].format(_quoted(reading.unmet))} {invitation}"

    def _wishes_in(self, turn: Utterance) -> list[Wish]:
        """Values come before mere words."""
        names = [short_name(self._names[row]) if self._is_a_number(row) else "·" for row in turn.entities]
        text = "".join(piece + name for piece, name in zip(turn.pieces, [*names, ""], strict=True))
        found = [Wish(comparison, []) for comparison in COMPARISON.findall(text)]
        for place, part in enumerate(UNWANTED.split(COMPARISON.sub(" · ", text))):
            found += [wish._replace(is_wanted=place % 2 == 0) for wish in self._of_text(part)]
        # "I haven't seen that film" rules out no films.
        found = [wish for wish in found if wish.is_wanted or not wish.value or wish.value.column]
        return sorted(found, key=lambda wish: not wish.value)

    def _is_a_number(self, row: int) -> bool:
        """Such as the film 2012, which "after 2012" does not name."""
        return short_name(self._names[row]).isdigit()

    def _of_text(self, text: str) -> Iterator[Wish]:
        for mention in (mentions := self._finder.find(text)):
            holders = [row for value in mention.values for row in self._with_value[value]]
            surface = text[mention.start : mention.end]
            if normalise(surface) not in EVERYDAY:
                yield Wish(surface, holders, mention.values[0])
        for mention in reversed(mentions):
            text = f"{text[: mention.start]} · {text[mention.end :]}"
        for word in (word for word in words(text) if singular(word) not in self._plain):
            forms = (singular(form) for form in alike(word))
            yield Wish(word, [row for form in forms for row in self._with_word.get(form, [])])


def _columns_of(wishes: Sequence[Wish]) -> set[str]:
    return {wish.value.column for wish in wishes if wish.value and wish.is_wanted}


def _quoted(texts: Sequence[str]) -> str:
    return listed([f"“{text}”" for text in dict.fromkeys(texts)])


@cache
def _chatter() -> set[str]:
    """The words that stand around the wishes in the shipped reader's lessons, and in KE dialogues."""
    requests = (line for domain in lines.domains() for line in domain.lines if line.plan in OF_CHATTER)
    spans = [span for line in requests for span in line.spans]
    plain, marked = (
        Counter(singular(word) for span in spans if bool(span.mark) == is_marked for word in words(span.text))
        for is_marked in (False, True)
    )
    own = {word for word, uses in plain.items() if uses >= max(MIN_CHATTER_USES, CHATTER_ODDS * marked[word])}
    texts = [*EVERYDAY, *(text for several in WORDINGS.values() for text in several)]
    return {word for word in own if word.isalpha()} | {singular(word) for text in texts for word in words(text)}
