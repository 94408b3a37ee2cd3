import subprocess
import sys

import pytest

from ke_core import api
from ke_core.corpora.source import EXAMPLES
from ke_core.models import model_folder
from tasks.cache_key import SOURCE_ROOT


def test_the_example_runs_without_prefect_or_mlflow(tmp_path):
    script = (
        "import runpy, sys; sys.modules.update(dict.fromkeys(['prefect', 'mlflow', 'tasks', 'flows']))\n"
        f"runpy.run_path({str(SOURCE_ROOT / 'examples' / 'library.py')!r})"
    )
    ran = subprocess.run([sys.executable, "-c", script, "here", "tiny"], capture_output=True, text=True, cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    assert "Facts recalled: " in ran.stdout
    chat = api.Chat(tmp_path / "here" / "model")
    assert f"Reply: {chat.say('How much does the Quiet Pond cost?')}\n" in ran.stdout
    assert [turn["role"] for turn in chat.messages] == ["user", "assistant"]


def test_a_graph_trains_with_a_last_pass(tmp_path):
    reports, settings = [], {"train.tokens": 1000, "polish.dialogues": 4, "evaluate.max_audit_facts": 5}
    model = api.train(api.Setup("graph-demo", recipe="tiny", settings=settings), tmp_path / "model", reports.append)
    assert len({report["steps"] for report in reports}) == 2
    assert api.audit(model).scores["audited_facts"] == 5
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_smd_and_a_recommender_run_without_prefect(tmp_path, smd_folder):
    result = api.run(
        api.Setup("smd", data=smd_folder, recipe="tiny", settings={"train.tokens": 1500}), tmp_path / "smd"
    )
    assert (result["adapted_kbs"], "unadapted_entity_f1" in result) == (3, True)
    setup = api.Setup("demo", recipe="tiny", settings={"method": "recommend", "train.tokens": 2000})
    assert model_folder.read_manifest(api.train(setup, tmp_path / "recommender")).kind == "recommend"


def test_training_replaces_nothing(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(api.InputError, match="Name a new folder"):
        api.train(api.Setup("demo", recipe="tiny"), tmp_path)
    with pytest.raises(api.InputError, match="cannot write there"):
        api.train(api.Setup("demo", recipe="tiny"), tmp_path / "notes.txt" / "model")
    with pytest.raises(api.InputError, match="nothing to train on"):
        api.train(api.Setup(kb=EXAMPLES["demo"] / "kb.csv", settings={"method": "no_ke"}), tmp_path / "model")


def test_the_docs_name_all_that_is_public():
    page = (SOURCE_ROOT / "docs" / "reference.md").read_text()
    assert [name for name in api.__all__ if f"`{name}" not in page] == []


def test_steps_can_be_counted_in_replies(tmp_path):
    settings = {"generate.dialogues": 0, "generate.refusals_per_row": 0, "generate.searches_per_fact": 0}
    settings |= {"generate.drills_per_fact": 1, "train.tokens": None, "train.batch_replies": 25}
    setup, reports = api.Setup(kb=EXAMPLES["demo"] / "kb.csv", recipe="tiny", settings=settings), []
    api.train(setup, tmp_path / "model", reports.append)
    assert reports[-1]["steps"] == pytest.approx(200 / 25, abs=1)
