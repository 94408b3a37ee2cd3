"""The reply to a query, worked out in plain Python. It is the specification of what a compiled model says."""

import operator
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property
from itertools import dropwhile, islice

from ke_core.kb.table import LIST_GAP
from ke_core.models.imprint.english import numbers, phrases
from ke_core.models.imprint.english.words import words_of_rows
from ke_core.models.imprint.program.catalogue import KEY, NAME, TABLE, Case, Catalogue, Column
from ke_core.models.imprint.program.query import (
    FEW_ROWS,
    MAX_ASKED_FOR,
    MAX_COUNTED,
    MAX_COUNTED_OFFERS,
    MAX_LISTED,
    MAX_OFFERED,
    MAX_VALUES,
    Bound,
    Condition,
    Order,
    Query,
    Relative,
    Value,
    Word,
)
from ke_core.models.imprint.program.roles import ABOUT_NAMED_ROWS, Plan
from ke_core.models.imprint.program.totals import Group, Totals
from ke_core.models.imprint.program.voice import NAME_SLOT, VALUE_SLOT, Voice, columns_in
from ke_core.templates import slots

COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
Row = dict[str, str]
ANY_WORD = Word("")


class Interpreter:
    def __init__(self, catalogue: Catalogue, voice: Voice) -> None:
        self._catalogue, self._voice, self._totals = catalogue, voice, Totals(catalogue)
        self._rows: list[Row] = catalogue.rows.with_row_index("_row").to_dicts()
        self._whole = {row[KEY]: row for row in catalogue.by_name.to_dicts()}
        self._keys = {row[NAME]: row[KEY] for row in self._rows}
        self._orders = {
            column.name: {
                text: (place, Fraction(numbers.as_typed(number))) for text, place, number in column.order.iter_rows()
            }
            for column in catalogue.columns
            if column.order is not None
        }
        self._first_wish = phrases.first_wish(voice.nouns)
        self._sorted, self._has_gaps = cache(self._sort), cache(catalogue.has_gaps)

    def reply(self, query: Query) -> str:
        unusable = "".join(f" {word}" for word in query.unusable)
        if query.plan in ABOUT_NAMED_ROWS:
            if (
                query.plan != Plan.ABOUT
                and (unusable or query.plan != Plan.AGAIN)
                and not (query.asked or query.conditions or query.order)
            ):
                return self._voice.declines["fact"]
            answer = self._about_named_rows(query)
        elif unusable and not (query.conditions or query.order):
            return f"{phrases.CAN_ONLY_DECLINE}{unusable}."
        elif query.plan == Plan.OFFER and not (query.conditions or query.order):
            return self._voice.declines["search"]
        else:
            answer, without_words = self._statement(query), _without_words(query)
            asks_of_one = query.plan == Plan.OFFER and query.asked and not query.order
            if asks_of_one and len(self._rows) > FEW_ROWS and (unusable or without_words != query):
                return f"{answer.removesuffix(phrases.OTHER_THAN)}. {self._voice.declines['name']}"
            if without_words != query and not any(self._found(query)) and any(self._found(without_words)):
                if not query.order and all(isinstance(one, Word) for one in query.conditions):
                    return answer + phrases.NONE_HAS_THE_WORD
                answer, query = answer + phrases.WITHOUT_WORDS, without_words
            answer += self._findings(query) + self._gaps(query)
        return (answer + f"{phrases.CANNOT_CHECK}{unusable}." * bool(unusable)).strip()

    # Which rows fit.

    def _holds(self, condition: Condition, row: Row, query: Query) -> bool:
        """An empty cell meets no condition, not even a negative one."""
        if isinstance(condition, Word):
            return condition == ANY_WORD or (row["_row"], condition.word) in self._words
        column, cell = self._catalogue[condition.column], row[condition.column]
        if cell is None:
            return False
        if isinstance(condition, Value):
            if column.kind == "list" or not condition.is_wanted:
                return (
                    condition.value in (cell.split(LIST_GAP) if column.kind == "list" else [cell])
                ) == condition.is_wanted
            return Value(column.name, cell) in query.conditions
        if isinstance(condition, Relative):
            other = self._named(query.names[0])[column.name]
            if not column.is_ordered:
                return cell == other
            order = self._orders[column.name]
            return cell in order and COMPARE[condition.relation](order[cell][0], order[other][0])
        order, limit = self._orders[column.name], Fraction(condition.number) * self._scale(condition).size
        return cell in order and COMPARE[condition.relation](order[cell][1], limit)

    def _fits(self, row: Row, query: Query, waived: str | None = None) -> bool:
        is_itself = _is_like_a_row(query) and row[KEY] == self._keys[query.names[0]]
        order = query.order.column if query.order else waived
        has_a_place = order is None or order == waived or self._is_known(row, self._catalogue[order])
        kept = (one for one in query.conditions if isinstance(one, Word) or one.column != waived)
        return has_a_place and not is_itself and all(self._holds(condition, row, query) for condition in kept)

    def _found(self, query: Query, order: Order | None = None) -> Iterator[Row]:
        """Without an order, rows come by the first column that has a bound, or else as in the table."""
        bounded = [column.name for column in self._columns_of(query, (Bound, Relative)) if column.is_ordered]
        order = order or query.order or (Order(bounded[0]) if bounded else None)
        return (row for row in (self._sorted(order) if order else self._rows) if self._fits(row, query))

    def _sort(self, order: Order) -> list[Row]:
        places = self._orders[order.column]
        rows = sorted(
            (row for row in self._rows if row[order.column] in places), key=lambda row: places[row[order.column]][0]
        )
        return rows[::-1] if order.is_descending else rows

    @cached_property
    def _words(self) -> set[tuple[object, str]]:
        return set(words_of_rows(self._catalogue.worded).select("row", "stem").iter_rows())

    def _scale(self, bound: Bound) -> numbers.Scale:
        scales = numbers.scales_of(self._catalogue[bound.column])
        return next(scale for scale in scales if not bound.unit or bound.unit in scale.words)

    def _named(self, name: str) -> Row:
        return self._whole[self._keys[name]]

    def _columns_of(self, query: Query, kinds: tuple[type, ...], *others: str) -> list[Column]:
        names = {
            *others,
            *(one.column for one in query.conditions if isinstance(one, kinds) and not isinstance(one, Word)),
        }
        return [column for column in self._catalogue.columns if column.name in names]

    # The reply to a search.

    def _statement(self, query: Query) -> str:
        """Every condition that was used, in the order in which it was given."""
        text, previous, had_a_verb = "", None, False
        for condition in query.conditions:
            clause, value = self._wish(condition, query)
            wanted = condition.column if isinstance(condition, Value) and condition.is_wanted else None
            follows_its_like = previous is not None and previous == _sought_in(condition)
            if wanted and self._catalogue[wanted].has_values and _is_wanted_earlier(condition, query):
                text += phrases.ALTERNATIVE + phrases.relative(clause) * (not follows_its_like) + value
            elif follows_its_like:
                text += phrases.NEXT_WISH + value
            else:
                words = clause.text if had_a_verb and clause.has_a_verb else phrases.relative(clause)
                text += (phrases.NEXT_WISH if text else self._first_wish) + words + value
                had_a_verb = clause.has_a_verb
            previous = _sought_in(condition) if value else None
        text = text or phrases.NO_WISH
        text += phrases.OTHER_THAN * _is_like_a_row(query)
        return text + (
            phrases.order(self._catalogue[query.order.column], query.order.is_descending) if query.order else ""
        )

    def _wish(self, condition: Condition, query: Query) -> tuple[phrases.Clause, str]:
        """Its clause, and what follows that."""
        if isinstance(condition, Word):
            return phrases.MENTIONS, condition.word
        column = self._catalogue[condition.column]
        if isinstance(condition, Bound):
            typed = numbers.written(condition.number, column, self._scale(condition))
            is_one = f"{abs(condition.number):f}" == "1"
            return phrases.bound(column, condition.relation), typed + phrases.after(column, is_one)
        if isinstance(condition, Relative):
            cell = self._named(query.names[0])[column.name]
            if column.is_ordered:
                return phrases.bound(column, condition.relation), cell + phrases.after(column, cell == "1")
            return phrases.value(column, True), cell
        if column.kind == "yes_no":
            return phrases.answer(column, condition.value == "yes"), ""
        return phrases.value(column, condition.is_wanted), condition.value

    def _count(self, query: Query, most: int) -> tuple[int, str]:
        """A count that was worked out beforehand is exact, however large."""
        if (group := _group_of(query)) in self._totals.counts:
            return self._totals.counts[group], phrases.count(self._totals.counts[group])
        count = len(list(islice(self._found(query), most + 1)))
        return count, phrases.count(min(count, most), is_exact=count <= most)

    def _findings(self, query: Query) -> str:
        if query.plan == Plan.COUNT:
            count, said = self._count(query, MAX_COUNTED)
            return f"{said}." if count else phrases.FOUND_NONE
        if query.plan in (Plan.VALUES, Plan.RANGE, Plan.AVERAGE):
            column = self._columns_of(Query(query.plan), (), *query.asked)[0]
            return self._span(query, column) if column.is_ordered else self._values(query, column)
        rows, lead = self._found(query), phrases.FOUND
        if query.after and any(row[KEY] == self._keys[query.after] for row in self._found(query)):
            bounded = any(column.is_ordered for column in self._columns_of(query, (Bound, Relative)))
            key, order, lead = self._keys[query.after], query.order or bounded, phrases.ALSO_FOUND
            rows = islice(dropwhile(lambda row: row[KEY] != key, rows), 1, None)
            rows = rows if order else dropwhile(lambda row: row[KEY] == key, rows)
        if query.nth:
            row = next(islice(rows, query.nth - 1, None), None)
            return f"{phrases.place(query.nth)}{self._offered(row, query)}." if row else phrases.too_few(query.nth)
        usual = MAX_LISTED if query.plan in (Plan.LIST, Plan.MORE) else MAX_OFFERED
        is_for_one = usual == MAX_OFFERED and (query.order or query.plan == Plan.ANOTHER)
        size = min(MAX_ASKED_FOR, query.top or (1 if is_for_one else usual))
        if not (page := list(islice(rows, size + 1))):
            if lead == phrases.ALSO_FOUND:
                return f"{phrases.FOUND_NO_MORE}{self._named(query.after or '')[NAME]}{phrases.WAS_THE_LAST}"
            return phrases.FOUND_NONE + self._way_out(query)
        if not (query.order or query.top or query.plan in (Plan.ANOTHER, Plan.MORE)):
            count, lead = self._count(query, MAX_COUNTED_OFFERS)
            lead, size = lead + (phrases.SOME_OF_THEM if count > size else phrases.ALL_OF_THEM), min(size, count)
        gaps = [lead, *[phrases.FOUND_NEXT] * (size - 2), phrases.FOUND_LAST]
        offers = "".join(gap + self._offered(row, query) for gap, row in zip(gaps, page[:size], strict=False))
        return f"{offers}." + phrases.THERE_ARE_MORE * (len(page) > size and not query.order)

    def _way_out(self, query: Query) -> str:
        used = self._columns_of(query, (Value, Bound, Relative), *([query.order.column] if query.order else []))
        for column in (column for column in phrases.to_be_waived(self._catalogue.columns) if column in used):
            if any(self._fits(row, query, column.name) for row in self._rows):
                return phrases.would_fit(column)
        return ""

    def _offered(self, row: Row, query: Query) -> str:
        """Its name, with its price, the cells that were asked for and those that were compared."""
        compared = [column.name for column in self._columns_of(query, (Bound, Relative)) if column.is_ordered]
        price = phrases.price_of(self._catalogue.columns)
        priced = [price.name] if price and row[price.name] else []
        shown = self._columns_of(
            Query(query.plan), (), *query.asked, *compared, *priced, *([query.order.column] if query.order else [])
        )
        cells = phrases.NEXT_CELL.join(
            _said(row[one.name], one).join(phrases.cell(one, one.case_of(row[one.name]), one is price)) for one in shown
        )
        return self._whole[row[KEY]][NAME] + f"{phrases.FIRST_CELL}{cells}{phrases.LAST_CELL}" * bool(shown)

    def _values(self, query: Query, column: Column) -> str:
        if not query.conditions and column.is_typed:
            values = self._catalogue.values(column).to_list()
        elif column.has_values and column.is_typed:
            values = list(dict.fromkeys(filter(None, (row[column.name] for row in self._found(query)))))
        else:
            return phrases.no_values(column)
        listed = phrases.FOUND_NEXT.join(values[:MAX_VALUES]) + phrases.AND_OTHERS * (len(values) > MAX_VALUES)
        return f"{phrases.values(column)}{listed}." if values else phrases.FOUND_NONE

    def _span(self, query: Query, column: Column) -> str:
        averages = self._totals.averages.get(column.name, {})
        if query.plan == Plan.AVERAGE and (group := _group_of(query)) in averages:
            return f"{phrases.average(column)}{written_average(averages[group], column)}."
        lowest, highest = (next(self._found(query, Order(column.name, way)), None) for way in (False, True))
        if not (lowest and highest):
            return phrases.FOUND_NONE
        before, between = phrases.span(column)
        return f"{before}{lowest[column.name]}{between}{highest[column.name]}." + phrases.NO_AVERAGE * (
            query.plan == Plan.AVERAGE
        )

    def _gaps(self, query: Query) -> str:
        names = [query.order.column] if query.order else []
        if query.plan in (Plan.VALUES, Plan.RANGE, Plan.AVERAGE):
            column = self._columns_of(Query(query.plan), (), *query.asked)[0]
            names += [column.name] * (
                column.is_ordered or (column.has_values and column.is_typed and bool(query.conditions))
            )
        used = self._columns_of(query, (Value, Bound, Relative), *names)
        return "".join(phrases.gap(column) for column in used if self._has_gaps(column))

    # The reply about rows that are named.

    def _about_named_rows(self, query: Query) -> str:
        compared = [query.order.column] if query.order else []
        columns = self._columns_of(query, (Value, Bound), *query.asked, *compared)
        columns = [column for column in columns if column.name != TABLE or TABLE in query.asked]
        is_a_claim = query.plan == Plan.CLAIM and bool(query.conditions)
        has_words = any(isinstance(condition, Word) for condition in query.conditions)
        columns = [one for one in self._catalogue.columns if one in columns or (has_words and one.kind == "text")]
        text = ""
        for name in query.names:
            namesakes = (row for row in self._rows if row[KEY] == self._keys[name])
            traits = (one for one in self._columns_of(query, (Value,)) if one.kind == "yes_no")
            is_undecided = is_a_claim and any(one.case_of(self._named(name)[one.name]) == Case.ODD for one in traits)
            is_tested = query.conditions and not is_undecided
            fitting = next((row for row in namesakes if self._fits(row, query)), None) if is_tested else None
            row = (fitting or self._named(name)) | {NAME: self._named(name)[NAME]}
            if is_a_claim and is_tested and not query.unusable:
                is_known = not has_words and all(
                    self._is_known(row, one) for one in self._columns_of(query, (Value, Bound), *compared)
                )
                text += (
                    f" {phrases.YES}"
                    if fitting and not has_words
                    else f" {phrases.NO}"
                    if is_known and not fitting
                    else ""
                )
            asks_no_cell = all(self._catalogue[one].kind == "text" for one in query.asked)
            if (query.plan == Plan.ABOUT and asks_no_cell) or not columns:
                text += self._description(row)
            else:
                text += "".join(self._fact(row, column, not is_a_claim) for column in columns)
            text += phrases.NOT_MENTIONED * (has_words and not fitting and not is_undecided)
        return text + (self._winner(query, query.order) if query.order and len(query.names) == 2 else "")

    def _is_known(self, row: Row, column: Column) -> bool:
        return row[column.name] in self._orders[column.name] if column.is_ordered else row[column.name] is not None

    def _fact(self, row: Row, column: Column, has_a_verdict: bool) -> str:
        for link in self._catalogue.links_to(column, row[TABLE]):
            if row[link.name] in self._keys:
                return self._fact(row, link, False) + self._fact(self._named(row[link.name]), column, has_a_verdict)
        phrase = self._voice.facts.get(column.name, [])
        if phrase and all(row[name] for name in columns_in(phrase)):
            return " " + "".join(
                piece if isinstance(piece, str) else slots.spell(self._cell_text(row, piece.column), list(piece.forms))
                for piece in phrase
            )
        case = column.case_of(row[column.name])
        return " " + _filled(phrases.verdict(column, case) * has_a_verdict + phrases.fact(column, case), row, column)

    def _cell_text(self, row: Row, name: str) -> str:
        return row[NAME] if name == NAME else _said(row[name], self._catalogue[name])

    def _description(self, row: Row) -> str:
        text, stage, (columns, texts) = f" {row[NAME]}", phrases.Stage.NAME, phrases.described_columns(self._catalogue)
        for column in columns:
            if (case := column.case_of(row[column.name])) != Case.EMPTY:
                words, stage = phrases.described(phrases.clause(column, case), stage)
                text += _filled(words, row, column)
        prose = (_filled(phrases.prose(column), row, column) for column in texts if row[column.name])
        return text + phrases.ending(stage) + "".join(prose)

    def _winner(self, query: Query, order: Order) -> str:
        column, rows = self._catalogue[order.column], list(map(self._named, query.names))
        if query.conditions or not all(self._is_known(row, column) for row in rows):
            return ""
        first, second = (self._orders[column.name][row[column.name]][0] for row in rows)
        if first == second:
            return phrases.tie(column)
        return f" {rows[(first < second) == order.is_descending][NAME]}{phrases.winner(column, order.is_descending)}"


