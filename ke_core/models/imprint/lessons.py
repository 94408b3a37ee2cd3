"""Scripts as token sequences to learn from, each with the mishaps that a real KB and real users bring."""

import random
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

import regex
from tokenizers import Tokenizer

from ke_core.models.imprint.blueprint import NAME, Blank, Blueprint, Piece, Script

END, NO_WORD = 0, -1
UNKNOWN_NAME = "I don't know that name."
UNIT = regex.compile(r" ?(?:[\p{L}\p{M}]+(?:[-'’]\p{L}+)*|\p{N}+(?:[.,:/]\p{N}+)*|[^\p{L}\p{N} ])")
SUBJECT = -1
"""The pointer to a row's name comes after those of the columns."""
# How often each mishap is met.
CHAINED, UNKNOWN, UNKNOWN_VALUE, NOTHING_FITS = 0.35, 0.17, 0.08, 0.15
STRAY_WORDS, DROPPED_WORD, WORD_IS_IN_KB, TOKEN_IS_A_WORD, SEVERAL_ROLES, READ_AS_WORDS = (
    0.35,
    0.1,
    0.25,
    0.25,
    0.15,
    0.06,
)


class Token(NamedTuple):
    word: int = NO_WORD
    features: tuple[int, ...] = ()


class Label(NamedTuple):
    """What must follow a position."""

    position: int
    output: int
    second: int | None = None
    """The output that must come next in likelihood, since it is said where no token of the first kind fits."""
    pointers: dict[int, list[int]] | None = None
    """For some pointers, the positions that each may choose."""


@dataclass
class Lesson:
    tokens: list[Token] = field(default_factory=lambda: [Token(END)])
    labels: list[Label] = field(default_factory=list)


