"""More lines from the written ones, with other values, names and numbers in them, and lines from the grammar."""

import random
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path

from ke_core.base.english import plural, singular
from ke_core.models.imprint.english.column_words import STOCK, topic_of
from ke_core.models.imprint.english.numbers import number_words
from ke_core.models.imprint.lessons import grammar
from ke_core.models.imprint.lessons.lines import ANSWERS, COMPARISONS, RELATIONS, VALUES, Domain, Line, Span, parse
from ke_core.models.imprint.program.roles import Plan

FORMS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
SIGNS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=", "next": "col>", "prev": "col<"}
FORMS["words"] |= {f"{end}er": [f"{word[:-2]}r" for word in FORMS["words"][f"{end}est"]] for end in ("low", "high")}
IS_HIGH = {word: "high" in end for end in ("lower", "lowest", "higher", "highest") for word in FORMS["words"][end]}
"""For "oldest" it depends on the column. The reader learns one way, and the lexicon may turn it."""
STORY = r"[^?]{25,}?[a-z]\. "
"""Whole sentences before a line's first mark."""
NUMBER_IN_WORDS = [
    word for word, number in number_words().items() if number > 1 and not re.search("(st|th|cond|ird)$", word)
]


class Refiller:
    def __init__(self, domains: Sequence[Domain], words: Sequence[str], rng: random.Random) -> None:
        """`words` are any of the language's, for values that no writer thought of."""
        self._rng, self._words = rng, words

        def pool(of: Callable[[Domain], list[str]]) -> list[str]:
            return sorted({text.lower() for domain in domains for text in of(domain)})

        self._values, self._names = pool(lambda one: one.marked(*VALUES)), pool(lambda one: one.marked("name"))
        self._nouns, self._flags = (
            pool(lambda one: one.marked("noun")),
            pool(lambda one: one.yes_no + one.marked("yes")),
        )
        measures = set(pool(lambda one: [label for label in one.labels if label in one.measures]))
        self._measures = sorted(measures)
        self._labels = [label for label in pool(lambda one: one.labels) if label not in measures]
        self._labels += [
            words.split(",")[0]
            for topic in STOCK["topics"].values()
            if (words := topic.get("words")) and "est," not in words
        ]
        openings = (
            line for domain in domains for line in domain.lines if line.plan <= Plan.HELLO and not line.spans[0].mark
        )
        self._stories = [
            story[0].strip(". ")
            for line in openings
            if (story := re.match(".+" if line.plan == Plan.HELLO else STORY, line.spans[0].text))
        ]
        self.parts: dict[str, Callable[[], str]] = {
            **{name: lambda own=own: rng.choice(own) for name, own in FORMS["words"].items()},
            "value": lambda: self._or_any(self._values),
            "name": self._name,
            "word": lambda: rng.choice(words),
            "proper": self._proper,
            "code": lambda: rng.choice([str(rng.randint(1, 999)), f"{rng.choice(words)[:2]}-{rng.randint(10, 9999)}"]),
            "noun": lambda: singular(self._or_any(self._nouns, 0.1)),
            "nouns": lambda: plural(self._or_any(self._nouns, 0.1)),
            "flag": lambda: self._or_any(self._flags, 0.1),
            "label": lambda: self._or_any(self._labels, 0.15),
            "measure": lambda: rng.choice([""] * 40 + FORMS["words"]["qualifier"]) + self._or_any(self._measures, 0.15),
            "column": lambda: self.parts[rng.choice(["label", "measure"])](),
            "number": self._number,
            "money": self._money,
            "amount": lambda: self._money() if rng.random() < 0.3 else self._number(),
            "year": lambda: str(rng.randint(1890, 2035)),
            "time": lambda: rng.choice(
                [
                    f"{rng.randint(0, 23)}:{rng.randrange(0, 60, 5):02}",
                    f"{rng.randint(1, 12)}{rng.choice(['am', ' pm'])}",
                ]
            ),
        }

    def from_grammar(self) -> Line:
        parts = {name: lambda part=part: grammar.as_text(part()) for name, part in self.parts.items()}
        text = grammar.draw("<line>", FORMS["rules"], parts, self._rng)
        text = re.sub(r"=(\w+)]", lambda found: f"|{SIGNS.get(found[1], found[1])}]", text)
        line = parse(" ".join(grammar.restored(text).split()) + " ")
        return line if line.text.strip() else self.from_grammar()

    def refilled(self, line: Line, domain: Domain) -> Line:
        share = self._rng.choice([0, 0.3, 0.8]) if domain.labels else 1
        spans = [self._other(span, domain) if self._rng.random() < share else span for span in line.spans]
        if line.plan < Plan.HELLO and self._rng.random() < 0.08:
            spans.insert(0, Span(self._rng.choice(self._stories) + self._rng.choice([". ", ", ", " "])))
        return line._replace(spans=tuple(spans))

    def with_an_aside(self, line: Line, other: Line) -> Line:
        """Two requests in one message. The one about the table is the one that counts, or else the first."""
        aside, gap = Span(other.text.strip(), "also"), self._rng.choice(FORMS["words"]["between"])
        is_first = other.plan >= Plan.PERSON > line.plan and self._rng.random() < 0.35
        return line._replace(spans=(aside, Span(gap), *line.spans) if is_first else (*line.spans, Span(gap), aside))

    def _other(self, span: Span, domain: Domain) -> Span:
        text, mark = span
        if mark in RELATIONS:
            return Span(re.sub(r"[1-9]", lambda _: str(self._rng.randint(1, 9)), text), mark)
        if mark in ("back", "via") and " " not in text and not text.endswith(("s", "ed")):
            return Span(self.parts["label"](), mark)
        if mark == "noun":
            return Span(self.parts["noun" if singular(text) == text else "nouns"](), mark)
        if text.lower() in domain.labels and (mark in ("ask", "any", "same", "col>", "col<") or mark in COMPARISONS):
            return Span(
                self.parts["measure" if text.lower() in domain.measures or mark in COMPARISONS else "label"](), mark
            )
        part = "value" if mark in VALUES else "flag" if mark in ANSWERS else "name" if mark == "name" else ""
        return Span(self.parts[part](), mark) if part else span

    def _or_any(self, pool: Sequence[str], share: float = 0.3) -> str:
        if self._rng.random() > share:
            return self._rng.choice(pool)
        return " ".join(self._rng.choices(self._words, k=self._rng.choice([1, 1, 1, 2])))

    def _name(self) -> str:
        if self._rng.random() < 0.5:
            return self._rng.choice(self._names)
        return grammar.draw("<made_up_name>", FORMS["rules"], self.parts, self._rng)

    def _proper(self) -> str:
        """A word of a name. Many are in no dictionary, and are read in pieces."""
        first, second = self._rng.choices(self._words, k=2)
        return self._rng.choice([first] * 5 + [first + second, first[:3] + second[2:], first[:4] + second[-3:]])

    def _number(self) -> str:
        rng = self._rng
        whole = rng.choice(
            [rng.randint(1, 9), rng.randint(0, 9), rng.randint(10, 99), rng.randint(1, 99) * 10, rng.randint(100, 9999)]
        )
        large = rng.randint(1, 999) * 10 ** rng.randint(2, 6)
        forms = [str(whole)] * 8 + [f"{whole % 100}.{rng.randint(0, 9)}", f"{whole % 200}.{rng.randint(0, 99):02}"] * 2
        forms += [f"{large:,}", str(large), f"{whole % 1000}{rng.choice(['k', ' thousand', ' million', 'm'])}"]
        forms += [rng.choice(NUMBER_IN_WORDS[:10]), rng.choice(NUMBER_IN_WORDS)] + [f"-{whole % 50}"] * (
            rng.random() < 0.2
        )
        return rng.choice(forms)

    def _money(self) -> str:
        number, unit = self._number(), self.parts["unit"]()
        return (
            self._rng.choice("$$£€") + number
            if self._rng.random() < 0.5 and number[0].isdigit()
            else f"{number} {unit}"
        )


