"""The third step of KE-DELEX: claims as a SQL goal query, whose results are all the ways to keep them true."""

from collections import Counter
from itertools import combinations

from sqlglot import exp

from ke_core.base.mentions import Value
from ke_core.delex.table.claims import Claims, Count, RowValue
from ke_core.delex.table.ordering import Cells, RankClaim
from ke_core.kb.amounts import read_amounts
from ke_core.kb.table import Table
from ke_core.templates.sql import by_parts, cell, is_filled, source, with_views


class GoalQuery:
    def __init__(self, claims: Claims, kb: Table) -> None:
        self._kb, self._places, self._pinned = kb, claims.places, claims.pinned
        mentioned = [span.meaning for span in claims.spans if isinstance(span.meaning, Value)]
        in_kb = [value for value in dict.fromkeys(mentioned) if kb.rows_with(dict([value]))]
        self.rows = _fewest_rows(claims.rows)
        self._rows_spoken_of = max(len(self.rows), 2 * claims.speaks_of_pair)
        # A value that no row of the dialogue has, as in a failed search, comes from any row that has one.
        self.rows += [dict([value]) for value in in_kb if all(value not in row.items() for row in self.rows)]
        self._views = {kb.name: kb.definition} if kb.definition else {}
        self._cells: dict[Value, exp.Column] = {}
        self._conditions: list[exp.Expr] = []
        self._selected: list[exp.Expr] = []
        self._numbering: Counter[str] = Counter()
        self.binding: dict[str, str] = {}
        self._relate_rows()
        slotted = [value for value in in_kb if value.column not in kb.yes_no_columns and value not in self._pinned]
        self._slots = {value: self._select(value.column, self._cells[value], value.text) for value in slotted}
        self._details: dict[tuple[int, str], str] = {}
        for detail in (span.meaning for span in claims.spans if isinstance(span.meaning, RowValue)):
            self._add_detail(detail)
        stated = [span.meaning for span in claims.spans if isinstance(span.meaning, Count)]
        self._counts = [(count, self._constrain(count, count in stated)) for count in claims.counts]

    def slot(self, meaning: Value | Count | RowValue) -> str | None:
        """None for a yes or no, or a value that is in no row: it stays in the template as it is."""
        if isinstance(meaning, Value):
            return self._slots.get(meaning)
        if isinstance(meaning, RowValue):
            return self._details[self._number_of(meaning), meaning.value.column]
        return next(slot for count, slot in self._counts if count == meaning)

    def add_slot(self, value: Value) -> str:
        """For a value of one of the rows that the dialogue does not say."""
        self._slots[value] = self._select(value.column, self._cells[value], value.text)
        return self._slots[value]

    def slots_by_row(self) -> list[dict[str, str]]:
        return [
            {column: slot for column, text in row.items() if (slot := self.slot(Value(column, text)))}
            | {column: slot for (owner, column), slot in self._details.items() if owner == number}
            for number, row in enumerate(self.rows, start=1)
        ]

    def sql(self) -> str:
        first, *others = (self._source(row, f"r{number}") for number, row in enumerate(self.rows, start=1))
        query = exp.select(*self._selected).distinct().from_(first)
        for other in others:
            query.join(other, join_type="cross", copy=False)
        return with_views(query, self._views).where(*dict.fromkeys(self._conditions)).sql(pretty=True)

    def _source(self, row: Cells, alias: str) -> exp.Expr:
        """The table, or those of its rows that stand where this one does."""
        named = (place for place in self._places if place.offer.name == row.get(self._kb.name_column))
        places = [place for place in named if place.row.items() <= row.items()]
        # Here and not in the outer WHERE, or a sample of the join would hold hardly any such rows.
        pins = [
            exp.column(column, quoted=True).eq(exp.Literal.string(text))
            for column, text in row.items()
            if (column, text) in self._pinned
        ]
        if not places:
            table = source(by_parts(self._kb.name, row, self._views), None if pins else alias)
            return exp.select("*").from_(table).where(*pins).subquery(alias) if pins else table
        ranks = {f"_rank_{number}": place for number, place in enumerate(places, start=1)}
        rows = by_parts(self._kb.name, row, self._views)
        ranked = exp.select("*", *(self._rank(place, rows).as_(name) for name, place in ranks.items()))
        ranked = ranked.from_(source(rows)).where(*(is_filled(cell(rows, place.order.column)) for place in places))
        chosen = exp.select("*").from_(ranked.subquery("ranked")).where(*pins)
        return chosen.where(*(exp.column(name).eq(place.rank) for name, place in ranks.items())).subquery(alias)

    def _rank(self, place: RankClaim, rows: str) -> exp.Window:
        column, descending = place.order.column, place.order.descending
        amount = read_amounts(self._kb, column).as_number(cell(rows, column))
        return exp.Window(
            this=exp.Rank(),
            partition_by=[cell(rows, wish) for wish in place.offer.where],
            order=exp.Order(expressions=[exp.Ordered(this=amount, desc=descending, nulls_first=not descending)]),
            over="OVER",
        )

    def _select(self, prefix: str, expression: exp.Expr, source_value: str) -> str:
        self._numbering[prefix] += 1
        slot = f"{prefix}_{self._numbering[prefix]}"
        self._selected.append(exp.alias_(expression, slot, quoted=True))
        self.binding[slot] = source_value
        return slot

    def _add_detail(self, detail: RowValue) -> None:
        number, (column, text) = self._number_of(detail), detail.value
        if (number, column) not in self._details:
            self._conditions.append(is_filled(cell(f"r{number}", column)))
            self._details[number, column] = self._select(column, cell(f"r{number}", column), text)

    def _number_of(self, detail: RowValue) -> int:
        return next(number for number, row in enumerate(self.rows, start=1) if set(detail.row) <= row.items())

    def _relate_rows(self) -> None:
        for number, row in enumerate(self.rows, start=1):
            for value in map(Value._make, row.items()):
                here = cell(f"r{number}", value.column)
                first = self._cells.setdefault(value, here)
                if value.column in self._kb.yes_no_columns:  # "It has parking" has no slot to follow the row.
                    self._conditions.append(here.eq(exp.Literal.string(value.text)))
                else:
                    self._conditions.append(is_filled(here) if first is here else here.eq(first))
        for value, first in self._cells.items():
            if wordy := self._kb.words_among_amounts.get(value.column):  # Nothing "costs free".
                is_wordy = first.isin(*wordy)
                self._conditions.append(is_wordy if value.text in wordy else is_wordy.not_())
        for (first_value, one_cell), (other, other_cell) in combinations(self._cells.items(), 2):
            if first_value.column == other.column:
                self._conditions.append(other_cell.neq(one_cell))

    def _constrain(self, count: Count, is_stated: bool) -> str | None:
        rows = by_parts(self._kb.name, count.where, self._views)
        tests = [
            cell(rows, column).eq(self._cells.get(Value(column, text)) or exp.Literal.string(text))
            for column, text in count.where.items()
        ]
        found = exp.select().from_(source(rows)).where(*tests)
        if count.high == 0:
            self._conditions.append(exp.Exists(this=found.select("1")).not_())
            return None
        total = found.select("COUNT(*)").subquery()
        actual = len(self._kb.rows_with(count.where))
        # "There are two: A and B" stays true only of two.
        goes_through_all = is_stated and actual <= self._rows_spoken_of
        self._conditions.append(total.eq(actual) if count.high or goes_through_all else total >= count.low)
        return self._select("how_many", total, str(actual)) if is_stated else None


def _fewest_rows(rows: list[Cells]) -> list[Cells]:
    """Drop each row that says no more than another does."""
    kept: list[Cells] = []
    for row in sorted(rows, key=len, reverse=True):
        if row and not any(row.items() <= other.items() for other in kept):
            kept.append(row)
    return kept