class Teacher:
    def __init__(self, blueprint: Blueprint, tokenizer: Tokenizer, seed: int) -> None:
        self._blueprint, self._tokenizer, self._rng = blueprint, tokenizer, random.Random(seed)
        self._weights = list(accumulate(script.weight for script in blueprint.scripts))
        pieces = sorted(tokenizer.get_vocab().items(), key=lambda piece: piece[1])
        self._words = [number for text, number in pieces if regex.fullmatch(r"Ġ[a-z]{2,}", text)]
        self._pieces = [number for text, number in pieces if regex.fullmatch(r"Ġ?[a-z\d.,&()/!]+", text)]
        self.words: dict[tuple[str, int], int] = {("", END): 0}
        """The number of each word that a reply may hold: its text, and the token that it is read as afterwards."""
        for text in reply_texts(blueprint):
            self._written(text)

    def lesson(self) -> Lesson:
        lesson, scripts = Lesson(), 1
        while scripts < 4 and self._rng.random() < CHAINED:
            scripts += 1
        for remaining in reversed(range(scripts)):
            (script,) = self._rng.choices(self._blueprint.scripts, cum_weights=self._weights)
            self._play(script, lesson, is_last=not remaining)
        return lesson

    def _play(self, script: Script, lesson: Lesson, is_last: bool) -> None:
        places: dict[str, list[int]] = defaultdict(list)
        turns, blanks = script.turns, [piece for piece in script.turns[0] if isinstance(piece, Blank)]
        names = [blank.ref for blank in blanks if blank.features[0] == NAME]
        unknown = set()
        if len(names) == 1 and self._happens(UNKNOWN):
            unknown, has_follow_up = set(names), len(turns) > 2 and all(isinstance(piece, str) for piece in turns[2])
            requests = turns[:3:2] if has_follow_up and _reads_a_row(turns[3]) else turns[:1]
            turns = [turn for request in requests for turn in (request, [UNKNOWN_NAME])]
        elif blanks and not names and self._happens(UNKNOWN_VALUE):
            unknown = {self._rng.choice(blanks).ref}
        looks: dict[str, Token] = {}
        for number, (request, reply) in enumerate(zip(turns[::2], turns[1::2], strict=True), start=1):
            if not _can_follow(request, reply, places):
                break
            self._request(request, lesson, places, looks, unknown)
            self._reply(reply, lesson, places, looks, unknown, is_last and 2 * number == len(turns))

    def _request(
        self,
        pieces: list[Piece],
        lesson: Lesson,
        places: dict[str, list[int]],
        looks: dict[str, Token],
        unknown: set[str],
    ) -> None:
        parts: list[tuple[str | None, list[Token]]] = []
        for piece in _joined(pieces):
            if isinstance(piece, str):
                parts += [(None, self._read(unit)) for unit in UNIT.findall(piece)]
            else:
                parts.append((piece.ref, self._made_up() if piece.ref in unknown else [self._look(piece, looks)]))
        plain = [place for place, (ref, tokens) in enumerate(parts) if ref is None and len(tokens) == 1]
        if plain and self._happens(WORD_IS_IN_KB):  # A film may be called Up, and a state may be IN.
            place = self._rng.choice(plain)
            parts[place] = (None, [Token(parts[place][1][0].word, self._any_features())])
        if len(parts) > 6 and self._happens(DROPPED_WORD):
            parts = parts[1:] if parts[0][0] is None else parts[:-1] if parts[-1][0] is None else parts
        # Without a known name or value, stray words would be an unknown name.
        if any(ref for ref, _ in parts):
            while self._happens(STRAY_WORDS):
                stray = Token(self._word(), self._any_features() if self._happens(SEVERAL_ROLES) else ())
                parts.insert(self._rng.choice([0, 1, self._rng.randint(0, len(parts))]), (None, [stray]))
        for ref, tokens in parts:
            if ref:
                places[ref] += range(len(lesson.tokens), len(lesson.tokens) + len(tokens))
            lesson.tokens += tokens
        lesson.tokens += [Token(word) for word in self._tokenizer.encode("\n").ids]

    def _reply(
        self,
        pieces: list[Piece],
        lesson: Lesson,
        places: dict[str, list[int]],
        looks: dict[str, Token],
        unknown: set[str],
        is_last: bool,
    ) -> None:
        for piece in _joined(pieces):
            if isinstance(piece, str):
                self._say(piece, lesson)
                continue
            if not _can_follow([], [piece], places):  # It tells of a row that a link did not lead to.
                break
            lesson.labels.append(self._label(piece, len(lesson.tokens) - 1, places))
            has_unknown_wish = any(ref in unknown for _, ref in piece.wants)
            if piece.otherwise and (has_unknown_wish or self._happens(NOTHING_FITS)):
                self._say(f" {piece.otherwise}", lesson, labelled_from=1)
                if piece.otherwise.endswith("."):
                    break
            elif piece.as_history and not is_last:
                for part in _joined(piece.as_history):
                    if isinstance(part, Blank):
                        places[part.ref].append(len(lesson.tokens))
                    lesson.tokens += self._read(part) if isinstance(part, str) else [self._look(part, looks)]
                lesson.tokens.append(Token(END))
                return
            elif piece.subject and NAME not in piece.features and not is_last and self._happens(READ_AS_WORDS):
                lesson.tokens += self._made_up()  # As a list or a long text is, in later turns.
            else:
                places[piece.ref].append(len(lesson.tokens))
                lesson.tokens.append(self._look(piece, looks) if piece.ref else Token(NO_WORD, tuple(piece.features)))
        lesson.labels.append(Label(len(lesson.tokens) - 1, self.words["", END]))
        lesson.tokens.append(Token(END))

    def _label(self, blank: Blank, position: int, places: dict[str, list[int]]) -> Label:
        if blank.subject:
            pointers = {SUBJECT: list(places[blank.subject])}
        else:
            # The first token sets no condition. Any word, such as the last, stands for a yes.
            pointers = {column: [0] for column in range(len(self._blueprint.columns))}
            pointers |= {column: list(places[ref]) if ref else [position] for column, ref in blank.wants}
        second = self._written(f" {blank.otherwise}")[0][0] if blank.otherwise else None
        return Label(position, len(self.words) + int(blank.answer or 0), second, pointers)

    def _say(self, text: str, lesson: Lesson, labelled_from: int = 0) -> None:
        for place, (output, word) in enumerate(self._written(text)):
            if place >= labelled_from:
                lesson.labels.append(Label(len(lesson.tokens) - 1, output))
            lesson.tokens.append(Token(word))

    def _written(self, text: str) -> list[tuple[int, int]]:
        """Each output with its token. A word's first piece writes all of it, and the others nothing."""
        return [
            (self.words.setdefault(("" if place else unit, token.word), len(self.words)), token.word)
            for unit in UNIT.findall(text)
            for place, token in enumerate(self._read(unit))
        ]

    def _read(self, text: str) -> list[Token]:
        return [Token(word) for word in self._tokenizer.encode(text).ids if word != END]

    def _look(self, blank: Blank, looks: dict[str, Token]) -> Token:
        """A name or a value may be a common word too, and may stand in other columns as well."""
        if blank.ref not in looks:
            features = {*blank.features, *(self._any_features() if self._happens(SEVERAL_ROLES) else ())}
            looks[blank.ref] = Token(
                self._word() if self._happens(TOKEN_IS_A_WORD) else NO_WORD, tuple(sorted(features))
            )
        return looks[blank.ref]

    def _made_up(self) -> list[Token]:
        """Words that name no row. Some may be values, as the town in a name is."""
        tokens = []
        for _ in range(self._rng.choice([1, 1, 2, 2, 3, 4])):
            column = self._rng.randrange(1, len(self._blueprint.columns))
            word = self._word() if self._happens(0.8) else NO_WORD
            tokens.append(Token(word, (column,)) if word == NO_WORD or self._happens(0.1) else Token(word))
            tokens += [Token(self._rng.choice(self._pieces))] if self._happens(0.3) else []
        return tokens

    def _any_features(self) -> tuple[int, ...]:
        if self._happens(0.5):
            return tuple(self._blueprint.name_features(self._rng.choice(list(self._blueprint.tables))))
        return (self._rng.randrange(1, len(self._blueprint.columns)),)

    def _word(self) -> int:
        """Commoner words come more often."""
        return self._words[int(len(self._words) * self._rng.random() ** 3)]

    def _happens(self, chance: float) -> bool:
        return self._rng.random() < chance


