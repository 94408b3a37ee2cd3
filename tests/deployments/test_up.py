"""A day with `ke up`, in order, in a real browser. KE_SCREENSHOTS names a folder for the pictures in the docs."""

import json
import os
import re
import signal
import socket
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect

from ke_core.corpora.source import EXAMPLES
from tests.processes import BIN, environment, family, flow_run_states, free_port, ke, kill, running, wait_for


class Up:
    def __init__(self, home):
        self.variables, self.ports = environment(home), [free_port(), free_port()]
        self.earlier = ke("run", "demo", "--recipe", "tiny", "--set", "seed=3000", env=self.variables)
        self.command = ["up", f"--prefect-port={self.ports[0]}", f"--mlflow-port={self.ports[1]}"]
        self.process = psutil.Popen([BIN / "ke", *self.command], env=self.variables, stdout=subprocess.PIPE, text=True)
        self.links = [self.process.stdout.readline().split()[-1] for _ in range(2)]
        self.prefect, self.mlflow = (link.partition("/?")[0] for link in self.links)
        self.runs_page = f"{self.mlflow}/#{self.links[1].partition('#')[2]}"
        self.owner = tuple((home / "credentials").read_text().split(":"))

    def api(self, path, **body):
        method = "POST" if body or path.endswith("filter") else "GET"
        response = httpx.request(
            method, f"{self.prefect}/api/{path}", json=body, auth=self.owner, timeout=60, trust_env=False
        )
        return response.raise_for_status().json()

    def ended(self, run_id):
        final = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
        return wait_for(lambda: (run := self.api(f"flow_runs/{run_id}"))["state_type"] in final and run)


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    up = Up(tmp_path_factory.mktemp("up") / "home")
    yield up
    kill(up.process)


@pytest.fixture
def page(page, up):
    """Opening the first link is the one step that lets a browser into both pages."""
    page.goto(up.links[0])
    expect(page.get_by_role("link", name="Deployments").first).to_be_visible()
    return page


def settings_box(page):
    return page.get_by_role("tabpanel", name="Text").get_by_role("textbox")


def picture(page, name):
    if folder := os.environ.get("KE_SCREENSHOTS"):
        page.wait_for_timeout(3000)
        page.screenshot(path=Path(folder, f"{name}.png"))


def both_servers_are_on_loopback_and_hold_the_earlier_run(up):
    assert [up.prefect, up.mlflow] == [f"http://127.0.0.1:{port}" for port in up.ports]
    listening = [one.laddr for each in family(up.process) for one in each.net_connections() if one.status == "LISTEN"]
    assert {address.ip for address in listening} == {"127.0.0.1"}
    assert [run["name"] for run in up.api("flow_runs/filter")] == ["Train demo (tiny)"]
    assert len(up.api("deployments/filter")) == 9
    foreign = {"Origin": "https://example.org", "Access-Control-Request-Method": "POST"}
    assert httpx.options(f"{up.prefect}/api/flow_runs/", headers=foreign, trust_env=False).is_client_error


def only_the_owner_is_let_in(up):
    places = [
        ("POST", f"{up.prefect}/api/deployments/filter"),
        ("GET", f"{up.prefect}/"),
        ("GET", f"{up.mlflow}/"),
        ("GET", f"{up.mlflow}/api/2.0/mlflow/registered-models/search"),
        ("GET", f"{up.mlflow}/ajax-api/2.0/mlflow/registered-models/search"),
    ]
    with httpx.Client(trust_env=False, follow_redirects=True) as client:
        for method, address in places:
            attempts = [{}, {"auth": ("owner", "guess")}, {"params": {"key": "guess"}}, {"auth": up.owner}]
            assert [client.request(method, address, **given).status_code for given in attempts] == [401] * 3 + [200]
        client.get(up.links[1])
        assert [client.request(*place).status_code for place in places] == [401, 200, 200, 200, 200]
        assert client.get(places[-1][1], headers={"Origin": "http://127.0.0.1:1"}).status_code == 401
    home = Path(up.variables["KE_HOME"])
    assert [path.stat().st_mode & 0o077 for path in (home, home / "credentials")] == [0, 0]
    assert not any(up.links[0].partition("key=")[2] in log.read_text() for log in (home / "logs").iterdir())


