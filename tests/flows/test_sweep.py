"""A sweep and its report on real Prefect, MLflow and accelerate, with the tiny recipe."""

import pytest

from flows.cli.main import main
from flows.sweep import ke_sweep
from ke_core.base.home import ke_home
from ke_core.base.settings import KBSettings
from ke_core.corpora.source import locate
from tasks.tracking import registry
from tests.helpers import delex_corpus

pytestmark = pytest.mark.usefixtures("prefect_server")


def test_points_are_nested_share_their_steps_and_fill_the_report(smd_folder, tmp_path):
    def trainings():
        return {folder for folder in (ke_home() / "cache" / "train").glob("*") if folder.is_dir()}

    client, before = registry.connect(), trainings()
    models = len(client.search_model_versions())
    result = ke_sweep("smd", "tiny", "ke,no_ke,kb_input", "1,all", settings={"train.tokens": 1500}, data=smd_folder)
    parent = client.get_run(result["mlflow_run_id"]).info
    nested = client.search_runs([parent.experiment_id], f"tags.mlflow.parentRunId = '{parent.run_id}'")
    points = {run.info.run_name: run.data.metrics for run in nested if run.info.status == "FINISHED"}
    all_templates = len(delex_corpus(locate("smd", data=smd_folder).read(KBSettings()))[0])
    assert all_templates > 3
    assert {label: (metrics["templates"], metrics.get("adapted_kbs")) for label, metrics in points.items()} == {
        "ke, 1 templates, seed 0": (3, 3),
        "ke, all templates, seed 0": (all_templates, 3),
        "no_ke, seed 0": (0, None),
        "kb_input, seed 0": (0, None),
    }
    assert len(trainings() - before) == 2  # One base model for three points, and one that reads the KB.
    assert "sweep.png" in [file.path for file in client.list_artifacts(parent.run_id)]
    assert (parent.status, len(client.search_model_versions())) == ("FINISHED", models)

    assert main(["report", "--recipe", "paper"]) == 2
    assert main(["report", "--recipe", "tiny", "--into", str(tmp_path / "results.md")]) == 0
    command = "`ke run smd --recipe tiny --set method=no_ke --set train.tokens=1500`"
    (row,) = [line for line in (tmp_path / "results.md").read_text().splitlines() if command in line]
    f1, low, high = (result[f"entity_f1 of no_ke, seed 0{end}"] for end in ("", "_low", "_high"))
    assert row.startswith(f"| Ours, without KE | {f1:.2f} ({low:.2f}–{high:.2f})")
    assert " thread" in row or " × " in row

    for training in trainings() - before:  # A cached step counts with the time that it once took.
        training.with_suffix(".seconds").write_text("6000")
    again = ke_sweep("smd", "tiny", "no_ke", settings={"train.tokens": 1500}, data=smd_folder)
    (point,) = client.search_runs([parent.experiment_id], f"tags.mlflow.parentRunId = '{again['mlflow_run_id']}'")
    assert point.data.metrics["minutes"] < 100 <= point.data.metrics["work_minutes"] < 200