def reply_texts(blueprint: Blueprint) -> list[str]:
    texts = [f" {UNKNOWN_NAME}"]
    for script in blueprint.scripts:
        for piece in (piece for reply in script.turns[1::2] for piece in _joined(reply)):
            texts.append(piece if isinstance(piece, str) else f" {piece.otherwise}")
    return list(dict.fromkeys(texts))


def _joined(pieces: list[Piece]) -> list[Piece]:
    """With one text between blanks. A turn starts with a space, and a blank brings its own."""
    joined: list[Piece] = [" "]
    for piece in pieces:
        if isinstance(piece, str) and isinstance(joined[-1], str):
            joined[-1] += piece
        else:
            joined.append(piece)
    return [regex.sub(" +", " ", piece).rstrip() if isinstance(piece, str) else piece for piece in joined]


def _reads_a_row(reply: list[Piece]) -> bool:
    return any(isinstance(piece, Blank) and piece.subject for piece in reply)


def _can_follow(request: list[Piece], reply: list[Piece], places: dict[str, list[int]]) -> bool:
    """Whether all that the reply looks back at has been said. A search may have found nothing."""
    known = {ref for ref, seen in places.items() if seen} | {piece.ref for piece in request if isinstance(piece, Blank)}
    for blank in (piece for piece in reply if isinstance(piece, Blank)):
        if not {blank.subject, *(ref for _, ref in blank.wants)} <= {None, *known}:
            return False
        known.add(blank.ref)
    return True
