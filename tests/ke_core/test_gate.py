from dataclasses import replace

import pytest

from ke_core import gate
from ke_core.kb.tables import KB
from ke_core.metrics.score import Score
from ke_core.recipes import GateSettings
from tests.helpers import table

ROWS = [f"tea {letter}|{number}" for number, letter in enumerate("abcdefghij")]


def kb(*tables):
    return KB([replace(table("name|price", *rows), name=f"t{number}") for number, rows in enumerate(tables)])


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ([ROWS], [ROWS[:8]], None),
        ([ROWS], [ROWS[:7]], "7 rows, and the champion's has 10"),
        ([ROWS[:3]], [ROWS[:2]], None),
        ([ROWS], [[f"new {row}" for row in ROWS]], None),
        ([ROWS], [ROWS[:3] + [row[:-1] for row in ROWS[3:]]], "3 values of price"),
        ([ROWS, ROWS[:4]], [ROWS, ROWS[:2]], "2 rows in t1"),
        ([ROWS, ROWS], [ROWS], "10 rows, and the champion's has 20"),
    ],
)
def test_a_kb_that_shrank_is_truncated(old, new, lost):
    reason = gate.truncation(kb(*old), kb(*new), GateSettings())
    assert lost in reason if lost else reason is None
    assert gate.truncation(kb(*old), kb(*new), GateSettings(max_lost_share=1)) is None


@pytest.mark.parametrize(
    ("name", "ours", "theirs", "refused"),
    [
        ("kb_recall", 15.1, 16.1, False),
        ("kb_recall", 15.09, 16.1, True),
        ("kb_recall", 100, 0, False),
        ("invented_rate", 5.25, 0, True),
        ("invented_rate", 0, 50, False),
        ("held_out_f1", 50, 55, False),
        ("held_out_f1", 49, 55, True),
        ("kb_recall.price", 0, 100, False),
    ],
)
def test_a_score_may_be_worse_by_its_tolerance_and_no_more(name, ours, theirs, refused):
    reason = gate.regression(*([Score(name, value, 0, 100, "")] for value in (ours, theirs)), GateSettings())
    assert f"{name} is {ours}, the champion's is {theirs}" in reason if refused else reason is None
