"""A column of amounts, such as "10 miles" or "4,50 €", which compare by their numbers.

Most of its cells have one form. The others are *odd*: each is read if it can be, and never changes what the rest mean.
"""

import logging
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import median
from typing import NamedTuple

import polars as pl
import regex
from sqlglot import exp

from ke_core.base.errors import InputError
from ke_core.kb.table import Table
from ke_core.kb.units import Unit, unit_of

logger = logging.getLogger(__name__)

NUMBER = r"(?:(?<!\p{L})-)?(?:[1-9][0-9]{0,2}(?:[ '’][0-9]{3})+(?:[.,][0-9]+)?|[0-9.,]*[0-9])"
AMOUNT = regex.compile(rf"([^\d−-]*[^\d.,−-]|)({NUMBER})([^\d.,]\D*|)")
NOTATIONS = {
    ".": regex.compile(r"-?([1-9]\d{0,2}([, '’]\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|\d*)(\.\d+)?"),
    ",": regex.compile(r"-?([1-9]\d{0,2}([. '’]\d{3})+|\d*)(,\d+)?"),
}
"""By decimal mark. In India, digits are grouped as in 1,20,000."""
GROUPING = {".": ", '’", ",": ". '’"}
QUALIFIERS = regex.compile(
    r"(?i)^(?:(?:starting |starts )?(?:from|at)|about|around|approx(?:\.|imately)?|ca?\.|only|now|just|[~≈])\s*"
    r"|\s*(?:[*†+.!]+|,-|each|ea\.?|or so|\([^()\d]*\))$"
)
LEADING_MINUS = regex.compile(r"^[-−](\p{Sc}?)")
SORTS_AS_TEXT = r"^(\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?|\d\d:\d\d(:\d\d)?)$"
ENGLISH_MONEY = ("$", "£", "₹")


class Spelt(NamedTuple):
    before: str
    number: str
    after: str


@dataclass(frozen=True)
class Amounts:
    numbers: dict[str, float]
    """For each cell that can be read, its number in the column's unit."""
    replacements: list[tuple[str, str]] = field(default_factory=list)
    """What turns a cell of the usual form into a plain number, in order."""
    odd: list[str] = field(default_factory=list)
    """The cells of another form. Those that cannot be read are not in `numbers`."""
    unit: Unit = Unit("")  # noqa: RUF009  # It is a tuple.
    unit_text: str = ""
    two_readings: str | None = None
    """A cell such as 1,200 that either decimal mark fits, where the other cells do not show the mark."""
    is_in_doubt: bool = False
    """Neither reading of that cell is clearly the likelier one."""

    @property
    def spellings(self) -> dict[float, str]:
        """For each number, the first cell that has it."""
        return {number: text for text, number in reversed(self.numbers.items())}

    def as_number(self, text: exp.Expr) -> exp.Expr:
        plain = text
        for old, new in self.replacements:
            plain = exp.func("REPLACE", plain, exp.Literal.string(old), exp.Literal.string(new))
        if self.odd:
            cases = exp.case()
            for cell in self.odd:
                number = exp.Literal.string(repr(self.numbers[cell])) if cell in self.numbers else exp.null()
                cases = cases.when(text.eq(exp.Literal.string(cell)), number, copy=False)
            plain = cases.else_(plain)
        return exp.cast(plain, "DOUBLE")


def sorts_as_text(cells: pl.Series) -> bool:
    """Words, ISO dates and 24-hour times do. "10 miles" would come before "2 miles"."""
    filled = cells.drop_nulls()
    return filled.str.contains(r"\d").sum() <= len(filled) / 2 or filled.str.contains(SORTS_AS_TEXT).all()


@lru_cache(maxsize=32)
def read_amounts(kb: Table, column: str) -> Amounts:
    """The numbers of a column that a query uses as numbers. Most of its cells must have one form."""
    if scale := ["no", "yes"] if kb.kind(column) == "yes_no" else kb.scales.get(column):
        longest_first = sorted(scale, key=len, reverse=True)
        places = {text: place for place, text in enumerate(scale)}
        others = [text for text in kb.values(column) if text not in places] if kb.kind(column) == "yes_no" else []
        return Amounts(dict(places), [(text, str(places[text])) for text in longest_first], others)
    cells = kb.frame[column].drop_nulls()
    amounts = parse_amounts(cells)
    if amounts.odd and (kb.kind(column) != "amount" or 2 * cells.is_in(amounts.odd).sum() >= len(cells)):
        raise InputError(f"{column} is used as a number, but {amounts.odd[0]!r} is not one number in the same unit.")
    if amounts.two_readings:
        reading = "with a comma as" if (",", ".") in amounts.replacements else "as in English, with a point as"
        logger.warning("%s: %r is read %s the decimal mark.", column, amounts.two_readings, reading)
    return amounts


