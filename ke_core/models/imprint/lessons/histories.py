"""Earlier replies, as the compiled program words them. The reader finds the wishes and the names in them again."""

import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from ke_core.base.settings import ColumnKind
from ke_core.kb.ordering import MIDNIGHT
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.column_words import cues_of
from ke_core.models.imprint.english.phrases import Clause, Stage
from ke_core.models.imprint.english.predicates import VERBS, phrased
from ke_core.models.imprint.lessons.lines import RELATIONS, Span
from ke_core.models.imprint.program.catalogue import Case, Column
from ke_core.models.imprint.program.voice import NAME_SLOT, VALUE_SLOT
from ke_core.templates import wordings
from ke_core.templates.graph_wordings import PHRASINGS
from ke_core.templates.traits import trait_of

OWNERS_FACTS = [
    "{name} {verb} {value}.",
    "{name} {verb} {value}, and it is lovely.",
    "It {verb} {value}: that is {name}.",
    "{name} is a {value} one.",
    "{name}: {verb} {value}",
]
OWNERS_PHRASES = ["{word}s {{}}", "is {word} {{}}", "{word}s for {{}}", "has {{}} {word}", "was {word} by {{}}"]
WITH_A_PHRASE = {
    "amount": [
        *VERBS,
        *["price"] * 8,
        *"price per night,fee per month,weight,rating,rating,duration,in stock,bedrooms,reviews,pages".split(","),
        *["distance to station", "distance to centre"],
    ],
    "date": ["added", "released", "founded", "built", "published", "opens", "leaves"],
    "category": [
        *"city town village county region area state location origin".split(),
        *"director author brand material artist album".split(),
        *["made in", "owned by", "suitable for"],
    ],
    "list": ["ingredients", "allergens", "allergens", "good for", "speaks", "materials", "cast", "amenities"],
}
"""Labels for which there is a built-in one."""
KINDS: list[ColumnKind] = ["category", "category", "amount", "amount", "list", "yes_no"]
ORDERS = [pl.DataFrame({"text": [text], "number": [number]}) for text, number in [("9", 9), ("9:00", MIDNIGHT)]]