def a_second_start_and_a_taken_port_are_named(up, tmp_path):
    again, elsewhere = (ke(*up.command, env=variables) for variables in (up.variables, environment(tmp_path)))
    assert (again.returncode, elsewhere.returncode) == (2, 2)
    assert "already runs" in again.stderr
    assert f"Port {up.ports[0]} is taken" in elsewhere.stderr


def a_run_is_started_from_the_form_and_compared_in_mlflow(up, page):
    page.goto(f"{up.prefect}/v2/deployments")
    page.get_by_role("link", name="train", exact=True).click()
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_role("menuitem", name="Custom run").click()
    page.get_by_role("button", name="Select recipe").click()
    page.get_by_role("option", name="tiny").click()
    page.get_by_role("textbox", name="Run Name").fill("My trial")
    settings_box(page).fill("seed=4000")
    picture(page, "prefect-form")
    page.get_by_role("button", name="Submit").click()
    run_page = up.prefect + page.get_by_role("link", name="View run").get_attribute("href")
    page.goto("about:blank")  # An open page takes processor time from the run.
    assert up.ended(run_page.rpartition("/")[2])["name"] == "My trial"
    page.goto(run_page)
    expect(page.get_by_text("Completed", exact=True).first).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_role("link", name="ke-run-summary").click()

    page.goto(page.get_by_role("link", name="Open the run in MLflow").get_attribute("href"))
    expect(page.get_by_text("demo v2").first).to_be_visible()
    page.goto(up.links[1].partition("#")[0])  # Its bare address leads to the runs too.
    page.get_by_role("link", name="ke-flows").first.click()
    expect(page.get_by_role("link", name="demo v1").first).to_be_visible()
    page.goto("about:blank")
    page.goto(up.runs_page)
    expect(page.get_by_role("link", name="demo v1").first).to_be_visible()
    expect(page.get_by_role("gridcell", name="champion", exact=True)).to_have_count(1)
    picture(page, "mlflow-runs")
    page.get_by_role("checkbox", name="Select all runs").click()
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text("Comparing 2 Runs")).to_be_visible()
    page.get_by_role("button", name="Close").last.click()  # The assistant's panel.
    page.get_by_role("button", name="Visualizations").click()
    page.get_by_role("switch", name="Parameters - Show diff only").click()
    for text in ("seed", "4000", "3000", "answer_accuracy"):
        expect(page.get_by_text(text, exact=True).first).to_be_attached()
    page.set_viewport_size({"width": 1280, "height": 1400})
    picture(page, "mlflow-compare")


def a_version_to_roll_back_to_has_a_box(up, page):
    page.goto(f"{up.prefect}/v2/deployments/deployment/{up.api('deployments/name/ke-rollback/roll-back')['id']}/run")
    expect(page.get_by_role("spinbutton").first).to_be_visible()
    picture(page, "prefect-rollback")


def start_endless(up, name):
    """The run's id, once it trains."""
    parameters = {"recipe": "tiny", "name": name, "settings": {"train.tokens": 5_000_000}}
    deployment = up.api("deployments/name/ke-run/train")["id"]
    run = up.api(f"deployments/{deployment}/create_flow_run", parameters=parameters)["id"]
    wait_for(lambda: up.api("artifacts/filter", artifacts={"flow_run_id": {"any_": [run]}}))
    return run


