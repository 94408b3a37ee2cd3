"""`ke update` on real Prefect and MLflow, with the tiny recipe."""

import json
from pathlib import Path

import polars as pl
import pytest
from safetensors.torch import load_file

from flows.cli.main import main
from flows.run import ke_run
from ke_core.corpora.source import EXAMPLES
from ke_core.models import model_folder
from tasks.tracking import registry

HEADER, *ROWS = (EXAMPLES["demo"] / "kb.csv").read_text().splitlines()
CHANGED = [HEADER, *(row.replace("$7.70", "$7.75") for row in ROWS[1:])]
UNGATED = ["--set", "gate.enabled=false"]


@pytest.fixture(scope="module")
def first(prefect_server):
    return ke_run("demo", recipe="tiny", name="shop", settings={"method": "ke"})


@pytest.fixture
def update(first, tmp_path, capsys):
    def run(lines, *options, model="models:/shop/1", status=0):
        (tmp_path / "next.csv").write_text("\n".join(lines))
        capsys.readouterr()
        assert main(["update", model, "--kb", str(tmp_path / "next.csv"), "--json", *options, *UNGATED]) == status
        output = capsys.readouterr()
        return output.err if status else json.loads(output.out)

    return run


def champion():
    return int(registry.connect().get_model_version_by_alias("shop", "champion").version)


def weights(result):
    return load_file(Path(result["model_folder"], "model.safetensors"))


def test_a_reordered_kb_changes_nothing(update):
    before = champion()
    assert update([HEADER, *reversed(ROWS)])["outcome"] == "unchanged"
    assert champion() == before


def test_a_small_change_is_taught_audited_and_registered_and_can_be_updated_again(first, update):
    result = update(CHANGED)
    assert (result["outcome"], result["rows_changed"], result["rows_removed"]) == ("updated", 1, 1)
    assert result["model_version"] == champion() > first["model_version"]
    assert result["train_tokens"] < first["train_tokens"]
    logged = registry.connect().get_run(result["mlflow_run_id"]).data
    assert {"new_fact_recall", "stale_rate", "untouched_fact_recall"} <= set(logged.metrics)
    assert "$7.75" in model_folder.read_kb(Path(result["model_folder"])).only.frame["price"]
    assert update(CHANGED, model="shop")["outcome"] == "unchanged"
    assert update([HEADER, *ROWS], model="shop")["rows_added"] == 1


def test_a_column_left_out_and_a_removed_row_are_in_no_stored_file(prefect_server, tmp_path, capsys):
    def stored_text(result):
        run = Path(registry.connect().get_run(result["mlflow_run_id"]).info.artifact_uri.removeprefix("file://"))
        files = [path for folder in (Path(result["model_folder"]), run) for path in folder.rglob("*") if path.is_file()]
        tables = [str(pl.read_parquet(path).rows()) for path in files if path.suffix == ".parquet"]
        return "".join([*tables, *(path.read_text() for path in files if path.suffix == ".json")])

    lines = [f"{HEADER},note", *(f"{row},SECRET{number}" for number, row in enumerate(ROWS))]
    (kb := tmp_path / "kb.csv").write_text("\n".join(lines))
    settings = {"kb.fact_columns": "type,origin,price", "train.tokens": 2000}
    made = ke_run(
        kb=kb, dialogues=EXAMPLES["demo"] / "dialogues.jsonl", recipe="tiny", name="private", settings=settings
    )
    assert ("SECRET" in stored_text(made), "Night Ferry" in stored_text(made)) == (False, True)
    kb.write_text("\n".join(line for line in lines if "Night Ferry" not in line).replace("$7.50", "$7.55"))
    capsys.readouterr()
    assert main(["update", "private", "--kb", str(kb), "--json", *UNGATED]) == 0
    text = stored_text(json.loads(capsys.readouterr().out))
    assert [lost for lost in ("SECRET", "Night Ferry", "'$9.80'", "'$7.50'") if lost in text] == []


def test_lora_leaves_a_standard_model_and_trains_only_its_matrices(first, update):
    old, new = weights(first), weights(update(CHANGED, "--set", "update.lora_rank=2"))
    assert old.keys() == new.keys()
    assert old["transformer.h.0.ln_1.weight"].equal(new["transformer.h.0.ln_1.weight"])
    assert not old["transformer.h.0.mlp.c_fc.weight"].equal(new["transformer.h.0.mlp.c_fc.weight"])


@pytest.mark.parametrize(
    ("lines", "reason"),
    [([HEADER, *ROWS[:10]], "75% of the facts changed"), ([HEADER.replace("price", "cost"), *ROWS], "removed (price)")],
)
def test_a_large_change_or_another_schema_is_a_full_run_that_says_so(update, lines, reason):
    result = update(lines, "--set", "train.tokens=2000")
    assert result["outcome"] == "retrained"
    assert reason in result["reason"]


def test_an_empty_kb_and_another_base_model_are_refused(update):
    before = champion()
    assert "next.csv" in update([HEADER], status=2)
    assert "cannot change model.base" in update(CHANGED, "--set", "model.base=other", status=2)
    assert champion() == before


def test_a_graph_is_trained_audited_and_updated_by_the_same_flows(prefect_server, tmp_path, capsys):
    files = EXAMPLES["graph-demo"]
    small = {"train.tokens": 3000, "evaluate.max_audit_facts": 20, "update.min_replay": 20}
    first = ke_run(
        kb=files / "kb.csv",
        dialogues=files / "dialogues.jsonl",
        graph=True,
        recipe="tiny",
        name="parts",
        settings=small,
    )
    assert {"kb_recall.forward", "kb_recall.backward", "invented_rate"} <= first.keys()
    assert "z_over_rounds.png" in [file.path for file in registry.connect().list_artifacts(first["mlflow_run_id"])]

    def update(text, status):
        (tmp_path / "next.csv").write_text(text)
        capsys.readouterr()
        assert (
            main(
                [
                    "update",
                    "parts",
                    "--kb",
                    str(tmp_path / "next.csv"),
                    "--json",
                    "--set=gate.tolerance=100",
                    "--set=gate.invention_tolerance=100",
                ]
            )
            == status
        )
        return capsys.readouterr()

    text = (files / "kb.csv").read_text()
    assert "looks truncated: it has 20 triples" in update("\n".join(text.splitlines()[:21]), 3).err
    result = json.loads(update(text.replace("Oslo", "Bergen"), 0).out)
    assert (result["outcome"], result["rows_added"], result["rows_removed"], result["new_facts"]) == (
        "updated",
        1,
        1,
        2,
    )
    assert {"new_fact_recall", "stale_rate", "untouched_fact_recall", "champion_kb_recall"} <= result.keys()
    assert model_folder.read_kb(Path(result["model_folder"])).neighbours("Team Puffin", "based_in") == ["Bergen"]
