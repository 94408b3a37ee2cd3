import json

from flows.reader import ke_reader
from ke_core.base.settings import ReaderSettings
from ke_core.models.imprint.lessons.lines import HELD_OUT
from ke_core.models.imprint.reader import weights
from tasks.tracking import registry


def test_a_reader_is_trained_with_a_curve_and_a_score_for_each_held_out_domain(prefect_server, tmp_path):
    result = ke_reader(
        str(tmp_path / "reader"),
        ReaderSettings(base="scratch", width=32, layers=1, tokens=45_000, passes=1, people=[], encoder=None),
    )
    assert (weights.load(tmp_path / "reader").width, weights.load(tmp_path / "reader").layers) == (32, 1)
    client = registry.connect()
    losses = [metric.value for metric in client.get_metric_history(result["run_id"], "loss")]
    assert losses[-1] < 0.8 * losses[0]
    run, scores = client.get_run(result["run_id"]), json.loads((tmp_path / "reader" / weights.SCORES).read_text())
    assert {name: run.data.metrics[f"whole_parse.{name}"] for name in HELD_OUT} == scores
    assert run.info.status == "FINISHED"
