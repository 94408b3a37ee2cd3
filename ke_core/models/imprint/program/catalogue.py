"""A KB's tables as the one table that queries are about."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import polars as pl

from ke_core.base.english import PLAIN_PRICE, PRICE
from ke_core.base.errors import InputError
from ke_core.base.settings import ColumnKind
from ke_core.kb.ordering import numbers_of
from ke_core.kb.table import LIST_GAP, Table
from ke_core.kb.tables import Tables, links_of

NAME, KEY, TABLE = "_name", "_key", "_table"
"""The columns of a row's name, of that name as it is typed, and of its table. No identifier begins so."""
MAX_ROWS, MAX_COLUMNS, MAX_DISTINCT, MAX_QUESTIONS = 500_000, 60, 1_000_000, 500


class Case(Enum):
    """What a sentence about a cell depends on."""

    YES = auto()
    NO = auto()
    ONE = auto()
    PLAIN = auto()
    ODD = auto()
    """Neither a yes nor a no, or no number, where the column has those."""
    EMPTY = auto()


@dataclass(frozen=True, eq=False)
class Column:
    """Tables that have a column of the same name, label and kind share it. So they do their price, by any label."""

    name: str
    label: str
    kind: ColumnKind
    tables: tuple[str, ...]
    unit: str = ""
    link: str | None = None
    """The table whose rows its values name."""
    order: pl.DataFrame | None = None
    """As `numbers_of` gives it."""
    phrase: str = ""
    """What a cell says of its row, such as "sleeps {}"."""
    aliases: tuple[str, ...] = ()
    """What its tables call it, where they differ."""

    @property
    def names(self) -> tuple[str, ...]:
        """By which the owner may refer to it."""
        return self.name, self.label, *self.aliases

    @property
    def is_ordered(self) -> bool:
        return self.order is not None

    @property
    def has_values(self) -> bool:
        """Whether each cell is one value that a request may want or avoid."""
        return not self.is_ordered and self.kind not in ("list", "text")

    @property
    def is_typed(self) -> bool:
        """Whether a request names its values or their parts. A yes or a no is asked for by the column's words."""
        return (self.has_values and self.kind != "yes_no") or self.kind == "list"

    def case_of(self, cell: str | None) -> Case:
        if cell is None:
            return Case.EMPTY
        if self.kind == "yes_no":
            return {"yes": Case.YES, "no": Case.NO}.get(cell, Case.ODD)
        if self.order is not None and cell not in self.order["text"]:
            return Case.ODD
        return Case.ONE if self.is_ordered and cell == "1" else Case.PLAIN


