"""Questions of every kind that customers ask, made from a table in wordings that training never sees."""

import random
import re
import string
import tomllib
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ke_core.audit import visitors
from ke_core.audit.question import Condition, Question, extremes, fitting, measures, names_of
from ke_core.base.english import COMMON_WORDS, PRICE, plural, singular
from ke_core.kb.made_up import NameMaker
from ke_core.kb.ordering import MIDNIGHT
from ke_core.kb.table import LIST_GAP, TABLE, Table
from ke_core.kb.tables import Tables
from ke_core.templates.traits import trait_of

WORDINGS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
KINDS = (
    """fact several about yes_no typo partial search exclusion other_form none superlative range count list compare
    follow_up unknown off_table""".split()
    + visitors.KINDS
)
MAX_TRIES, MAX_LIST = 12, 8
PLURAL_VERBS = {"is": "are", "has": "have", "does": "do"}
MIN_MISSPELT = 6
"""Letters. A shorter name with a slip in it is another word."""


def make_questions(kb: Tables, count: int, split: Literal["dev", "test"], seed: int) -> list[Question]:
    """So many of each kind, as far as the KB's columns allow that kind."""
    rng = random.Random(seed)
    makers = [_Maker(table, kb, split, rng) for table in kb if len(table.facts) and not table.is_faq]
    has_an_faq, questions = any(table.is_faq for table in kb), list[Question]()
    for kind in (kind for kind in KINDS if makers and not (has_an_faq and kind == "service")):
        distinct: dict[str, Question] = {}
        for attempt in range(count * MAX_TRIES):
            rng.seed(f"{seed} {kind} {attempt}")  # So a changed cell changes only the questions that it is in.
            if question := rng.choice(makers).draw(kind):
                distinct[str(question.turns)] = replace(question, kind=kind)
            if len(distinct) == count:
                break
        questions += distinct.values()
    return questions


def not_asked(kb: Tables, kinds: Collection[str]) -> list[str]:
    """What an audit with questions of these kinds says nothing about, and why."""
    prices = [
        f"Nothing was asked by the size of {kb.qualified(table.name, column)}, since its cells are not read as numbers."
        for table in kb
        for column, label in table.labels.items()
        if visitors.PRICE.search(label) and measures(table, column) is None
    ]
    missing = [kind for kind in KINDS if kind not in kinds and kind != "service"] if kinds else []
    faq = ["The FAQ was asked only in its own words. Add other wordings with --questions."] * any(
        table.is_faq for table in kb
    )
    return prices + [f"The table allows no questions of these kinds: {', '.join(missing)}."] * bool(missing) + faq


