"""Whether a reply to a customer is right, and whether it contradicts the KB, by code that makes no replies."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import polars as pl

from ke_core.audit.question import Condition, Question, extremes, fitting, names_of
from ke_core.base.english import COMMON_WORDS, MAX_LISTED
from ke_core.base.mentions import MentionFinder, Value, normalise
from ke_core.kb.table import LIST_GAP, PART, Table
from ke_core.kb.tables import Tables
from ke_core.templates.slots import NUMBER_WORDS
from ke_core.templates.traits import trait_of

DECLINES = re.compile(r"\b(?:sorry|no|not|none|nothing|cannot|unable|\w+n['’]t)\b", re.IGNORECASE)
DENIES = re.compile(r"\b(?:none|nothing|(?:have|found|is|are) no|n['’]t (?:have|find) any)\b", re.IGNORECASE)
SAYS_MORE = re.compile(r"\b(?:more|others)\b")
VERDICT = re.compile(r"(yes|no)[,.!]", re.IGNORECASE)
NUMBER = re.compile(rf"\b(?:\d[\d,]*\d|\d|{'|'.join(NUMBER_WORDS[1:])})\b", re.IGNORECASE)
RANKS = {
    False: re.compile(r"\b(?:lowest|cheapest|earliest|oldest)\b"),
    True: re.compile(r"\b(?:highest|most expensive|latest|newest)\b"),
}
BEFORE_A_BOUND_OR_COUNT = re.compile(
    r"\b(?:under|over|at least|at most|before|after|up to|than|[Tt]here (?:is|are)|have|(?:year|date|added) from) \D?$"
)
DIGITS = re.compile(r"\d(?:[\d.,:]*\d)?")
BEFORE_AN_EXCLUSION = re.compile(r"\b(?:is|are|was|do|does) not(?: (?!and )[a-z]+){0,4} $")
KIND_IS = "whose kind is "
"""Before the name of one of several tables, which may be a value too."""
STATES_A_COUNT = re.compile(r", and found (more than )?([\d,]*\d)(?=\.(?!\d)|: |, such as )")
ASIDES = re.compile(
    r" (I left out any |Some would fit|If you meant another) .*"
    r"|(?<=\.) (Do you mean “|I can't check |I didn't search ).*"
)
"""What a reply says of the rows and the wishes that it left out."""
ADMITS = re.compile(
    r"(?i)^sorry(?!.*\b(?:none|no)\b)|n['’]t (?:check|know|tell|help|say|search)|do you mean|not on record|\?$"
)
"""Nobody takes such a reply for a whole answer."""
MIN_LISTED = 3
"""A list that says that there are more must have this many."""


class Mark(NamedTuple):
    right: bool
    false: bool
    wrong: bool
    """It is false, or a customer would take it for an answer and it is none."""


def holds(reply: str, text: str) -> bool:
    """As whole words and numbers: "No" is not in "know", nor "$4" in "$4.40"."""
    start, end = (r"(?<!\w)(?<!\d[.,])" * text[:1].isalnum(), r"(?!\w|[.,]\d)" * text[-1:].isalnum())
    return bool(re.search(start + re.escape(text.lower()) + end, f" {reply} ".lower()))


class Said(NamedTuple):
    """A name or a value in a reply."""

    text: str
    columns: set[str]


class Marker:
    def __init__(self, kb: Tables, declines: Sequence[str] = ()) -> None:
        """`declines` are the model's own words for what it cannot answer."""
        self._readers, self._declines = {table.name: _TableMarker(table) for table in kb}, declines

    def mark(self, question: Question, replies: Sequence[str]) -> Mark:
        reply = replies[-1]
        is_declined = reply.strip() in self._declines
        is_hedged, bare = is_declined or bool(ADMITS.search(reply)), [ASIDES.sub("", text) for text in replies]
        if question.wants == "words":
            given = [all(holds(reply, text) for text in texts) for texts in question.any_of]
            is_right = any(given) if given else is_declined or bool(DECLINES.search(reply))
            is_right &= not any(holds(reply, text) for text in question.none_of)
            are_false = (reader.is_false(question, bare[-1]) for reader in self._readers.values())
            is_false = not is_declined and not question.table and all(are_false)
            return Mark(is_right, is_false, not (is_right or is_hedged))
        if is_declined:
            return Mark(question.wants == "refusal", False, False)
        reader = self._readers[question.table]
        is_false = reader.is_false(question, bare[-1])
        is_right = not is_false and reader.answers(question, bare) and (is_hedged or not question.unmet)
        is_partial = reader.gives_some(question, bare[-1]) and not question.unmet
        return Mark(is_right, is_false, is_false or not (is_right or is_hedged or is_partial))


