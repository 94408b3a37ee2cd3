"""Nobody asks for a `supplier_id`, so a column `supplier` gives the names that such ids stand for."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from ke_core.base.english import singular
from ke_core.kb.tables import points_at

logger = logging.getLogger(__name__)


class Key(NamedTuple):
    """A foreign key."""

    table: str
    column: str
    target: str
    target_column: str


def id_columns(table: str) -> list[str]:
    """What other tables call a column that points at this one."""
    return list(dict.fromkeys([f"{table}_id", f"{singular(table)}_id"]))


def guessed_keys(frames: Mapping[str, pl.DataFrame], declared: Sequence[Key]) -> Iterator[Key]:
    """Those that only the columns' names tell."""
    known = {key[:2] for key in declared}
    for table, frame in frames.items():
        for target, other in frames.items():
            for ids in id_columns(target):
                target_column = next((column for column in (ids, "id") if column in other), None)
                is_new = (table, ids) not in known and ids.removesuffix("_id") not in frame
                if table != target and ids in frame and is_new and target_column:
                    yield Key(table, ids, target, target_column)


def names_for_ids(key: Key, frames: Mapping[str, pl.DataFrame], name_column: str) -> pl.Series | None:
    frame, other = frames[key.table], frames[key.target]
    # pandas saves the ids of a column with gaps as 1.0 and 2.0.
    cells, ids = (texts.str.strip_suffix(".0") for texts in (frame[key.column], other[key.target_column]))
    if not points_at(cells, ids):
        logger.warning("%s.%s is left out: its ids do not each find one row in %s.%s.", *key)
        return None
    column = key.column.removesuffix("_id")
    column = singular(key.target) if column == "id" else column
    if column != key.column and column in frame:
        return None
    return cells.replace_strict(ids, other[name_column], default=None).alias(column)
