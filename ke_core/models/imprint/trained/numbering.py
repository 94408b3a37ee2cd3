"""A KB's names, values and numbers, each with the number that its code spells."""

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from ke_core.base.errors import InputError
from ke_core.kb.ordering import numbers_of
from ke_core.kb.table import LIST_GAP, Table
from ke_core.kb.tables import Tables
from ke_core.models.imprint.english import spellings
from ke_core.models.imprint.english.alphabet import key_of
from ke_core.models.imprint.trained.blueprint import NAME, Blueprint
from ke_core.models.imprint.trained.tokens import NO_CODE, code, one_hot

MAX_ROWS, MAX_COLUMNS, MAX_VALUES = 500_000, 60, 1_000_000
RANGE_BUCKETS, AVOID_BUCKETS = 224, 80
"""Dimensions that all ordered columns share, and that all columns of categories share."""
MIN_BUCKETS, MAX_BUCKETS = 12, 96
SAID_MODULI = (19, 23, 25, 26, 27)
"""A name is marked as said in one place for each. Two names never share all of them."""


def check_size(kb: Tables, blueprint: Blueprint, further_values: int) -> None:
    """Refuse before anything is trained."""
    values = further_values + sum(table.frame[column].n_unique() for table in kb for column in table.spoken_columns)
    values += sum(_count_searchable_rows(table) for table in kb if table.list_columns) // 2
    sizes = {"rows": (kb.sizes()["rows"], MAX_ROWS), "fact columns": (len(blueprint.facts), MAX_COLUMNS)}
    for what, (size, limit) in (sizes | {"distinct names and values": (values, MAX_VALUES)}).items():
        if size > limit:
            raise InputError(
                f"The KB has {size:,} {what}, and at most {limit:,} can be imprinted. See kb.fact_columns."
            )


def _count_searchable_rows(table: Table) -> int:
    """A row is written once for each way to pick a part of each of its lists."""
    parts = [
        pl.col(column).str.count_matches(LIST_GAP, literal=True).fill_null(0).cast(pl.Float64) + 1
        for column in table.list_columns
    ]
    return int(table.frame.select(pl.reduce(lambda left, right: left * right, parts).sum()).item())


@dataclass(frozen=True)
class Scale:
    """An ordered column. A bound rules out whole buckets of its values."""

    values: pl.DataFrame
    """Each `text`, with its `number`, its `bucket`, and its rank as a share from the `lowest` and the `highest`."""
    lowest: np.ndarray
    highest: np.ndarray
    """The places of each bucket's ends among all numbers. The last bucket, of cells without one, meets no bound."""


