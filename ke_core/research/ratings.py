"""Filled sheets, read back into means, agreement and significance."""

import logging
import re
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.mentions import words
from ke_core.kb.files import READERS, read_grid
from ke_core.metrics.score import bootstrap, flatten
from ke_core.research.sheets import BLANKS, HANDED_OUT, KEY

logger = logging.getLogger(__name__)

PERMUTATIONS = 10_000
WHOLE_NUMBER = re.compile(r"(\d{1,9})(?:[.,]0+)?")
SCHEMA = dict.fromkeys(["item", "part", "whole"], pl.Int64)
"""Both scores are a sum of parts over a sum of wholes: ratings over their number, or right entities over all."""


def read_ratings(folder: Path) -> dict[str, float]:
    if not (folder / KEY).is_file():
        raise InputError(f"{folder}: it has no {KEY}. Name the folder that ke sheets wrote.")
    key = storage.read_parquet(folder / KEY).cast({"item": pl.Int64})
    results: dict[str, float] = {}
    for path in (folder / HANDED_OUT).glob("[!.~]*"):
        if not _kinds_of(path):
            logger.warning(
                "%s is not read. A sheet is xlsx, CSV or TSV, with %s in its name.", path, " or ".join(BLANKS)
            )
    for kind in BLANKS:
        sheets = _filled_sheets(folder / HANDED_OUT, kind, dict(key.select("item", "reply").iter_rows()))
        if sheets:
            rated = pl.concat(sheets).join(key, "item").sort("item")
            results |= {f"{kind}_raters": len(sheets), f"{kind}_ratings": len(rated)} | _compare(kind, rated)
            results |= agreement(rated) if kind == "humanness" else {}
    if not results:
        raise InputError(f"{folder / HANDED_OUT}: no sheet holds a rating yet. Save filled ones here, by their names.")
    return results


def _filled_sheets(folder: Path, kind: str, replies: dict[int, str]) -> list[pl.DataFrame]:
    filled: dict[str, list[tuple[int, int, int]]] = {}
    for path in sorted(folder.glob("*")):
        if kind in _kinds_of(path) and (rows := sorted(_marks(path, kind, replies))):
            if path.stem in filled:
                raise InputError(f"{path}: another {path.stem} holds ratings too. Keep one file for each rater.")
            if rows in filled.values():
                logger.warning("%s has just the ratings of another sheet. If it is a copy, remove it.", path)
            filled[path.stem] = rows
    return [pl.DataFrame(rows, SCHEMA, orient="row") for rows in filled.values()]


def _kinds_of(path: Path) -> list[str]:
    """A spreadsheet keeps a lock file, such as ~$humanness-1.xlsx, beside one that is open."""
    is_readable = path.suffix.lower() in READERS and not path.name.startswith((".", "~"))
    return [kind for kind in BLANKS if is_readable and kind in path.name.lower()]


def _marks(path: Path, kind: str, replies: dict[int, str]) -> Iterator[tuple[int, int, int]]:
    grid, needed = iter(read_grid(path, with_hidden_cells=True)), ["item", "reply", *BLANKS[kind]]
    headers = ([(cell or "").lower() for cell in cells] for _, cells in grid)
    if not (header := next((cells for cells in headers if set(needed) <= set(cells)), None)):
        raise InputError(f"{path}: expected the columns {', '.join(needed)} in its first tab.")
    waiting = dict(replies)
    for line, cells in grid:
        row, place = dict(zip(header, cells, strict=False)), f"{path}, {line}"
        if not any(row.get(column) for column in BLANKS[kind]):
            continue
        item = _number(row, "item", 1, len(replies), place)
        if item not in waiting:
            raise InputError(f"{place}: item {item} is rated twice.")
        if _letters(row.get("reply")) != _letters(waiting.pop(item)):
            raise InputError(f"{place}: item {item} has another reply in the key. Is the sheet from another export?")
        first, *more = (_number(row, column, *limits, place) for column, limits in BLANKS[kind].items())
        if more and more[0] > first:
            raise InputError(f"{place}: {more[0]} correct entities, of only {first}.")
        yield (item, more[0], first) if more else (item, first, 1)


def _letters(text: str | None) -> str:
    """What survives saving in any encoding. The reader takes "n/a" and "null" for empty cells."""
    letters = "".join(word for word in words(text or "") if word.isascii() and word.isalpha())
    return "" if letters in ("na", "null") else letters


def _number(row: dict[str, str | None], column: str, least: int, most: int, place: str) -> int:
    typed = row.get(column) or ""
    if not ((match := WHOLE_NUMBER.fullmatch(typed)) and least <= int(match[1]) <= most):
        raise InputError(f"{place}: {column} is {typed!r}, and must be a whole number from {least} to {most}.")
    return int(match[1])


def _compare(kind: str, rated: pl.DataFrame) -> dict[str, float]:
    scale = 100 if kind == "correctness" else 1
    results: dict[str, float] = {}
    by_turn = rated.group_by("system", "turn").agg(pl.col("part", "whole").sum()).sort("system", "turn")
    systems = {
        name: system_rows
        for (name,), system_rows in by_turn.group_by("system", maintain_order=True)
        if system_rows["whole"].sum()
    }
    for name, system_rows in systems.items():
        counts = system_rows.filter(pl.col("whole") > 0).select("part", "whole").rows()
        results |= flatten([bootstrap(f"{kind}.{name}", counts, "", lambda sums: scale * sums[0] / sums[1])])
    for first, second in combinations(systems, 2):
        pairs = systems[first].join(systems[second], "turn", maintain_order="left")
        both = pairs.select("part", "whole", "part_right", "whole_right").to_numpy()
        results[f"{kind}_p.{first}.{second}"] = paired_p(both[:, :2], both[:, 2:])
    return results


def paired_p(first: np.ndarray, second: np.ndarray) -> float:
    """Two-sided: how often swapping the systems' parts and wholes at random turns gives as large a difference."""
    swaps = np.random.default_rng(0).integers(2, size=(PERMUTATIONS + 1, len(first)), dtype=np.int8)
    swaps[0] = 0
    moved = swaps @ (second - first)
    ours, theirs = (sums[:, 0] / np.maximum(sums[:, 1], 1) for sums in (first.sum(0) + moved, second.sum(0) - moved))
    differences = np.abs(ours - theirs)
    return round(float((differences >= differences[0] - 1e-12).mean()), 4)


def agreement(rated: pl.DataFrame) -> dict[str, float]:
    """Over the items that several people rated: Krippendorff's alpha for intervals, and their mean deviation."""
    shared, rating = rated.filter(pl.len().over("item") > 1), pl.col("part")
    if shared.is_empty():
        return {}
    items = shared.group_by("item").agg(variance=rating.var(), size=pl.len())
    within, overall = (items["variance"] * items["size"]).sum() / len(shared), shared.select(rating.var()).item()
    deviation = {"humanness_deviation": round(items.select(pl.col("variance").sqrt().mean()).item(), 3)}
    return deviation | ({"humanness_alpha": round(1 - within / overall, 3)} if overall else {})
