"""Cutting a clause's values into descriptions of rows: "rain on Monday, and snow on Tuesday" describes two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

from ke_core.base.mentions import Mention, Value
from ke_core.delex.rejections import UnsupportedClaim
from ke_core.delex.table.ordering import Cells, Order
from ke_core.kb.amounts import read_amounts
from ke_core.kb.table import Table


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