def parse_amounts(cells: pl.Series) -> Amounts:
    """`cells` has one filled cell for each row, so that the form of most rows is the column's."""
    rows = Counter(cells.to_list())
    spelt = {text: parts for text in rows if (parts := _parts(text))}
    units = {affixes: unit_of(*affixes) for affixes in {(parts.before, parts.after) for parts in spelt.values()}}
    forms: Counter[Unit] = Counter()
    for text, parts in spelt.items():
        forms[units[parts.before, parts.after]] += rows[text]
    if not forms:
        return Amounts({}, odd=list(rows))
    unit = forms.most_common(1)[0][0]
    usual = {text: parts for text, parts in spelt.items() if units[parts.before, parts.after] == unit}
    mark, two_readings, is_in_doubt = _decimal_mark(usual, unit)
    usual = {text: parts for text, parts in usual.items() if NOTATIONS[mark].fullmatch(parts.number)}
    numbers = {text: _number(parts.number, mark) for text, parts in usual.items()}
    odd = [text for text in rows if text not in usual]
    numbers |= {text: number for text in odd if (number := _read_odd(text, unit, mark)) is not None}
    affixes = {affix for parts in usual.values() for affix in (parts.before, parts.after) if affix}
    marks = [(sign, "") for sign in GROUPING[mark] if any(sign in parts.number for parts in usual.values())]
    first = next(iter(usual.values()), Spelt("", "", ""))
    return Amounts(
        numbers,
        [(affix, "") for affix in sorted(affixes, key=lambda affix: (-len(affix), affix))]
        + marks
        + [(",", ".")] * (mark == ","),
        odd,
        unit,
        " ".join(f"{first.before} {first.after}".split()),
        two_readings,
        is_in_doubt,
    )


def _parts(text: str) -> Spelt | None:
    match = AMOUNT.fullmatch(text)
    return Spelt(*match.groups()) if match and (match[2].isdigit() or _marks_that_fit(match[2])) else None


def _marks_that_fit(number: str) -> list[str]:
    return [mark for mark, notation in NOTATIONS.items() if notation.fullmatch(number)]


def _number(text: str, mark: str) -> float:
    for sign in GROUPING[mark]:
        text = text.replace(sign, "")
    return float(text.replace(",", "."))


def _decimal_mark(cells: Mapping[str, Spelt], unit: Unit) -> tuple[str, str | None, bool]:
    """Return the mark, a cell that has two readings if the others leave that open, and whether it stays in doubt."""
    fitting = {
        text: _marks_that_fit(parts.number)
        for text, parts in cells.items()
        if "." in parts.number or "," in parts.number
    }
    votes = Counter(marks[0] for marks in fitting.values() if len(marks) == 1)
    open_cells = [text for text, marks in fitting.items() if len(marks) == 2]
    voted = "," if votes[","] > votes["."] else "."
    if votes[voted] >= len(open_cells):
        return voted, None, False
    clear = [
        abs(_number(parts.number, fitting.get(text, ["."])[0]))
        for text, parts in cells.items()
        if len(fitting.get(text, ())) < 2
    ]
    first, sizes = cells[open_cells[0]], [math.log10(number) for number in clear if number]

    def distance(mark: str) -> float:
        """How many powers of ten that reading lies outside the range of the other cells."""
        size = median(math.log10(abs(_number(cells[text].number, mark))) for text in open_cells)
        return max(min(sizes) - size, size - max(sizes), 0) if sizes else 0

    lead = distance(".") - distance(",")
    if "." in first.number and lead >= 1:
        return ",", open_cells[0], False
    # Prices seldom have three decimals, while weights and volumes often do.
    is_in_doubt = (
        (unit.is_money and unit.dimension not in ENGLISH_MONEY) or lead > 0
        if "." in first.number
        else unit.dimension in ("mass", "volume") and unit.size in (1, 1000) and lead > 1
    )
    return voted, open_cells[0], is_in_doubt and not votes


def _read_odd(text: str, unit: Unit, mark: str) -> float | None:
    """The number of a cell that lacks the unit, has another one of the same dimension, or adds a word like "from"."""
    if text.lower() == "free":
        return 0
    bare = QUALIFIERS.sub("", QUALIFIERS.sub("", text))
    if not (parts := _parts(LEADING_MINUS.sub(r"\1-", bare))):
        return None
    marks, own = _marks_that_fit(parts.number), unit_of(parts.before, parts.after)
    number = _number(parts.number, mark if mark in marks else marks[0])
    if own == Unit("") and (unit.is_measure or unit.size == 1):
        return number
    is_comparable = own.dimension == unit.dimension or not own.dimension or (own.is_money and not unit.dimension)
    return round(number * own.size / unit.size, 9) if is_comparable else None