def written_average(number: float, column: Column) -> str:
    return numbers.written(Decimal(f"{number:.2f}".removesuffix(".00")), column, numbers.scales_of(column)[0])


def _filled(sentence: str, row: Row, column: Column) -> str:
    return sentence.replace(NAME_SLOT, row[NAME]).replace(VALUE_SLOT, _said(row[column.name], column))


def _said(cell: str | None, column: Column) -> str:
    return phrases.NO_VALUE if cell is None else cell.removesuffix(".") if column.kind == "text" else cell


def _without_words(query: Query) -> Query:
    """That a description lacks a word does not show that its row lacks the thing."""
    return replace(query, conditions=tuple(ANY_WORD if isinstance(one, Word) else one for one in query.conditions))


def _is_like_a_row(query: Query) -> bool:
    return any(isinstance(condition, Relative) and condition.relation == "=" for condition in query.conditions)


def _sought_in(condition: Condition) -> str | None:
    """The column of a value that is wanted. A word is sought in all of them."""
    if isinstance(condition, Word):
        return ""
    return condition.column if isinstance(condition, Value) and condition.is_wanted else None


def _is_wanted_earlier(value: Condition, query: Query) -> bool:
    assert isinstance(value, Value)
    earlier = query.conditions[: query.conditions.index(value)]
    return any(isinstance(one, Value) and one.is_wanted and one.column == value.column for one in earlier)


def _group_of(query: Query) -> Group | None:
    values = [one for one in query.conditions if isinstance(one, Value) and one.is_wanted]
    group = frozenset((one.column, one.value) for one in values)
    return group if len(group) == len(query.conditions) and not query.order else None
