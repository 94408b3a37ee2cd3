import json

import pytest

from ke_core.base.errors import InputError
from ke_core.corpora.camrest import success
from ke_core.metrics.bleu import bleu
from ke_core.metrics.entity_f1 import entity_f1
from ke_core.metrics.predictions import read_predictions, write_predictions
from ke_core.metrics.score import bootstrap
from tests.helpers import dialogue, table


@pytest.mark.parametrize(
    ("prediction", "score"), [("a b c d e", 100), ("a b c d", 77.88), ("a b c d x", 66.87), ("a b c x e", 0), ("", 0)]
)
def test_bleu(prediction, score):
    assert bleu([[prediction]], [["a b c d e"]]).value == score


@pytest.mark.parametrize(
    ("replies", "gold", "mean", "pooled"),
    [
        (["thai north"], [["thai", "north"]], 100, 100),
        (["thai south south"], [["thai", "north"]], 50, 50),
        (["thai"], [["thai", "thai", "north"]], 80, 80),
        (["thai", "south"], [["thai"], []], 100, 100),
        (["thai", "northern"], [["thai"], ["north", "south"]], 50, 50),
        (["thai north south", "x"], [["thai", "north", "south"], ["thai"]], 50, 85.71),
    ],
)
def test_entity_f1(replies, gold, mean, pooled):
    assert [score.value for score in entity_f1([replies], [gold], {"thai", "north", "south"})] == [mean, pooled]


@pytest.mark.parametrize(
    ("food", "replies", "score"),
    [
        ("thai", ["01_11", "on Mill Road."], 100),
        ("european", ["01 22, Hill Road"], 100),
        ("dontcare", ["01 11, Hill Road"], 0),
        ("thai", ["01 22, Hill Road"], 0),
        ("greek", ["Dock Road"], 0),
    ],
)
def test_success(food, replies, score):
    kb = table(
        "name|food|phone|street", "A|thai|01 11|Mill Road", "B|modern european|01 22|Hill Road", "C|greek||Dock Road"
    )
    goal = {"constraints": [["food", food]], "request-slots": ["phone", "street"]}
    assert success("success", [replies], [goal], kb).value == score


def test_the_interval_is_near_the_binomial_one():
    score = bootstrap("coin", [(index % 2, 1) for index in range(400)], "")
    assert (score.low, score.value, score.high) == pytest.approx((45.1, 50, 54.9), abs=0.6)


DIALOGUES = [dialogue("q", "a", "q", "a"), dialogue("q", "a")]


def test_predictions_may_come_in_any_order(tmp_path):
    path, replies = tmp_path / "predictions.jsonl", [["one\u2028", ""], ["three"]]
    write_predictions(replies, path)
    path.write_text("\n".join(reversed(path.read_text().splitlines())))
    assert read_predictions(path, DIALOGUES) == replies


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([(0, 0), (1, 0)], "1 of 3 predictions are missing, the first for dialogue 0, turn 1"),
        ([(0, 0), (0, 1), (1, 0), (1, 1)], "line 4: extra prediction"),
        ([(0, 0), (0, 1), (0, 1), (1, 0)], "line 3: repeated prediction"),
        ([(0, "0")], "line 1: expected"),
    ],
)
def test_wrong_predictions_are_an_error(tmp_path, keys, message):
    path = tmp_path / "predictions.jsonl"
    path.write_text("\n".join(json.dumps({"dialogue": i, "turn": j, "response": "r"}) for i, j in keys))
    with pytest.raises(InputError, match=message):
        read_predictions(path, DIALOGUES)
