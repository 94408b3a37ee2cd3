"""Made-up conversations: requests in the stock's wordings, each with its meaning. Names and values are only marks."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from ke_core.base.english import plural
from ke_core.models.imprint import grammar
from ke_core.models.imprint.blueprint import BOUNDS, NAME, Blueprint, Exchange, Meaning

FIRST_MARK = 0xF0000
OPENINGS = {
    "fact": 20,
    "facts": 4,
    "check": 7,
    "about": 4,
    "compare": 6,
    "link": 5,
    "offer": 11,
    "list": 9,
    "count": 6,
    "best": 9,
    "missing_fact": 6,
    "missing_condition": 7,
    "off_subject": 4,
    "talk": 2,
    "example": 7,
}
FOLLOW_UPS = {
    "fact_of_it": 60,
    "other_name": 30,
    "first_one": 40,
    "another": 40,
    "alike": 35,
    "refine": 50,
    "rephrase": 35,
    "example_goes_on": 200,
}
"""How often each kind of request comes, where the conversation allows it."""
DATE_BOUNDS = {
    "under": "(before|earlier than|prior to|older than|pre) {number}",
    "at most": "((by|up to|until|no later than) {number}|{number} or (earlier|before))",
    "over": "(after|later than|newer than|post) {number}",
    "at least": "((since|no earlier than) {number}|{number} (or later|onwards|or after))",
}
WEIGHT_AS_A_CONDITION = {"category": 3, "list": 3, "yes_no": 3, "amount": 2.5, "date": 2, "code": 0.5, "text": 0}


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
    def __init__(self, blueprint: Blueprint, made_up_word: Callable[[], str], rng: random.Random) -> None:
        self._blueprint, self._word, self._rng = blueprint, made_up_word, rng
        self.mentions: dict[str, Mention] = {}
        self.table = rng.choice(list(blueprint.tables))
        self.last = Request("", Meaning(""))
        self.names: list[str] = []
        """Of the rows that the replies have named, in order."""
        self.subject: str | None = None
        self.shown: dict[int, str] = {}
        """The values that the last reply gave."""
        self._rest_of_example: list[Exchange] = []
        self._slots: dict[str, str] = {}

    def next_request(self) -> Request:
        kinds = OPENINGS | (FOLLOW_UPS if self.last.text else {})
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
        rules = (self._rules(column) for column in self._blueprint.facts)
        lines = [
            line for rule in rules for name in ("label", "nouns", "lowest", "highest") for line in rule.get(name, [])
        ]
        own = {word.removesuffix("s") for word in grammar.words_in(lines) if len(word) > 3} - {"most", "least"}
        for _ in range(10):
            text = self._draw(line, **parts)
            if own.isdisjoint(word.removesuffix("s") for word in grammar.words_in([text])):
                return text
        return ""

    # Requests about a named row.

    def _typed_name(self) -> tuple[str, Meaning]:
        """The words for a name, and the part of the meaning that they give."""
        if is_loose := self._happens(0.3):
            mark = self.mention(is_name=True)
        else:
            mark = self.name()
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
        return request and _with(request, named)

    def _question(self, column: int, name: str) -> Request:
        """Other columns that answer to the same words are asked for too."""
        if self._kind(column) == "yes_no":
            parts = {part: self._of(column, part, name=name) for part in ("asked", "claim", "label")}
            return _asking(self._draw("<trait>", name=name, **parts), [column])
        if (lines := self._rules(column).get("asks")) and self._happens(0.55):
            line = self._rng.choice(lines)
            alike = [
                other for other in self._blueprint.tables[self.table] if line in self._rules(other).get("asks", [])
            ]
            text = self._draw(line, name=name, label=self._of(column, "label"))
            return _asking(text, [column] if "{label}" in line else alike)
        line = "<fact_of_it>" if name == "it" and self._happens(0.8) else "<fact>"
        return _asking(self._draw(line, name=name, label=self._label(column)), [column])

    def _fact(self) -> Request | None:
        return self._about_a_row(lambda name: self._question(self._column() or NAME, name))

    def _facts(self) -> Request | None:
        return self._about_a_row(self._several_questions)

    def _several_questions(self, name: str) -> Request | None:
        columns = self._blueprint.tables[self.table]
        asked = self._rng.sample(columns, min(len(columns), self._rng.choice([2, 2, 2, 3])))
        if self._happens(0.5) and len(asked) > 1 and all(self._kind(column) != "yes_no" for column in asked):
            *first, last = map(self._label, asked)
            labels = ", ".join(first) + self._draw(" (and|and the|and|&|plus) ") + last
            return _asking(self._draw("<fact>", name=name, label=labels), asked)
        first_question, second = self._question(asked[0], name), self._question(asked[-1], "it")
        flags = [int(flag.split()[1]) for flag in first_question.meaning.flags + second.meaning.flags]
        return _asking(first_question.text + self._draw("(,|?|) (and|and|also) ") + second.text, flags)

    def _check(self) -> Request | None:
        return self._about_a_row(self._claim)

    def _claim(self, name: str) -> Request | None:
        if not (column := self._column(where=lambda column: self._blueprint.columns[column].is_typed)):
            return None
        if self._blueprint.columns[column].is_ordered and self._happens(0.5):
            condition = self._bounded(column)
            line = "<is_it>" if condition.how else "is {name's} {label} {bound}"
            text = self._draw(line, name=name, how=condition.how, label=self._label(column), bound=condition.before)
            return _with(_asking(text, [column]), Meaning("", condition.flags, condition.pointers))
        mark, value = self._typed_value(column)
        choices = [self._draw("<check>", name=name, value=value, label=self._label(column))]
        choices += [self._of(column, "checks", name=name, value=value)]
        if how := self._of(column, "is", value=value) or (value if self._kind(column) == "amount" else ""):
            choices += [self._draw("<is_it>", name=name, how=how)] * 4
        elif self._kind(column) == "list":
            choices += [self._draw("does {name} (have|contain|include) {value}", name=name, value=value)] * 2
        text = self._rng.choice(list(filter(None, choices)))
        return _with(_asking(text, [column]), Meaning("", [], {f"want {column}": mark}))

    def _about(self) -> Request:
        text, named = self._typed_name()
        return _with(Request(self._draw("<about>", name=text), Meaning("about")), named)

    def _compare(self) -> Request:
        column, (name, named) = self._column() or NAME, self._typed_name()
        if named.flags and self._happens(0.7):
            name = named.pointers["name"] = self.name()
            named.flags.clear()
        second = self.name() if self._happens(0.93) else self.mention()
        names = {"name": name, "second": second}
        named.pointers["second"] = second
        if self._happens(0.15):
            return _with(Request(self._draw("<compare>", **names), Meaning("about")), named)
        choices = [self._draw("<compare_in>", label=self._label(column), **names)]
        if self._kind(column) == "yes_no":
            choices = [self._of(column, "asked", name=self._draw("{name} (or|and) {second}", **names))]
        elif question := self._question(column, self._draw("(both|) {name} and {second}", **names)):
            choices += [question.text] * (self._happens(0.5) and len(question.meaning.flags) == 1)
        if self._blueprint.columns[column].is_ordered:
            side = self._rng.choice(["less", "more"])
            general = self._draw("has (a|the) (lower|higher|bigger|smaller|larger) {label}", label=self._label(column))
            how = self._of(column, side)
            for more in filter(None, [general, how and f"is {how}", self._of(column, f"does_{side}")]):
                choices.append(self._draw("<compare_by>", more=more, **names))
            choices += [self._draw("<is_more>", how=how, **names)] if how else []
        return _with(_asking(self._rng.choice(choices), [column]), named)

    def _link(self) -> Request | None:
        if not (column := self._column(where=lambda column: self._blueprint.columns[column].link)):
            return None
        far = self._rng.choice(self._blueprint.tables[str(self._blueprint.columns[column].link)])
        name, named = self._typed_name()
        text = self._draw("<along_a_link>", name=name, label=self._label(far), link=self._of(column, "label"))
        return _with(Request(text, Meaning(f"link {column} {far}")), named)

    def _missing_fact(self) -> Request | None:
        return self._about_a_row(self._missing_question)

    def _missing_question(self, name: str) -> Request | None:
        if self._happens(0.65):
            text = self._foreign("(<missing>|<missing>|<foreign_ask>)", name=name)
        else:
            label = self._foreign("(<missing_label>|<foreign_label>|{word})")
            text = label and self._draw("<fact>", name=name, label=label)
        return Request(text, Meaning("decline fact")) if text else None

    # Conditions.

    def _typed_number(self, column: int, mark: str) -> str:
        return self._of(column, "number", number=mark) or mark

    def _typed_value(self, column: int) -> tuple[str, str]:
        if self._kind(column) == "amount" and self._happens(0.5):
            return (mark := self.number(column)), self._typed_number(column, mark)
        return (mark := self.value(column)), mark

    def _equal(self, column: int) -> Condition:
        mark, value = self._typed_value(column)
        how, before = (self._of(column, rule, value=value) for rule in ("is", "before"))
        afters = [
            self._draw("<with_value>", label=self._label(column), value=value),
            self._of(column, "after", value=value),
        ]
        if self._kind(column) == "list":
            afters += [self._draw("<with_part>", value=value)] * 3
            before = value if self._happens(0.4) else ""
        elif how:
            is_bare = how.strip().startswith((value, "a ", "an ", "one "))
            afters += [self._draw("<being>", value=how)] if is_bare else [how] * 4
        after = self._rng.choice(list(filter(None, afters)))
        return Condition(column, {f"want {column}": mark}, [], after, before, how)

    def _unequal(self, column: int) -> Condition:
        value = self.value(column)
        how = self._of(column, "is", value=value) if self._happens(0.7) else value
        how = how or self._draw("<with_value>", label=self._label(column), value=value)
        line = "<without_part>" if self._kind(column) == "list" else "<without_value>"
        before = self._draw("{value}-free" if self._kind(column) == "list" else "non-{value}", value=value)
        return Condition(
            column, {"avoid": value}, [], self._draw(line, value=value, how=how), before * self._happens(0.2)
        )

    def _bounded(self, column: int) -> Condition:
        """Its `before` is the bare bound, which never stands before a noun."""
        bound = self._rng.choice([*BOUNDS, "under", "under", "over", "between", "between"])
        marks = [self.number(column) for _ in range(1 + (bound == "between"))]
        numbers = dict(zip(["number", "second"], [self._typed_number(column, mark) for mark in marks], strict=False))
        line = f"<{bound.replace(' ', '_')}>"
        if "has_dates" in self._rules(column) and self._happens(0.85):
            line = DATE_BOUNDS.get(bound, line)
        words = self._draw(line, **numbers)
        how = self._of(column, "bound", bound=words)
        after = self._draw("<with_bound>", label=self._label(column), bound=words)
        if how and self._happens(0.7):
            after = (self._of(column, bound.replace(" ", "_"), **numbers) if self._happens(0.2) else "") or how
        pointers = dict(zip(["at least", "at most"] if bound == "between" else [bound], marks, strict=True))
        return Condition(column, pointers, [f"range {column}"], after, words, words if how else "")

    def _condition(self, column: int, others: list[Condition]) -> Condition:
        kind, taken = self._blueprint.columns[column], {pointer for other in others for pointer in other.pointers}
        if kind.kind == "yes_no":
            answer = "yes" if self._happens(0.65) else "no"
            before = self._of(column, f"before_{answer}")
            return Condition(column, {}, [f"{answer} {column}"], self._of(column, f"after_{answer}"), before, before)
        if kind.is_ordered and taken.isdisjoint(BOUNDS) and self._happens(0.85):
            return replace(self._bounded(column), before="")
        if kind.can_be_avoided and "avoid" not in taken and self._happens(0.3 if kind.kind == "list" else 0.13):
            return self._unequal(column)
        return self._equal(column)

    def _conditions(
        self, counts: list[int], without: int | None = None, kept: Iterable[Condition] = ()
    ) -> list[Condition]:
        conditions, kept = [], list(kept)
        weights = {column: WEIGHT_AS_A_CONDITION[self._kind(column)] for column in self._blueprint.tables[self.table]}
        if without and self._happens(0.9):
            weights[without] = 0
        for _ in range(self._rng.choice(counts)):
            if any(weights.values()):
                (column,) = self._rng.choices(list(weights), list(weights.values()))
                weights[column] = 0
                conditions.append(
                    self._condition(column, [other for other in kept if other.column != column] + conditions)
                )
        return conditions

    def _phrases(self, conditions: list[Condition], is_vague: bool = False) -> dict[str, Callable[[], str]]:
        """The ways to speak of the rows that fit."""
        early = [condition for condition in conditions if condition.before and self._happens(0.7)]
        late = [condition for condition in conditions if condition not in early]
        nouns = [condition for condition in early if "is_a_noun" in self._rules(condition.column)]
        before = " ".join(condition.before for condition in [*(c for c in early if c not in nouns), *nouns])
        after = self._draw(" (||||and|,) ").join(condition.after for condition in late)
        is_its_own_noun = bool(early) and self._happens(0.35 if nouns else 0.08)

        def head(is_plural: bool) -> str:
            adjective = self._draw("<harmless> ") if self._happens(0.07) else ""
            # The stock cannot know what every table's rows are called.
            noun = self._word() if (conditions or is_vague) and self._happens(0.1) else self._noun()
            return f"{adjective}{before} {'' if is_its_own_noun else plural(noun) if is_plural else noun}"

        def one() -> str:
            if self._happens(0.3) and conditions:
                return self._draw(f"(something|anything) {before} {after}")
            return self._draw(f"(a|a|a|an|any|some|) {head(False)} {after}")

        def last() -> str:
            return late[-1].how if late and late[-1].how and self._happens(0.5) else late[-1].after if late else ""

        but_last = " ".join(condition.after for condition in late[:-1])
        return {
            "one": one,
            "bare": lambda: f"{head(False)} {after}",
            "many": lambda: f"{head(True)} {after}",
            "plain": lambda: f"{head(True)} {but_last}",
            "after": lambda: last() or "\0",
        }

    # Searches.

    def _search(self, plan: str, text: str, conditions: list[Condition], flags: Iterable[str] = ()) -> Request | None:
        if "\0" in text:  # The wording needs a part that these conditions do not have.
            return None
        pointers = {pointer: mark for condition in conditions for pointer, mark in condition.pointers.items()}
        every_flag = [*flags, *(flag for condition in conditions for flag in condition.flags)]
        return Request(text, Meaning(f"{plan} {self.table}", every_flag, pointers), conditions)

    def _worded_search(self, plan: str, conditions: list[Condition]) -> Request | None:
        line = self._rng.choice(self._blueprint.rules[plan])
        if "{after}" in line and "{plain}" not in line:
            text = self._draw(line, after=" ".join(condition.after for condition in conditions) or "\0")
        else:
            text = self._draw(line, **self._phrases(conditions, plan == "count"))
        return self._search(plan, text, conditions)

    def _offer(self) -> Request | None:
        conditions = self._conditions([1, 1, 1, 1, 2, 2, 2, 2, 3, 3] + [0] * self._happens(0.3))
        if conditions and conditions[-1].how and self._happens(0.12):
            line = self._blueprint.rules["which_one"][len(conditions) == 1 and self._happens(0.5)]
            text = self._draw(line, how=conditions[-1].how, **self._phrases(conditions[:-1]))
            return self._search("offer", text, conditions)
        return self._worded_search("offer", conditions)

    def _list(self) -> Request | None:
        request = self._worded_search("list", self._conditions([0, 1, 1, 1, 1, 1, 2, 2, 2, 3]))
        return request and replace(
            request, text=request.text + self._draw("(?|,|.) <whole_list>") * self._happens(0.08)
        )

    def _count(self) -> Request | None:
        request = self._worded_search("count", self._conditions([0, 1, 1, 1, 1, 2, 2]))
        chance = 0.08 if request and request.conditions else 0.4
        return request and replace(request, text=request.text + self._draw(" <in_all>") * self._happens(chance))

    def _extreme(self) -> tuple[int, str, str, str] | None:
        """A column, its flag, and words before a noun and after "which one"."""
        if not (column := self._column(where=lambda column: self._blueprint.columns[column].is_ordered)):
            return None
        end, does = self._rng.choice([("lowest", "does_least"), ("highest", "does_most")])
        adjective = self._of(column, end) if self._happens(0.8) else ""
        general = self._draw(f"the <{end}> {{label}}", label=self._label(column))
        predicates = [f"has {general}", adjective and self._draw(f"is (the|) {adjective}"), self._of(column, does)]
        return (
            column,
            f"{end} {column}",
            adjective or f"\1 with {general}",
            self._rng.choice(list(filter(None, predicates))),
        )

    def _best(self) -> Request | None:
        if not (extreme := self._extreme()):
            return None
        column, flag, adjective, most = extreme
        conditions = self._conditions([0, 0, 1, 1, 1, 1, 2], without=column)
        phrases = self._phrases(conditions, is_vague=True)
        best = phrases["bare"]() + adjective[1:] if adjective[0] == "\1" else f"{adjective} {phrases['bare']()}"
        line = "<best>" if self._happens(0.65) else "<best_last>"
        return self._search("best", self._draw(line, best=best, most=most, **phrases), conditions, [flag])

    def _missing_condition(self) -> Request | None:
        conditions = self._conditions([0, 0, 1, 1, 2])
        if self._happens(0.12):
            best = self._foreign("<missing_best>")
            text = self._draw("<best>", best=f"{best} {self._phrases(conditions)['bare']()}")
            return Request(text, Meaning("decline fact")) if best else None
        word = self._foreign("(<missing_value>|<missing_value>|{word})")
        column = self._column(where=lambda column: self._kind(column) in ("category", "list"))
        if column and self._happens(0.45):
            condition = self._equal(column)
            mark = condition.pointers[f"want {column}"]
            # Two values of one column cannot be searched together.
            value = self._draw(f"{mark} (or|and) {self.value(column)}") if self._happens(0.15) else word
            parts = {part: getattr(condition, part).replace(mark, value) for part in ("after", "before", "how")}
            unusable = Condition(column, {}, [], **parts)
        else:
            unusable = Condition(NAME, {}, [], self._foreign("<missing_after>"), word * self._happens(0.7))
        conditions.insert(self._rng.randint(0, len(conditions)), unusable)
        request = self._worded_search(self._rng.choice(["offer", "offer", "list", "count"]), conditions)
        return request and word and unusable.after and Request(request.text, Meaning("decline search")) or None

    def _off_subject(self) -> Request:
        return Request(self._draw("<off_subject>"), Meaning("decline subject"))

    def _talk(self) -> Request:
        kind = self._rng.choice([rule for rule in self._blueprint.rules if rule.startswith("talk_")])
        return Request(self._draw(f"<{kind}>(!|.|)"), Meaning(kind))

    # Requests that lean on the earlier ones.

    def _about_it(self, name: str, subject: str | None) -> Request | None:
        ask = self._rng.choices(
            [
                lambda name: self._question(self._column() or NAME, name),
                self._claim,
                self._several_questions,
                self._missing_question,
            ],
            [10, 2, 1, 1.5],
        )[0]
        request = (
            ask(name)
            if self._happens(0.93)
            else Request(self._draw("(tell me|what is there|say) more (about {name}|)", name=name), Meaning("about"))
        )
        return request and _with(request, Meaning("", [], {"name": subject} if subject else {}))

    def _fact_of_it(self) -> Request | None:
        if not self.subject and self._happens(0.75):
            return None
        links = [(column, link) for column in self.shown if (link := self._blueprint.columns[column].link)]
        if links and self._happens(0.5):
            column, link = links[0]
            far = self._rng.choice(self._blueprint.tables[link])
            if far not in self._blueprint.tables[self.table]:  # Else "its" would mean the first row's.
                return _with(self._question(far, "it"), Meaning("", [], {"name": self.shown[column]}))
        return self._about_it(self._draw("<it>"), self.subject)

    def _first_one(self) -> Request | None:
        names = list(dict.fromkeys(self.names))
        return self._about_it(self._draw("<first_one>"), names[0]) if len(names) == 2 else None

    def _other_name(self) -> Request | None:
        if self.last.kind not in ("fact", "about", "link") or set(self.last.meaning.pointers) != {"name"}:
            return None
        name, named = self._typed_name()
        asked = Meaning(self.last.meaning.plan, [flag for flag in self.last.meaning.flags if flag != "loose"])
        return _with(Request(self._draw("<other_name>", name=name), asked), named)

    def _another(self) -> Request | None:
        if self.last.kind not in ("offer", "another", "best", "list") or not self.names:
            return None
        return self._search("another", self._draw("<another>"), self.last.conditions)

    def _alike(self) -> Request | None:
        columns = [column for column in self.shown if self._kind(column) == "category"]
        if self.last.kind not in ("fact", "about") or not columns or not self.subject:
            return None
        column = self._rng.choice(columns)
        same = (self._of(column, "same") if self._happens(0.4) else "") or self._draw(
            "<same>", label=self._label(column)
        )
        line = "<alike>" if len(self.shown) == 1 else "(anything else|another one|any others|something else) {same}"
        condition = Condition(column, {f"want {column}": self.shown[column]}, [], "")
        return self._search("another", self._draw(line, same=same), [condition])

    def _refine(self) -> Request | None:
        if self.last.kind not in ("offer", "another", "list", "count", "best"):
            return None
        if not (new := self._conditions([1], kept=self.last.conditions)):
            return None
        kept = [condition for condition in self.last.conditions if condition.column != new[0].column]
        words = self._rng.choice(
            list(filter(None, [new[0].after, new[0].how, new[0].before and self._draw(f"(a|) {new[0].before} (one|)")]))
        )
        order = [flag for flag in self.last.meaning.flags if flag.startswith(("lowest", "highest"))]
        plan = "offer" if self.last.kind == "another" else self.last.kind
        return self._search(plan, self._draw("<refine>", after=words), kept + new, order)

    def _rephrase(self) -> Request | None:
        """Another question about the rows of the last search."""
        if self.last.kind not in ("offer", "another", "list", "count") or not self.last.conditions:
            return None
        plan = self._rng.choice(["best", "best", "count", "list", "offer"])
        if plan != "best":
            return (
                self._search(plan, self._draw(f"<refine_{plan}>"), self.last.conditions)
                if plan != self.last.kind
                else None
            )
        if not (extreme := self._extreme()):
            return None
        column, flag, adjective, most = extreme
        best = f"one {adjective[1:]}" if adjective[0] == "\1" else self._draw(f"{adjective} (one|)")
        text = self._draw("<refine_best>", best=best, most=most)
        if (how := self._of(column, "less" if flag.startswith("lowest") else "more")) and self._happens(0.3):
            text = self._draw(f"(anything|something|got anything|is there one|do you have one) {how}")
        return self._search("best", text, self.last.conditions, [flag])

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
            pointer: self._slots.get(slot) or self.subject for pointer, slot in exchange.meaning.pointers.items()
        }
        if None in pointers.values():  # A search before it found nothing.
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


def _asking(text: str, columns: Iterable[int]) -> Request:
    asked = sorted(set(columns))
    return Request(text, Meaning(f"fact {asked[0]}", [f"ask {column}" for column in asked]))


def _with(request: Request, more: Meaning) -> Request:
    meaning = request.meaning
    return replace(request, meaning=Meaning(meaning.plan, meaning.flags + more.flags, meaning.pointers | more.pointers))
