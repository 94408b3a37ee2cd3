"""A marked line as tokens with roles, for a made-up table that has most of what the line speaks of, but not all."""

import random
import re
from collections.abc import Iterator, Sequence
from functools import cache

from tokenizers import Tokenizer

from ke_core.base.english import COMMON_WORDS, singular
from ke_core.kb.units import MEASURE_NAMES
from ke_core.models.imprint.english import numbers
from ke_core.models.imprint.english.alphabet import WORD_END, can_mark_a_name, key_of
from ke_core.models.imprint.english.words import PLAIN
from ke_core.models.imprint.lessons.lesson import Token
from ke_core.models.imprint.lessons.lines import ANSWERS, COMPARISONS, RELATIONS, VALUES, Span
from ke_core.models.imprint.lessons.refilling import FORMS
from ke_core.models.imprint.program.roles import RELATIONS as ROLES_OF_NUMBERS
from ke_core.models.imprint.program.roles import Feature, Role
from ke_core.models.imprint.reader.weights import MAX_PIECES

NAME, VALUE, PART, WORD, COLUMN, ORDERED, YES_NO, NUMBER, UNIT, NOUN, IN_A_NAME, IN_MANY_NAMES, HAS_NOUN, RELATION = (
    1 << one for one in Feature
)
ROLES = {
    **dict.fromkeys(["is", "yes", "word"], Role.IS),
    **dict.fromkeys(["not", "no"], Role.NOT),
    **dict(zip(COMPARISONS, [Role.LOWEST, Role.HIGHEST, Role.LESS, Role.MORE], strict=True)),
    **{sign: role for role, sign in ROLES_OF_NUMBERS.items()},
    **{"ask": Role.ASK, "same": Role.SAME, "any": Role.ANY, "col>": Role.OF_NEXT, "col<": Role.OF_PREVIOUS},
    **{"top": Role.TOP, "nth": Role.NTH, "name": Role.NAME, "subject": Role.SUBJECT, "listed": Role.LISTED},
    **{"x": Role.UNUSABLE, "through": Role.THROUGH, "also": Role.ASIDE},
    **{"forward": Role.ASK, "back": Role.BACK, "via": Role.VIA, "via back": Role.VIA_BACK},
}
CHUNK = re.compile(rf" ?’?[^\W_][^{WORD_END}]*{WORD_END}|[$£€%]|[^\w $£€%’]+|\S")
"""What an entry can begin and end with: a word, a number, a currency or some punctuation."""
OF_A_GRAPH = ("forward", "back", "via", "via back")
LACKING = 0.12
"""The share of wishes that the table cannot check."""
NOT_AS_LISTED = 0.4
"""The share of names that are misspelt, cut short or unknown."""
MAX_ENTRY_WORDS = 4

Lexicon = dict[str, int]
"""The features of each entry, by its key."""


@cache
def chunks_of(text: str) -> tuple[str, ...]:
    """An ending such as 's is read as it is after a word."""
    is_ending = text[:1] in "'’-" and text[1:2].isalpha()
    return tuple(CHUNK.findall(key_of(f"x{text}")[len(key_of("x")) :] if is_ending else key_of(" ".join(text.split()))))


def entry(text: str) -> str:
    return "".join(chunks_of(text))


THE = entry("the")
NUMBERS: Lexicon = dict.fromkeys(map(entry, [*numbers.number_words(), *numbers.MULTIPLES]), NUMBER)
NUMBERS |= dict.fromkeys(map(entry, numbers.ORDINAL_ENDINGS), 0)
MEASURES = set(map(entry, MEASURE_NAMES))
CLOCK: Lexicon = dict.fromkeys(map(entry, numbers.clock_words()), NUMBER)