def made_uniform(line: Line, domain: Domain) -> Line:
    """Where writers may mark a request in two ways, this takes one."""
    spans = [_uniform(span, domain) for span in line.spans]
    if (
        any(mark in ("col>", "col<") and topic_of(text) == "people" for text, mark in spans)
        and len(bounds := [span for span in spans if span.mark in RELATIONS]) == 1
    ):
        spans = [
            Span(span.text, ">=") if span in bounds and span.mark == "=" else span for span in spans
        ]  # More room will do.
    asked = [place for place, span in enumerate(spans) if span.mark in ("ask", "x")]
    if (
        line.plan == Plan.FACT
        and len(asked) == 1
        and spans[asked[0]].mark == "ask"
        and domain.is_yes_no(spans[asked[0]].text)
    ):
        spans[asked[0]] = Span(spans[asked[0]].text, "yes")
        return Line(Plan.CLAIM, None, tuple(spans))
    return line._replace(spans=tuple(spans))


def of_a_graph(line: Line) -> Line:
    spans = list(line.spans)
    for place, (text, mark) in enumerate(spans):
        marks = {"ask": ("forward", "back"), "back": ("forward", "back"), "via": ("via", "via back")}
        spans[place] = Span(text, marks[mark][_is_backward(line, place)] if mark in marks else mark)
    return line._replace(spans=tuple(spans))


def of_a_table(line: Line) -> Line:
    """There, "who reports to Ann?" is a search, and a link is followed without being asked for."""
    places = [place for place, span in enumerate(line.spans) if span.mark == "back" and _is_backward(line, place)]
    follows_the_name = bool(places) and any(span.mark == "name" for span in line.spans[: places[0]])
    marks = {"via": "ask", "back": "ask"}
    if places and "name" in line.marks:
        marks |= {"back": "col<" if follows_the_name else "col>", "name": "is"}
        line = line._replace(plan=Plan.LIST)
    return line._replace(spans=tuple(Span(text, marks.get(mark, mark)) for text, mark in line.spans))


def _is_backward(line: Line, place: int) -> bool:
    """By grammar alone, the name is the relation's object: "owns Ledger", "whose owner is Ann", "Ann as its owner"."""
    following = [
        span for span in line.spans[place + 1 :] if span.text.strip() not in ("", "the") and span.mark != "noun"
    ]
    stands_before_it = bool(following) and following[0].mark == "name"
    return place > 0 and (
        stands_before_it or bool(re.search(r"(?i)\b(whose|as( its| their| an?)?) $", line.spans[place - 1].text))
    )


def _uniform(span: Span, domain: Domain) -> Span:
    if span.mark == "no" and not domain.is_yes_no(span.text):
        return Span(span.text, "x")  # Such as "corded", of the column "cordless". No table has an entry for it.
    is_high = IS_HIGH.get(span.text.lower())
    if span.mark in COMPARISONS and is_high is not None:
        return Span(span.text, COMPARISONS[COMPARISONS.index(span.mark) // 2 * 2 + is_high])
    return span
