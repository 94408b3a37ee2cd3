"""A template: a dialogue with slots, and the goal query whose result rows fill them."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Literal, TypedDict

import polars as pl

from ke_core.base import storage
from ke_core.base.dialogue import Turn
from ke_core.base.storage import MESSAGES
from ke_core.kb.table import TABLE
from ke_core.templates.slots import slots_in_turns

FACTS = pl.List(pl.Struct({"name": pl.String, "column": pl.String, "value": pl.String}))


class FactSlots(TypedDict):
    """A fact that the replies state: the slots of a row's name and of its value in a column."""

    name: str
    column: str
    value: str


class Bound(TypedDict):
    slot: str
    value: str


@dataclass(frozen=True)
class Template:
    template_id: str
    kind: Literal["example", "variant", "opposite", "absent", "written", "drill", "search", "empty", "unknown"]
    """An `opposite` is an example's search with the other outcome, and an `absent` is a search for a made-up value."""
    messages: list[Turn]
    query: str
    facts: list[FactSlots]
    source_id: str | None = None
    binding: list[Bound] = field(default_factory=list)
    """What filled the slots in the source dialogue."""
    name_slots: list[str] = field(default_factory=list)
    """The slots that name rows."""
    variant_of: str | None = None
    ordered_search: list[str] = field(default_factory=list)
    """The slots of its one search, if the examples always offer results in one order."""
    fixed_turns: list[int] = field(default_factory=list)
    """Replies that say more than their slots show, and so fit no other dialogue."""
    table: str = TABLE
    """The table that it teaches, and whose budget it shares."""
    made_up_slot: str | None = None
    """The slot whose results are replaced by values that its column does not hold."""
    role: str | None = None
    """For a graph's built-in wordings, the role whose sheet their query reads."""
    is_ranked: bool = False
    """Its query reads a column as numbers, and so fails on a stray word there."""

    @property
    def opening(self) -> list[Turn]:
        """The turns before the first reply."""
        return list(takewhile(lambda turn: turn["role"] != "assistant", self.messages))

    @property
    def requests(self) -> list[Turn]:
        return [turn for turn in self.messages if turn["role"] != "assistant"]

    @property
    def name_asked_about(self) -> str | None:
        """Its slot, if the opening gives a row's name and no other value."""
        used = slots_in_turns(self.opening)
        return used.pop() if len(used) == 1 and used <= set(self.name_slots) else None


SCHEMA = pl.Schema(
    {
        "template_id": pl.String(),
        "kind": pl.String(),
        "messages": MESSAGES,
        "query": pl.String(),
        "facts": FACTS,
        "source_id": pl.String(),
        "binding": pl.List(pl.Struct({"slot": pl.String(), "value": pl.String()})),
        "name_slots": pl.List(pl.String),
        "variant_of": pl.String(),
        "ordered_search": pl.List(pl.String),
        "fixed_turns": pl.List(pl.Int64),
        "table": pl.String(),
        "made_up_slot": pl.String(),
        "role": pl.String(),
        "is_ranked": pl.Boolean(),
    }
)


def some_of(examples: Sequence[Template], count: int | None) -> list[Template]:
    """So many of each table's, in their order. A larger count keeps all that a smaller one does."""
    by_table = defaultdict(list)
    for example in sorted(examples, key=lambda template: zlib.crc32(template.template_id.encode())):
        if not example.variant_of:
            by_table[example.table].append(example.template_id)
    kept = {name for names in by_table.values() for name in names[:count]}
    return [example for example in examples if (example.variant_of or example.template_id) in kept]


def write_templates(templates: Sequence[Template], path: Path) -> None:
    storage.write_parquet(pl.DataFrame(map(asdict, templates), schema=SCHEMA), path)


def read_templates(path: Path) -> list[Template]:
    rows = storage.read_parquet(path)
    if "is_ranked" not in rows:  # Format 1.
        rows = rows.with_columns(is_ranked=pl.col("query").str.contains("CAST(", literal=True))
    return [Template(**row) for row in rows.iter_rows(named=True)]