class Tagger:
    def __init__(self, tokenizer: Tokenizer, words: Sequence[str], rng: random.Random) -> None:
        self._words = words
        self._tokenizer, self._rng = Tokenizer.from_str(tokenizer.to_str()), rng
        self._tokenizer.normalizer = None
        self._pieces = cache(lambda key: tuple(self._tokenizer.encode(key, add_special_tokens=False).ids))
        self._texts = {number: text for text, number in tokenizer.get_vocab().items()}
        self._space = tokenizer.token_to_id("Ġ")
        self.new_table({})
        self._prepositions = {self._entry(chunks_of(word), 0).pieces for word in ("from", "to", "by")}

    def new_table(self, lexicon: Lexicon) -> None:
        rng = self._rng
        self._lexicon, self._drawn = lexicon, dict[object, int]()
        self.has_noun, is_large = rng.random() < 0.7, rng.random() < 0.2
        self._worded = rng.choice([0.01, 0.03, 0.1, 0.3])
        """The share of all words that its cells have."""
        self._in_names = (IN_MANY_NAMES, 0.6) if is_large else (IN_A_NAME, rng.choice([0.01, 0.05, 0.2]))

    def request(self, spans: Sequence[Span]) -> tuple[list[Token], list[Token]]:
        """Its first reading, and its second."""
        spans = self._with_doubt(_with_ranges(spans))
        groups = [
            self._tokens(span, spans[place - 1 :: -1] if span.mark == "col<" else spans[place + 1 :])
            for place, span in enumerate(spans)
        ]
        for before, span in zip(groups, spans[1:], strict=False):
            # Writers leave "from" unmarked where their table has no such column. Here it may have one.
            if (
                span.mark in VALUES
                and before
                and before[-1].features & COLUMN
                and before[-1].pieces in self._prepositions
            ):
                before[-1] = before[-1]._replace(role=Role.OF_NEXT)
        first = [[token._replace(role=Role.NONE) for token in group] for group in groups]
        for place in _shared_columns(spans):
            first[place] = [
                token._replace(role=Role.OF_NUMBERS * bool(token.features & (COLUMN | UNIT))) for token in first[place]
            ]
        return [token for group in first for token in group], [token for group in groups for token in group]

    def reply(self, spans: Sequence[Span]) -> list[Token]:
        return [
            token for place, span in enumerate(spans) for token in self._tokens(span, spans[place + 1 :], is_exact=True)
        ]

    def _with_doubt(self, spans: list[Span]) -> list[Span]:
        """Some wishes become ones that the table lacks. A number goes with the word for its column."""
        for place, (text, mark) in enumerate(spans):
            can_lack = mark in (*VALUES, *ANSWERS, *COMPARISONS, *OF_A_GRAPH, "ask", "same", "col>", "col<") or (
                mark == "noun" and self.has_noun
            )
            if not can_lack or self._rng.random() > LACKING or self._lexicon.get(entry(text), 0) & COLUMN:
                continue
            step = {"col>": 1, "col<": -1}.get(mark, 0)
            marked = [
                other for other in range(place + step, len(spans) if step > 0 else -1, step or 1) if spans[other].mark
            ]
            if not step:
                spans[place] = Span(text, "x")
                for other in (other for other in (place - 2, place + 2) if 0 <= other < len(spans) and mark in VALUES):
                    is_its_hint = spans[other].mark == ("col>" if other < place else "col<")
                    spans[other] = Span(spans[other].text, "other column") if is_its_hint else spans[other]
            elif marked and spans[marked[0]].mark in RELATIONS and not re.search("[$£€]", spans[marked[0]].text):
                spans[place], spans[marked[0]] = Span(text, "x"), Span(spans[marked[0]].text, "x number")
            else:
                spans[place] = Span(text, "unknown")
        return spans

    def _tokens(self, span: Span, following: Sequence[Span], is_exact: bool = False) -> list[Token]:
        (text, mark), rng, role = span, self._rng, ROLES.get(span.mark, Role.NONE)
        chunks = chunks_of(text)
        if not chunks:
            return []
        if mark in (*RELATIONS, "top", "nth"):
            return list(self._number(chunks, role, is_exact))
        if mark in ("", "through", "x number") or (mark == "old" and text[-1].isdigit()):
            tokens = self._running(chunks_of(self._with_slips(text)) if not (mark or is_exact) else chunks)
            return [
                token._replace(role=Role.UNUSABLE if mark == "x number" else role * (token is tokens[0]))
                for token in tokens
            ]
        if mark == "also":
            return [token._replace(role=role) for token in self._running(chunks)]
        if mark in OF_A_GRAPH:
            return [self._entry(chunks, COLUMN | RELATION, role, without=ORDERED)]
        if mark == "noun" and rng.random() < 0.04:  # A row may be called Tea.
            return [self._entry(chunks, NAME | NOUN * self.has_noun)]
        if mark in ("x", "unknown") or (mark == "noun" and not self.has_noun):
            return [token for chunk in chunks for token in self._plain(chunk, role, mark == "noun")]
        if mark == "name" and rng.random() < NOT_AS_LISTED:
            return self._spelt(text)
        if mark in ("name", "subject", "listed", "other name"):
            return [self._entry(chunks, NAME | rng.choices([0, VALUE, PART], [24, 12, 1])[0], role)]
        if mark == "noun":
            return [self._entry(chunks, NOUN | WORD * (rng.random() < 0.4), role)]
        if mark in (*VALUES, *ANSWERS, "old", "word"):
            kinds = [VALUE, PART, WORD, COLUMN | YES_NO, VALUE | PART, VALUE | NAME]
            weights = (
                [2, 2, 1, 20, 0, 0]
                if mark in ANSWERS
                else [0, 0, 1, 0, 0, 0]
                if mark == "word"
                else [24, 6, 7, 2, 1, 2]
            )
            kind = rng.choices(kinds, weights)[0] | WORD * (mark in ANSWERS and rng.random() < 0.3)
            if kind == WORD or (kind & YES_NO and not is_exact and rng.random() < 0.25):
                return [self._entry([one], kind, role) if _is_telling(one) else self._plain(one)[0] for one in chunks]
            return [self._entry(chunks, kind, role, without=ORDERED)]
        target = next((other.mark for other in following if other.mark not in ("", "noun", "name", "col>", "col<")), "")
        is_ordered = mark in COMPARISONS or (target in RELATIONS if mark in ("col>", "col<") else rng.random() < 0.45)
        known = (
            self._lexicon.get("".join(chunks), 0) & (COLUMN | ORDERED | YES_NO)
            if mark not in (*COMPARISONS, "col>", "col<")
            else 0
        )
        features = known or COLUMN | (
            ORDERED if is_ordered else YES_NO * (mark in ("ask", "any") and rng.random() < 0.1)
        )
        features |= WORD * (rng.random() < self._worded / 2)
        features |= UNIT * bool(features & ORDERED and entry(singular(text)) in MEASURES and rng.random() < 0.7)
        if len(chunks) > 1 and not is_exact and not known and rng.random() < 0.5 and _is_telling(chunks[-1]):
            before = [token._replace(role=role * bool(token.features & COLUMN)) for token in self._running(chunks[:-1])]
            return [*before, self._entry(chunks[-1:], features, role)]
        return [self._entry(chunks, features, role)]

    def _entry(self, chunks: Sequence[str], features: int, role: int = Role.NONE, without: int = 0) -> Token:
        key = "".join(chunks)
        pieces = tuple(piece for piece in self._pieces(key) if piece != self._space)[:MAX_PIECES]
        features |= (self._lexicon.get(key, 0) & (COLUMN | ORDERED | UNIT) | NUMBERS.get(key, 0)) & ~without
        is_a_word = len(chunks) == 1 and _is_telling(key)
        return Token(
            pieces, features | (self._name_feature(key, 3 if features & WORD else 1) if is_a_word else 0), role
        )

    def _plain(self, chunk: str, role: int = Role.NONE, may_be_a_word: bool = False) -> list[Token]:
        if may_be_a_word and _is_telling(chunk) and self._draw(chunk, self._worded):
            return [self._entry([chunk], WORD, role)]
        if _is_telling(chunk) and self._draw((chunk, "whole"), 0.15):  # The words of an FAQ are entries too.
            return [self._entry([chunk], 0, role)]
        marks = [
            self._name_feature(piece) if can_mark_a_name(self._texts[piece]) else 0 for piece in self._pieces(chunk)
        ]
        return [Token((piece,), mark, role) for piece, mark in zip(self._pieces(chunk), marks, strict=True)]

    def _running(self, chunks: Sequence[str], more: Lexicon | None = None) -> list[Token]:
        """Words that mean nothing here, although some are entries."""
        tokens, place = [], 0
        while place < len(chunks):
            for end in range(min(len(chunks), place + MAX_ENTRY_WORDS), place, -1):
                key = "".join(chunks[place:end])
                if (features := self._lexicon.get(key, NUMBERS.get(key, (more or {}).get(key)))) is not None:
                    tokens.append(self._entry(chunks[place:end], features & ~(NOUN * (not self.has_noun))))
                    break
                if end == place + 2 and chunks[place] == THE and self._draw((key, NAME), 0.03):  # Or The One.
                    tokens.append(self._entry(chunks[place:end], NAME))
                    break
            else:
                is_a_name = _is_telling(key) or key.strip(f" {WORD_END}") in COMMON_WORDS
                chance = self._rng.choice([NAME, VALUE, PART]) if is_a_name and self._draw((key, NAME), 0.006) else 0
                tokens += [self._entry([key], chance)] if chance else self._plain(key, may_be_a_word=True)
            place = end
        return tokens

    def _number(self, chunks: Sequence[str], role: int, is_exact: bool) -> Iterator[Token]:
        words = (
            chunk
            for chunk in chunks
            if not re.search(r"\d|^[^\w$£€%]+$|^ (an?|of|and)\W", chunk) and chunk not in NUMBERS
        )
        # A measure is a word for its column too.
        units = {word: UNIT | (COLUMN | ORDERED) * self._draw((word, UNIT), 0.6 * (len(word) > 3)) for word in words}
        units = units if is_exact or self._rng.random() < 0.9 else {}
        tokens = self._running(chunks, units | CLOCK)
        texts = [self._texts[token.pieces[0]] if len(token.pieces) == 1 else "" for token in tokens]
        for place, (token, text) in enumerate(zip(tokens, texts, strict=True)):
            digits = re.match(r"\d*", "".join(one if one.isdigit() else " " for one in texts[place + 1 :]))[0]  # type: ignore[index]
            if digits and (text in (".", ":") or (text == "," and len(digits) < 3 and "," not in texts[place + 1 :])):
                yield token._replace(role=Role.POINT)
            elif text in ("Ġ", ",", ".", "Ġa", "Ġan", "Ġof", "Ġand"):
                yield token
            else:
                yield token._replace(role=role)
                role = Role.PART

    def _spelt(self, name: str) -> list[Token]:
        """A name with a slip, a part of one, one with a word too many, or one that the table lacks."""
        rng, words, way = self._rng, name.split(), self._rng.random()
        if way < 0.13:
            tokens = [
                self._entry(chunks_of(name), NAME),
                *self._running(chunks_of(rng.choice(rng.choice([FORMS["words"]["sibling"], self._words])))),
            ]
        else:
            telling = [word for word in words if _is_telling(entry(word))]
            text = (
                _slip(name, rng)
                if way < 0.4
                else rng.choice([*telling, " ".join(words[:-1]).rstrip(":,-& ")] if words[1:] else words)
                if way < 0.6
                else name
            )
            # An unknown name may well be made of other names' words.
            for chunk in (chunk for chunk in chunks_of(name) if way < 0.6 or rng.random() < 0.7):
                self._drawn |= dict.fromkeys(
                    [(chunk, IN_A_NAME), *((piece, IN_A_NAME) for piece in self._pieces(chunk))], 1
                )
                self._drawn[chunk] = self._in_names[0] == IN_A_NAME or rng.random() < 0.8
                self._drawn[chunk, NAME] = _is_telling(chunk) and rng.random() < 0.07  # Such as a town's.
            tokens = self._running(chunks_of(text or name))
        start = int(len(tokens) > 1 and self._texts[tokens[0].pieces[0]] == "Ġthe" and len(tokens[0].pieces) == 1)
        roles = [*[Role.NONE] * start, Role.SPELT, *[Role.SPELLING] * len(tokens)]
        return [token._replace(role=role) for token, role in zip(tokens, roles, strict=False)]

    def _with_slips(self, text: str) -> str:
        way = self._rng.random()
        return _slip(text, self._rng) if way < 0.05 else re.sub(r"[?!.,']", "", text) if way < 0.15 else text

    def _name_feature(self, item: object, factor: float = 1) -> int:
        return self._in_names[0] * self._draw((item, IN_A_NAME), self._in_names[1] * factor)

    def _draw(self, item: object, chance: float) -> int:
        """The same for an item wherever it stands."""
        return self._drawn.setdefault(item, self._rng.random() < chance)


