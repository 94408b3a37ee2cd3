"""Names that no row has, to teach a model what it does not know and to ask whether it has learnt that."""

import random
import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import chain
from typing import Literal

import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ke_core.base.mentions import normalise, words
from ke_core.kb.kb import KB
from ke_core.kb.table import Table

Purpose = Literal["training", "steering", "audit"]
SHARES: list[Purpose] = ["training", "training", "training", "training", "steering", "audit"]
MAX_TRIES_PER_NAME = 40
MAX_SOURCE_NAMES = 20_000
MAX_NAME_WORDS = 12
ARTICLES = ("the", "a", "an")

PLAIN_WORDS = """acorn admiral alpine anvil apollo apron arcade arctic arrow aspen atlas aurora autumn badger bamboo
    banjo barley basil beacon bell berlin birch bishop blanket blossom bolt boston bottle breeze brick bronze brook
    bucket buffalo button cabin cactus camera candle canyon captain carbon cargo carpet castle cedar chalk charlie
    cherry cinema circus classic cliff clover cobalt comet compass coral cosmic cotton crane cricket crimson crown
    crystal daisy delta deluxe denim diamond dolphin dragon drum dublin eagle echo eclipse electric emerald empire
    engine falcon fern fiddle flint forest fortune fossil fox galaxy garden giant ginger glacier globe golden granite
    guitar hammer happy harvest hazel helmet hero hollow honey horizon hunter indigo island jacket jasper jungle jupiter
    kayak kingdom kitten ladder lagoon laser legend lemon liberty lily lion little lotus lucky lunar magic magnet mango
    maple marble meadow mercury metro midnight mirror mountain napkin nectar neon noble nova oak ocean olympic onyx
    orbit orchid oscar otter oxford palace panda paper paris parrot pearl pebble pencil pepper phoenix piano pilot pine
    pirate planet plum pocket polar poppy prairie prince purple puzzle quartz rabbit radio rainbow raven ribbon robot
    rocket royal ruby rustic saddle saffron sailor salmon scarlet shadow silver sofa spark spider spring spruce star
    storm summit sunset swan swift temple thunder tiger timber tokyo topaz tower tractor trumpet tulip turbo turtle
    twilight ultra umbrella urban valley venus viking violet volcano voyage wagon walnut whale wild willow window winter
    wizard wolf yellow zebra zephyr""".split()
ONSETS = "b br c ch d dr f fl g gr h j k l m n p pl qu r s sh st t tr v w z".split()
RIMES = "a an ar ax e el en er i in is o ol on or u um us".split()


