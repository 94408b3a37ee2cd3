"""Made-up conversations: requests in the stock's wordings, each with its meaning. Names and values are only marks."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import ClassVar

from ke_core.base.english import plural
from ke_core.models.imprint.lessons import grammar
from ke_core.models.imprint.trained.blueprint import NAME, NEIGHBOURS, Blueprint, Exchange, Meaning

FIRST_MARK = 0xF0000


@dataclass(frozen=True)
class Mention:
    features: list[int]
    """Without any, it is words that are no token of the KB's."""
    is_name: bool = False


@dataclass(frozen=True)
class Condition:
    column: int
    pointers: dict[str, str]
    flags: list[str]
    after: str
    """How it is said after a noun."""
    before: str = ""
    how: str = ""
    """How it is said after "is"."""


@dataclass(frozen=True)
class Request:
    text: str
    meaning: Meaning
    conditions: list[Condition] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.meaning.plan.partition(" ")[0]


class Conversation:
    """A subclass draws each kind of request by the method of that name, which may fail to."""

    OPENINGS: ClassVar[dict[str, float]]
    FOLLOW_UPS: ClassVar[dict[str, float]]
    """How often each kind comes, where the conversation allows it."""

    def __init__(self, blueprint: Blueprint, made_up_word: Callable[[], str], rng: random.Random) -> None:
        own = [column.rules for column in [*blueprint.columns, *blueprint.roles]]
        lines = [
            line for rules in own for name in ("label", "nouns", "lowest", "highest") for line in rules.get(name, [])
        ]
        self._column_words = {word.removesuffix("s") for word in grammar.words_in(lines) if len(word) > 3} - {
            "most",
            "least",
        }
        self._blueprint, self._word, self._rng = blueprint, made_up_word, rng
        self.restart()

    def restart(self) -> None:
        self.mentions: dict[str, Mention] = {}
        self.table = self._rng.choice(list(self._blueprint.tables))
        self.last = Request("", Meaning(""))
        self.names: list[str] = []
        """Of the rows that the replies have named, in order."""
        self.subject: str | None = None
        self.shown: dict[int, str] = {}
        """The values that the last reply gave."""
        self._rest_of_example: list[Exchange] = []
        self._slots: dict[str, str] = {}

    def _kinds(self) -> dict[str, float]:
        return self.OPENINGS | (self.FOLLOW_UPS if self.last.text else {})

    def next_request(self) -> Request:
        kinds = self._kinds()
        if not self.has_more:
            kinds.pop("example_goes_on", None)
        while True:
            (kind,) = self._rng.choices(list(kinds), list(kinds.values()))
            if request := getattr(self, f"_{kind}")():
                break
        self._rest_of_example = self._rest_of_example if kind.startswith("example") else []
        text = request.text
        if kind != "talk":
            text += self._draw("(?|?|?|.|||)") if text[-1] not in ".?!" else ""
            text = self._draw("<opening> ") + text if self._happens(0.15) else text
            text = text.rstrip(".?") + self._draw("(,|,|?|) <closing>(?|.|)") if self._happens(0.12) else text
        return replace(request, text=text)

    @property
    def has_more(self) -> bool:
        return bool(self._rest_of_example)

    def mention(self, features: Iterable[int] = (), is_name: bool = False) -> str:
        mark = chr(FIRST_MARK + len(self.mentions))
        self.mentions[mark] = Mention(list(features), is_name)
        return mark

    def name(self) -> str:
        return self.mention(self._blueprint.name_features(self.table), is_name=True)

    def value(self, column: int) -> str:
        return self.mention(self._blueprint.value_features(column))

    def number(self, column: int | None = None) -> str:
        """A number looks like a value of each column whose range it lies in."""
        near = [other for other in self._blueprint.ordered if self._happens(0.85 if other == column else 0.3)]
        return self.mention([self._blueprint.number_feature, *near])

    # Drawing words.

    def _happens(self, chance: float) -> bool:
        return self._rng.random() < chance

    def _rules(self, column: int) -> dict[str, list[str]]:
        return self._blueprint.columns[column].rules

    def _draw(self, line: str, **parts: str | Callable[[], str]) -> str:
        general: grammar.Parts = {
            "noun": self._noun,
            "nouns": lambda: plural(self._noun()),
            "word": self._word,
            "number": self.number,
            "name's": lambda: "its" if parts["name"] == "it" else f"{parts['name']}'s",
        }
        return grammar.draw(line, self._blueprint.rules, {**general, **parts}, self._rng)

    def _noun(self) -> str:
        own = self._blueprint.rules[f"own_noun {self.table}"]
        chance = 0.5 if len(self._blueprint.tables) == 1 else 0.8
        return self._rng.choice(own) if own and self._happens(chance) else self._draw("<noun>")

    def _of(self, column: int, rule: str, **parts: str | Callable[[], str]) -> str:
        """A line of a column's own rule, or nothing if it has none."""
        lines = self._rules(column).get(rule)
        return self._draw(self._rng.choice(lines), label=self._rules(column)["label"][0], **parts) if lines else ""

    def _label(self, column: int) -> str:
        others = {word for other in self._blueprint.facts if other != column for word in self._rules(other)["label"]}
        noun = self._of(column, "nouns") if self._happens(0.35) else ""
        return noun if noun and noun not in others else self._of(column, "label")

    def _column(self, *, where: Callable[[int], object] = lambda column: True) -> int | None:
        columns = list(filter(where, self._blueprint.tables[self.table]))
        return self._rng.choice(columns) if columns else None

    def _kind(self, column: int) -> str:
        return self._blueprint.columns[column].kind

    def _foreign(self, line: str, **parts: str) -> str:
        """Words that no column is known by."""
        for _ in range(10):
            text = self._draw(line, **parts)
            if self._column_words.isdisjoint(word.removesuffix("s") for word in grammar.words_in([text])):
                return text
        return ""

    # Requests that any KB gets.

    def _typed_name(self) -> tuple[str, Meaning]:
        """The words for a name, and the part of the meaning that they give."""
        is_loose = self._happens(0.4)
        mark = self.mention(is_name=True) if is_loose else self.name()
        text = self._draw("<padded>", name=mark) if self._happens(0.14) else mark
        if (
            not is_loose
            and self._happens(0.05)
            and (column := self._column(where=lambda c: "before" in self._rules(c)))
        ):
            text = self._draw("(the|your|) {name} {value} ({noun}|)", name=mark, value=self.value(column))
        return text, Meaning("", ["loose"] * is_loose, {"name": mark})

    def _about_a_row(self, ask: Callable[[str], Request | None]) -> Request | None:
        text, named = self._typed_name()
        if self._happens(0.15):
            request = ask("it")
            request = request and replace(request, text=self._draw("<about_it>(.|,|:| -) ", name=text) + request.text)
        else:
            request = ask(text)
        return request and joined(request, named)

    def _about(self) -> Request:
        text, named = self._typed_name()
        return joined(Request(self._draw("<about>", name=text), Meaning("about")), named)

    def _missing_fact(self) -> Request | None:
        return self._about_a_row(self._missing_question)

    def _missing_question(self, name: str) -> Request | None:
        if self._happens(0.65):
            text = self._foreign("(<missing>|<missing>|<foreign_ask>)", name=name)
        else:
            label = self._foreign("(<missing_label>|<foreign_label>|{word})")
            text = label and self._draw("<fact>", name=name, label=label)
        return Request(text, Meaning("decline fact")) if text else None

    def _meant_by_it(self) -> dict[str, str]:
        """In a graph, it is the neighbour that was just named if that has the role, and else the node before."""
        names = list(
            dict.fromkeys(filter(None, [self.shown.get(NEIGHBOURS) if self._blueprint.roles else None, self.subject]))
        )
        return dict(zip(["name", "second"], names, strict=False))

    def _other_name(self) -> Request | None:
        if self.last.kind not in ("fact", "about", "link", "edge") or set(self.last.meaning.pointers) != {"name"}:
            return None
        name, named = self._typed_name()
        asked = Meaning(self.last.meaning.plan, [flag for flag in self.last.meaning.flags if flag != "loose"])
        return joined(Request(self._draw("<other_name>", name=name), asked), named)

    def _off_subject(self) -> Request | None:
        return Request(self._draw("<off_subject>"), Meaning("decline subject"))

    def _talk(self) -> Request:
        kind = self._rng.choice([rule for rule in self._blueprint.rules if rule.startswith("talk_")])
        return Request(self._draw(f"<{kind}>(!|.|)"), Meaning(kind))

    # The example dialogues.

    def _example(self) -> Request | None:
        if not self._blueprint.examples or self._rng.random() * 10 > len(self._blueprint.examples):
            return None
        self._rest_of_example, self._slots = self._rng.choice(self._blueprint.examples), {}
        return self._example_goes_on()

    def _example_goes_on(self) -> Request | None:
        if not self._rest_of_example:
            return None
        exchange, *self._rest_of_example = self._rest_of_example
        self.table = exchange.table
        for slot in exchange.pieces[1::2]:
            column = exchange.columns[slot]
            self._slots[slot] = self._slots.get(slot) or (self.name() if column == NAME else self.value(column))
        text = "".join(self._slots[piece] if place % 2 else piece for place, piece in enumerate(exchange.pieces))
        pointers = {
            pointer: self._slots.get(slot) or self.subject or "" for pointer, slot in exchange.meaning.pointers.items()
        }
        if self._blueprint.roles and exchange.meaning.pointers.get("name") not in (None, *exchange.pieces[1::2]):
            pointers = {"name": "", **self._meant_by_it()}
        if not all(pointers.values()):  # A search before it found nothing.
            return None
        wants = [
            Condition(int(pointer.split()[1]), {pointer: mark}, [], "")
            for pointer, mark in pointers.items()
            if pointer.startswith("want")
        ]
        wants += [
            Condition(int(flag.split()[1]), {}, [flag], "")
            for flag in exchange.meaning.flags
            if flag.startswith(("yes", "no"))
        ]
        return Request(text, replace(exchange.meaning, pointers=pointers), wants)


def asking(text: str, columns: Iterable[int]) -> Request:
    asked = sorted(set(columns))
    return Request(text, Meaning(f"fact {asked[0]}", [f"ask {column}" for column in asked]))


def joined(request: Request, more: Meaning) -> Request:
    meaning = request.meaning
    return replace(request, meaning=Meaning(meaning.plan, meaning.flags + more.flags, meaning.pointers | more.pointers))
