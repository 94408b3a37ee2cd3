import random

import polars as pl

from ke_core.kb.table import Table
from ke_core.kb.tables import Tables
from ke_core.models.imprint.trained.drafting import checked_schema
from ke_core.models.imprint.trained.numbering import Numbering


def test_the_rows_of_one_search_share_no_mark_of_having_been_said():
    """A shared mark would let a lower rank pass a row that was never offered."""
    rows = [(f"town{town}", f"food{food}") for town in "abcdef" for food in "abcdef" for _ in range(12)]
    random.Random(0).shuffle(rows)
    frame = pl.DataFrame(rows, ["town", "food"], orient="row").with_columns(name=pl.format("Inn {}", pl.row_index()))
    kb = Tables([Table(frame, "name", {"town": "town", "food": "food"})])
    numbering = Numbering(kb, checked_schema(kb), {})
    for _, found in frame.group_by("town", "food"):
        marks = numbering.said_marks(numbering.key(found["name"]))
        assert (marks.sum(0).max(), marks.sum()) == (1, 12 * 5)