def _is_telling(chunk: str) -> bool:
    word = chunk.strip(f" {WORD_END}")
    return len(word) > 2 and word.isalpha() and word not in PLAIN


def _slip(text: str, rng: random.Random) -> str:
    if not (places := [found.start() for found in re.finditer("(?<=[a-z])[a-z](?=[a-z])", text)]):
        return text
    place = rng.choice(places)
    before, own, after, rest = text[:place], text[place], text[place + 1], text[place + 2 :]
    return before + rng.choice([after, own * 2 + after, after + own, rng.choice("aeiourstln") + after]) + rest


def _with_ranges(spans: Sequence[Span]) -> list[Span]:
    """In "between 2 and 4", the word that joins the numbers is marked."""
    spans = list(spans)
    for place, (low, gap, high) in enumerate(zip(spans, spans[1:], spans[2:], strict=False)):
        is_joined = not gap.mark and re.fullmatch(r"\s*(-|–|to|and|or|(and|but) (\w+ ?){1,3})\s*", gap.text)
        units = [
            set(re.findall(r"[$£€%]|(?<=[\d ])[a-z]{2,}", one.text)) - set(numbers.MULTIPLES) for one in (low, high)
        ]
        is_one_column = units[0] == units[1] or (not all(units) and len(gap.text.split()) == 1)
        if is_joined and {low.mark[:1], high.mark[:1]} == {"<", ">"} and is_one_column:
            spans[place + 1] = Span(gap.text, "through")
    return spans


def _shared_columns(spans: Sequence[Span]) -> Iterator[int]:
    """The spans that name the column of a range only at its end."""
    for place, span in enumerate(spans):
        if span.mark == "through":
            yield place + 1
            yield from [place + 3] if [one.mark for one in spans[place + 2 : place + 4]] == ["", "col<"] else []
