"""Runs of one flow, spread over a Prefect work pool's workers, a few at a time."""

import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import Flow, get_run_logger
from prefect.client.orchestration import get_client
from prefect.deployments import run_deployment
from prefect.runtime import flow_run
from prefect.states import Cancelled, Cancelling, Crashed

from ke_core.errors import KEError
from ke_core.home import ke_home
from ke_core.recipes import LaunchSettings
from tasks.pools import deploy, has_worker

BEAT_SECONDS = 1
ATTEMPTS = 3
"""For a run that crashes or is lost. One that fails has had its flow's own retries."""

Outcome = tuple[str, str | None]
"""A run's name, and why it failed, if it did."""


def _pulse(run: UUID | str | None) -> Path:
    return ke_home() / "heartbeats" / str(run)


@contextmanager
def heartbeat() -> Iterator[None]:
    """Show that this flow run is alive. Prefect leaves one Running for ever if it dies along with its worker."""
    path, ended = _pulse(flow_run.id), threading.Event()
    path.parent.mkdir(exist_ok=True)

    def beat() -> None:
        while not ended.wait(BEAT_SECONDS):
            path.touch()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        path.unlink(missing_ok=True)


@dataclass
class _Watch:
    name: str
    sign: object = None
    since: float = field(default_factory=time.monotonic)

    def silence(self, sign: object) -> float:
        """Seconds since the sign of life last changed, by this machine's clock alone."""
        if sign != self.sign:
            self.sign, self.since = sign, time.monotonic()
        return time.monotonic() - self.since


def run_on_pool(flow: Flow[Any, Any], runs: Mapping[str, dict[str, Any]], launch: LaunchSettings) -> Iterator[Outcome]:
    """`runs` has each one's parameters. The flow must keep a `heartbeat`, and the workers share this $KE_HOME."""
    pool, waiting = str(launch.work_pool), deque(runs)
    attempts: Counter[str] = Counter()
    watched: dict[UUID, _Watch] = {}
    deployment = deploy(flow, f"on-{pool}", pool)
    with get_client(sync_client=True) as client:
        try:
            while waiting or watched:
                while waiting and len(watched) < launch.concurrency:
                    attempts[name := waiting.popleft()] += 1
                    watched[_submit(deployment, name, runs[name])] = _Watch(name)
                time.sleep(BEAT_SECONDS)
                for run, watch in list(watched.items()):
                    state = client.read_flow_run(run).state
                    beat = next((path.stat().st_mtime_ns for path in [_pulse(run)] if path.exists()), None)
                    assert state is not None
                    if not state.is_final() and watch.silence((state.id, beat)) > launch.lost_after_seconds:
                        if state.name in ("Scheduled", "Late"):
                            if not has_worker(pool):
                                raise KEError(f"The work pool {pool!r} has no worker online. Start one, and run again.")
                            continue
                        client.set_flow_run_state(run, state := Crashed(message="Its worker fell silent."), force=True)
                    if state.is_final():
                        del watched[run]
                        _pulse(run).unlink(missing_ok=True)
                        if state.is_crashed() and attempts[watch.name] < ATTEMPTS:
                            get_run_logger().warning("%s goes to another worker. %s", watch.name, state.message)
                            waiting.appendleft(watch.name)
                        else:
                            yield watch.name, None if state.is_completed() else state.message or state.name
        finally:
            for run in watched:
                state = client.read_flow_run(run).state
                client.set_flow_run_state(run, Cancelled() if state and state.is_scheduled() else Cancelling())


def _submit(deployment: UUID, name: str, parameters: dict[str, Any]) -> UUID:
    environment = {"env": {"KE_HOME": str(ke_home())}}
    run: Any = run_deployment(
        deployment, parameters=parameters, flow_run_name=name, timeout=0, job_variables=environment
    )
    return run.id
