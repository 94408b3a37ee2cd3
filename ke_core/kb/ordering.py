"""The order of a column of amounts, dates or times."""

import polars as pl
import regex

from ke_core.base.errors import InputError
from ke_core.kb.amounts import parse_amounts
from ke_core.kb.table import Table

MIDNIGHT = 1e15
"""A time of day is this plus its seconds, so that it never equals an amount."""
DAYS = "%Y-%m-%d|%Y/%m/%d|%d/%m/%Y|%m/%d/%Y|%d.%m.%Y|%d-%m-%Y|%m-%d-%Y|%d %B %Y|%d %b %Y|%B %d, %Y|%b %d, %Y|%d-%b-%Y"
MOMENTS = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S")
MULTIPLES = {"k": 1e3, "m": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}
MULTIPLE = regex.compile(rf"(?i)(?:\p{{Sc}} |(?!m$))({'|'.join(MULTIPLES)})")
"""A bare "m" is metres."""
TIMES = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M%p")


def numbers_of(table: Table, column: str) -> pl.DataFrame | None:
    """For each `text`, its `place` in the order and the `number` that a bound is compared with, which for a date is
    its year. None if the column has no order, or if its dates can be read in two ways."""
    kind, texts = table.kind(column), table.values(column).alias("text")
    if kind == "amount":
        try:
            amounts = parse_amounts(column, texts.filter(texts.str.contains(r"\d")))
        except InputError:
            return None
        size = MULTIPLES[found[1].lower()] if (found := MULTIPLE.fullmatch(amounts.unit)) else 1
        numbers = {text: round(number * size, 9) for text, number in amounts.numbers.items()}
        numbers |= dict.fromkeys(texts.filter(texts.str.to_lowercase() == "free"), 0)
        frame = pl.DataFrame(
            {"text": list(numbers), "place": list(numbers.values())}, {"text": pl.String, "place": pl.Float64}
        )
        return frame.with_columns(number="place") if len(frame) else None
    if kind != "date" or texts.is_empty():
        return None
    for form in TIMES:
        if not (times := texts.str.replace("^24:", "23:").str.to_time(form, strict=False)).has_nulls():
            hours = times.dt.hour().cast(pl.Float64) + texts.str.starts_with("24:").cast(pl.Float64)
            seconds = MIDNIGHT + (hours * 60 + times.dt.minute()) * 60 + times.dt.second()
            return pl.DataFrame({"text": texts, "place": seconds, "number": seconds})
    readings = [texts.str.to_datetime(form, strict=False) for form in (*DAYS.split("|"), *MOMENTS)]
    whole = [dates for dates in readings if not dates.has_nulls()]
    if not whole or not all(dates.equals(whole[0]) for dates in whole):
        return None
    return pl.DataFrame({"text": texts, "place": whole[0].dt.epoch("s"), "number": whole[0].dt.year()}).cast(
        {"place": pl.Float64, "number": pl.Float64}
    )
