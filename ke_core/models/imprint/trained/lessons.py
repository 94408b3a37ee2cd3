"""Conversations as tokens to learn from, with the mishaps that a real KB and real users bring."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import regex
from tokenizers import Tokenizer

from ke_core.models.imprint.english.alphabet import REPLY, START, USER, can_mark_a_name
from ke_core.models.imprint.lessons import grammar
from ke_core.models.imprint.trained.blueprint import NAME, Blueprint
from ke_core.models.imprint.trained.conversation import FIRST_MARK, Conversation, Request
from ke_core.models.imprint.trained.faq_requests import FaqRequests
from ke_core.models.imprint.trained.graph_requests import GraphRequests
from ke_core.models.imprint.trained.history import Replier
from ke_core.models.imprint.trained.requests import TableRequests
from ke_core.models.imprint.trained.row_requests import FactRequests

NO_WORD = -1
MARK = regex.compile(rf"([\U{FIRST_MARK:08x}-\U000fffff])")
SEARCHES = ("offer", "another", "list", "count", "best", "result")
# How often each mishap is met.
GOES_ON, STRAY_WORD, REWORDED, MISSPELT_WORD = 0.38, 0.15, 0.25, 0.05
WORD_IS_IN_KB, TOKEN_IS_A_WORD, SEVERAL_ROLES = 0.12, 0.1, 0.08
KEY_RULES = ["under", "at_most", "over", "at_least", "between", "lowest", "highest", "without_value", "without_part"]
"""Their words, and those of the columns, carry the meaning."""


class Token(NamedTuple):
    word: int = NO_WORD
    features: tuple[int, ...] = ()


class Label(NamedTuple):
    """What the reader must make of a request, at the token that ends it."""

    position: int
    plans: list[str]
    flags: dict[str, bool]
    pointers: dict[str, list[int]]
    """For each pointer that matters, the positions that it may choose."""
    in_name: dict[int, tuple[bool, bool]]
    """Whether the token before each position is part of the name, and whether also not of its last word."""
    merits: dict[str, float] | None = None


@dataclass
class Lesson:
    tokens: list[Token] = field(default_factory=lambda: [Token(START)])
    labels: list[Label] = field(default_factory=list)


def _requests_for(blueprint: Blueprint) -> type[Conversation]:
    if blueprint.roles or blueprint.recordings:
        return GraphRequests if blueprint.roles else FactRequests
    return FaqRequests if blueprint.faqs else TableRequests


class Teacher:
    def __init__(self, blueprint: Blueprint, tokenizer: Tokenizer, seed: int) -> None:
        self._blueprint, self._rng = blueprint, random.Random(seed)
        pieces = sorted(tokenizer.get_vocab().items(), key=lambda piece: piece[1])
        self._vocabulary = [
            text[1:] for text, _ in pieces if regex.fullmatch(r"Ġ[a-z]{3,}", text) and can_mark_a_name(text)
        ]
        self._inner_pieces = {number for text, number in pieces if regex.match(r"[a-zâ]", text)}
        self._whole_words = {NO_WORD, *(number for text, number in pieces if regex.match(r"Ġ[a-z]", text))}
        nouns = {f"Ġ{noun}" for noun in grammar.words_in(blueprint.rules["kind_of_thing"])}
        # A noun for a row that is in the KB is meant as a value.
        self._words = {number for text, number in pieces if regex.fullmatch(r"Ġ[a-z]+", text) and text not in nouns}
        self._name_pieces = {number for text, number in pieces if can_mark_a_name(text)}
        keys = [line for name in KEY_RULES for line in blueprint.rules[name]]
        keys += [
            line for column in blueprint.columns + blueprint.roles for lines in column.rules.values() for line in lines
        ]
        keys += [question for questions in blueprint.faqs.values() for question in questions]
        self._key_words = {tokenizer.token_to_id(f"Ġ{word}") for word in grammar.words_in(keys)}
        self._talk = _requests_for(blueprint)(blueprint, self._word, self._rng)
        self._encode = cache(lambda text: tokenizer.encode(text).ids)
        self._plain_words: Counter[int] = Counter()
        self._recent_words = [NO_WORD] * 1000

    def lesson(self) -> Lesson:
        talk, lesson = self._talk, Lesson()
        talk.restart()
        self._places: dict[str, list[int]] = defaultdict(list)
        self._looks: dict[str, list[Token]] = {}
        # In a large KB, most words are in some name.
        self._in_names = self._rng.choice([0.005, 0.02, 0.06, 0.3, 0.6, 0.9])
        while True:
            request = talk.next_request()
            self._ask(request, talk, lesson)
            goes_on = not self._blueprint.recordings and self._happens(GOES_ON)
            if len(lesson.labels) > self._blueprint.earlier_exchanges or not goes_on:
                return lesson
            reply = Replier(self._blueprint, talk, request, self._rng).reply()
            self._add(self._parts(reply, talk), lesson)
            talk.last = request

    def words_that_keep_their_sense(self, lessons: int) -> list[int]:
        """For the reader, where they are a name or a value too."""
        return sorted(word for word, count in self._plain_words.items() if count > lessons / 4000)

    def _ask(self, request: Request, talk: Conversation, lesson: Lesson) -> None:
        parts, meaning = self._parts(request.text, talk, may_misspell=True), request.meaning
        starts = [place for place, (_, token) in enumerate(parts) if token.word not in self._inner_pieces] + [
            len(parts)
        ]
        whole = [place for place, end in pairwise(starts) if end == place + 1 and not parts[place][0]]
        plain = [place for place in whole if parts[place][1].word in self._words]
        if plain and request.kind != "decline":
            self._plain_words.update(parts[place][1].word for place in plain)
            rarest = min((parts[place][1].word for place in plain), key=self._plain_words.__getitem__)
            self._recent_words[self._rng.randrange(len(self._recent_words))] = rarest
            if self._happens(WORD_IS_IN_KB) and len(parts) > 4:  # A film may be called Up, and a state may be IN.
                place = self._rng.choice(plain)
                parts[place] = ("", Token(parts[place][1].word, self._any_features()))
        # The frame of a request may be in words that the stock lacks.
        for place in plain if len(parts) > 5 and self._happens(REWORDED) else []:
            is_apart = not any(mark for mark, _ in parts[max(0, place - 1) : place + 2])
            is_free = is_apart or (request.kind not in SEARCHES and "loose" not in meaning.flags)
            if is_free and parts[place][1].word not in self._key_words and self._happens(0.3):
                parts[place] = self._stray()
        # Beside a condition or a misspelt name, an unknown word would change the meaning.
        if len(parts) > 5 and not request.kind.startswith("talk") and self._happens(STRAY_WORD):
            is_free = request.kind not in SEARCHES and "loose" not in meaning.flags
            if is_free or not any(mark for mark, _ in parts[:3]):
                place = self._rng.choice([0, starts[1], self._rng.choice(starts)]) if is_free else 0
                parts[place:place] = [self._stray() for _ in range(self._rng.choice([1, 1, 2]))]
        first = len(lesson.tokens) + 1
        self._add([("", Token(USER)), *parts, ("", Token(REPLY))], lesson)
        name = meaning.pointers.get("name")
        words = [
            place for place, (mark, token) in enumerate(parts) if mark == name and token.word not in self._inner_pieces
        ]
        last_word = max(
            (place for place in words if place == words[0] or parts[place][1].word in self._whole_words), default=0
        )
        in_name = {
            first + place + 1: (mark == name, mark == name and place < last_word)
            for place, (mark, _) in enumerate(parts)
        }
        is_tagged = "loose" in meaning.flags or (
            request.kind in ("fact", "about", "link", "edge") and self._happens(0.2) and bool(words)
        )
        flags = {flag: flag in meaning.flags for flag in self._blueprint.flags}
        pointers = self._pointers(request, lesson)
        lesson.labels.append(
            Label(len(lesson.tokens) - 1, [meaning.plan], flags, pointers, in_name if is_tagged else {})
        )

    def _pointers(self, request: Request, lesson: Lesson) -> dict[str, list[int]]:
        meaning = request.meaning
        if request.kind in ("decline", "faq") or request.kind.startswith("talk"):
            return {}
        names = ("name", "second") if request.kind in SEARCHES[:-1] else ()
        pointers = {pointer: [0] for pointer in self._blueprint.pointers if pointer not in names}
        pointers |= {pointer: list(self._places[mark]) for pointer, mark in meaning.pointers.items()}
        if "loose" in meaning.flags:  # If its letters fit no row, a whole name among its words is taken.
            pointers["name"] = [0] + [place for place in pointers["name"] if NAME in lesson.tokens[place].features]
        return pointers

    def _add(self, parts: list[tuple[str, Token]], lesson: Lesson) -> None:
        for mark, token in parts:
            self._places[mark].append(len(lesson.tokens))
            lesson.tokens.append(token)

    def _parts(self, text: str, talk: Conversation, may_misspell: bool = False) -> list[tuple[str, Token]]:
        parts: list[tuple[str, Token]] = []
        for place, piece in enumerate(MARK.split(" " + " ".join(grammar.restored(text).split()))):
            if place % 2:
                self._looks[piece] = self._looks.get(piece) or self._look(piece, talk)
                parts += [(piece, token) for token in self._looks[piece]]
            elif piece.strip():
                if may_misspell and len(piece) > 12 and self._happens(MISSPELT_WORD):
                    piece = self._misspelt(piece)
                # As it is read after a word, which matters for "'s".
                first, *others = piece.rstrip().split(" ")
                words = self._encode(f" a{first}")[1:] + [word for text in others for word in self._ids(text)]
                parts += [("", self._piece(word, self._in_names)) for word in words]
        return parts

    def _look(self, mark: str, talk: Conversation) -> list[Token]:
        """A name or a value may be a common word too, and may stand in other columns as well."""
        if not (features := talk.mentions[mark].features):
            return self._made_up()
        if self._happens(SEVERAL_ROLES):
            other, columns = self._any_features(), self._blueprint.columns
            are_categories = all(
                place < len(columns) and columns[place].can_be_avoided for place in (features[0], other[0])
            )
            features = [*features, *([self._blueprint.elsewhere_feature] if are_categories else other)]
        is_a_word = self._blueprint.number_feature not in features and self._happens(TOKEN_IS_A_WORD)
        word = self._rng.choice(self._recent_words) if is_a_word else NO_WORD
        return [Token(word, tuple(sorted(set(features))))]

    def _made_up(self) -> list[Token]:
        """A name that is misspelt, shortened or unknown. Parts of it may be tokens, as the town in a name is."""
        count = self._rng.choice([1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5])
        lead = self._draw("<before_a_name>") if self._happens(0.18) else ""
        tokens = [Token(piece) for piece in self._ids(lead)] if lead else []
        for place in range(count):
            if count > 1 and self._happens(0.12 if place else 0.25):
                is_number = self._happens(0.45 if place else 0.25)
                near = [column for column in self._blueprint.ordered if self._happens(0.4)]
                tokens.append(
                    Token(NO_WORD, (*near, self._blueprint.number_feature) if is_number else self._any_features())
                )
                continue
            word, is_known = self._word(3 if self._happens(0.3) else 1.8), self._happens(0.75)
            word = word if is_known or self._happens(0.4) else self._misspelt(word + self._word() * self._happens(0.15))
            if place and self._happens(0.3):
                label = self._rng.choice(
                    self._rng.choice(self._blueprint.roles or self._blueprint.columns[1:]).label.split()
                )
                word = self._draw("(<kind_of_thing>|<kind_of_thing>|company|co.|co|ltd|inc.|house|)") or label
                word, is_known = self._misspelt(f"{word}  ").strip() if self._happens(0.15) else word, True
            if place < count - 1 and self._happens(0.35):
                word += self._draw("<inside_a_name>")
            tokens += [self._piece(piece, 1 if is_known else self._in_names) for piece in self._ids(word)]
        return tokens

    def _piece(self, word: int, chance_in_a_name: float) -> Token:
        is_in_a_name = word in self._name_pieces and self._happens(chance_in_a_name)
        return Token(word, (self._blueprint.in_a_name_feature(self._in_names > 0.1),) * is_in_a_name)

    def _stray(self) -> tuple[str, Token]:
        return "", self._piece(self._ids(self._word())[0], self._in_names)

    def _misspelt(self, text: str) -> str:
        place, letter = self._rng.randrange(1, len(text)), self._rng.choice("aeiouaeioubcdfghklmnprstvwy")
        return text[:place] + self._rng.choice(["", letter, text[place] * 2, text[place] + letter]) + text[place + 1 :]

    def _any_features(self) -> tuple[int, ...]:
        if self._blueprint.roles or self._happens(0.35):
            return tuple(self._blueprint.name_features(self._rng.choice(list(self._blueprint.tables))))
        columns = [place for place in self._blueprint.facts if self._blueprint.columns[place].can_be_avoided]
        return (self._rng.choice(columns or self._blueprint.facts),)

    def _word(self, skew: float = 1.8) -> str:
        """Commoner words come more often."""
        return self._vocabulary[int(len(self._vocabulary) * self._rng.random() ** skew)]

    def _ids(self, text: str) -> list[int]:
        return self._encode(f" {text}")

    def _draw(self, line: str) -> str:
        return grammar.draw(line, self._blueprint.rules, {}, self._rng)

    def _happens(self, chance: float) -> bool:
        return self._rng.random() < chance
