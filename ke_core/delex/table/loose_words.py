"""Words that bind no cell, and so may be a condition or a claim that would not hold for another row."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from ke_core.base.english import COMMON_WORDS, singular
from ke_core.delex.table.mentions import BLANK, ReadTurn, names_label, stems
from ke_core.kb.table import Table
from ke_core.templates import cues

TOKEN = re.compile(rf"{BLANK}+|[^\W_]+(?:['’][^\W_]+)?|[.,;:!?]")
PLAIN_TALK = COMMON_WORDS | frozenset(
    """able absolutely actually additional afraid afternoon again ah already alright alternative alternatively
    although always another answer anybody anyone anything anyway anywhere apologies apologize appear appreciate
    aren around assist assistance available away awesome back based because been being believe below best better
    book booking both bring buy bye called came cannot care case certainly chance change check choice choose come
    contact contain correct cost could couple course criteria currently database day dear decent definitely
    delicious describe description desire detail dial did didn different direction does doesn doing don dont each
    eight either else email enjoy enough evening ever exactly excellent excuse fact fantastic favorite favourite
    feel few find fine first fit fitting five following forget found four further general getting give given glad
    going gonna goodbye got great guess had happen happy having hear helpful helping hey him his hm hmm hope however
    idea im include indeed info information inquiry instead interest interested interesting into isn issue item
    itself keep kind kindly know known let life likely list listed listing locate located location look looking lot
    love lovely luck make many match matching matter maybe mean meet meeting might mind moment mood morning most
    much multiple must myself name named needed needing neither never next nice nine nope nothing number offer
    offered offering oh okay once option order otherwise parameter part particular particularly party people perfect
    perhaps pick place pleasure plenty possible possibly prefer preferably preference pretty priced probably problem
    product provide provided query question quite rather really recommend recommendation recommended regarding
    request requested require requirement reservation reserve result right ring said same say search searching
    second seek seeking seem select selection sell send serve served service serving seven several shall should show
    showing since sir situated six somebody someone something somewhere sorry sort sound specific specifically
    specification specified spend start stay still such suggest suggested suggestion suit suitable sure system table
    take tasty tell ten thing think thinking those though thought three through today trying two type um understand
    unfortunately using variety various very visit wait wanted wanting way welcome were whatever wherever whether
    while whose why willing wish within won wonder wonderful wondering work worry write yeah yep yet yours""".split()
)
ABOUT_A_COLUMN = {
    "area town city region location address": "town city side end section area region district",
    "price pricerange cost fee rent fare": "price range pricing cost charge",
    "food cuisine dish menu": "food cuisine eat eating meal dine dining dinner lunch hungry restaurant style",
    "phone telephone": "phone telephone number reach reached",
    "postcode zip": "post postal code zip",
}
"""Words that go with a value of a column that has one of these labels, as in "the north side of town"."""
DETERMINERS = {"a", "an", "any", "the", "some", "which", "what", "many", "your", "our", "another", "other", BLANK}
NARROWS = {"in", "with", "from", "near", "without", "under", "by", "on", "at", "has", "is", "are", "that", "serves"}
HAVING = {"with", "has", "without", "having"}
SUBJECTS = {"it", "they", "which", "that", "and", "who", "also", "is", "are", "was", "it's", BLANK}
VERB = re.compile(r"\w+(?:s|ed)|made|grown|sold|built|held|kept|run|written")


class LooseWords:
    def __init__(self, kb: Table, dialogues: Iterable[list[ReadTurn]]) -> None:
        self._labels = " ".join(kb.labels.values())
        self._known = stems(f"{kb.name} {kb.name_column}")
        for labels, companions in ABOUT_A_COLUMN.items():
            self._known |= stems(companions) if stems(labels) & stems(self._labels) else set()
        names = kb.values(kb.name_column)
        in_names = Counter(stem for name in names for stem in stems(name))
        self._known |= {stem for stem, count in in_names.items() if count > len(names) / 2}
        # A noun that only some names have, as "kettle" among toasters, may be a condition.
        heads = (self._head(_tokens(turn.blanked)) for turns in dialogues for turn in turns if turn.role == "user")
        nouns = set(filter(None, heads))
        self._known |= nouns
        self._in_some_names = {noun for noun in nouns if 0 < in_names[noun] <= len(names) / 2}

    def doubtful_nouns(self, text: str) -> set[str]:
        """Each is a condition, unless the dialogue also means a row whose name lacks it."""
        return self._in_some_names & stems(text)

    def in_request(self, text: str) -> list[str]:
        """A column's name is one too where it stands for a value, as in "with a pool"."""
        tokens = _tokens(text)
        return [
            word
            for place, word in enumerate(tokens)
            if self._is_loose(word)
            or (
                word not in PLAIN_TALK
                and self._is_label(word)
                and _governor(tokens, place) in HAVING
                and BLANK not in tokens[max(0, place - 2) : place + 4]
            )
        ]

    def in_statement(self, text: str) -> list[str]:
        """The verb that leads to a value is none, nor is the noun that follows one: "tastes ·", "a · tea"."""
        tokens, loose = _tokens(text), []
        for place, word in enumerate(tokens):
            before = tokens[place - 1] if place else ""
            leads_to_value = before in SUBJECTS and VERB.fullmatch(word) and self._value_follows(tokens, place)
            is_done_by_value = before == BLANK and VERB.fullmatch(word) and tokens[place + 1 : place + 2] == ["it"]
            is_described = before == BLANK and _opener(tokens, place) in DETERMINERS
            if self._is_loose(word) and not (leads_to_value or is_done_by_value or is_described):
                loose.append(word)
        return loose

    def _value_follows(self, tokens: list[str], place: int) -> bool:
        return next((word for word in tokens[place + 1 :] if word == BLANK or self._is_loose(word)), "") == BLANK

    def _head(self, tokens: list[str]) -> str | None:
        """What a request calls a row: the "gym" of "a cheap gym in NYC", unless it names one."""
        for place, word in enumerate(tokens):
            ends_phrase = not any(map(self._is_loose, tokens[place + 1 : place + 2]))
            if self._is_loose(word) and ends_phrase:
                start = place
                while start and self._is_loose(tokens[start - 1]):
                    start -= 1
                is_noun = singular(word) != word or (start > 0 and tokens[start - 1] in DETERMINERS)
                is_free = NARROWS.isdisjoint(tokens[max(0, start - 3) : start]) or "there" in tokens[:start]
                return singular(word) if is_noun and is_free and not _asks_about_a_row(tokens) else None
        return None

    def _is_loose(self, word: str) -> bool:
        forms = {word, singular(word), re.sub(r"['’]\w*$", "", word)}
        is_word = word[0].isalpha() and not word.endswith(("n't", "n’t"))
        return is_word and forms.isdisjoint(PLAIN_TALK) and forms.isdisjoint(self._known) and not self._is_label(word)

    def _is_label(self, word: str) -> bool:
        return names_label({singular(word)}, self._labels)


def _tokens(text: str) -> list[str]:
    return [token[0] if token[0] == BLANK else token for token in TOKEN.findall(cues.IDIOM.sub("", text).lower())]


def _governor(tokens: list[str], place: int) -> str:
    return next((word for word in reversed(tokens[:place]) if word not in DETERMINERS), "")


def _opener(tokens: list[str], place: int) -> str:
    """The word before a run of values."""
    return next((word for word in reversed(tokens[:place]) if word != BLANK), "")


def _asks_about_a_row(tokens: list[str]) -> bool:
    """As "Does · have a sauna?" does."""
    return any(
        verb in ("is", "does", "can", "has", "will") and subject in (BLANK, "it") for verb, subject in pairwise(tokens)
    )
