"""The third step of KE-DELEX: claims as a SQL goal query, whose results are all the ways to keep them true."""

from collections import Counter
from itertools import combinations

from sqlglot import exp

from ke_core.kb.mentions import Value
from ke_core.kb.table import TABLE, Table
from ke_core.templates.claims import Cells, Claims, Count


def cell(alias: str, column: str) -> exp.Column:
    return exp.column(exp.to_identifier(column, quoted=True), table=alias)


def select_row(columns: list[str]) -> str:
    """The goal query for any one row that has these columns filled, as slots <column>_1."""
    selected = [cell("r1", column).as_(f"{column}_1", quoted=True) for column in columns]
    filled = [_is_filled(cell("r1", column)) for column in columns]
    return exp.select(*selected).from_(f"{TABLE} AS r1").where(*filled).sql(pretty=True)


class GoalQuery:
    def __init__(self, claims: Claims, kb: Table) -> None:
        self._kb = kb
        said = [span.meaning for span in claims.spans if isinstance(span.meaning, Value)]
        in_kb = [value for value in dict.fromkeys(said) if kb.rows_with(dict([value]))]
        self.rows = _fewest_rows(claims.rows)
        self._rows_spoken_of = max(len(self.rows), 2 * claims.speaks_of_pair)
        # A value that no row of the dialogue has, as in a failed search, comes from any row that has one.
        self.rows += [dict([value]) for value in in_kb if all(value not in row.items() for row in self.rows)]
        self._cells: dict[Value, exp.Column] = {}
        self._conditions: list[exp.Expr] = []
        self._selected: list[exp.Expr] = []
        self._numbering: Counter[str] = Counter()
        self.binding: dict[str, str] = {}
        self._relate_rows()
        self._slots = {value: self._select(value.column, self._cells[value], value.text) for value in in_kb}
        stated = [span.meaning for span in claims.spans if isinstance(span.meaning, Count)]
        self._counts = [(count, self._constrain(count, count in stated)) for count in claims.counts]

    def slot(self, meaning: Value | Count) -> str | None:
        """None for a value that is in no row: it stays in the template as it is."""
        if isinstance(meaning, Value):
            return self._slots.get(meaning)
        return next(slot for count, slot in self._counts if count == meaning)

    def sql(self) -> str:
        query = exp.select(*self._selected).distinct().from_(f"{TABLE} AS r1")
        for number in range(2, len(self.rows) + 1):
            query = query.join(f"{TABLE} AS r{number}", join_type="cross")
        return query.where(*dict.fromkeys(self._conditions)).sql(pretty=True)

    def _select(self, prefix: str, expression: exp.Expr, source_value: str) -> str:
        self._numbering[prefix] += 1
        slot = f"{prefix}_{self._numbering[prefix]}"
        self._selected.append(exp.alias_(expression, slot, quoted=True))
        self.binding[slot] = source_value
        return slot

    def _relate_rows(self) -> None:
        for number, row in enumerate(self.rows, start=1):
            for value in map(Value._make, row.items()):
                here = cell(f"r{number}", value.column)
                first = self._cells.setdefault(value, here)
                self._conditions.append(_is_filled(here) if first is here else here.eq(first))
        for (one, one_cell), (other, other_cell) in combinations(self._cells.items(), 2):
            if one.column == other.column:
                self._conditions.append(other_cell.neq(one_cell))

    def _constrain(self, count: Count, is_stated: bool) -> str | None:
        tests = [
            cell(TABLE, column).eq(self._cells.get(Value(column, text)) or exp.Literal.string(text))
            for column, text in count.where.items()
        ]
        if count.high == 0:
            self._conditions.append(exp.Exists(this=exp.select("1").from_(TABLE).where(*tests)).not_())
            return None
        total = exp.select("COUNT(*)").from_(TABLE).where(*tests).subquery()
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


def _is_filled(column: exp.Column) -> exp.Expr:
    return column.is_(exp.null()).not_()