class Histories:
    def __init__(self, parts: Mapping[str, Callable[[], str]], prose: Sequence[str], rng: random.Random) -> None:
        """`prose` stands for replies that are about no row, such as an FAQ's."""
        self._parts, self._prose, self._rng = parts, prose, rng

    def search(self) -> list[Span]:
        rng, spans, had_a_verb = self._rng, list[Span](), False
        for _ in range(rng.choice([0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 7])):
            clause, marked, rest = self._wish()
            text = clause.text if had_a_verb and clause.has_a_verb else phrases.relative(clause)
            spans += [*([Span(phrases.NEXT_WISH)] if spans else self._opening()), *marked(text), *rest]
            had_a_verb = clause.has_a_verb
        spans = spans or [Span(phrases.NO_WISH)]
        spans += [Span(phrases.OTHER_THAN)] * (rng.random() < 0.05)
        if rng.random() < 0.25:
            column, is_descending = self._column(rng.choice(["amount", "amount", "date"])), rng.random() < 0.5
            spans += _marking(phrases.order(column, is_descending), column.label, "max" if is_descending else "min")
        has_a_word = any(span.mark == "word" for span in spans)
        spans += [Span(phrases.WITHOUT_WORDS)] * (has_a_word and rng.random() < 0.4) + self._findings()
        spans += _naming(phrases.gap, self._column()) * (rng.random() < 0.1)
        spans += _naming(rng.choice([phrases.passed_over] * 4 + [phrases.partly_passed_over]), self._column()) * (
            rng.random() < 0.1
        )
        unusable = self._parts[rng.choice(["value", "money"])]()
        spans += [Span(f"{phrases.CANNOT_CHECK} {unusable}.")] * (rng.random() < 0.12)
        return spans + [Span(f" {rng.choice([phrases.OTHER_QUESTION, self._answer()])}")] * (rng.random() < 0.04)

    def other_reply(self) -> list[Span]:
        rng = self._rng
        if rng.random() < 0.06:
            return self._of_a_graph()
        if rng.random() < 0.1:
            columns = [self._column() for _ in range(rng.randint(1, 4))]
            asking = [*_marking(f"Which {columns[0].label} would you like: ", columns[0].label, "other column")]
            asking += [self._cell(), Span(", "), self._cell(), Span(" or another?")]
            labels = (piece for one in columns for piece in (Span(", "), Span(one.label, "other column")))
            return [Span("I can search by "), *list(labels)[1:], Span(". "), *asking]
        if rng.random() < 0.2:
            return [Span(rng.choice([*phrases.SMALL_TALK.values(), *[self._answer()] * 4]))]
        spans = [Span(rng.choice([f"{phrases.YES} ", f"{phrases.NO} ", "Yes, ", "No, ", *[""] * 6]))]
        if rng.random() < 0.2:
            spans, stage = [Span(self._parts["name"](), "subject")], Stage.NAME
            for column in (self._column() for _ in range(rng.randint(1, 5))):
                text, stage = phrases.described(phrases.clause(column, self._case(column)), stage)
                spans += self._filled(text, Span(""), _cue(column, text), "other column")
            return [*spans, Span(phrases.ending(stage))]
        for number in range(rng.choice([1, 1, 1, 2, 3])):
            spans += self._fact(Span(self._parts["name"](), "other name" if number else "subject"))
        return spans + [Span(phrases.NOT_MENTIONED)] * (rng.random() < 0.05)

    def _opening(self) -> list[Span]:
        nouns = [self._parts["noun"]()] * (self._rng.random() < 0.7)
        return _marking(phrases.first_wish(nouns), nouns[0], "noun") if nouns else [Span(phrases.first_wish(nouns))]

    def _answer(self) -> str:
        first, second = self._rng.choices(self._prose, k=2)
        return self._rng.choice([f"{first} {second}", phrases.guessed(first, second)])

    def _of_a_graph(self) -> list[Span]:
        kind = self._rng.choice(list(PHRASINGS))
        label = self._parts[{"noun": "label", "verb": "relates", "state": "related"}[kind.split()[0]]]()
        lead = wordings.word_for(PHRASINGS[kind].lead, label, NAME_SLOT)
        spans = [
            *self._filled(lead, Span(self._parts["name"](), "subject"), label, "back" if " " in kind else "forward")
        ]
        for gap in [" ", ", ", " and "][: self._rng.randint(1, 3)]:
            spans += [Span(gap), Span(self._parts["name"](), "other name")]
        return [*spans, Span(".")]

    def _column(self, wanted: ColumnKind | None = None) -> Column:
        rng, way = self._rng, self._rng.random()
        kind = wanted or rng.choice(KINDS)
        part = {"yes_no": "flag", "amount": "measure", "date": "measure"}.get(kind, "label")
        label = rng.choice(WITH_A_PHRASE[kind]) if way < 0.45 and kind != "yes_no" else self._parts[part]()
        order = ORDERS[label in ("opens", "leaves")] if part == "measure" else None
        column = Column(label, label, kind, (), order=order)
        if way > 0.95 and kind != "yes_no":
            return replace(column, phrase=rng.choice(OWNERS_PHRASES).format(word=self._parts["word"]()))
        return phrased([column], {})[0]

    def _case(self, column: Column) -> Case:
        return self._rng.choice([Case.YES, Case.NO]) if column.kind == "yes_no" else Case.PLAIN

    def _cell(self) -> Span:
        part = self._rng.choice(["value", "value", "amount", "amount", "name"])
        return Span(self._parts[part](), {"value": "old", "name": "other name"}.get(part, ""))

    def _wish(self) -> tuple[Clause, Callable[[str], list[Span]], list[Span]]:
        """Its clause, what marks that, and what follows."""
        rng, parts = self._rng, self._parts
        if rng.random() < 0.08:
            words = [Span(parts["value"]().split()[0], "word") for _ in range(rng.choice([1, 1, 1, 2, 2, 3]))]
            rest = [piece for word in words for piece in (Span(phrases.NEXT_WISH), word)]
            return phrases.MENTIONS, lambda text: [Span(text)], rest[1:]
        column, is_wanted = self._column("date" if rng.random() < 0.08 else None), rng.random() < 0.75
        if column.kind == "yes_no":
            clause, mark = phrases.answer(column, is_wanted), "yes" if is_wanted else "no"
            return clause, lambda text: _marking(text, _cue(column, text), mark), []
        if column.is_ordered:
            relation, ending = rng.choice(RELATIONS), phrases.after(column)
            number = parts["amount" if column.kind == "amount" else rng.choice(["year", "year", "time"])]()
            clause, rest = phrases.bound(column, relation), [Span(number, relation)]
            rest += _marking(ending, _cue(column, ending), "col<")
        else:
            clause, rest = phrases.value(column, is_wanted), [Span(parts["value"](), "is" if is_wanted else "not")]
            while is_wanted and rng.random() < 0.15:
                rest += [
                    Span(phrases.NEXT_WISH if column.kind == "list" else phrases.ALTERNATIVE),
                    Span(parts["value"](), "is"),
                ]
        return clause, lambda text: _marking(text, _cue(column, text), "col>"), rest

    def _findings(self) -> list[Span]:
        rng, column, amount = self._rng, self._column(), self._parts["amount"]
        if rng.random() < 0.7:
            return list(self._offers())
        values = [piece for _ in range(rng.randint(1, 6)) for piece in (self._cell(), Span(phrases.FOUND_NEXT))]
        return rng.choice(
            [
                [Span(phrases.FOUND_NONE)],
                [Span(phrases.FOUND_NONE), *_naming(phrases.would_fit, column)],
                [Span(phrases.FOUND_NONE), *_naming(phrases.would_fit, column)],
                [Span(phrases.too_few(rng.randint(2, 9)))],
                [Span(phrases.FOUND_NO_MORE), Span(self._parts["name"](), "listed"), Span(phrases.WAS_THE_LAST)],
                [Span(f"{phrases.count(rng.randint(1, 120), rng.random() < 0.8)}.")],
                [*_naming(phrases.values, column), *values[:-1], Span(".")],
                [
                    *_naming(lambda one: phrases.span(one)[0], column),
                    Span(f"{amount()}{phrases.span(column)[1]}{amount()}."),
                ],
                [*_naming(phrases.average, column), Span(f"{amount()}.")],
            ]
        )

    def _offers(self) -> Iterator[Span]:
        rng = self._rng
        count, has_more = (
            rng.choice([1, 1, 1, 2, 2, 3, 3, 3, 3, rng.randint(4, 10), rng.randint(1, 20)]),
            rng.random() < 0.4,
        )
        shown = [
            self._column(rng.choice(["amount", None]))
            for _ in range(rng.choice([0, 0, 1, 1, 2] if count < 4 else [0, 0, 1]))
        ]
        price = rng.choice([None, "", "", " per night"] if count < 11 else [None, None, None, ""])
        counted = phrases.count(rng.randint(count, 30), rng.random() < 0.8) + phrases.SOME_OF_THEM
        leads = [
            phrases.FOUND,
            phrases.ALSO_FOUND,
            *[counted if has_more else phrases.count(count) + phrases.ALL_OF_THEM] * 4,
        ]
        yield Span(rng.choice(leads + [phrases.place(rng.randint(2, 9))] * (count == 1)))
        for number in range(count):
            yield Span("" if not number else phrases.FOUND_LAST if number == count - 1 else phrases.FOUND_NEXT)
            yield Span(self._parts["name"](), "listed")
            cells = list(map(self._shown, shown))
            if price is not None:
                cells.append([Span(rng.choice("$£€") + self._parts["number"]()), Span(price, "other column")])
            for place, own in enumerate(cells):
                yield from [Span(phrases.NEXT_CELL if place else phrases.FIRST_CELL), *own]
            yield Span(phrases.LAST_CELL * bool(cells))
        yield Span("." + phrases.THERE_ARE_MORE * has_more)

    def _shown(self, column: Column) -> list[Span]:
        before, after = (
            _marking(text, _cue(column, text), "other column") for text in phrases.cell(column, Case.PLAIN)
        )
        return [*before, Span(self._parts["amount"]()) if column.is_ordered else self._cell(), *after]

    def _fact(self, name: Span) -> Iterator[Span]:
        rng, column = self._rng, self._column()
        sentence = phrases.fact(column, rng.choice([*[self._case(column)] * 8, Case.ODD, Case.EMPTY]))
        words = _cue(column, sentence)
        if column.kind != "yes_no" and rng.random() < 0.2:
            words = self._parts[rng.choice(["measuring", "verb"])]()
            sentence = rng.choice(OWNERS_FACTS).format(name=NAME_SLOT, verb=words, value=VALUE_SLOT)
        return self._filled(f"{sentence} ", name, words, "ask")

    def _filled(self, sentence: str, name: Span, words: str, mark: str) -> Iterator[Span]:
        for piece in re.split(f"({NAME_SLOT}|{VALUE_SLOT})", sentence):
            yield from {NAME_SLOT: [name], VALUE_SLOT: [self._cell()]}.get(piece) or _marking(piece, words, mark)


def _cue(column: Column, text: str) -> str:
    """The words that tell the column there."""
    if column.kind == "yes_no":
        return re.sub("^an? ", "", trait_of(column.label).rest)
    return next((cue for cue in cues_of(column) if cue in text), column.label)


def _naming(wording: Callable[[Column], str], column: Column) -> list[Span]:
    return _marking(wording(column), column.label, "other column")


def _marking(text: str, words: str, mark: str) -> list[Span]:
    before, *found = re.split(rf"(?<!\w){re.escape(words)}(?!\w)", text, maxsplit=1, flags=re.IGNORECASE)
    return [Span(before), Span(words, mark), Span(found[0])] if found else [Span(text)]
