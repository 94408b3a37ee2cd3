"""Limits on users' files. They lie well above real use, and keep a wrong file from filling the memory."""

from ke_core.errors import InputError

LIMITS = {
    "bytes": 250_000_000,
    "unpacked bytes": 500_000_000,
    "rows": 2_000_000,
    "tables": 200,
    "columns": 1_000,
    "lines": 2_000_000,
    "messages": 500,
    "characters": 20_000,
}


def check_limit(count: int, unit: str, place: object) -> None:
    if count > LIMITS[unit]:
        raise InputError(f"{place}: more than the limit of {LIMITS[unit]:,} {unit}.")