class _Maker:
    """Each public method draws one question of its kind, or fails to."""

    def __init__(self, table: Table, kb: Tables, split: Literal["dev", "test"], rng: random.Random) -> None:
        self._table, self._split, self._rng = table, split, rng
        self._has_an_faq = any(other.is_faq for other in kb)
        self._others = [other for other in kb if other.name != table.name and not other.is_faq]
        self._names = table.frame[table.name_column]
        self._every_name = pl.concat(other.frame[other.name_column] for other in kb).unique().str.to_lowercase()
        self._unknown = NameMaker(table, kb, "audit" if split == "test" else "steering", rng.randrange(2**32))
        self._ordered = [column for column in table.labels if measures(table, column) is not None]
        kinds = ("category", "list", "yes_no")
        self._sorts = [column for column in table.labels if table.kind(column) in kinds and table.frame[column].count()]
        self._noun = "one" if table.name == TABLE else singular(table.name.replace("_", " "))

    def draw(self, kind: str) -> Question | None:
        if kind in visitors.KINDS:
            question = visitors.visitors_question(kind, self._table, self._noun, self._split, self._rng)
        else:
            question = getattr(self, f"draw_{kind}")()
        return None if question and self._fits_another_table(question) else question

    def _fits_another_table(self, question: Question) -> bool:
        """Such a search has more right answers than this table gives."""
        text = " ".join(question.turns)
        if not (question.names or question.conditions) or self._noun in text or plural(self._noun) in text:
            return False
        asked = _meanings(self._table, [condition.column for condition in question.conditions])
        return any(asked <= _meanings(other, other.labels) for other in self._others)

    # Facts.

    def draw_fact(self, typed: Callable[[str], str | None] = lambda name: name) -> Question | None:
        name, columns = self._row_with(1)
        if not columns or not (text := typed(name)):
            return None
        return self._facts([self._asking(columns[0], text)], [(name, columns[0])])

    def draw_several(self) -> Question | None:
        name, columns = self._row_with(2, lambda column: self._table.kind(column) != "yes_no")
        if not columns:
            return None
        label, other = map(self._table.label, columns)
        return self._facts(
            [self._say("several", name=name, label=label, other=other)], [(name, column) for column in columns]
        )

    def draw_about(self) -> Question | None:
        name, columns = self._row_with(1)
        cells = [(name, column) for column, cell in self._cells_of(name).items() if cell]
        return replace(self._facts([self._say("about", name=name)], cells), wants="some facts") if columns else None

    def draw_yes_no(self) -> Question | None:
        name, columns = self._row_with(1, lambda column: column in self._sorts)
        if not columns or name in self._table.shared_names:
            return None
        if self._table.kind(column := columns[0]) == "yes_no":
            return self._facts([self._asking(column, name)], [(name, column)])
        condition = self._condition(column, self._cells_of(name) if self._rng.random() < 0.5 else self._any_row())
        if not condition:
            return None
        is_true = name in names_of(self._table, fitting(self._table, [condition]))
        question = self._facts([self._say("yes_no", name=name, fits=self._as_predicate(condition))], [(name, column)])
        return replace(question, verdict=is_true)

    def draw_typo(self) -> Question | None:
        return self.draw_fact(self._misspelt)

    def draw_partial(self) -> Question | None:
        return self.draw_fact(self._shortened)

    def draw_compare(self) -> Question | None:
        (name, columns), (second, _) = (
            self._row_with(1, lambda column: self._table.kind(column) != "yes_no"),
            self._row_with(1),
        )
        if not columns or name == second or not self._cells_of(second)[column := columns[0]]:
            return None
        more = self._topic(column).get("more") if column in self._ordered and self._rng.random() < 0.6 else None
        text = self._say(
            "compare_amounts" if more else "compare",
            name=name,
            second=second,
            label=self._table.label(column),
            more=more,
        )
        return self._facts([text], [(name, column), (second, column)])

    def draw_unknown(self) -> Question | None:
        names = self._rng.choice([self._unknown.near, self._unknown.far])(1)
        column = self._rng.choice(self._table.fact_columns)
        return Question("", [self._asking(column, names[0])], "refusal", self._table.name) if names else None

    def draw_off_table(self) -> Question:
        lacking, name = self._say("lacking_labels"), self._row_with(1)[0]
        text = (
            self._say("lacking", name=name, lacking=lacking)
            if self._rng.random() < 0.6 or self._has_an_faq
            else self._say("off_subject")
        )
        return Question("", [text], "refusal", self._table.name)

    # Searches.

    def draw_search(self) -> Question | None:
        return self._offer(self._conditions(self._rng.randint(1, 3)))

    def draw_exclusion(self) -> Question | None:
        conditions = self._conditions(self._rng.randint(1, 2))
        if not conditions or self._table.kind(conditions[-1].column) == "yes_no":
            return None
        return self._offer([*conditions[:-1], replace(conditions[-1], relation="!=")])

    def draw_other_form(self) -> Question | None:
        for condition in self._conditions(1):
            value = str(condition.value)
            if adjective := WORDINGS["adjectives"].get(value):
                return self._offer([condition], f"a {adjective} {self._noun}")
            if value.isalpha() and re.search("type|category|kind", self._table.label(condition.column)):
                return self._offer([condition], f"some {plural(value)}")
        return None

    def draw_none(self) -> Question | None:
        conditions = self._conditions(self._rng.randint(2, 3), is_of_one_row=False)
        if not conditions or fitting(self._table, conditions).any():
            return None
        return Question(
            "", [self._say("search", a_row=self._a_row(conditions))], "refusal", self._table.name, conditions=conditions
        )

    def draw_range(self) -> Question | None:
        bounds = self._bounds()
        return self._offer(self._conditions(self._rng.randint(0, 1)) + bounds) if bounds else None

    def draw_superlative(self) -> Question | None:
        if not self._ordered:
            return None
        column, end = self._rng.choice(self._ordered), self._rng.choice(["lowest", "highest"])
        conditions = self._conditions(self._rng.choice([0, 1, 1, 2]))
        names = extremes(self._table, column, fitting(self._table, conditions), end == "highest")
        adjective, row = self._topic(column).get(end), self._rows(conditions, self._noun)
        if self._table.kind(column) == "date":
            end = {"lowest": "earliest", "highest": "latest"}[end]
        best = f"{adjective} {row}" if adjective else f"{row} with the {end} {self._table.label(column)}"
        return (
            Question(
                "", [self._say("superlative", best=best)], "row", self._table.name, conditions=conditions, names=names
            )
            if names
            else None
        )

    def draw_count(self) -> Question | None:
        conditions = self._conditions(self._rng.choice([0, 1, 1, 1, 2]))
        text = self._say("count", rows=self._rows(conditions, plural(self._noun)))
        return Question("", [text], "count", self._table.name, conditions=conditions)

    def draw_list(self) -> Question | None:
        question = self._offer(self._conditions(self._rng.randint(1, 2)))
        if not question or (len(question.names) > MAX_LIST and self._rng.random() < 0.7):
            return None
        return replace(
            question, wants="rows", turns=[self._say("list", rows=self._rows(question.conditions, plural(self._noun)))]
        )

    def draw_follow_up(self) -> Question | None:
        return self._rng.choice([self._its_fact, self._other_name, self._another, self._refined])()

    def _its_fact(self) -> Question | None:
        name, columns = self._row_with(2, lambda column: self._table.kind(column) != "yes_no")
        if not columns:
            return None
        return self._facts(
            [self._asking(columns[0], name), self._say("its_fact", label=self._table.label(columns[1]))],
            [(name, columns[1])],
        )

    def _other_name(self) -> Question | None:
        (first, _), (name, columns) = self._row_with(1), self._row_with(1)
        if not columns or name == first:
            return None
        return self._facts([self._asking(columns[0], first), self._say("other_name", name=name)], [(name, columns[0])])

    def _another(self) -> Question | None:
        question = self._offer(self._conditions(self._rng.randint(1, 2)))
        return (
            replace(question, turns=[*question.turns, self._say("another")], is_another=True)
            if question and len(question.names) > MAX_LIST / 2
            else None
        )

    def _refined(self) -> Question | None:
        conditions = self._conditions(2)
        first, both = self._offer(conditions[:1]), self._offer(conditions)
        if not first or not both or len(conditions) < 2 or self._table.kind(conditions[1].column) != "category":
            return None
        return replace(both, turns=[*first.turns, self._say("refined", fits=self._as_predicate(conditions[1]))])

    # Drawing from the table.

    def _any_row(self) -> dict[str, Any]:
        return self._table.frame.row(self._rng.randrange(len(self._names)), named=True)

    def _cells_of(self, name: str) -> dict[str, str | None]:
        rows = self._table.by_name
        return rows.filter(rows[self._table.name_column] == name).select(self._table.fact_columns).row(0, named=True)

    def _row_with(self, count: int, fits: Callable[[str], bool] = lambda column: True) -> tuple[str, list[str]]:
        """A name, and so many of its filled columns, or none."""
        name = self._any_row()[self._table.name_column]
        filled = [column for column, cell in self._cells_of(name).items() if cell and fits(column)]
        return name, self._rng.sample(filled, count) if len(filled) >= count else []

    def _condition(self, column: str, row: dict[str, Any]) -> Condition | None:
        is_list = self._table.kind(column) == "list"
        return (
            Condition(column, "=", self._rng.choice(row[column].split(LIST_GAP)) if is_list else row[column])
            if row[column]
            else None
        )

    def _conditions(self, count: int, is_of_one_row: bool = True) -> list[Condition]:
        row, columns = self._any_row(), self._rng.sample(self._sorts, min(count, len(self._sorts)))
        return [
            found for column in columns if (found := self._condition(column, row if is_of_one_row else self._any_row()))
        ]

    def _bounds(self) -> list[Condition]:
        """At round numbers, as people give them."""
        if not self._ordered or (known := measures(self._table, column := self._rng.choice(self._ordered))) is None:
            return []
        numbers = known["number"].drop_nulls()
        low, high = sorted(_rounded(numbers[self._rng.randrange(len(numbers))]) for _ in range(2))
        sides = [[Condition(column, "<", high)], [Condition(column, ">", low)]]
        return self._rng.choice(sides + [[Condition(column, ">=", low), Condition(column, "<=", high)]] * (low < high))

    def _misspelt(self, name: str) -> str | None:
        places = [
            place
            for place in range(1, len(name) - 1)
            if name[place - 1 : place + 2].isalpha() and name[place].isascii()
        ]
        if sum(map(str.isalpha, name)) < MIN_MISSPELT or not places:
            return None
        place = self._rng.choice(places)
        sign, after = name[place], name[place + 1]
        slip = self._rng.choice(
            [after, sign * 2 + after, after + sign, self._rng.choice(string.ascii_lowercase) + after]
        )
        typed = name.replace(" ", "", 1) if self._rng.random() < 0.15 else name[:place] + slip + name[place + 2 :]
        near = process.extract(typed.lower(), self._every_name.to_list(), scorer=OSA.distance, score_cutoff=1)
        return typed if typed != name and len(near) == 1 else None

    def _shortened(self, name: str) -> str | None:
        """Its start or one of its words, if no other name holds that. Or the name with more words around it."""
        words = name.split()
        if self._rng.random() < 0.25:
            return f"the {name} {self._noun}"
        short = self._rng.choice([" ".join(words[: self._rng.randint(1, len(words))]), self._rng.choice(words)])
        is_telling = (
            len(short) > 4 and short[-1].isalpha() and short.split()[-1].lower() not in COMMON_WORDS and short != name
        )
        return short if is_telling and self._every_name.str.contains(short.lower(), literal=True).sum() == 1 else None

    # Wording.

    def _say(self, kind: str, **parts: object) -> str:
        return self._rng.choice(WORDINGS[self._split][kind]).format(**parts)

    def _topic(self, column: str) -> dict[str, Any]:
        """Columns that share a topic are asked about by their labels."""
        for topic in WORDINGS["topics"]:
            columns = [
                other
                for other, label in self._table.labels.items()
                if re.search(rf"\b({topic['labels']})", label.lower())
            ]
            if column in columns:
                return topic if len(columns) == 1 else {"fits": topic["fits"]} if "fits" in topic else {}
        return {}

    def _asking(self, column: str, name: str) -> str:
        label = self._table.label(column)
        if self._table.kind(column) == "yes_no":
            return self._say("yes_no_column", asked=trait_of(label).question(name))
        implied = self._topic(column).get(self._split)
        return (
            self._rng.choice(implied).format(name=name)
            if implied and self._rng.random() < 0.6
            else self._say("fact", name=name, label=label)
        )

    def _facts(self, turns: list[str], cells: list[tuple[str, str]]) -> Question:
        return Question("", turns, "facts", self._table.name, cells)

    def _offer(self, conditions: list[Condition], a_row: str = "") -> Question | None:
        names = names_of(self._table, fitting(self._table, conditions))
        text = self._say("search", a_row=a_row or self._a_row(conditions))
        return (
            Question("", [text], "row", self._table.name, conditions=conditions, names=names)
            if conditions and names
            else None
        )

    def _a_row(self, conditions: list[Condition]) -> str:
        words = self._rows(conditions, self._noun)
        return words if words.startswith("one") else f"{'an' if words[0] in 'aeiou' else 'a'} {words}"

    def _is_adjective(self, condition: Condition) -> bool:
        is_plain = self._table.kind(condition.column) == "category" and "fits" not in self._topic(condition.column)
        others = (self._table.values(column) for column in self._sorts if column != condition.column)
        is_ambiguous = any(condition.value in values for values in others)
        return is_plain and str(condition.value).islower() and "result" not in condition.column and not is_ambiguous

    def _as_predicate(self, condition: Condition) -> str:
        label, value = self._table.label(condition.column), str(condition.value)
        if self._is_adjective(condition):
            return value
        if self._table.kind(condition.column) == "list":
            return f"one with {value}"
        topic = self._topic(condition.column)
        return (
            topic["fits"].format(label=label, value=value)
            if "fits" in topic
            else self._say("fits", label=label, value=value)
        )

    def _rows(self, conditions: list[Condition], noun: str) -> str:
        before, after, is_plural = [], [], noun != self._noun
        for condition in conditions:
            kind, label = self._table.kind(condition.column), self._table.label(condition.column)
            if condition.relation == "!=":
                after.append(
                    f"without {condition.value}"
                    if kind == "list"
                    else self._say("avoid", fits=self._as_predicate(condition))
                )
            elif kind == "yes_no":
                trait = trait_of(label)
                verb, _, rest = (trait.verb if condition.value == "yes" else trait.denial).partition(" ")
                verb = PLURAL_VERBS.get(verb, verb.removesuffix("s")) if is_plural else verb
                after.append(" ".join(filter(None, ["that", verb, rest, trait.rest])))
            elif condition.relation == "=" and self._is_adjective(condition):
                before.append(str(condition.value))
            elif condition.relation == "=":
                after.append(self._as_predicate(condition).removeprefix("one "))
            elif condition.relation != "<=":
                after.append(self._bound(condition, conditions[-1]))
        return " ".join([*before, noun, *after])

    def _bound(self, condition: Condition, last: Condition) -> str:
        column, topic = condition.column, self._topic(condition.column)
        currency = unit if len(unit := self._table.units.get(column, "")) == 1 and unit != "%" else ""
        number, second = (currency + _spelt(float(bound.value)) for bound in (condition, last))
        bound = self._say(
            {"<": "under", ">": "over", ">=": "between"}[condition.relation], number=number, second=second
        )
        if condition.relation != ">=" and (self._table.kind(column) == "date" or "year" in self._table.label(column)):
            bound = f"{'before' if condition.relation == '<' else 'after'} {number}"
        return topic.get("bound", "with its {label} {bound}").format(label=self._table.label(column), bound=bound)


def _meanings(table: Table, columns: Collection[str]) -> set[str]:
    price = visitors.price_column(table)
    return {PRICE if column == price else table.label(column) for column in columns}


def _rounded(number: float) -> float:
    if number >= MIDNIGHT:
        return number - (number - MIDNIGHT) % 1800
    return number if 1900 < number < 2100 else float(round(number)) if 1 < number < 30 else float(f"{number:.1g}")


def _spelt(number: float) -> str:
    if number >= MIDNIGHT:
        return "{:02}:{:02}".format(*divmod(int(number - MIDNIGHT) // 60, 60))
    return f"{number / 1e6:g} million" if number >= 1e6 else f"{number:g}"
