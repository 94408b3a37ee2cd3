import re
from dataclasses import replace

import pytest

from ke_core.audit import gate
from ke_core.base.settings import GateSettings, KBSettings
from ke_core.kb.read import read_kb, read_next
from ke_core.kb.tables import Tables
from ke_core.metrics.score import Score
from tests.helpers import table

ROWS = [f"tea {letter}|{number}" for number, letter in enumerate("abcdefghij")]


def kb(*tables):
    return Tables([replace(table("name|price", *rows), name=f"t{number}") for number, rows in enumerate(tables)])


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


SHOP = ["a|black|$7.50|12", "b|green|$6.20|40", "c|black|$9.80|7", "d|white|$3.10|28"]


@pytest.mark.parametrize(
    ("header", "rows", "fault"),
    [
        ("name|type|price|stock", [*SHOP[:2], "c|green|$1.00|0", "d|white|$3.30|27"], None),
        ("name|type|cost|stock", SHOP, "price is gone"),
        ("name|type|price|stock", [re.sub(r"\$[\d.]+", "$0.00", row) for row in SHOP], "price is '$0.00' in every row"),
        ("name|price|type|stock", SHOP, "type held words and now holds numbers"),
        ("name|type|stock|price", SHOP, "price changed in 4 of 4 rows"),
        ("name|type|price|stock", [*SHOP[:3], "d|white|$3.10|ask us"], None),
    ],
)
def test_a_broken_export_is_refused_unless_its_columns_are_accepted(header, rows, fault):
    old, new = Tables([table("name|type|price|stock", *SHOP)]), Tables([table(header, *rows)])
    reason = gate.broken_export(old, new, GateSettings())
    assert reason is None if fault is None else fault in reason
    accepted = reason.rpartition("=")[2].removesuffix(".") if reason else ""
    assert gate.broken_export(old, new, GateSettings(accept_columns=accepted)) is None


WHOLE = "name,price,shelf\n" + "".join(
    f"Tea {letter},$4.50,A{10 + n}\n" for n, letter in enumerate("abcdefghijklmnopqrst")
)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (WHOLE[:-2], "the shelf of 'Tea t' is 'A2'"),
        (WHOLE.partition("A28")[0], "the shelf of 'Tea s' is empty"),
        (WHOLE + "Tea u,$4.50,", "the shelf of 'Tea u' is empty"),
        (WHOLE.partition("Tea r")[0], "the 3 rows that came after it are gone"),
        (WHOLE[:-1], None),
        (WHOLE[:-2] + "\n", None),
        (WHOLE.partition("Tea t")[0], None),
        (re.sub("Tea [bcd],.*\n", "", WHOLE), None),
    ],
)
def test_a_half_written_file_is_refused_and_an_edited_one_is_not(tmp_path, text, fault):
    (path := tmp_path / "kb.csv").write_text(WHOLE)
    old = read_kb(path, KBSettings())
    path.write_text(text)
    new = read_next(path, old, KBSettings())
    reason = gate.truncation(old, new, GateSettings()) or gate.broken_export(old, new, GateSettings())
    assert reason is None if fault is None else fault in reason
    assert gate.truncation(old, new, GateSettings(max_lost_share=1)) is None


@pytest.mark.parametrize(
    ("new", "stale", "after", "lost_earlier", "fault"),
    [
        (100, 0, 99.4, 0, None),
        (50, 0, 100, 0, "misses 50% of the new facts"),
        (100, 25, 100, 0, "still gives 25% of the old values"),
        (100, 0, 93, 0, "forgot 7%"),
        (100, 0, 99.4, 0.6, "forgot 1.2%"),
    ],
)
def test_an_update_must_learn_its_change_and_small_losses_add_up(new, stale, after, lost_earlier, fault):
    values = {"new_fact_recall": new, "stale_rate": stale, "untouched_fact_recall": after}
    scores = [
        Score(name, value, 0, 100, "") for name, value in (values | {"untouched_fact_recall_before": 100}).items()
    ]
    reason = gate.failed_update(scores, gate.facts_lost(scores, lost_earlier), GateSettings())
    assert reason is None if fault is None else fault in reason


@pytest.mark.parametrize(("written", "is_refused"), [(100, False), (99.99, True)])
def test_an_update_that_is_wholly_written_is_not_refused_for_a_misread_question(written, is_refused):
    scores = [
        Score(name, value, value, value, "") for name, value in [("new_fact_recall", 95), ("written_facts", written)]
    ]
    assert bool(gate.failed_update(scores, 0, GateSettings())) == is_refused
