"""A table of a KB: text cells, a column that names each row, and the columns that hold facts."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import polars as pl
import regex
from sqlglot import exp

from ke_core.base.english import MAX_LISTED, listed
from ke_core.base.settings import ColumnKind

TABLE = "kb"
"""What goal queries call a KB of one file."""
MAX_WORDS_AMONG_AMOUNTS = 3
YES_NO = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
FAQ_QUESTIONS, FAQ_ANSWERS = ("question", "questions", "faq", "q"), ("answer", "answers", "response", "reply", "a")
LIST_GAP = ", "
PART = "__part"
"""`allergens__part` stands for any one part of the list `allergens`. No identifier has two underscores in a row."""

Row = dict[str, str | None]


class Fact(NamedTuple):
    name: str
    column: str
    value: str


@dataclass(frozen=True, eq=False)
class Table:
    frame: pl.DataFrame
    """Every cell is text or null, and every column's name is an `identifier`."""
    name_column: str
    labels: dict[str, str]
    """The fact columns, each with what people call it."""
    name: str = TABLE
    definition: exp.Select | None = None
    """For a view of other tables, the query that gives its rows."""
    borrowed: dict[str, tuple[str, str]] = field(default_factory=dict)
    """A view's columns from linked tables, each with the column that links it and its own name there."""
    key_columns: list[str] = field(default_factory=list)
    """Where a name has several rows, the columns that people pick one by, such as a date."""
    scales: dict[str, list[str]] = field(default_factory=dict)
    """Columns whose words have an order, with the least first."""
    kinds: dict[str, ColumnKind] = field(default_factory=dict)
    """What each fact column is. A table stored in format 1 has none, and its cells are all plain values."""
    units: dict[str, str] = field(default_factory=dict)
    """The unit of each column of amounts that has one."""
    role: str | None = None
    """For a sheet of a graph, the role whose facts its one column holds."""
    phrasing: str | None = None
    """How that role is spoken of, such as `verb`."""

    def kind(self, column: str) -> ColumnKind:
        return "name" if column == self.name_column else self.kinds.get(column, "category")

    @property
    def is_faq(self) -> bool:
        """Its names are questions, and its one fact is the whole reply."""
        return self.name_column in FAQ_QUESTIONS and any(self.kinds == {column: "text"} for column in FAQ_ANSWERS)

    def label(self, column: str) -> str:
        """What people call a column, or the list that this is a part of. The name column has no label."""
        return self.labels.get(column.removesuffix(PART), "")

    @cached_property
    def list_columns(self) -> list[str]:
        return [column for column in self.labels if self.kind(column) == "list"]

    def values(self, column: str) -> pl.Series:
        """The distinct values of a column, or the distinct parts of a list."""
        cells = self.frame[column.removesuffix(PART)].drop_nulls()
        return (cells.str.split(LIST_GAP).explode() if column.endswith(PART) else cells).unique(maintain_order=True)

    def with_rows(self, rows: list[Row]) -> "Table":
        return replace(self, frame=pl.DataFrame(rows, schema=self.frame.schema))

    def view(self, purpose: str, select: exp.Select, frames: Mapping[str, pl.DataFrame]) -> "Table":
        frame = pl.SQLContext(dict(frames)).execute(select.sql(), eager=True)
        return replace(self, frame=frame, name=f"{self.name}__{purpose}", definition=select)

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        return {self.name: self.frame}

    @property
    def fact_columns(self) -> list[str]:
        return list(self.labels)

    @property
    def spoken_columns(self) -> list[str]:
        return [self.name_column, *self.labels]

    @cached_property
    def identifying_columns(self) -> set[str]:
        """Columns such as a phone number, whose value points at a row instead of a kind of row."""
        cells = (self.frame[column].drop_nulls() for column in self.labels)
        return {self.name_column} | {column.name for column in cells if column.n_unique() > len(column) / 2}

    @cached_property
    def yes_no_columns(self) -> dict[str, dict[bool, str]]:
        """Each with how it spells yes and no."""
        values = {column: self.frame[column].drop_nulls().unique() for column in self.labels}
        return {
            column: {YES_NO[text.lower()]: text for text in texts}
            for column, texts in values.items()
            if len(texts) <= 2 and all(text.lower() in YES_NO for text in texts)
        }

    @cached_property
    def words_among_amounts(self) -> dict[str, list[str]]:
        """Such as "free" among prices."""
        found = {}
        for column in self.labels:
            texts = self.frame[column].drop_nulls().unique(maintain_order=True)
            wordy = texts.filter(~texts.str.contains(r"\d"))
            if 0 < len(wordy) <= min(MAX_WORDS_AMONG_AMOUNTS, len(texts) // 2):
                found[column] = wordy.to_list()
        return found

    def rows_with(self, cells: Mapping[str, str]) -> list[Row]:
        """The rows that have all these values."""
        holders = sorted((self._rows_by_text(column).get(text, {}) for column, text in cells.items()), key=len)
        if not holders:
            return self._rows
        return [row for place, row in holders[0].items() if all(place in other for other in holders[1:])]

    @cached_property
    def _rows(self) -> list[Row]:
        return self.frame.select(self.spoken_columns).to_dicts()

    @cached_property
    def _indexes(self) -> dict[str, dict[str | None, dict[int, Row]]]:
        return {}

    def _rows_by_text(self, column: str) -> dict[str | None, dict[int, Row]]:
        if column not in self._indexes:
            index: dict[str | None, dict[int, Row]] = defaultdict(dict)
            whole = column.removesuffix(PART)
            for place, row in enumerate(self._rows):
                if column in row:
                    index[row[column]][place] = row
                elif whole in self.list_columns and (text := row[whole]):
                    for part in text.split(LIST_GAP):
                        index[part][place] = row
            self._indexes[column] = index
        return self._indexes[column]

    @cached_property
    def shared_names(self) -> set[str]:
        """The names of several rows, where no key tells those apart."""
        names = self.frame[self.name_column]
        return set() if self.key_columns else set(names.filter(names.is_duplicated()))

    @cached_property
    def by_name(self) -> pl.DataFrame:
        """One row for each name. Where namesakes differ, the cell gives all their values: "5 (Leeds) and 3 (York)"."""
        frame = self.frame.select(self.spoken_columns)
        if not self.shared_names:
            return frame
        is_shared = pl.col(self.name_column).is_duplicated()
        groups = frame.filter(is_shared).group_by(self.name_column, maintain_order=True).all()
        merged = pl.DataFrame([self._merged(group) for group in groups.iter_rows(named=True)], schema=frame.schema)
        return pl.concat([frame.filter(~is_shared), merged])

    def _merged(self, group: dict[str, list[str | None]]) -> dict[str, object]:
        telling = [column for column in self.labels if all(group[column]) and _are_distinct(group[column])]
        # One stray word makes a column of prices a category too.
        telling.sort(key=lambda column: any(map(str.isdigit, str(group[column]))))
        key = min(telling, key=lambda column: self.kind(column) != "category", default=None)
        merged: dict[str, object] = dict(group)
        for column in self.labels:
            values = list(dict.fromkeys(filter(None, group[column])))
            if key not in (None, column) and len(set(group[column])) > 1:
                owners: dict[str, list[str]] = defaultdict(list)
                for value, owner in zip(group[column], group[str(key)], strict=True):
                    owners[value or ""].append(str(owner))
                values = [f"{value} ({listed(owners[value])})" for value in values[: MAX_LISTED + 1]]
            merged[column] = listed(values) if values else None
        return merged

    @cached_property
    def facts(self) -> pl.DataFrame:
        """The name, column and value of each filled cell, row by row."""
        return self._cells.drop_nulls().unique(maintain_order=True)

    @property
    def gaps(self) -> pl.DataFrame:
        """The name and column of each cell that is not on record."""
        return self._cells.filter(pl.col("value").is_null()).drop("value")

    @property
    def _cells(self) -> pl.DataFrame:
        rows = self.by_name.with_row_index("_row")
        by_column = (
            rows.select("_row", name=self.name_column, column=pl.lit(self.role or column), value=column)
            for column in self.labels
        )
        return pl.concat(by_column).sort("_row", maintain_order=True).drop("_row")


def _are_distinct(cells: list[str | None]) -> bool:
    return len(set(cells)) == len(cells)


def identifier(header: str) -> str:
    """A header as queries and slots spell it: "Unit Price" and "unitPrice" are both unit_price."""
    spaced = regex.sub(r"(?<=\p{Ll})(?=\p{Lu})", " ", header)
    return "_".join(regex.findall(r"[\p{L}\p{M}\p{N}]+", spaced.lower().replace("%", " percent"))) or "index"
