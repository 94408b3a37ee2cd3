"""The whole flow on real Prefect, MLflow and accelerate, with the tiny recipe."""

import io
import json
import os
import shutil
import sys
import time
from pathlib import Path

import mlflow
import pytest
import transformers
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter

from flows.cli.main import main
from flows.run import ke_run
from ke_core.base.home import ke_home
from ke_core.corpora.source import EXAMPLES
from ke_core.templates.template import read_templates
from tasks import cache_key
from tasks.tracking import registry
from tests.processes import environment, ke
from tests.truth.checker import FOLDER as LODGINGS

STEPS = {"read", "delex", "relex", "write_probes", "train", "audit", "assemble"}

pytestmark = pytest.mark.usefixtures("prefect_server")


def run(files=EXAMPLES["demo"], name="teas", **arguments):
    """The result, the steps that were not cached, and the flow run's id."""
    arguments = {"kb": files / "kb.csv", "dialogues": files / "dialogues.jsonl"} | arguments
    arguments["settings"] = {"gate.enabled": False, "method": "ke"} | arguments.get("settings", {})
    state = ke_run(recipe="tiny", name=name, return_state=True, **arguments)
    result, flow_run = state.result(), state.state_details.flow_run_id
    with get_client(sync_client=True) as client:
        for _ in range(300):  # Task runs reach the server a moment after they end.
            tasks = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [flow_run]}))
            states = {task.name.partition("-")[0]: task.state_name for task in tasks}
            if {*STEPS, "publish"} <= set(states) and set(states.values()) <= {"Completed", "Cached"}:
                return result, {step for step, state in states.items() if state != "Cached"} - {"publish"}, flow_run
            time.sleep(0.1)
    raise TimeoutError(states)


@pytest.fixture(scope="module")
def first(prefect_server):
    return run()


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_first_run_does_every_step_and_fills_mlflow(first):
    result, redone, flow_run = first
    assert redone == STEPS
    client = registry.connect()
    logged = client.get_run(result["mlflow_run_id"])
    assert logged.info.status == "FINISHED"
    assert logged.info.artifact_uri.startswith(ke_home().as_uri())
    assert logged.data.params["train.tokens"] == "20000"
    assert logged.data.metrics["kb_recall.price"] == result["kb_recall.price"]
    assert logged.data.tags["prefect.flow_run_url"].endswith(str(flow_run))
    assert {used.dataset.name for used in logged.inputs.dataset_inputs} == {"kb", "corpus", "templates", "dialogues"}
    losses = sorted(client.get_metric_history(logged.info.run_id, "loss"), key=lambda point: point.step)
    assert losses[-1].value < losses[0].value / 2
    assert losses[-1].timestamp - losses[0].timestamp > 100  # Logged as it trained.
    misses = mlflow.artifacts.load_dict(f"{logged.info.artifact_uri}/audit_misses.json")
    assert misses["columns"] == ["name", "column", "value", "question", "reply"]
    assert len(misses["data"]) == result["audit_misses"]


def test_prefect_gets_a_summary(first):
    with get_client(sync_client=True) as client:
        artifacts = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [first[2]]}))
    (summary,), (progress,) = ([one for one in artifacts if one.type == kind] for kind in ("markdown", "progress"))
    assert progress.data == 100
    assert "How much is {name\\_1}?" in summary.data
    assert f"/runs/{first[0]['mlflow_run_id']})" in summary.data
    assert "## Sample audit replies" in summary.data


def test_a_second_run_redoes_nothing_even_from_another_folder(first, demo_files):
    result, redone, _ = run(demo_files)
    assert (result, redone) == (first[0], set())


def test_a_changed_fact_redoes_all_that_follows_and_moves_the_champion(first, demo_files):
    edit(demo_files / "kb.csv", "$7.70", "$7.75")
    result, redone, _ = run(demo_files)
    assert redone == STEPS
    assert result["model_version"] > first[0]["model_version"]
    assert int(registry.connect().get_model_version_by_alias("teas", "champion").version) == result["model_version"]


