"""A subflow for each test KB, on real Prefect, MLflow and workers, with the tiny recipe."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import mlflow
import psutil
import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowFilter
from prefect.client.schemas.objects import WorkerStatus
from prefect.settings import get_current_settings

from deployments.standard import make_pool
from flows.cli.main import main
from flows.run import ke_run
from ke_core.base.errors import InputError, KEError
from ke_core.base.home import ke_home
from ke_core.models.finetuned import adapting
from tasks.runtime import pools
from tasks.tracking import registry
from tests.processes import kill, wait_for

KBS = ["test-0", "test-1", "test-2"]

pytestmark = pytest.mark.usefixtures("prefect_server")


def subflows():
    with get_client(sync_client=True) as client:
        return client.read_flow_runs(flow_filter=FlowFilter(name={"any_": ["ke-adapt"]}))


def run(folder, **settings):
    """The run's final state, and its subflows."""
    known = {subflow.id for subflow in subflows()}
    settings = {key.replace("__", "."): value for key, value in settings.items()} | {"train.tokens": 4000}
    state = ke_run("smd", data=folder, recipe="tiny", settings=settings, return_state=True)
    return state, sorted((one for one in subflows() if one.id not in known), key=lambda one: one.name)


def losses():
    """Each finished KB's last one. It shows differences that a tiny model's replies would hide."""
    reports = (ke_home() / "cache" / "adapt").glob("*/report.json")
    return {path.parent.name: json.loads(path.read_text())["loss"] for path in reports}


def forget_kbs():
    shutil.rmtree(ke_home() / "cache" / "adapt", ignore_errors=True)  # Another test may have cleaned the cache.


def predictions(result):
    artifacts = registry.connect().get_run(result["mlflow_run_id"]).info.artifact_uri
    return mlflow.artifacts.load_text(f"{artifacts}/predictions.jsonl")


@pytest.fixture(scope="module")
def first(prefect_server, smd_folder):
    state, runs = run(smd_folder)
    return state.result(), runs, losses()


def test_each_kb_has_a_subflow_and_a_nested_mlflow_run(first):
    result, runs, _ = first
    assert [one.name for one in runs] == KBS
    assert (result["adapted_kbs"], result["scored_dialogues"]) == (3, 5)
    assert {"entity_f1.weather", "unadapted_entity_f1.weather", "seconds_per_kb.weather"} <= set(result)
    client = registry.connect()
    children = client.search_runs(
        [registry.experiment_id(client)], f"tags.mlflow.parentRunId='{result['mlflow_run_id']}'"
    )
    assert sorted(child.info.run_name for child in children) == KBS
    assert sum(child.data.metrics["tokens"] for child in children) == result["adapt_tokens"] > 3 * 500


def test_a_second_run_starts_no_subflow(first, smd_folder):
    state, runs = run(smd_folder)
    assert (state.result(), runs) == (first[0], [])


def test_a_failed_kb_is_retried_and_named_and_the_next_run_does_only_that_one(first, smd_folder, monkeypatch):
    attempts, count_facts = Counter(), adapting.count_facts

    def fail_on_places(table):
        attempts[table.name] += 1
        if table.name == "navigate":
            raise OSError("disk full")
        return count_facts(table)

    forget_kbs()
    with monkeypatch.context() as patch:
        patch.setattr(adapting, "count_facts", fail_on_places)
        with pytest.raises(KEError, match=r"1 of 3 KBs failed, so there is no score: test-0\..*disk full"):
            run(smd_folder)[0].result()
    assert attempts["navigate"] == 2
    state, runs = run(smd_folder)
    assert [one.name for one in runs] == ["test-0"]
    # The KBs came in another order this time, so any leak from one to the next would show.
    assert losses() == first[2]
    assert predictions(state.result()) == predictions(first[0])


def test_a_model_without_one_kb_is_neither_audited_nor_updated(first, demo_files, capsys):
    assert main(["audit", "smd"]) == main(["update", "smd", "--kb", str(demo_files / "kb.csv")]) == 2
    assert capsys.readouterr().err.count("each dialogue brings its own") == 2


def test_a_missing_pool_and_one_without_workers_are_named(first, smd_folder):
    with pytest.raises(InputError, match="no work pool 'idle'"):
        run(smd_folder, launch__work_pool="idle")[0].result()
    make_pool("idle")
    forget_kbs()
    state, runs = run(smd_folder, launch__work_pool="idle", launch__lost_after_seconds=1)
    with pytest.raises(KEError, match="no worker online"):
        state.result()
    assert [one.state_name for one in runs] == ["Cancelled"] * 2


@contextmanager
def workers(pool, names, folder):
    environment = os.environ | get_current_settings().to_environment_variables(exclude_unset=True)
    environment |= {"PREFECT_WORKER_QUERY_SECONDS": "1", "KE_HOME": str(folder / "elsewhere")}
    command = [Path(sys.executable).with_name("prefect"), "worker", "start", "--pool", pool, "--limit", "1", "--name"]
    started = {name: psutil.Popen([*command, name], env=environment, stdout=subprocess.DEVNULL) for name in names}
    try:
        with get_client(sync_client=True) as client:
            statuses = lambda: [worker.status for worker in client.read_workers_for_work_pool(pool)]  # noqa: E731
            wait_for(lambda: statuses() == [WorkerStatus.ONLINE] * len(names))
        yield started
    finally:
        for worker in started.values():
            kill(worker)


def test_two_workers_answer_every_kb_once_although_one_is_killed(first, smd_folder, tmp_path, monkeypatch):
    make_pool("pair")
    silence = pools._Watch.silence
    shutil.rmtree(ke_home() / "cache" / "adapt", ignore_errors=True)

    def kill_a_busy_worker(started):
        wait_for(lambda: list((ke_home() / "cache" / "adapt").glob(".partial-*")))
        busy = wait_for(lambda: [one for one in subflows() if one.state.is_running()])[0]
        kill(started[busy.labels["prefect.worker.name"]])
        # For that run's last state alone, time passes faster.
        monkeypatch.setattr(
            pools._Watch, "silence", lambda watch, sign: silence(watch, sign) * (100 if sign[0] == busy.state.id else 1)
        )
        return busy.name

    with workers("pair", ["one", "other"], tmp_path) as started, ThreadPoolExecutor() as threads:
        killing = threads.submit(kill_a_busy_worker, started)
        state, runs = run(smd_folder, launch__work_pool="pair", launch__lost_after_seconds=300)
    result = state.result()
    expected = [(name, "Completed") for name in KBS] + [(killing.result(), "Crashed")]
    assert sorted((one.name, one.state_name) for one in runs) == sorted(expected)
    assert losses() == first[2]
    assert predictions(result) == predictions(first[0])
