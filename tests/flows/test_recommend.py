"""The recommender's flow on real Prefect, MLflow and accelerate, with the tiny recipe."""

import io
import re
import sys

import mlflow
import pytest

from flows.cli.main import main
from flows.nightly import ke_nightly
from flows.recommend import ke_recommend
from flows.run import ke_run
from flows.update import ke_update
from ke_core.base.dialogue import user
from ke_core.base.errors import InputError, Refusal
from tasks.tracking import registry
from tests import shop

SETTINGS = {"train.tokens": 40_000, "launch.processes": 2, "recommend.shortcut_passes": 5, "recommend.later_weight": 2}
OFFERS = ["You could try Wax Dice today.", "How about Wax Dice?"]

pytestmark = pytest.mark.usefixtures("prefect_server")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return shop.write(tmp_path_factory.mktemp("shelves"))


@pytest.fixture(scope="module")
def trained(prefect_server, files):
    return ke_recommend(recipe="tiny", settings=SETTINGS | {"evaluate.ablations": True}, **files)


def chat(model, line, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO(line))
    capsys.readouterr()
    assert main(["chat", model, "--candidates"]) == 0
    return capsys.readouterr()


def test_it_learns_the_shops_rule_and_logs_its_baselines(trained):
    assert min(trained[key] for key in ("new_recall_at_1", "trigger_f1", "type_accuracy", "entity_f1")) >= 90
    assert trained["paper_new_recall_at_1"] == trained["entity_head_new_recall_at_1"] >= 90
    assert trained["popularity_new_recall_at_1"] < 30
    assert (trained["no_facts_bleu_2"] > 60, trained["true_fact_rate"]) == (True, 100)
    logged = registry.connect().get_run(trained["mlflow_run_id"]).data
    assert {"loss", "new_recall_at_10", "mese_like_entity_f1", "lookahead_bleu_1"} <= logged.metrics.keys()
    assert (logged.params["method"], trained["split"]) == ("recommend", "dev")


def test_it_chats_and_serves(trained, monkeypatch, capsys):
    said = chat("shelves", "I want a game about bees.", monkeypatch, capsys)
    # One does not "see" a game, so the shop's other wording gives way.
    assert said.out.strip() in [f"{offer} Its theme is bees." for offer in OFFERS]
    assert "type game: Wax Dice; " in said.err
    served = mlflow.pyfunc.load_model("models:/shelves@champion")
    completion = served.predict({"messages": [user("I want a game about bees.")]})
    assert completion["choices"][0]["message"]["content"] == said.out.strip()


def test_a_new_entity_is_recommended_without_training(trained, tmp_path, monkeypatch, capsys):
    """Every game is new, since so small a model may put a known one before the one that fits."""
    rows = [row | {"name": f"Grand {row['name']}"} if row["type"] == "game" else row for row in shop.ROWS]
    kb = shop.write_kb(tmp_path / "shelves.csv", rows)
    updated = ke_update("shelves", kb, {"evaluate.ablations": False}, "restocked")
    assert (updated["outcome"], updated["train_tokens"]) == ("updated", 0)
    assert re.search(r"Grand \w+ Dice", chat("restocked", "I want a game about bees.", monkeypatch, capsys).out)


def test_a_catalogue_alone_makes_a_recommender(prefect_server, files, monkeypatch, capsys):
    command = f"run --kb {files['kb']} --name bare --recipe tiny --set method=recommend --set generate.dialogues=300"
    assert main(command.split()) == 0
    said = chat("bare", "I'd like a bees game.", monkeypatch, capsys).out
    assert re.search(r"Wax (Dice|Pages).* Its theme is bees\.$", said)
    said = chat("bare", "I'd like a volcano game.", monkeypatch, capsys).out
    assert said.startswith("I couldn't match “volcano”. I can choose by theme")


def test_a_night_without_changes_does_nothing(trained, files):
    result = ke_nightly(recipe="tiny", settings=SETTINGS | {"method": "recommend"}, **files)
    assert result["outcome"] == "unchanged"


def test_the_gate_refuses_a_worse_ranker_and_another_method(trained, files):
    worse = SETTINGS | {"method": "recommend", "respond.ranker": "popularity", "gate.dialogue_tolerance": 0}
    with pytest.raises(Refusal, match="held_out_recall"):
        ke_run(recipe="tiny", settings=worse, **files)
    with pytest.raises(InputError, match="another --name"):
        ke_run(recipe="tiny", **files)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            "run --kb KB --name no --recipe tiny --set method=recommend --set generate.dialogues=0",
            "needs --dialogues",
        ),
        ("run demo --set method=recommend --templates KB", "takes no templates"),
        ("generate demo --set method=recommend --out unused", "nothing to generate"),
        ("audit shelves", "no facts to audit"),
        ("update shelves --kb KB --set recommend.width=8", "cannot change recommend.width"),
    ],
)
def test_what_does_not_fit_a_recommender_is_refused(trained, files, command, message, capsys):
    assert main([str(files["kb"]) if word == "KB" else word for word in command.split()]) == 2
    assert message in capsys.readouterr().err