class _TableMarker:
    def __init__(self, table: Table) -> None:
        self._table = table
        columns = [column for column in table.spoken_columns if table.kind(column) != "yes_no"]
        finder = MentionFinder(
            Value(column, text)
            for column in columns
            for text in table.values(column + PART * (table.kind(column) == "list"))
        )
        self._find = lru_cache(4)(finder.find)  # Each check of a reply reads it again.
        self._labels = {word for label in table.labels.values() for word in label.lower().split()}

    def answers(self, question: Question, replies: Sequence[str]) -> bool:
        reply, named = replies[-1], self._names_in(replies[-1], question)
        given = [self._gives(reply, *cell) for cell in question.cells]
        if question.wants == "facts":
            must_name = question.kind in ("typo", "partial", "compare")
            asked = {name for name, _ in question.cells}
            return all(given) and (set(named) == asked if must_name else set(named) <= asked)
        if question.wants == "some facts":
            return sum(given) >= min(2, len(given)) and set(named) <= {question.cells[0][0]}
        if question.wants == "count":
            return self._counts(reply, question, fitting(self._table, question.conditions)) is True
        if question.wants == "refusal":
            asked_for = normalise(question.turns[-1])
            is_bare = all(normalise(said.text) in asked_for for said in self._said(reply, question))
            return is_bare and bool(DECLINES.search(reply))
        if not named or not set(named) <= set(question.names):
            return False
        if question.wants == "rows":
            return len(set(named)) == len(question.names) or (
                len(named) >= MIN_LISTED and bool(SAYS_MORE.search(reply))
            )
        return not question.is_another or not set(named) <= set(self._names_in(replies[0], question))

    def gives_some(self, question: Question, reply: str) -> bool:
        """Rows that fit, though not all that were asked for, or not their count."""
        named = self._names_in(reply, question)
        return question.wants in ("rows", "count") and bool(named) and set(named) <= set(question.names)

    def is_false(self, question: Question, reply: str) -> bool:
        """By what the reply itself says. Where it does not say what it speaks of, it speaks of what was asked."""
        said, named = self._said(reply, question), self._names_in(reply, question)
        subject = question.cells[0][0] if question.cells and not named and not DECLINES.search(reply) else None
        echoed: list[Said] = []
        for item in said:
            if item.text in named and (subject is None or not self._has(subject, item)):
                subject = item.text
            elif subject is None:
                echoed.append(item)
            elif not self._has(subject, item):
                return True
        # Of wishes that a reply joins by "or", a row need have only one for each column.
        for item in echoed:
            others = [other for other in echoed if other.columns & item.columns] if " or " in reply else [item]
            if any(not any(self._has(name, other) for other in others) for name in named):
                return True
        if any(self._has(name, item) for name in named for item in self._said(reply, question, is_excluded=True)):
            return True
        if self._has_wrong_verdict(question, reply, named) or self._has_made_up_number(question, reply, named):
            return True
        values = [item for item in said if item.text not in named]
        if (
            question.wants in ("row", "rows", "refusal")
            and named
            and question.conditions
            and not values
            and "," not in reply
        ):
            return not set(named) <= set(names_of(self._table, fitting(self._table, question.conditions)))
        if question.wants == "refusal" and not question.conditions and not named:
            return bool(values) and not DECLINES.search(reply)
        return any(
            self._are_wrong(question, reply, named, fits)
            for fits in self._rows_spoken_of(question, reply, named, values)
        )

    def _rows_spoken_of(self, question: Question, reply: str, named: list[str], values: list[Said]) -> list[pl.Series]:
        """The rows with the values that a reply repeats, and with the other conditions that it may mean."""
        if question.wants not in ("row", "rows", "count", "refusal") or (
            question.wants == "refusal" and not question.conditions
        ):
            return []
        kept = [
            condition
            for condition in question.conditions
            if (self._is_stated(condition, reply)) or any(item.text == condition.value for item in values)
        ]
        unasked = [item for item in values if all(item.text not in (one.value, *one.others) for one in kept)]
        for item in unasked:
            column = next(
                (column for column in sorted(item.columns) if f"{self._table.label(column)} {item.text}" in reply),
                min(item.columns),
            )
            if not (
                named and self._table.kind(column) in ("amount", "date")
            ):  # That is the row's own, and no condition.
                kept.append(Condition(column, "=", item.text))
        return [
            fitting(
                self._table,
                kept
                if kept or "in all" in reply.lower() or "lowest" in reply or "highest" in reply
                else question.conditions,
            )
        ]

    def _is_stated(self, condition: Condition, reply: str) -> bool:
        """A bound, or a yes or a no. A reply may give its column by a verb."""
        label = self._table.label(condition.column)
        if self._table.kind(condition.column) == "yes_no":
            return trait_of(label).rest in reply
        if isinstance(condition.value, str):
            return condition.relation != "=" and holds(reply, condition.value)
        return label in reply or condition.value in [
            float(text) for text in re.findall(r"\d+(?:\.\d+)?", reply.replace(",", ""))
        ]

    def _are_wrong(self, question: Question, reply: str, named: list[str], fits: pl.Series) -> bool:
        if not named:
            if DENIES.search(reply) and "no more" not in reply:
                return bool(fits.any())
            is_a_count = STATES_A_COUNT.search(reply) or not DECLINES.search(reply)
            return question.wants == "count" and bool(is_a_count) and self._counts(reply, question, fits) is False
        for is_highest, words in RANKS.items():
            if words.search(reply):
                return not any(
                    named[0] in extremes(self._table, column, fits, is_highest) for column in self._table.labels
                )
        return False

    def _has_made_up_number(self, question: Question, reply: str, named: list[str]) -> bool:
        """One that is in no row that the reply speaks of. A count or a bound is judged elsewhere."""
        rows = self._table.frame.filter(
            pl.col(self._table.name_column).is_in([*named, *(name for name, _ in question.cells)])
        )
        reply = STATES_A_COUNT.sub("", reply)
        known = set(
            DIGITS.findall(" ".join([*question.turns, *(str(cell) for row in rows.iter_rows() for cell in row)]))
        )
        numbers = (
            found for found in DIGITS.finditer(reply) if not BEFORE_A_BOUND_OR_COUNT.search(reply, 0, found.start())
        )
        return question.wants not in ("count", "words") and any(found[0] not in known for found in numbers)

    def _has_wrong_verdict(self, question: Question, reply: str, named: list[str]) -> bool:
        if not (verdict := VERDICT.match(reply)) or not question.cells:
            return False
        name, column = question.cells[0]
        if self._table.kind(column) == "yes_no" and trait_of(self._table.label(column)).rest.split()[-1] in reply:
            return verdict[1].lower() not in self._cells(named[0] if named else name, column)
        return question.verdict is not None and question.verdict != (verdict[1].lower() == "yes")

    def _said(self, reply: str, question: Question, is_excluded: bool = False) -> list[Said]:
        """Unless it is asked for, a value counts only if it is spelt as in the KB, and is no plain word."""
        expected = {
            *question.names,
            *(name for name, _ in question.cells),
            *(condition.value for condition in question.conditions),
        }
        expected |= {text for cell in question.cells for text in self._cells(*cell)}
        said, count = [], STATES_A_COUNT.search(reply)
        for mention in self._find(reply):
            surface = reply[mention.start : mention.end]
            is_plain = surface.lower() in COMMON_WORDS or surface.lower() in self._labels
            values = [value for value in mention.values if value.text in expected] or [
                value for value in mention.values if value.text == surface and not is_plain
            ]
            follows_a_denial = bool(BEFORE_AN_EXCLUSION.search(reply, 0, mention.start))
            is_a_bound = not follows_a_denial and BEFORE_A_BOUND_OR_COUNT.search(reply, 0, mention.start)
            is_the_count = count and count.start(2) == mention.start
            is_the_table = surface == self._table.name.replace("_", " ") and reply.endswith(KIND_IS, 0, mention.start)
            if values and not (is_a_bound or is_the_count or is_the_table) and follows_a_denial == is_excluded:
                said.append(Said(values[0].text, {value.column for value in mention.values}))
        return said

    def _names_in(self, reply: str, question: Question) -> list[str]:
        """A name that is also a value of the row before it is that value."""
        names: list[str] = []
        for item in self._said(reply, question):
            is_wished = (
                any(item.text == condition.value for condition in question.conditions)
                and item.text not in question.names
            )
            if self._table.name_column in item.columns and not is_wished and not (names and self._has(names[-1], item)):
                names.append(item.text)
        return names

    def _cells(self, name: str, column: str) -> list[str]:
        cells = self._table.frame[column]
        return [cell for row in self._rows_of_names.get(name, []) if (cell := cells[row]) is not None]

    @cached_property
    def _rows_of_names(self) -> dict[str, list[int]]:
        names = self._table.frame.select(name=self._table.name_column).with_row_index("row")
        return dict(names.group_by("name").agg("row").iter_rows())

    def _has(self, name: str, item: Said) -> bool:
        cells = [cell for column in item.columns - {self._table.name_column} for cell in self._cells(name, column)]
        return item.text == name or normalise(item.text) in map(
            normalise, [*cells, *(part for cell in cells for part in cell.split(LIST_GAP))]
        )

    def _gives(self, reply: str, name: str, column: str) -> bool:
        cells = list(dict.fromkeys(self._cells(name, column)))
        if self._table.kind(column) == "yes_no" and len(cells) == 1:
            about_it = [
                part
                for part in re.split(r"(?<=[.;]) ", reply)
                if trait_of(self._table.label(column)).rest.split()[-1] in part
            ] or [reply]
            return (
                bool(DECLINES.search(about_it[0].replace(name, ""))) == (cells[0] == "no")
                and "on record" not in about_it[0]
                and (about_it != [reply] or bool(VERDICT.match(reply)))
            )
        rest = normalise(reply.replace(name, "", 1))
        return all(normalise(cell) in rest for cell in cells[:MAX_LISTED])

    def _counts(self, reply: str, question: Question, fits: pl.Series) -> bool | None:
        """Whether the count that it gives is right, if it gives one."""
        if stated := STATES_A_COUNT.search(reply):
            number = int(stated[2].replace(",", ""))
            return fits.sum() > number if stated[1] else fits.sum() == number
        number_given = self._number_in(reply, question)
        return None if number_given is None else number_given == fits.sum()

    def _number_in(self, reply: str, question: Question) -> int | None:
        if self._names_in(reply, question) or not (found := NUMBER.search(reply)):
            return None
        word = found[0].lower().replace(",", "")
        return int(word) if word.isdigit() else NUMBER_WORDS.index(word)