class Catalogue:
    def __init__(
        self, kb: Tables, key_of: Callable[[str], str], kind_label: str, phrased: Callable[[list[Column]], list[Column]]
    ) -> None:
        """Names with the same `key_of` are one. Of several tables, a column with `kind_label` tells the rows apart."""
        self.tables = [table for table in kb if not table.is_faq]
        self.faq: list[tuple[str, str]] = [
            (question, answer) for table in kb if table.is_faq for question, _, answer in table.facts.iter_rows()
        ]
        columns, self.sources = _common_columns(self.tables, kb)
        self.columns = phrased(columns)
        frames = [
            table.frame.select(
                pl.col(table.name_column).alias(NAME),
                pl.lit(table.name.replace("_", " ")).alias(TABLE),
                **{name: own for (owner, own), name in self.sources.items() if owner == table.name},
            )
            for table in self.tables
        ]
        rows = pl.concat([pl.DataFrame(schema=dict.fromkeys([NAME, TABLE], pl.String)), *frames], how="diagonal")
        self._check_size(rows)
        if len(self.tables) > 1:
            self.columns.append(Column(TABLE, kind_label, "category", ()))
        rows = rows.with_columns(_in_one_spelling(rows[one.name], one, key_of) for one in self.columns if one.is_typed)
        keys = pl.Series(KEY, [key_of(name) for name in rows[NAME]], pl.String)
        rows = rows.with_columns(keys).with_row_index("_row").sort(pl.col("_row").min().over(KEY), "_row")
        self.places = rows["_row"]
        """Of the rows, in the tables one after another."""
        self.rows = rows.drop("_row")
        """In the tables' order, with the rows of one name together."""

    def __getitem__(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    @property
    def facts(self) -> list[Column]:
        return [column for column in self.columns if column.name != TABLE]

    @cached_property
    def by_name(self) -> pl.DataFrame:
        """One row for each name. Where rows share one, a cell gives the values of them all."""
        kinds = {column.name: column.kind for column in self.facts}
        merged = Table(self.rows, KEY, dict.fromkeys(kinds, ""), kinds=kinds).by_name
        firsts = self.rows.select(KEY, NAME, TABLE).unique(KEY, keep="first", maintain_order=True)
        return firsts.join(merged, KEY, maintain_order="left")

    @property
    def worded(self) -> pl.DataFrame:
        """The cells whose words a request may look for."""
        return self.rows.select(NAME, *(one.name for one in self.facts if one.kind in ("category", "list", "text")))

    def described(self, most: int) -> list[Column]:
        firsts = {self.sources[table.name, name] for table in self.tables for name in table.fact_columns[:most]}
        return [column for column in self.facts if column.name in firsts]

    @cached_property
    def telling(self) -> list[Column]:
        """Rows that are alike have the same value in these."""
        sizes = {
            one: self.rows[one.name].drop_nulls().n_unique()
            for one in self.facts
            if one.is_typed and one.kind == "category"
        }
        return [column for column, size in sizes.items() if 1 < size <= len(self.rows) / 2][:1]

    def links_to(self, column: Column, title: str) -> list[Column]:
        """Where the table of this title lacks the column, its own columns that name a row which has it."""
        table = title.replace(" ", "_")
        links = (one for one in self.facts if table in one.tables and one.link in column.tables)
        return [] if table in column.tables else list(links)[:1]

    def values(self, column: Column) -> pl.Series:
        """Its distinct values or parts, with the commonest first."""
        cells = self.rows[column.name].drop_nulls()
        cells = cells.str.split(LIST_GAP).explode().drop_nulls() if column.kind == "list" else cells
        uses = cells.to_frame("value").group_by("value", maintain_order=True).len()
        return uses.sort("len", descending=True, maintain_order=True)["value"]

    def measures(self, column: Column) -> pl.DataFrame:
        """The `place` and the `number` of each row's cell, or nulls."""
        assert column.order is not None
        return self.rows.select(text=column.name).join(column.order, "text", "left", maintain_order="left")

    def has_gaps(self, column: Column) -> bool:
        """Whether a row of its tables can meet no condition on it, for lack of a cell or of a number."""
        is_own = self.rows[TABLE].is_in([table.replace("_", " ") for table in column.tables])
        cells = self.measures(column)["place"] if column.is_ordered else self.rows[column.name]
        return cells.filter(is_own).has_nulls()

    def _check_size(self, rows: pl.DataFrame) -> None:
        sizes = {
            "rows": (len(rows), MAX_ROWS),
            "fact columns": (len(self.columns), MAX_COLUMNS),
            "distinct names and values": (sum(cells.n_unique() for cells in rows), MAX_DISTINCT),
            "questions in its FAQ": (len(self.faq), MAX_QUESTIONS),
        }
        refuse_past_limits(sizes)


def refuse_past_limits(sizes: dict[str, tuple[int, int]]) -> None:
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(
                f"The KB has {size:,} {what}, and at most {limit:,} can be imprinted. See kb.fact_columns."
            )


def _in_one_spelling(cells: pl.Series, column: Column, key_of: Callable[[str], str]) -> pl.Series:
    """Values that are typed alike are one, or a search for it would miss the rows of the other."""
    values = (
        (cells.str.split(LIST_GAP).explode() if column.kind == "list" else cells)
        .drop_nulls()
        .unique(maintain_order=True)
    )
    firsts: dict[str, str] = {}
    others = {text: first for text in values if (first := firsts.setdefault(key_of(text), text)) != text}
    if column.kind == "list" and others:
        return (
            cells.str.split(LIST_GAP)
            .list.eval(pl.element().replace(others))
            .list.unique(maintain_order=True)
            .list.join(LIST_GAP)
        )
    return cells.replace(others) if others else cells


def _common_columns(tables: list[Table], kb: Tables) -> tuple[list[Column], dict[tuple[str, str], str]]:
    """Return the columns, and the name among them of each table's own."""
    owners: dict[tuple[tuple[str, ...], ColumnKind, str, str | None, bool], list[tuple[Table, str]]] = {}
    for table in tables:
        links = {column: other.name for column, other in links_of(table, kb)}
        prices = [name for name, label in table.labels.items() if PLAIN_PRICE.fullmatch(label)]
        for name, label in table.labels.items():
            is_ordered = numbers_of(table, name) is not None
            # "The cheapest" and "under $10" must mean the same column, whichever table is asked for.
            called = (PRICE,) if is_ordered and prices == [name] else (name, label)
            traits = called, table.kind(name), table.units.get(name, ""), links.get(name), is_ordered
            owners.setdefault(traits, []).append((table, name))
    columns, sources = [], dict[tuple[str, str], str]()
    for (_, kind, unit, link, is_ordered), sharing in owners.items():
        (first, own), labels = sharing[0], list(dict.fromkeys(table.label(own) for table, own in sharing))
        name = own if own not in sources.values() else f"{first.name}.{own}"
        orders = [order for table, own in sharing if (order := numbers_of(table, own)) is not None]
        order = pl.concat(orders).unique("text", keep="first", maintain_order=True) if is_ordered else None
        column = Column(name, labels[0], kind, tuple(table.name for table, _ in sharing), unit, link, order)
        aliases = (*labels, *(own for _, own in sharing))
        columns.append(replace(column, label=PRICE, aliases=aliases) if labels[1:] else column)
        sources |= {(table.name, own): name for table, own in sharing}
    return columns, sources
