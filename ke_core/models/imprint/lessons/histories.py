"""Earlier replies, as the compiled program words them. The reader finds the wishes and the names in them again."""

import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from ke_core.base.settings import ColumnKind
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.lessons.lines import RELATIONS, Span
from ke_core.models.imprint.program.catalogue import Column
from ke_core.templates import wordings

OWNERS_FACTS = [
    "{name} {verb} {value}.",
    "{name} {verb} {value}, and it is lovely.",
    "It {verb} {value}: that is {name}.",
    "{name} is a {value} one.",
    "{name}: {verb} {value}",
]


class Histories:
    def __init__(self, parts: Mapping[str, Callable[[], str]], prose: Sequence[str], rng: random.Random) -> None:
        """`prose` stands for replies that are about no row, such as an FAQ's."""
        self._parts, self._prose, self._rng = parts, prose, rng

    def search(self) -> list[Span]:
        rng, spans = self._rng, list[Span]()
        for _ in range(rng.choice([0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 7])):
            spans += [Span(phrases.NEXT_WISH if spans else phrases.FIRST_WISH), *self._wish()]
        spans = spans or [Span(phrases.NO_WISH)]
        spans += [Span(phrases.OTHER_THAN), Span(self._parts["name"](), "other name")] * (rng.random() < 0.05)
        if rng.random() < 0.25:
            column, is_descending = (
                self._column("measure", rng.choice(["amount", "amount", "date"])),
                rng.random() < 0.5,
            )
            spans += _marking(phrases.order(column, is_descending), column.label, "max" if is_descending else "min")
        spans += self._findings()
        spans += _marking(phrases.gap(column := self._column("label")), column.label, "other column") * (
            rng.random() < 0.15
        )
        return spans + [Span(f"{phrases.CANNOT_CHECK} {self._parts[rng.choice(['value', 'money'])]()}.")] * (
            rng.random() < 0.15
        )

    def other_reply(self) -> list[Span]:
        rng = self._rng
        if rng.random() < 0.25:
            return [Span(rng.choice([*phrases.SMALL_TALK.values(), " ".join(rng.choices(self._prose, k=2))]))]
        spans = [Span(rng.choice([f"{phrases.YES} ", f"{phrases.NO} ", "Yes, ", "No, ", *[""] * 6]))]
        if rng.random() < 0.2:
            spans.append(Span(self._parts["name"](), "subject"))
            for number, column in enumerate(self._column("column") for _ in range(rng.randint(1, 5))):
                spans += [*_marking(phrases.described(column, not number), column.label, "other column"), self._cell()]
            return [
                *spans,
                Span("."),
                *_marking(phrases.trait(flag := self._column("flag"), rng.random() < 0.5), flag.label, "other column"),
            ]
        for number in range(rng.choice([1, 1, 1, 2, 3])):
            spans += self._fact(Span(self._parts["name"](), "other name" if number else "subject"))
        return spans

    def _column(self, part: str, kind: ColumnKind = "category") -> Column:
        return Column("", self._parts[part](), "yes_no" if part == "flag" else kind, ())

    def _cell(self) -> Span:
        part = self._rng.choice(["value", "value", "amount", "amount", "name"])
        return Span(self._parts[part](), {"value": "old", "name": "other name"}.get(part, ""))

    def _wish(self) -> Iterator[Span]:
        rng, kind = (
            self._rng,
            self._rng.choice(["category"] * 4 + ["amount"] * 3 + ["yes_no", "yes_no", "list", "word", "date"]),
        )
        is_wanted = rng.random() < 0.75
        if kind == "word":
            yield from [Span(phrases.MENTIONS), Span(self._parts["value"]().split()[0], "word")]
        elif kind == "yes_no":
            column = self._column("flag")
            yield from _marking(phrases.answer(column, is_wanted), _trait_words(column), "yes" if is_wanted else "no")
        elif kind in ("amount", "date"):
            column, relation = self._column("measure", "amount" if kind == "amount" else "date"), rng.choice(RELATIONS)
            yield from _marking(phrases.bound(column, relation), column.label, "col>")
            yield Span(self._parts["amount" if kind == "amount" else rng.choice(["year", "year", "time"])](), relation)
        else:
            column = self._column("label", "list" if kind == "list" else "category")
            yield from _marking(phrases.value(column, is_wanted), column.label, "col>")
            yield Span(self._parts["value"](), "is" if is_wanted else "not")
            while is_wanted and rng.random() < 0.15:
                yield from [Span(phrases.ALTERNATIVE), Span(self._parts["value"](), "is")]

    def _findings(self) -> Iterator[Span]:
        rng, column = self._rng, self._column("column")
        if rng.random() < 0.3:
            low, high = phrases.span(column)
            values = [piece for _ in range(rng.randint(1, 6)) for piece in (self._cell(), Span(phrases.FOUND_NEXT))]
            yield from rng.choice(
                [
                    [Span(phrases.FOUND_NONE)],
                    [Span(phrases.FOUND_NONE)],
                    [Span(phrases.too_few(rng.randint(2, 9)))],
                    [Span(phrases.FOUND_NO_MORE), Span(self._parts["name"](), "listed"), Span(".")],
                    [Span(phrases.count(rng.randint(1, 120), rng.random() < 0.8))],
                    [*_marking(phrases.values(column), column.label, "other column"), *values[:-1], Span(".")],
                    [
                        *_marking(low, column.label, "other column"),
                        Span(f"{self._parts['amount']()}{high}{self._parts['amount']()}."),
                    ],
                    [
                        *_marking(phrases.average(column), column.label, "other column"),
                        Span(f"{self._parts['amount']()}."),
                    ],
                ]
            )
            return
        count = rng.choice([1, 1, 1, 1, 1, 2, 3, 5, 10, rng.randint(1, 20)])
        shown = [self._column("column") for _ in range(rng.choice([0, 0, 1, 1, 2] if count < 11 else [0, 0, 1]))]
        for number in range(count):
            yield Span(
                phrases.FOUND_NEXT
                if number
                else phrases.place(rng.randint(2, 9))
                if count == 1 and rng.random() < 0.1
                else phrases.FOUND
            )
            yield Span(self._parts["name"](), "listed")
            for place, column in enumerate(shown):
                lead = phrases.NEXT_CELL if place else phrases.FIRST_CELL
                yield from [*_marking(lead + phrases.cell(column), column.label, "other column"), self._cell()]
            yield Span(phrases.LAST_CELL * bool(shown))
        yield Span("." + phrases.THERE_ARE_MORE * (rng.random() < 0.5))

    def _fact(self, name: Span) -> Iterator[Span]:
        rng = self._rng
        column = self._column("flag" if rng.random() < 0.2 else "column")
        sentence, words = phrases.fact(column, rng.choice(["yes", "no", "yes", "no", None])), _trait_words(column)
        if column.kind != "yes_no" and rng.random() < 0.25:
            words = self._parts[rng.choice(["measuring", "verb"])]()
            sentence = rng.choice(OWNERS_FACTS).format(name=phrases.NAME_SLOT, verb=words, value=phrases.VALUE_SLOT)
        for piece in re.split(f"({phrases.NAME_SLOT}|{phrases.VALUE_SLOT})", f"{sentence} "):
            slots = {phrases.NAME_SLOT: [name], phrases.VALUE_SLOT: [self._cell()]}
            yield from slots.get(piece) or _marking(piece, words, "ask")


def _trait_words(column: Column) -> str:
    return re.sub("^an? ", "", wordings.trait_of(column.label).rest) if column.kind == "yes_no" else column.label


def _marking(text: str, words: str, mark: str) -> list[Span]:
    before, *found = re.split(rf"(?<!\w){re.escape(words)}(?!\w)", text, maxsplit=1)
    return [Span(before), Span(words, mark), Span(found[0])] if found else [Span(text)]
