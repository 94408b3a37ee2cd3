"""A column of amounts in one unit, such as "10 miles" or "4,50 €", which compare by their numbers."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import polars as pl
import regex
from sqlglot import exp

from ke_core.base.errors import InputError
from ke_core.kb.table import Table

logger = logging.getLogger(__name__)

AMOUNT = regex.compile(r"([^\d−-]*[^\d.,−-]|)((?:(?<!\p{L})-)?[0-9.,]*[0-9])([^\d.,]\D*|)")
PLURAL_AND_SPACES = regex.compile(r"(?<=\p{L}{2})e?s?$|\s")
NOTATIONS = {
    ".": regex.compile(r"-?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d+)?"),
    ",": regex.compile(r"-?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d+)?"),
}
SORTS_AS_TEXT = r"^(\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?|\d\d:\d\d(:\d\d)?)$"


@dataclass(frozen=True)
class Amounts:
    replacements: list[tuple[str, str]]
    """What turns a cell into a plain number, in order."""
    numbers: dict[str, float]
    """For each cell, its number."""
    unit: str = ""
    is_ambiguous: bool = False
    """Either decimal mark would fit, and the point was chosen."""

    @property
    def spellings(self) -> dict[float, str]:
        """For each number, the first cell that has it."""
        return {number: text for text, number in reversed(self.numbers.items())}

    def as_number(self, text: exp.Expr) -> exp.Expr:
        for old, new in self.replacements:
            text = exp.func("REPLACE", text, exp.Literal.string(old), exp.Literal.string(new))
        return exp.cast(text, "DOUBLE")


def sorts_as_text(cells: pl.Series) -> bool:
    """Words, ISO dates and 24-hour times do. "10 miles" would come before "2 miles"."""
    filled = cells.drop_nulls()
    return filled.str.contains(r"\d").sum() <= len(filled) / 2 or filled.str.contains(SORTS_AS_TEXT).all()


@lru_cache(maxsize=32)
def read_amounts(kb: Table, column: str) -> Amounts:
    if scale := ["no", "yes"] if kb.kind(column) == "yes_no" else kb.scales.get(column):
        longest_first = sorted(scale, key=len, reverse=True)
        places = {text: place for place, text in enumerate(scale)}
        return Amounts([(text, str(places[text])) for text in longest_first], dict(places))
    amounts = parse_amounts(column, kb.values(column))
    if amounts.is_ambiguous:
        marked = next(text for text in amounts.numbers if regex.search(r"[.,]\d", text))
        logger.warning("%s: %r is read as in English, with a point as the decimal mark.", column, marked)
    return amounts


def parse_amounts(column: str, texts: Iterable[str]) -> Amounts:
    numbers, affixes = {}, set()
    units: dict[tuple[str, str], str] = {}
    for text in texts:
        if not (match := AMOUNT.fullmatch(text)):
            raise InputError(f"{column} is used as a number, but {text!r} is not one number with a unit.")
        before, numbers[text], after = match.groups()
        units.setdefault((before.strip(), PLURAL_AND_SPACES.sub("", after)), text)
        affixes |= {before, after}
    if len(units) > 1:
        first, other, *_ = units.values()
        raise InputError(f"{column} is used as a number, but {first!r} and {other!r} differ in their unit.")
    points = _decimal_marks(column, list(numbers.values()))
    marks = [(",", "")] if points[0] == "." else [(".", ""), (",", ".")]
    plain = str.maketrans(dict(marks))
    return Amounts(
        [(affix, "") for affix in sorted(affixes - {""}, key=lambda affix: (-len(affix), affix))] + marks,
        {text: float(number.translate(plain)) for text, number in numbers.items()},
        unit=" ".join(regex.sub(r"-?[0-9.,]*[0-9]", " ", next(iter(units.values()), "")).split()),
        is_ambiguous=len(points) > 1 and any("." in number or "," in number for number in numbers.values()),
    )


def _decimal_marks(column: str, numbers: list[str]) -> list[str]:
    misfits = {
        mark: next((number for number in numbers if not notation.fullmatch(number)), None)
        for mark, notation in NOTATIONS.items()
    }
    fitting = [mark for mark, misfit in misfits.items() if misfit is None]
    if not fitting:
        examples = " and ".join(map(repr, dict.fromkeys(misfits.values())))
        raise InputError(f"{column} is used as a number, but neither decimal mark fits {examples}.")
    return fitting
