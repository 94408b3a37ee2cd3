"""The addresses of the rows' pictures. They are no facts, and only the chat page shows them."""

import re

from ke_core.kb.kb import KB
from ke_core.kb.privacy import private_columns
from ke_core.kb.schema import IMAGE
from ke_core.kb.table import Table

HEADER = re.compile(
    r"((main|product|cover|featured)_)?(image|picture|photo|thumbnail|cover|poster|img)s?(_(url|src|link))?"
)
"""Any other column of images may be of receipts or of passports."""


def column_of(table: Table) -> str | None:
    named = (cells for cells in table.frame if HEADER.fullmatch(cells.name))
    found = next((cells.name for cells in named if cells.str.contains(IMAGE).sum() > cells.count() / 2), None)
    return None if not found or found in private_columns(table.frame) else found


def of_kb(kb: KB) -> dict[str, str]:
    """By the rows' names."""
    rows = (table.frame.select(table.name_column, column) for table in kb if (column := column_of(table)))
    return {name: cell for own in rows for name, cell in own.drop_nulls().reverse().iter_rows()}
