"""Following a dialogue's claims where a name has several rows, as a city has days and an appointment has dates."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, product

from ke_core.base.mentions import Mention, Value, words
from ke_core.base.settings import GenerateSettings
from ke_core.delex.rejections import STRAY_VALUE, Rejection, UnsupportedClaim
from ke_core.delex.table.claims import Claims, Count, RowValue, Span
from ke_core.delex.table.mentions import BLANK, ReadTurn
from ke_core.delex.table.ordering import Cells, Offer, Order, RankClaim, amount_columns
from ke_core.delex.table.superlatives import find_superlative
from ke_core.delex.table.table_choice import delex_tables
from ke_core.kb.amounts import read_amounts
from ke_core.kb.corpus import Corpus
from ke_core.kb.table import Table
from ke_core.templates import cues
from ke_core.templates.slots import spell
from ke_core.templates.template import Template

NEW_SUBJECT = re.compile(r",\s+(?=(?:it|there|the)\b)", re.IGNORECASE)
RANGE = re.compile(r"\s*(?:-|to|through|thru|until)\s*", re.IGNORECASE)
OTHER_KEYS = re.compile(r"\b(?:other|remaining) days", re.IGNORECASE)
PART_OF_DAY = re.compile(r"\b(?:morning|afternoon|evening|(?:to)?night)\b", re.IGNORECASE)
MIN_LISTED = 3


@dataclass(frozen=True)
class Description:
    cells: Cells
    """All that it claims of its row."""
    said: list[tuple[Mention, Value]]
    inherited: list[Value] = field(default_factory=list)
    """The "warm" that "and Tuesday" takes from "warm on Monday"."""
    extreme: Order | None = None
    """An amount that comes with no key, as in "lows of 20F this week", is the least or the most."""


def describe(
    mentions: list[Mention], kb: Table, name: Cells, contexts: list[Cells], amounts: Sequence[str]
) -> list[Description]:
    """A description without a key is about the first of `contexts` that the KB confirms."""
    groups = _groups(mentions, kb)
    descriptions: list[Description] = []
    for place, group in enumerate(groups):
        borrowed = [] if _facts(group, kb) else _neighbours_facts(groups, place, kb)
        has_key = len(_facts(group, kb)) < len(group)
        for context, values in product([{}] if has_key else contexts, _readings(group + borrowed)):
            stated, cells = list(zip(group, values, strict=False)), name | context | dict(values)
            if cells.keys().isdisjoint(kb.key_columns) and any(value.column in amounts for value in values):
                found = [_extreme(mention, value, kb, name, amounts) for mention, value in stated]
            else:
                is_true = context.items() <= cells.items() and kb.rows_with(cells)
                found = [Description(cells, stated, list(values[len(group) :])) if is_true else None]
            if None not in found:
                descriptions += filter(None, found)
                break
        else:
            raise UnsupportedClaim("a value that is not the row's in the KB")
    return descriptions


def _groups(mentions: list[Mention], kb: Table) -> list[list[Mention]]:
    """A new row starts where a column comes again, or a key that no row has along with the earlier ones."""
    groups: list[list[Mention]] = []
    for mention in mentions:
        longer = [*groups[-1], mention] if groups else []
        keys = dict(member.values[0] for member in longer if member.values[0].column in kb.key_columns)
        if longer and any(_readings(longer)) and (len(keys) < 2 or kb.rows_with(keys)):
            groups[-1] = longer
        else:
            groups.append([mention])
    return groups


def _readings(group: list[Mention]) -> Iterator[tuple[Value, ...]]:
    """The ways to give each mention a column of its own."""
    options = product(*(mention.values for mention in group))
    return (values for values in options if len(dict(values)) == len(values))


def _facts(group: list[Mention], kb: Table) -> list[Mention]:
    return [mention for mention in group if mention.values[0].column not in kb.key_columns]


def _neighbours_facts(groups: list[list[Mention]], place: int, kb: Table) -> list[Mention]:
    """In "rain on Monday and Tuesday" they come before the key, and in "Monday and Tuesday are dry" after it."""
    before, after = (
        next((group for group in side if _facts(group, kb)), []) for side in (groups[:place][::-1], groups[place:])
    )
    leads = before and _facts(before[:1], kb)
    return _facts(before if leads else after or before, kb)


def _extreme(mention: Mention, value: Value, kb: Table, name: Cells, amounts: Sequence[str]) -> Description | None:
    cells = name | dict([value])
    if not kb.rows_with(cells):
        return None
    if value.column not in amounts:
        return Description(cells, [(mention, value)])
    numbers = read_amounts(kb, value.column).numbers
    others = [numbers[text] for row in kb.rows_with(name) if (text := row[value.column])]
    for descending, end in ((False, min(others)), (True, max(others))):
        if numbers[value.text] == end:
            return Description(cells, [(mention, value)], extreme=Order(value.column, descending))
    return None


class KeyedRowTracker:
    def __init__(self, kb: Table, stray_words: set[str], amounts: Sequence[str]) -> None:
        """`amounts` are the columns of numbers in every KB of this kind, not just by chance in this one."""
        self.claims = Claims()
        self._kb, self._stray_words, self._amounts = kb, stray_words, amounts
        self._name: Cells = {}
        self._keys: list[Value] = []  # The days that the user asks about.
        self._guesses: list[Value] = []  # The "snow" of "will it snow?", until it is answered.
        self._last: list[Cells] = []
        self._order: Order | None = None

    def read(self, index: int, turn: ReadTurn) -> None:
        implied = PART_OF_DAY.findall(cues.IDIOM.sub("", turn.blanked))  # It fits only some rows' times.
        if strays := [word for word in words(turn.blanked) if word in self._stray_words] + implied:
            raise UnsupportedClaim(STRAY_VALUE, strays[0])
        turn = self._take_superlative(turn)
        names = {mention.values[0] for mention in turn.mentions if self._is_name(mention)}
        if len(names) > 1:
            raise UnsupportedClaim("several names in one turn")
        if names and dict(names) != self._name:
            if turn.role == "assistant":  # The request put it in other words, such as "my pills", which stay.
                self.claims.pinned |= {*names, *map(Value._make, self._name.items())}
            self._name, self._last = dict(names), []
        self._note(index, [mention for mention in turn.mentions if self._is_name(mention)])
        turn = replace(turn, mentions=[mention for mention in turn.mentions if not self._is_name(mention)])
        (self._read_reply if turn.role == "assistant" else self._read_request)(index, turn)

    def _take_superlative(self, turn: ReadTurn) -> ReadTurn:
        blanked = turn.blanked
        if cues.RANKING.search(blanked) and (found := find_superlative(blanked, self._kb)) and found.rank == 1:
            self._order = found.order
            blanked = blanked[: found.start] + " " * (found.end - found.start) + blanked[found.end :]
        if cues.RANKING.search(blanked):
            raise UnsupportedClaim("a superlative or comparison")
        return replace(turn, blanked=blanked)

    def _read_request(self, index: int, turn: ReadTurn) -> None:
        if cues.NUMBER.search(turn.blanked):
            raise UnsupportedClaim("a number that is not in the KB")
        keys, others = self._split(self._note(index, turn.mentions))
        self._keys, self._guesses = keys or self._keys, others or self._guesses
        self._last = [] if keys else self._last

    def _read_reply(self, index: int, turn: ReadTurn) -> None:
        mentioned = {span.meaning for span in self.claims.spans if isinstance(span.meaning, Value)}
        edges = sorted({*cues.clause_edges(turn.blanked), *(gap.end() for gap in NEW_SUBJECT.finditer(turn.blanked))})
        rows: list[Cells] = []
        denies = False
        for start, end in pairwise(edges):
            clause, mentions = (
                turn.blanked[start:end],
                [mention for mention in turn.mentions if start <= mention.start < end],
            )
            is_question = clause.rstrip().endswith("?") and all(mention.values[0] in mentioned for mention in mentions)
            if cues.NEGATION.search(clause) and not is_question:
                self._claim_absence(*self._split(self._note(index, mentions)))
                denies = True
            elif is_question:
                self._note(index, mentions)
            elif mentions:
                rows += self._claim_rows(index, clause, mentions)
            self._claim_count(index, turn.blanked, start, end)
        verdict = cues.REFUSAL.match(turn.text) or cues.AFFIRMS.match(turn.text)
        if (rows or verdict) and not denies:
            self._settle_guesses(turn.text, rows)
        if rows:
            self._claim_whole_list(rows)
        if rows or denies:
            self._guesses, self._order = [], None

    def _claim_rows(self, index: int, clause: str, mentions: list[Mention]) -> list[Cells]:
        if not self._name:
            raise UnsupportedClaim("values of several rows that are not named")
        if self._spans_keys(clause, mentions) or cues.UNIVERSAL.search(
            re.sub(r"\bboth\b", "", cues.EXACTLY_ONE.sub("", clause))
        ):
            raise UnsupportedClaim("a claim about all rows")
        asked = [dict([key]) for key in self._keys]
        contexts = self._last[-1:] + asked if asked else [*self._last[-1:], {}]
        described = describe(mentions, self._kb, self._name, contexts, self._amounts)
        rows = [self._claim_row(index, description, described) for description in described]
        self._last = rows
        return rows

    def _spans_keys(self, clause: str, mentions: list[Mention]) -> bool:
        """ "Monday to Friday" stands for rows that it does not name. "20F to 40F" does not."""
        neighbours = zip(pairwise(mentions), re.split(f"{BLANK}+", clause)[1:], strict=False)
        return bool(OTHER_KEYS.search(clause)) or any(
            RANGE.fullmatch(gap) and all(self._is_key(member.values[0]) for member in pair) for pair, gap in neighbours
        )

    def _claim_row(self, index: int, description: Description, siblings: list[Description]) -> Cells:
        """Two days with one temperature are a coincidence, so a row with a key holds no more than picks it out."""
        cells = description.cells
        shared = {value for other in siblings for value in other.inherited}
        row = {
            column: text
            for column, text in cells.items()
            if column in self._name or self._is_key(Value(column, text)) or (column, text) in {*shared, *self._guesses}
        }
        if not any(map(self._is_key, map(Value._make, row.items()))) or len(self._kb.rows_with(row)) > 1:
            row = dict(cells)
        self.claims.rows.append(row)
        for mention, value in description.said:
            meaning = value if value.column in row else RowValue(tuple(row.items()), value)
            self.claims.spans.append(Span(index, mention.start, mention.end, meaning, mention.forms))
        if order := self._order or description.extreme:
            self._claim_first(row, cells, order)
        return row

    def _claim_first(self, row: Cells, cells: Cells, order: Order) -> None:
        where = self._name | {key.column: key.text for key in self._keys if key in row.items()}
        numbers = read_amounts(self._kb, order.column).numbers
        field, claimed = (
            [numbers[str(holder[order.column])] for holder in self._kb.rows_with(of)] for of in (where, cells)
        )
        if (max if order.descending else min)(field) not in claimed:
            raise UnsupportedClaim("a superlative that the KB does not confirm")
        self.claims.places.append(RankClaim(Offer(self._name[self._kb.name_column], where), order, 1, row))

    def _claim_absence(self, keys: list[Value], others: list[Value]) -> None:
        options = [
            [dict([value]) for value in values] or [{}] for values in (keys or self._keys, others or self._guesses)
        ]
        for key, other in product(*options):
            if not (self._name and (key or other)) or self._kb.rows_with(self._name | key | other):
                raise UnsupportedClaim("a denial that the KB does not confirm")
            self.claims.counts.append(Count(self._name | key | other, 0, 0))

    def _settle_guesses(self, reply: str, rows: list[Cells]) -> None:
        """A reply that gives other values than the user's guess denies it, and one that says yes confirms it."""
        unmet = [guess for guess in self._guesses if all(guess not in row.items() for row in rows)]
        if cues.AFFIRMS.match(reply) and unmet:
            for guess, key in product(unmet, [dict([key]) for key in self._keys] or [{}]):
                if not (self._name and self._kb.rows_with(row := self._name | key | dict([guess]))):
                    raise UnsupportedClaim("a combination of values that no row has")
                self.claims.rows.append(row)
        elif unmet or cues.REFUSAL.match(reply):
            self._claim_absence([], unmet)

    def _claim_whole_list(self, rows: list[Cells]) -> None:
        """Where the source goes through all the rows that were asked about, so must its KE dialogues."""
        distinct = [row for place, row in enumerate(rows) if row not in rows[:place]]
        asked = [value for value in self._keys + self._guesses if all(value in row.items() for row in distinct)]
        where = self._name | dict(asked)
        if len(self._kb.rows_with(where)) == len(distinct):
            self.claims.counts.append(Count(where, len(distinct), len(distinct)))
        # A day-by-day forecast keeps its days, which would otherwise come in any order.
        if len(distinct) >= MIN_LISTED and not asked:
            names = self._kb.frame[self._kb.name_column].n_unique()
            keys = filter(self._is_key, (Value(*cell) for row in distinct for cell in row.items()))
            self.claims.pinned |= {key for key in keys if len(self._kb.rows_with(dict([key]))) >= names > 1}

    def _claim_count(self, index: int, text: str, start: int, end: int) -> None:
        actual = len(self._kb.rows_with(self._name)) if self._name else 0
        if cues.EXACTLY_ONE.search(text, start, end) and not self._last[1:]:
            self._confirm(Count(self._name, 1, 1), actual == 1)
        for cue, fewest in cues.VAGUE_COUNTS.items():
            if cue.search(text, start, end):
                self._confirm(Count(self._name, min(fewest, actual)), actual > 1)
        for number in cues.NUMBER.finditer(text, start, end):
            count, forms = Count(self._name, 2), () if number[0].isdigit() else ("words",)
            self._confirm(count, actual > 1 and number[0].lower() == spell(str(actual), forms))
            self.claims.spans.append(Span(index, *number.span(), count, forms))

    def _confirm(self, count: Count, is_true: bool) -> None:
        if not (is_true and count.where):
            raise UnsupportedClaim("a count that the KB does not confirm")
        self.claims.counts.append(count)

    def _note(self, index: int, mentions: list[Mention]) -> list[Value]:
        if any(len({value.column for value in mention.values}) > 1 for mention in mentions):
            raise UnsupportedClaim("a value that could belong to several columns")
        self.claims.spans += [
            Span(index, mention.start, mention.end, mention.values[0], mention.forms) for mention in mentions
        ]
        return list(dict.fromkeys(mention.values[0] for mention in mentions))

    def _split(self, values: list[Value]) -> tuple[list[Value], list[Value]]:
        return list(filter(self._is_key, values)), [value for value in values if not self._is_key(value)]

    def _is_key(self, value: Value) -> bool:
        return value.column in self._kb.key_columns

    def _is_name(self, mention: Mention) -> bool:
        return mention.values[0].column == self._kb.name_column


def delex_own_kbs(corpus: Corpus, settings: GenerateSettings) -> tuple[list[Template], list[Rejection]]:
    def make_tracker(table: Table, stray_words: set[str], whole: Table) -> KeyedRowTracker | None:
        return KeyedRowTracker(table, stray_words, amount_columns(whole)) if table.key_columns else None

    return delex_tables(corpus, settings, make_tracker)
