"""What can go wrong overnight, done to the real command: signals, a full disk, MLflow going away, two first runs."""

import json
import resource
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from mlflow import MlflowClient

from ke_core.base.storage import fingerprint
from tasks.tracking import registry
from tests.processes import (
    BIN,
    environment,
    family,
    flow_run_states,
    free_port,
    ke,
    kill,
    mlflow_process,
    running,
    wait_for,
)

SETTINGS = {"method": "ke", "train.tokens": 15_000, "launch.checkpoint_steps": 5}
SETTINGS |= {"evaluate.max_audit_facts": 1, "evaluate.questions_per_kind": 0, "evaluate.max_reply_tokens": 1}
RUN = ["run", "graph-demo", "--recipe", "tiny", "--json", *(f"--set={key}={value}" for key, value in SETTINGS.items())]
TRAINER = "ke_core.lm.train"


def weights(process):
    assert process.returncode == 0, process.stderr[-3000:]
    return fingerprint(Path(json.loads(process.stdout)["model_folder"], "model.safetensors"))


@pytest.fixture(scope="module")
def first_home(tmp_path_factory):
    return tmp_path_factory.mktemp("first") / "home"


@pytest.fixture(scope="module")
def two_first_runs(first_home):
    variables = environment(first_home)
    with ThreadPoolExecutor() as threads:
        return list(threads.map(lambda name: ke(*RUN, "--name", name, env=variables), ["one", "other"]))


@pytest.fixture
def variables(shared_server, tmp_path):
    return environment(tmp_path / "home", **shared_server)


def mlflow_runs(variables):
    return MlflowClient(f"sqlite:///{variables['KE_HOME']}/mlflow/mlflow.db").search_runs(["1"])


@contextmanager
def past_a_checkpoint(variables):
    checkpoints = Path(variables["KE_HOME"], "checkpoints")
    earlier = set(checkpoints.glob("*/step-*"))
    process = psutil.Popen([BIN / "ke", *RUN], env=variables, stderr=subprocess.PIPE, text=True)
    try:
        wait_for(lambda: process.poll() is not None or set(checkpoints.glob("*/step-*")) - earlier)
        yield process
    finally:
        kill(process)


def test_two_first_runs_in_a_new_home_both_succeed(two_first_runs):
    assert weights(two_first_runs[0]) == weights(two_first_runs[1])
    assert "Created version" not in two_first_runs[0].stderr  # MLflow's own words.


def test_training_resumes_to_the_same_weights_after_sigkill_and_after_a_full_disk(two_first_runs, variables, ke_here):
    with past_a_checkpoint(variables) as process:
        trainers = running(family(process), TRAINER)
        wait_for(lambda: mlflow_runs(variables))  # A run opens with the first report, which a checkpoint may precede.
        process.kill()
        assert trainers
        wait_for(lambda: not running(trainers), 30)
    (history,) = Path(variables["KE_HOME"]).glob("checkpoints/*/reports.jsonl")
    history.write_text(history.read_text() + '{"step": 3')

    with past_a_checkpoint(variables) as process:
        wait_for(lambda: len(mlflow_runs(variables)) == 2)
        for trainer in running(family(process), TRAINER):  # Its writes now fail as on a full disk.
            trainer.rlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        message = process.communicate()[1]
    assert (process.returncode, "The disk is full" in message, "Traceback" in message) == (1, True, False)

    resumed = ke_here(variables["KE_HOME"], *RUN)
    assert weights(resumed) == weights(two_first_runs[0])
    assert int(resumed.stderr.partition("Training:")[2].split()[0]) > 5
    assert not history.exists()
    assert mlflow_runs(variables)[0].data.tags["prefect.flow_run_url"].startswith("http://127.0.0.1:")
    assert [run.info.status for run in mlflow_runs(variables)] == ["FINISHED", "FAILED", "KILLED"]


def stopped_by(stop, home):
    """The status of a run that gets this signal while it trains. It must leave no process."""
    command = [BIN / "ke", *RUN, "--set", f"seed={stop.value}", "--name", stop.name]
    process = psutil.Popen(command, env=environment(home), stderr=subprocess.PIPE)
    next(line for line in process.stderr if b"Training" in line)
    started = family(process)
    try:
        assert running(started, "temporary_server")
        process.send_signal(stop)
        status = process.wait(60)
        wait_for(lambda: not running(started), 30)
    finally:
        for member in started:
            kill(member)
    return status


def test_a_signal_leaves_no_server_and_no_run_running(two_first_runs, first_home):
    """A run that was killed cannot say so, and the next one does."""
    killed, terminated = "Train SIGKILL (tiny)", "Train SIGTERM (tiny)"
    assert (stopped_by(signal.SIGKILL, first_home), flow_run_states(first_home)[killed]) == (-9, "Running")
    assert stopped_by(signal.SIGTERM, first_home) == 143
    assert [flow_run_states(first_home)[name] for name in (killed, terminated)] == ["Crashed", "Crashed"]


def test_a_model_trained_while_mlflow_went_away_is_registered_when_it_is_back(
    two_first_runs, ke_here, tmp_path, monkeypatch
):
    port = free_port()
    store = ["--backend-store-uri", f"sqlite:///{tmp_path}/mlflow.db", "--artifacts-destination", tmp_path / "files"]

    def server():
        return mlflow_process(port, "server", "--workers", 1, *store, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")

    def kill_during_training(process):
        wait_for(lambda: list(tmp_path.glob("home/checkpoints/*/step-*")))
        kill(process)

    monkeypatch.setattr(registry, "USERS_URI", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with server() as first, ThreadPoolExecutor() as threads:
        threads.submit(kill_during_training, first)
        failed = ke_here(tmp_path / "home", *RUN)
    assert (failed.returncode, f"MLflow at http://127.0.0.1:{port} failed" in failed.stderr) == (1, True)
    with server():
        again = ke_here(tmp_path / "home", *RUN)
    assert weights(again) == weights(two_first_runs[0])
    assert "Training" not in again.stderr
