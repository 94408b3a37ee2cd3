"""What a model keeps of a corpus's dialogues: the lookups that they make, and their replies. It holds no cell.

A column is known by its number in the compiled program, which counts from 1.
"""

from typing import Literal, NamedTuple

from pydantic import BaseModel

SCRIPT = "script.json"
NAME = 0
"""In place of a column's number."""
NO_TABLE = ""
ONE, SEVERAL, NEARLY, NONE = OUTCOMES = ("one", "several", "nearly", "none")
"""`nearly` is a row that meets all wishes but the one in its table's spared column."""


class Lookup(NamedTuple):
    table: str
    is_by_name: bool = False
    is_a_search: bool = False
    is_for_another: bool = False
    """The rows that have been named are left out."""
    order: int = NAME
    is_descending: bool = False


class Pointer(NamedTuple):
    """The reader points it at the token that a column is compared with, or at none."""

    column: int
    relation: Literal["=", ">=", "<="] = "="


class Blank(NamedTuple):
    source: Literal["first", "second", "wish", "count", "quote"]
    column: int = NAME
    """For a quote, which word."""
    relation: Literal["=", ">=", "<="] = "="

    @property
    def pointer(self) -> Pointer:
        return Pointer(self.column, self.relation)


class Wording(NamedTuple):
    pieces: tuple[str | Blank, ...]
    table: str | None
    """None if it may follow any lookup."""
    outcomes: tuple[str, ...] = OUTCOMES
    order: int = NAME
    """The column by which the lookup must have ranked the rows, if the words say that it did."""

    @property
    def blanks(self) -> set[Blank]:
        return {piece for piece in self.pieces if isinstance(piece, Blank)}

    def may_follow(self, table: str, outcome: str) -> bool:
        return self.table in (None, table) and outcome in self.outcomes


class Script(BaseModel):
    synonyms: dict[str, list[str]] = {}
    absent_values: dict[int, list[str]] = {}
    lookups: list[Lookup] = []
    """The reader chooses one, or else the plan that it would give any table's request."""
    favourites: dict[str, list[str]] = {}
    """For some tables, the names in the order in which their rows are looked through."""
    spared: dict[str, int] = {}
    pointers: list[Pointer] = []
    wordings: list[Wording] = []

    @property
    def quotes(self) -> bool:
        return any(blank.source == "quote" for wording in self.wordings for blank in wording.blanks)
