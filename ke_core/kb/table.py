"""A table of a KB: text cells, a column that names each row, and the columns that hold facts."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl
import regex
from sqlglot import exp

from ke_core.errors import InputError
from ke_core.recipes import KBSettings

logger = logging.getLogger(__name__)

TABLE = "kb"
"""What goal queries call a KB of one file."""
NAME_HEADERS = ("name", "title")
NOT_ASKED = regex.compile(r"(.*_)?(id|uuid|guid|lat|latitude|lon|lng|longitude)|index|unnamed_\d+")
SUM_ROW = regex.compile(r"(?i)(grand |sub)?(totals?|sum):?")
OF_A_PERSON = ("contact", "first", "last", "manager", "owner")
MAX_WORDS_AMONG_AMOUNTS = 3
YES_NO = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
COORDINATES = r"^-?\d+\.\d{3,}, ?-?\d+\.\d{3,}$"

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
        candidates = min((self._rows_by_cell.get(cell, []) for cell in cells.items()), key=len, default=self._rows)
        return [row for row in candidates if cells.items() <= row.items()]

    @cached_property
    def _rows(self) -> list[Row]:
        return self.frame.select(self.spoken_columns).to_dicts()

    @cached_property
    def _rows_by_cell(self) -> dict[tuple[str, str | None], list[Row]]:
        index = defaultdict(list)
        for row in self._rows:
            for cell in row.items():
                index[cell].append(row)
        return index

    def facts(self) -> list[Fact]:
        rows = self.frame.iter_rows(named=True)
        every = (Fact(row[self.name_column], column, row[column]) for row in rows for column in self.labels)
        return list(dict.fromkeys(fact for fact in every if fact.value is not None))


def identifier(header: str) -> str:
    """A header as queries and slots spell it: "Unit Price" and "unitPrice" are both unit_price."""
    spaced = regex.sub(r"(?<=\p{Ll})(?=\p{Lu})", " ", header)
    return "_".join(regex.findall(r"[\p{L}\p{M}\p{N}]+", spaced.lower().replace("%", " percent"))) or "index"


def default_label(header: str) -> str:
    """A header as a sentence has it: "Unit Price" is "unit price", but "pH" and "Weight (kg)" lose nothing."""
    spaced = regex.sub(r"(?<=\p{Ll}{2})(?=\p{Lu}\p{Ll})|_", " ", header).strip(" ?:*")
    return " ".join(word.lower() if word.istitle() or spaced.isupper() else word for word in spaced.split())


def make_table(frame: pl.DataFrame, settings: KBSettings, origin: Path, table_name: str = TABLE) -> Table:
    """Decide which column names the rows and which hold facts."""

    def column(header: str) -> str:
        if identifier(header) not in frame.columns:
            raise InputError(f"{origin}: no column {header!r}. Its columns are {', '.join(frame.columns)}.")
        return identifier(header)

    headers = {identifier(header): header for header in frame.columns}
    frame = frame.rename(identifier).unique(maintain_order=True)
    name = column(settings.name_column) if settings.name_column else guess_name_column(frame, origin)
    if frame[name].has_nulls():
        cells = ", ".join(filter(None, frame.filter(frame[name].is_null()).row(0)))
        raise InputError(f"{origin}: the row that holds {cells!r} has no {name}. Name it or remove it.")
    if settings.fact_columns is None:
        facts = [cells.name for cells in frame if _is_asked_about(cells)]
    else:
        facts = [column(header) for header in settings.fact_columns]
    spoken = {column(header): label for header, label in settings.labels.items()}
    labels = {
        fact: spoken.get(fact, default_label(headers[fact])) for fact in facts if fact != name and frame[fact].count()
    }
    if not labels:
        raise InputError(f"{origin}: no column besides {name!r} holds facts. Add one, or set kb.fact_columns.")
    _warn_of_odd_names(frame[name], origin)
    return Table(frame.with_columns(map(_one_spelling, labels)), name, labels, table_name)


def _one_spelling(column: str) -> pl.Expr:
    """Mentions are found in any case, so queries must not count "Red" and "red" apart. The first spelling stays."""
    return pl.col(column).first().over(pl.col(column).str.to_lowercase())


def _warn_of_odd_names(names: pl.Series, origin: Path) -> None:
    if len(repeated := names.filter(names.is_duplicated())):
        logger.warning(
            "%s: %d rows share names, such as %r. No question tells them apart.", origin, len(repeated), repeated[0]
        )
    if SUM_ROW.fullmatch(names[-1]):
        logger.warning("%s: the last row, %r, is taught like any other. Remove it if it is a sum.", origin, names[-1])


def guess_name_column(frame: pl.DataFrame, origin: Path) -> str:
    for header in NAME_HEADERS:
        if header in frame.columns:
            return header
    distinct_text = [
        cells.name
        for cells in frame
        if cells.n_unique() > 0.8 * len(cells) and cells.str.contains(r"\p{L}").sum() > len(cells) / 2
    ]
    if not distinct_text:
        raise InputError(f"{origin}: no column seems to name the rows. Choose one with --set kb.name_column=HEADER.")
    return min(
        distinct_text,
        key=lambda name: (
            not name.endswith(NAME_HEADERS),
            bool(NOT_ASKED.fullmatch(name)),
            name.startswith(OF_A_PERSON),
        ),
    )


def _is_asked_about(cells: pl.Series) -> bool:
    constant = len(cells) > 1 and cells.n_unique() == 1
    return not (constant or NOT_ASKED.fullmatch(cells.name) or cells.str.contains(COORDINATES).all())
