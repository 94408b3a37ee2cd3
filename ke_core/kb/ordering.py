"""The order of a column of amounts, dates or times."""

from functools import lru_cache

import polars as pl

from ke_core.kb.amounts import parse_amounts
from ke_core.kb.table import Table

MIDNIGHT = 1e15
"""A time of day is this plus its seconds, so that it never equals an amount."""
DAYS = "%Y-%m-%d|%Y/%m/%d|%d/%m/%Y|%m/%d/%Y|%d.%m.%Y|%d-%m-%Y|%m-%d-%Y|%d %B %Y|%d %b %Y|%B %d, %Y|%b %d, %Y|%d-%b-%Y"
MOMENTS = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S")
TIME = r"(?i)^(?<hour>\d\d?)(?:[:.](?<minute>[0-5]\d))?(?::(?<second>[0-5]\d))? ?(?<half>[ap]m)?$"
SCHEMA = pl.Schema({"text": pl.String(), "place": pl.Float64(), "number": pl.Float64()})


@lru_cache(maxsize=64)
def numbers_of(table: Table, column: str) -> pl.DataFrame | None:
    """For each `text`, its `place` in the order and the `number` that a bound is compared with, which for a date is
    its year. Odd cells that cannot be read are missing. None if most cells have no place, as when dates can be read
    in two ways."""
    kind, cells = table.kind(column), table.frame[column].drop_nulls()
    if kind == "amount":
        amounts = parse_amounts(cells)
        size = 1 if amounts.unit.is_measure else max(1, amounts.unit.size)  # People say 2000 for $2k, but 2 for 2 kg.
        places = [round(number * size, 9) for number in amounts.numbers.values()]
        return pl.DataFrame([list(amounts.numbers), places, places], SCHEMA, orient="col") if places else None
    if kind != "date" or cells.is_empty():
        return None
    texts = cells.unique(maintain_order=True).alias("text")
    order = max(_times(texts), _days(texts), key=len).cast(SCHEMA)
    return order if 2 * len(order) > len(texts) else None


def _times(texts: pl.Series) -> pl.DataFrame:
    parts = texts.str.extract_groups(TIME).struct.unnest().with_columns(texts)
    hour, minute, second = (pl.col(part).cast(pl.Int64, strict=False) for part in ("hour", "minute", "second"))
    half = pl.col("half").str.to_lowercase()
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
    seconds = MIDNIGHT + (hours * 60 + minute.fill_null(0)) * 60 + second.fill_null(0)
    is_time = (hour <= 24) & (minute.is_not_null() | half.is_not_null())
    return parts.filter(is_time).select("text", place=seconds, number=seconds)


def _days(texts: pl.Series) -> pl.DataFrame:
    """The forms that fit most cells decide. A cell that they do not fit is read if all forms that do fit it agree."""
    readings = [texts.str.to_datetime(form, strict=False).alias(form) for form in (*DAYS.split("|"), *MOMENTS)]
    most = max(dates.count() for dates in readings)
    usual = pl.DataFrame([dates for dates in readings if dates.count() == most])
    if not all(dates.equals(usual.to_series()) for dates in usual):
        return SCHEMA.to_frame()
    others = pl.DataFrame(readings)
    earliest, latest = pl.min_horizontal(pl.all()), pl.max_horizontal(pl.all())
    agreed = others.select(pl.when(earliest == latest).then(earliest)).to_series()
    dates = usual.to_series().fill_null(agreed)
    return pl.DataFrame({"text": texts, "place": dates.dt.epoch("s"), "number": dates.dt.year()}).drop_nulls()
