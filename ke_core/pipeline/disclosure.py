"""What anyone with a model can read, what was left out of it, and which cells to check."""

import shlex
from collections.abc import Mapping
from typing import Any

from ke_core.kb import pictures
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.schema import HOLDS_IDS
from ke_core.kb.table import TABLE

TITLES = {
    "published": "Anyone with the model can read",
    "withdrawn": "Earlier versions and their exports still hold",
    "left_out": "Left out",
    "odd_cells": "To check in the KB",
}
MAX_RELATIONS = 40


def disclosure(read: KB, stored: KB) -> dict[str, str]:
    """Under the keys of `TITLES`, a line for each thing. `read` has the notes, and `stored` is the model's KB."""
    lines = {
        "published": _published(stored, with_all_columns=stored is not read),
        "withdrawn": [note.text for note in read.notes if note.kind == "withdrawn"],
        "left_out": _left_out(read, stored),
        "odd_cells": [note.text for note in read.notes if note.kind == "odd"],
    }
    return {key: "\n".join(lines[key]) for key in TITLES}


def sections(result: Mapping[str, Any]) -> dict[str, list[str]]:
    """The lines of a result's disclosure, by their titles."""
    return {title: result[key].split("\n") for key, title in TITLES.items() if result.get(key)}


def as_lines(result: Mapping[str, Any]) -> list[str]:
    return [line for title, own in sections(result).items() for line in ["", f"{title}:", *(f"  {one}" for one in own)]]


def _published(kb: KB, with_all_columns: bool) -> list[str]:
    """A model's files also hold the columns that its templates read."""
    if isinstance(kb, Graph):
        relations = list(kb.relation_sizes)
        more = f" and {len(relations) - MAX_RELATIONS:,} more" * (len(relations) > MAX_RELATIONS)
        return [f"{len(kb.degrees):,} nodes, with {', '.join(relations[:MAX_RELATIONS])}{more}"]
    return [
        f"{len(table.frame):,} rows{f' of {table.name}' * (table.name != TABLE)}, with "
        + ", ".join(table.frame.columns if with_all_columns else table.spoken_columns)
        for table in kb
    ]


def _left_out(kb: KB, stored: KB) -> list[str]:
    """Columns that share a reason share a line. A column of pictures is no fact, but is shown."""
    shown = {(table.name, pictures.column_of(table)) for table in stored} if stored is not kb else set()
    lines, by_reason = [], dict[str, list[str]]()
    for note in (note for note in kb.notes if note.kind == "left out" and (note.table, note.column) not in shown):
        if note.column:
            by_reason.setdefault(note.text.partition(": ")[2], []).append(kb.qualified(note.table, note.column))
        else:
            lines.append(note.text)
    lines += [f"{', '.join(columns)}: {reason}" for reason, columns in by_reason.items()]
    is_withheld = (note.column and note.kind != "odd" and HOLDS_IDS not in note.text for note in kb.notes)
    if any(is_withheld):
        taught = kb.roles if isinstance(kb, Graph) else kb.fact_columns
        setting = shlex.quote(f"kb.fact_columns={','.join(taught[:MAX_RELATIONS])},COLUMN")
        lines.append(f"To publish a column, add --set {setting}")
    return lines
