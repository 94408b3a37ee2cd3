"""That a model learns its KB and a change to it, and that what is served is what was learnt."""

import pytest
import transformers

from ke_core import api
from ke_core.base.dialogue import user
from ke_core.metrics.score import flatten
from ke_core.models import model_folder
from ke_core.pipeline.kind import read_next_kb
from ke_core.pipeline.kinds import kind_of
from ke_core.pipeline.run import PlainRun
from ke_core.pipeline.target import recipe_of
from ke_core.serving import ChatService

ROWS = ["Amber Lantern,black,$7.50", "River Moss,green,$14.60", "Cloud Ladder,oolong,$12.30", "Quiet Pond,white,$18.00"]
SETTINGS = {
    "generate.drills_per_fact": 72,
    "generate.searches_per_fact": 0,
    "generate.refusals_per_row": 0,
    "train.tokens": 150_000,
    "train.learning_rate": 0.002,
}


def write_kb(path, rows):
    path.write_text("\n".join(["name,type,price", *rows, "Night Ferry,black,$9.80"]))
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learning")
    result = api.run(
        api.Setup(kb=write_kb(folder / "kb.csv", ROWS), recipe="tiny", settings=SETTINGS), folder / "model"
    )
    assert result["kb_recall"] >= 90
    return folder / "model"


def test_chat_the_server_and_plain_transformers_give_the_learnt_facts(model):
    pipeline, service = transformers.pipeline("text-generation", str(model)), ChatService(model, 24)
    for name, _, price in (row.split(",") for row in ROWS):
        messages = [user(f"What is the price of {name}?")]
        reply = api.Chat(model).say(messages[0]["content"])
        assert price in reply
        assert pipeline(messages)[0]["generated_text"][-1]["content"].strip() == reply
        assert service.complete({"messages": messages})["choices"][0]["message"]["content"] == reply


def test_an_update_learns_a_changed_cell_and_keeps_the_rest(model, tmp_path):
    recipe = recipe_of(
        model_folder.read_manifest(model),
        {"update.min_steps": 200, "update.min_replay": 1500, "update.drills_per_fact": 60},
    )
    run, changed = PlainRun(tmp_path), write_kb(tmp_path / "kb.csv", [row.replace("oolong", "green") for row in ROWS])
    kind = kind_of("own", recipe)
    outputs = kind.update(run, model, read_next_kb(run, model, changed, recipe), recipe)
    outputs = kind.evaluate_update(run, model, outputs, recipe)
    scores = flatten(outputs.scores())
    assert (scores["new_fact_recall"], scores["stale_rate"]) == (100, 0)
    assert scores["untouched_fact_recall"] >= 88


def test_a_saved_model_serves_as_a_pretrained_base(model, tmp_path):
    settings = SETTINGS | {"model.base": str(model), "model.trim_vocabulary": False, "train.tokens": 20_000}
    setup = api.Setup(kb=write_kb(tmp_path / "kb.csv", ROWS), recipe="tiny", settings=settings)
    assert api.run(setup, tmp_path / "next")["kb_recall"] >= 80  # Far too few tokens to learn it from nothing.