class Numbering:
    """Its frames have a column c0, c1 and so on for each of the blueprint's."""

    def __init__(self, kb: Tables, blueprint: Blueprint, further_cells: Mapping[int, pl.Series]) -> None:
        self.blueprint, self._kb = blueprint, kb
        self.typed_columns = [place for place, column in enumerate(blueprint.columns) if column.is_typed]
        rows = pl.concat(map(self._in_common_columns, kb), how="diagonal")
        self.typed = {place: distinct(self.parts(rows, place).explode()) for place in self.typed_columns}
        for place, texts in self.typed.items():
            absent = pl.Series(blueprint.columns[place].rules.get("absent_values", []), dtype=pl.String)
            self.typed[place] = distinct(pl.concat([texts, absent]))
        texts = distinct(pl.concat(self.typed.values()))
        self.keys = pl.DataFrame({"text": texts, "key": keys_of(texts)})
        self.own = {place: distinct(self.key(texts)) for place, texts in self.typed.items()}
        """The keys of each column's values. Values that are typed alike are searched alike."""
        self.rows = rows.with_columns(key=self.key(rows[f"c{NAME}"]))
        kinds = {f"c{place}": blueprint.columns[place].kind for place in blueprint.facts}
        # Rows that dialogues bring are only ever searched.
        named = self.rows.head(0) if blueprint.has_own_kbs else self.rows
        by_name = Table(named, "key", dict.fromkeys(kinds, ""), kinds=kinds).by_name  # type: ignore[arg-type]
        names = self.rows.select("key", f"c{NAME}").unique("key", keep="first", maintain_order=True)
        self.by_name = by_name.join(names, "key", maintain_order="left")
        """One row for each name, with the values of all that share it."""
        self.shorts = spellings.short_names(names.head(len(named)).rename({f"c{NAME}": "text"}))
        self.cells = {
            place: distinct(pl.concat([self.rows[f"c{place}"], self.by_name[f"c{place}"]]))
            for place in range(len(blueprint.columns))
        }
        for place, cells in {NAME: self.shorts["several"], **further_cells}.items():
            self.cells[place] = distinct(pl.concat([self.cells[place], cells]))
        orders = {place: self._order(place) for place in blueprint.ordered}
        used = pl.concat([pl.Series(dtype=pl.Float64), *(order["number"] for order in orders.values())])
        numbers = spellings.round_numbers(used)
        self.round_numbers = numbers.with_columns(key=keys_of(numbers["text"]))
        self.numbers = pl.concat([used.alias("number"), self.round_numbers["number"]]).unique().sort()
        self.scales = {place: self._scale(place, order) for place, order in orders.items()}
        self._equals = {place: self._spellings_of_numbers(order) for place, order in orders.items()}
        self.moduli = [len(names)] if len(names) <= sum(SAID_MODULI) else list(SAID_MODULI)
        # Neighbours share no mark, so the rows that one search finds are made neighbours.
        searched = [column for column, kind in kinds.items() if kind in ("category", "yes_no")]
        searched.sort(key=lambda column: named[column].n_unique())
        alike = named.sort("table", *searched, maintain_order=True)["key"]
        self._said_order = distinct(pl.concat([alike, self.own[NAME]]))

    def with_rows(self, table: Table | None) -> Self:
        """With only this table's rows, whose names and values it must know already."""
        rows = pl.concat([self.rows.head(0), *([self._in_common_columns(table)] if table else [])], how="diagonal")
        other = copy(self)
        other.rows = rows.with_columns(key=self.key(rows[f"c{NAME}"]))
        return other

    def key(self, texts: pl.Series) -> pl.Series:
        return looked_up(texts, self.keys["text"], self.keys["key"])

    def parts(self, rows: pl.DataFrame, place: int) -> pl.Series:
        """Each cell as the list of the values that a search finds it by."""
        cells, is_list = rows[f"c{place}"], self.blueprint.columns[place].kind == "list"
        return cells.str.split(LIST_GAP).fill_null([None]) if is_list else cells.reshape((-1, 1)).arr.to_list()

    def first_spelling(self, place: int, keys: pl.Series) -> pl.Series:
        """One key for all that are the same number."""
        equals = self._equals.get(place)
        return keys if equals is None else looked_up(keys, equals["key"], equals["first"]).fill_null(keys)

    def own_code(self, place: int, keys: pl.Series) -> np.ndarray:
        return code(numbered(self.first_spelling(place, keys), self.own[place]), len(self.own[place]))

    def cell_code(self, place: int, cells: pl.Series) -> np.ndarray:
        return code(numbered(cells, self.cells[place]), len(self.cells[place]))

    def number_code(self, numbers: pl.Series) -> np.ndarray:
        return code(numbered(numbers, self.numbers), len(self.numbers))

    def said_marks(self, keys: pl.Series) -> np.ndarray:
        names = numbered(keys, self._said_order).fill_null(NO_CODE).to_numpy()
        return np.hstack([one_hot(np.where(names < 0, names, names % size), size) for size in self.moduli])

    def avoid_buckets(self, place: int, keys: pl.Series) -> np.ndarray:
        """Where values share a bucket, avoiding one avoids the others too. A reply then denies nothing."""
        sharing = sum(column.can_be_avoided for column in self.blueprint.columns)
        size = max(1, min(len(self.own[place]), max(MIN_BUCKETS, AVOID_BUCKETS // sharing)))
        return one_hot((numbered(keys, self.own[place]) % size).fill_null(NO_CODE).to_numpy(), size)

    def _in_common_columns(self, table: Table) -> pl.DataFrame:
        cells = {f"c{place}": self.blueprint.columns[place].name for place in self.blueprint.tables[table.name]}
        return table.frame.select(**{f"c{NAME}": table.name_column}, **cells, table=pl.lit(table.name))

    def _order(self, place: int) -> pl.DataFrame:
        tables = [self._kb[name] for name, places in self.blueprint.tables.items() if place in places]
        orders = [numbers_of(table, self.blueprint.columns[place].name) for table in tables]
        return pl.concat(order for order in orders if order is not None).unique(
            "text", keep="first", maintain_order=True
        )

    def _spellings_of_numbers(self, order: pl.DataFrame) -> pl.DataFrame:
        """Each `key` with the `first` of the column that is the same number, so that "4" finds "$4.00"."""
        cells = order.with_columns(key=self.key(order["text"])).filter(pl.col("place") == pl.col("number"))
        firsts = cells.unique("number", keep="first").select("number", first="key")
        spelt = pl.concat(frame.select("key", "number") for frame in (cells, self.round_numbers))
        return spelt.unique("key", keep="first").join(firsts, "number")

    def _scale(self, place: int, order: pl.DataFrame) -> Scale:
        size = min(MAX_BUCKETS, max(MIN_BUCKETS, RANGE_BUCKETS // len(self.blueprint.ordered)))
        numbers = order["number"].to_numpy()
        cuts = np.unique(numbers)
        if len(cuts) > size and "has_exact_bounds" not in self.blueprint.columns[place].rules:
            edges = np.quantile(cuts, np.linspace(0, 1, size // 2 + 1))
            cuts = np.unique([_roundest(low, high) for low, high in pairwise(edges)])
        # A value that equals a cut has a bucket of its own, since "under" and "at most" differ on it.
        buckets = pl.Series(2 * np.searchsorted(cuts, numbers) + np.isin(numbers, cuts)).rank("dense") - 1
        # The root spreads the best ranks, which bf16 could not otherwise tell apart.
        shares = {
            end: (pl.col("place").rank("dense", descending=end == "highest") - 1).truediv(len(order)).sqrt()
            for end in ("lowest", "highest")
        }
        values = order.with_columns(bucket=buckets, among_all=numbered(order["number"], self.numbers), **shares)
        ends = (
            values.group_by("bucket").agg(low=pl.col("among_all").min(), high=pl.col("among_all").max()).sort("bucket")
        )
        return Scale(values, ends["low"].to_numpy(), ends["high"].to_numpy())


def _roundest(low: float, high: float) -> float:
    """People name round numbers, and a bound that falls on a cut is exact."""
    power = math.ceil(math.log10(max(abs(low), abs(high), 1)))
    steps = (size * 10.0**exponent for exponent in range(power, -3, -1) for size in (1, 0.5))
    return next((cut for step in steps if low < (cut := round(high // step * step, 4))), high)


def keys_of(texts: pl.Series) -> pl.Series:
    return pl.Series("key", [key_of(text) for text in texts], pl.String)


def distinct(texts: pl.Series) -> pl.Series:
    return texts.drop_nulls().unique(maintain_order=True).alias("text")


def looked_up(items: pl.Series, among: pl.Series, results: pl.Series) -> pl.Series:
    table = pl.DataFrame({"item": among, "result": results})
    return items.to_frame("item").join(table, "item", "left", maintain_order="left")["result"]


def numbered(items: pl.Series, among: pl.Series) -> pl.Series:
    return looked_up(items, among, pl.int_range(len(among), dtype=pl.Int32, eager=True))
