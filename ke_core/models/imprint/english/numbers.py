"""Numbers as people type them: in words, with multiples, in other units, and as times of day."""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

from ke_core.kb.amounts import AMOUNT
from ke_core.kb.ordering import MIDNIGHT
from ke_core.kb.units import CENTS, CURRENCIES, MEASURES, Unit, unit_of
from ke_core.models.imprint.english.column_words import topic_of
from ke_core.models.imprint.english.thesaurus import inflected
from ke_core.models.imprint.program.catalogue import Column

SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()
ORDINAL_ENDINGS = ["st", "nd", "rd", "th"]
MULTIPLES = {"hundred": 2, "k": 3, "thousand": 3, "grand": 3, "m": 6, "mil": 6, "million": 6, "bn": 9, "billion": 9}
"""Each with its power of ten."""
LAST = 63
"""The place that "the last one" stands for."""
SLANG = {"$": ["buck"], "£": ["quid"]}
SPELT_OUT = {
    "m²": ["square metre", "square meter", "sq m", "sq metre", "metres squared"],
    "ft²": ["square foot", "square feet", "sq ft"],
}
MAX_CONVERTED = 2000
"""Distinct numbers. A column with more is compared only in its own unit."""


class Scale(NamedTuple):
    """A unit in which a column's numbers can be compared."""

    words: list[str]
    size: Fraction
    """Of one of it, in the numbers of the column's order."""
    before: str
    after: str


@cache
def number_words() -> dict[str, Decimal]:
    spelt = dict(enumerate(SMALL))
    spelt |= {
        20 + 10 * n + unit: f"{ten} {SMALL[unit]}" if unit else ten for n, ten in enumerate(TENS) for unit in range(10)
    }
    words = {text: number for number, text in spelt.items()} | {text: n for n, text in enumerate(ORDINALS, start=1)}
    for count, lead in [(1, "a"), *((number, SMALL[number]) for number in range(1, 10))]:
        words |= {f"{lead} hundred": 100 * count, f"{lead} thousand": 1000 * count}
        words |= {f"{lead} hundred{gap}{spelt[n]}": 100 * count + n for n in range(5, 100, 5) for gap in (" ", " and ")}
        words |= {f"{lead} thousand {SMALL[n]} hundred": 1000 * count + 100 * n for n in range(1, 10)}
    slang = {"a million": 10**6, "a grand": 1000, "a dozen": 12, "a couple": 2, "fiver": 5, "tenner": 10, "last": LAST}
    return {text: Decimal(number) for text, number in (words | slang).items()} | {"half": Decimal("0.5")}


def clock_words() -> dict[str, Decimal]:
    """Each time with am or pm, as the number 21.30."""
    words = {"noon": Decimal("12.00"), "midday": Decimal("12.00"), "midnight": Decimal("24.00")}
    for hour, minute in (divmod(minutes, 60) for minutes in range(0, 24 * 60, 5)):
        clocks = [f"{hour % 12 or 12}:{minute:02}", *[str(hour % 12 or 12)] * (minute == 0)]
        texts = (f"{clock} {'ap'[hour >= 12]}m" for clock in clocks)
        words |= dict.fromkeys(texts, Decimal(f"{hour}.{minute:02}"))
    return words


def is_time(column: Column) -> bool:
    return column.order is not None and column.order["number"][0] >= MIDNIGHT


def as_typed(number: float) -> Decimal:
    """A number of a column's order, as a request would give it."""
    if number < MIDNIGHT:
        return Decimal(repr(number))
    minutes, seconds = divmod(int(number - MIDNIGHT), 60)
    return Decimal(f"{minutes // 60}.{minutes % 60:02}{seconds:02}")


@lru_cache(maxsize=256)
def scales_of(column: Column) -> list[Scale]:
    """The column's own unit comes first."""
    assert column.order is not None
    spelt = (parts for text in column.order["text"].head(200) if (parts := AMOUNT.fullmatch(text)))
    own = next((parts for parts in spelt if " ".join(f"{parts[1]} {parts[3]}".split()) == column.unit), None)
    before, after = (own[1], own[3]) if own and column.kind == "amount" else ("", "")
    unit = unit_of(before, after)
    if unit.size > 1 and not unit.is_measure:  # The order holds $2k as 2000.
        unit, after = unit._replace(size=1), ""
    plain = [word for word in f"{before} {after}".split() if not unit.is_measure]
    if not unit.dimension and topic_of(column.label) in ("price", "takings", "pay"):
        plain = [word for sign in ("$", "£", "€") for word in _names_of(sign)]
    words = [form for word in plain for form in inflected(word)] + (_names_of(unit.dimension) if unit.is_money else [])
    scales = [Scale(words, Fraction(1), before, after)]
    for names, size in _others(unit):
        ratio = Fraction(repr(size)) / Fraction(repr(unit.size))
        if ratio == 1:
            scales[0].words.extend(names)
        elif len(column.order) <= MAX_CONVERTED and 1e-4 < ratio < 10_000:
            scales.append(Scale(names, ratio, "", f" {names[0]}"))
    return scales


def _names_of(sign: str) -> list[str]:
    return [
        form for name in [sign, *CURRENCIES.get(sign, "").split(), *SLANG.get(sign, [])] for form in inflected(name)
    ]


def _others(unit: Unit) -> Iterator[tuple[list[str], float]]:
    for names, size in MEASURES.get(unit.dimension, {}).items():
        first, *_ = own = names.split()
        own += SPELT_OUT.get(first, [])
        shown = plural_name if len(plural_name := inflected(first)[-1]) > 3 and first != "min" else first
        yield list(dict.fromkeys([shown, *(form for name in own for form in inflected(name))])), size
    if cents := [name for name, sign in CENTS.items() if sign == unit.dimension]:
        yield [form for name in reversed(cents) for form in reversed(inflected(name)) if form != "pences"], 0.01


def written(number: Decimal, column: Column, scale: Scale) -> str:
    digits = f"{abs(number):,f}" if abs(number) >= 10_000 else f"{abs(number):f}" if number else "0"
    return f"{'-' * (number < 0)}{scale.before}{digits.replace('.', ':') if is_time(column) else digits}{scale.after}"