def during_a_run_a_schedule_is_saved_and_cancelling_leaves_no_process(up, page):
    before, run = set(family(up.process)), start_endless(up, "endless")
    started = set(family(up.process)) - before
    assert running(started, "ke_core.lm.train")
    deployment = up.api("deployments/name/ke-run/train")["id"]
    page.goto(f"{up.prefect}/v2/deployments/deployment/{deployment}")
    page.get_by_role("button", name="Schedule").first.click()
    settings_box(page).fill("seed=7")
    page.get_by_role("switch", name="Active").click()
    page.get_by_role("button", name="Save").click()
    (schedule,) = wait_for(lambda: up.api(f"deployments/{deployment}/schedules"), 30)
    assert schedule["parameters"]["settings"] == "seed=7"
    page.goto(f"{up.prefect}/v2/runs/flow-run/{run}")
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_text(re.compile(r"Training steps: \d+ of \d+"))).to_be_visible()
    page.get_by_role("button", name="Open menu").click()
    page.get_by_role("menuitem", name="Cancel").click()
    page.get_by_role("button", name="Cancel Flow Run").click()
    expect(page.get_by_role("alertdialog")).to_be_hidden()
    page.goto("about:blank")
    assert up.ended(run)["state_name"] == "Cancelled"
    wait_for(lambda: not running(started), 60)


def a_schedule_fires_and_can_be_removed(up):
    files = ["--kb", EXAMPLES["demo"] / "shop", "--dialogues", EXAMPLES["demo"] / "dialogues.jsonl"]
    same = ["--set", "seed=4000"]
    timing = ["--cron", "0 2 * * *", "--timezone", "Asia/Tokyo"]
    made = ke("nightly", *files, "--name", "demo", "--recipe", "tiny", *same, *timing, "--json", env=up.variables)
    assert json.loads(made.stdout)["next_run"].endswith("+09:00")
    deployment = up.api("deployments/name/ke-nightly/nightly-demo")
    assert deployment["schedules"][0]["schedule"]["timezone"] == "Asia/Tokyo"
    wanted = {"deployments": {"id": {"any_": [deployment["id"]]}}, "sort": "EXPECTED_START_TIME_ASC"}
    planned = wait_for(lambda: up.api("flow_runs/filter", **wanted))[0]["id"]
    now = {"type": "SCHEDULED", "state_details": {"scheduled_time": datetime.now(UTC).isoformat()}}
    up.api(f"flow_runs/{planned}/set_state", state=now, force=True)  # As if its night had come.
    run = up.ended(planned)
    assert (run["name"], run["state_name"], run["auto_scheduled"]) == ("Refresh demo (tiny)", "Completed", True)
    assert ke("nightly", "--name", "demo", "--remove", env=up.variables).returncode == 0
    assert len(up.api("deployments/filter")) == 9
    baseline = ke("nightly", *files, "--set", "method=no_ke", "--remove", env=up.variables)
    assert "There is no schedule ke-nightly/nightly-shop-no_ke." in baseline.stderr


def ctrl_c_stops_everything_and_leaves_no_run_running(up):
    start_endless(up, "cut short")
    started = family(up.process)
    up.process.send_signal(signal.SIGINT)
    assert up.process.wait(90) == 0
    assert not running(started)
    home = up.variables["KE_HOME"]
    assert flow_run_states(home)["Train cut short (tiny)"] in ("Crashed", "Cancelled")
    assert not MlflowClient(f"sqlite:///{home}/mlflow/mlflow.db").search_runs(["1"], "attributes.status = 'RUNNING'")
    for port in up.ports:
        socket.create_server(("127.0.0.1", port)).close()


def test_a_day(up, tmp_path, page):
    """Each step starts from what the one before left."""
    both_servers_are_on_loopback_and_hold_the_earlier_run(up)
    only_the_owner_is_let_in(up)
    a_second_start_and_a_taken_port_are_named(up, tmp_path)
    a_run_is_started_from_the_form_and_compared_in_mlflow(up, page)
    a_version_to_roll_back_to_has_a_box(up, page)
    during_a_run_a_schedule_is_saved_and_cancelling_leaves_no_process(up, page)
    a_schedule_fires_and_can_be_removed(up)
    ctrl_c_stops_everything_and_leaves_no_run_running(up)