def test_a_changed_cell_that_nothing_teaches_does_not_retrain(first, demo_files):
    edit(demo_files / "kb.csv", "140,", "999,")
    result, redone, _ = run(demo_files)
    assert redone == STEPS - {"train"}
    assert registry.connect().get_metric_history(result["mlflow_run_id"], "loss")


def test_written_templates_are_taught_and_kept_with_the_model(first):
    result, redone, _ = run(templates=EXAMPLES["demo"] / "templates.jsonl")
    assert redone == STEPS - {"read", "write_probes"}
    kept = read_templates(Path(result["model_folder"], "templates.parquet"))
    assert [template.template_id for template in kept if template.kind == "written"] == ["written-1", "written-2"]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [({"evaluate.max_audit_facts": 9}, {"audit", "assemble"}), ({"launch.checkpoint_steps": 9}, {"assemble"})],
)
def test_a_setting_redoes_only_the_steps_that_it_matters_to(first, setting, expected):
    assert run(settings=setting)[1] == expected


def test_a_last_pass_goes_on_from_the_cached_training(first):
    result, redone, _ = run(settings={"polish.dialogues": 10})
    assert redone == {"choose_last_pass", "finetune", "audit", "assemble"}
    assert first[0]["train_tokens"] < result["train_tokens"] < first[0]["train_tokens"] + 2000


@pytest.mark.parametrize(("step", "output"), [("relex", "dialogues.parquet"), ("train", "weights/model.safetensors")])
def test_a_deleted_output_is_made_again_and_nothing_else_is(first, step, output):
    for path in (ke_home() / "cache" / step).glob(f"*/{output}"):
        path.unlink()
    assert run()[1] == {step}


def test_changed_code_redoes_the_steps_that_import_it(first, tmp_path, monkeypatch):
    shutil.copytree(cache_key.SOURCE_ROOT / "ke_core", tmp_path / "ke_core")
    edit(tmp_path / "ke_core" / "relex" / "choose.py", "UNSEEN = 0.3", "UNSEEN = 0.30")
    edit(tmp_path / "ke_core" / "models" / "recommender" / "heads.py", "import torch", "import torch  # Edited.")
    monkeypatch.setattr(cache_key, "SOURCE_ROOT", tmp_path)
    assert run()[1] == {"delex", "relex", "write_probes"}


def test_a_step_that_fails_midway_leaves_no_output(first, monkeypatch):
    def fail(*_):
        raise OSError("disk full")

    before = set((ke_home() / "cache" / "audit").iterdir())
    monkeypatch.setattr("ke_core.pipeline.audit.write_scores", fail)
    with pytest.raises(OSError, match="disk full"):
        run(settings={"evaluate.max_audit_facts": 8})
    assert {path.suffix for path in set((ke_home() / "cache" / "audit").iterdir()) - before} == {".lock"}


@pytest.mark.parametrize("reference", ["teas", "models:/teas/1", "folder"])
def test_chat_and_plain_transformers_give_the_same_replies(first, reference, monkeypatch, capsys):
    folder = run()[0]["model_folder"]
    pipeline, messages = transformers.pipeline("text-generation", folder), []
    questions = ["How much is Night Ferry?", "And where is it from?"]
    for question in questions:
        messages = pipeline([*messages, {"role": "user", "content": question}], max_new_tokens=24)[0]["generated_text"]
    capsys.readouterr()
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(questions)))
    assert main(["chat", folder if reference == "folder" else reference]) == 0
    replies = capsys.readouterr().out.splitlines()
    assert all(replies)
    assert replies == [message["content"].strip() for message in messages[1::2]]


def test_the_registered_model_is_whole_and_answers_through_mlflow(first):
    assert read_templates(registry.fetch_model("models:/teas/1") / "templates.parquet")[0].source_id == "line-1"
    answer = mlflow.pyfunc.load_model("models:/teas/1").predict({"messages": [{"role": "user", "content": "Hi"}]})
    assert answer["choices"][0]["message"]["content"].strip()