class NameMaker:
    """Names in the manner of one table's. Each purpose has names of its own, and foreign words of its own."""

    def __init__(self, table: Table, kb: KB, purpose: Purpose, seed: int) -> None:
        self._purpose, self._rng = purpose, random.Random(seed)
        names = table.frame[table.name_column].unique(maintain_order=True)
        sources = names.sample(min(len(names), MAX_SOURCE_NAMES), seed=seed)
        self._names = [name.split()[:MAX_NAME_WORDS] for name in sources]
        self._endings_after = defaultdict(list)
        for name in self._names:
            for place in range(1, len(name)):
                self._endings_after[name[place - 1]].append(name[place:])
        spelt = [words(name) for table in kb for name in table.frame[table.name_column].unique()]
        self._whole = {"".join(form) for name in spelt for form in (name, _without_article(name))}
        self._spellings = defaultdict(list)
        for spelling in self._whole:
            self._spellings[_digits(spelling)].append(spelling)
        self._bags = {" ".join(sorted(name)) for name in spelt}
        self._words = set(chain.from_iterable(spelt))
        self._taken = {run for name in spelt for run in _runs(name[:MAX_NAME_WORDS])}
        self._taken |= {
            normalise(value) for table in kb for column in table.labels for value in _few_values(table, column)
        }
        self._plain_words = [word for word in PLAIN_WORDS if self._is_ours(word) and word not in self._words]

    def near(self, count: int) -> list[str]:
        """Made of the KB's names, such as a product in a size that it does not come in. There may be fewer."""
        return self._draw(self._recombined, count)

    def far(self, count: int) -> list[str]:
        """With a word that is in no name."""
        return self._draw(self._with_foreign_word, count)

    def _draw(self, make: Callable[[], list[str]], count: int) -> list[str]:
        found: dict[str, str] = {}
        for _ in range(count * MAX_TRIES_PER_NAME):
            if len(found) == count:
                break
            name = " ".join(make())
            spelt = words(name)
            could_mean_a_row = map(self._could_mean_a_row, (spelt, _without_article(spelt)))
            if (key := "".join(spelt)) not in found and self._is_ours(key) and not any(could_mean_a_row):
                found[key] = name
        return list(found.values())

    def _could_mean_a_row(self, name: list[str]) -> bool:
        """It is part of a row's name, holds one, has its words in another order, is one slip away, or is a value."""
        return (
            not name
            or "".join(name) in self._taken
            or " ".join(sorted(name)) in self._bags
            or not self._whole.isdisjoint(_runs(name))
            or self._is_a_slip("".join(name))
        )

    def _is_a_slip(self, spelt: str) -> bool:
        """Training may refuse such a name, and the audit asks it as a misspelt one. Another digit is no slip."""
        if self._purpose == "training":
            return False
        return bool(process.extractOne(spelt, self._spellings[_digits(spelt)], scorer=OSA.distance, score_cutoff=1))

    def _recombined(self) -> list[str]:
        first, other = self._rng.choices(self._names, k=2)
        if len(first) == 1:
            return [first[0][: len(first[0]) // 2] + other[0][len(other[0]) // 2 :]]
        kept = self._rng.randrange(len(first))
        if kept and self._rng.random() < 0.9:
            # An ending that follows the same word elsewhere is the likeliest to be taken for a real name.
            return first[:kept] + self._rng.choice(self._endings_after[first[kept - 1]])
        return first[:kept] + other[kept : kept + 1] + first[kept + 1 :]

    def _with_foreign_word(self) -> list[str]:
        name = self._rng.choice(self._names)
        if self._rng.random() < 0.3:
            return [self._foreign_word(name[0]) for _ in range(self._rng.randint(1, 3))]
        places = self._rng.sample(range(len(name)), self._rng.randint(1, min(2, len(name))))
        return [self._foreign_word(word) if place in places else word for place, word in enumerate(name)]

    def _foreign_word(self, like: str) -> str:
        if self._plain_words and self._rng.random() < 0.7:
            word = self._rng.choice(self._plain_words)
        else:
            word = "".join(self._rng.choice(ONSETS) + self._rng.choice(RIMES) for _ in range(2))
        return word if like.islower() else word.title()

    def _is_ours(self, key: str) -> bool:
        return _purpose_of(key) == self._purpose


def made_up_values(kb: KB, table: Table, column: str, count: int, seed: int) -> list[str]:
    """Values in the manner of a column's that it does not hold: other digits, or else another word."""
    rng, real = random.Random(seed), table.values(column).to_list()
    taken = set(map(normalise, real))
    texts = pl.concat(_few_values(table, name) for table in kb for name in table.spoken_columns)
    suspects = texts.filter(texts.str.contains_any(PLAIN_WORDS, ascii_case_insensitive=True))
    words_in_use = {word for text in suspects for word in words(text)}
    places_of_digits = cache(lambda text: [place for place, sign in enumerate(text) if sign.isdigit()])
    foreign = [word for word in PLAIN_WORDS if word not in words_in_use and _purpose_of(word) == "training"]
    made: list[str] = []
    for _ in range(count * MAX_TRIES_PER_NAME if len(real) and foreign else 0):
        like = real[rng.randrange(len(real))]
        if digits := places_of_digits(like):
            signs = list(like)
            for place in rng.sample(digits, min(2, len(digits))):
                signs[place] = rng.choice("123456789")
            value = "".join(signs)
        else:
            value = rng.choice(foreign) if like.islower() else rng.choice(foreign).title()
        if normalise(value) not in taken:
            made.append(value)
        if len(made) == count:
            break
    return made


def _without_article(name: list[str]) -> list[str]:
    return name[1:] if len(name) > 1 and name[0] in ARTICLES else name


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


def _purpose_of(key: str) -> Purpose:
    return SHARES[zlib.crc32(key.encode()) % len(SHARES)]


def _few_values(table: Table, column: str) -> pl.Series:
    return table.values(column).head(MAX_SOURCE_NAMES)


def _runs(name: list[str]) -> list[str]:
    return ["".join(name[start:end]) for end in range(len(name) + 1) for start in range(end)]