def test_audit_repeats_the_runs_figure_and_takes_another_kb(first, demo_files, capsys):
    assert main(["audit", "models:/teas/1", "--json"]) == 0
    output = capsys.readouterr()
    assert json.loads(output.out)["kb_recall"] == first[0]["kb_recall"]
    assert output.err.count("miss: ") == first[0]["audit_misses"]
    (demo_files / "kb.csv").write_text("name,price\nNight Ferry,$99.99\n")
    assert main(["audit", "models:/teas/1", "--kb", str(demo_files / "kb.csv")]) == 0
    assert "miss: Night Ferry, price is '$99.99'; the model said" in capsys.readouterr().out


def test_an_unknown_model_lists_the_known_ones(first, capsys):
    assert main(["chat", "coffees"]) == 2
    assert "teas" in capsys.readouterr().err.partition("Registered: ")[2]


def test_the_command_prints_one_json_object_and_shares_the_cache(first, shared_server):
    process = ke("run", "demo", "--recipe", "tiny", "--set", "method=ke", "--json", env=os.environ | shared_server)
    result = json.loads(process.stdout)
    assert (result["model"], result["kb_recall"]) == ("demo", first[0]["kb_recall"])
    assert "Training" not in process.stderr


def test_a_flow_starts_in_a_new_home_and_bad_input_inside_it_is_one_message_too(demo_files, shared_server):
    arguments = ["--kb", demo_files / "kb.csv", "--recipe", "tiny"]
    for setting in ("drills_per_fact", "searches_per_fact"):
        arguments += ["--set", f"generate.{setting}=0"]
    process = ke("run", *arguments, env=environment(demo_files / "new" / "home", **shared_server))
    assert (process.returncode, process.stdout) == (2, "")
    assert "Traceback" not in process.stderr
    assert process.stderr.count("nothing to train on") == 1


def test_camrest_is_answered_and_scored(ke_data, capsys):
    brief = {"evaluate.max_reply_tokens": 6, "generate.dialogues_per_row": 1, "train.tokens": 5000}
    result, redone, _ = run(corpus="camrest", kb=None, dialogues=None, name="camrest", settings=brief)
    assert redone == {*STEPS, "answer", "score"}
    assert (result["scored_replies"], result["audited_facts"], result["human_success"]) == (562, 656, 87.41)
    artifacts = registry.connect().get_run(result["mlflow_run_id"]).info.artifact_uri
    assert len(mlflow.artifacts.load_dict(f"{artifacts}/predictions.json")["data"]) == 562
    capsys.readouterr()
    assert (
        main(["score", "camrest", mlflow.artifacts.download_artifacts(f"{artifacts}/predictions.jsonl"), "--json"]) == 0
    )
    assert json.loads(capsys.readouterr().out)["entity_f1"] == result["entity_f1"]


def test_a_further_test_split_is_scored_beside_the_test_split(babi_folder):
    settings = {"train.tokens": 500, "model.base": "scratch-llama"}
    result, _, _ = run(corpus="babi5", data=babi_folder, kb=None, dialogues=None, name="babi", settings=settings)
    artifacts = registry.connect().get_run(result["mlflow_run_id"]).info.artifact_uri
    assert {"dialogue_accuracy", "oov_dialogue_accuracy"} <= set(result)
    assert len(mlflow.artifacts.load_text(f"{artifacts}/predictions.jsonl").splitlines()) == 2 * 3
    assert len(mlflow.artifacts.load_text(f"{artifacts}/oov/predictions.jsonl").splitlines()) == 3 * 3


def test_a_folder_of_tables_is_taught_and_audited_by_table(capsys):
    result, _, _ = run(kb=LODGINGS, dialogues=None, name=None, settings={"train.tokens": 2000})
    assert result["model"] == "lodgings"
    assert {"kb_recall.owners", "kb_recall.stays.owner"} <= set(result)
    assert main(["audit", result["model_folder"], "--kb", str(LODGINGS), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["audited_facts"] == result["audited_facts"] == 71
