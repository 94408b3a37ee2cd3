"""Prefect's work pools: deployments on them, and runs of one flow spread over their workers."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.objects import WorkerStatus
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Cancelled, Cancelling, Crashed

from ke_core.base.errors import InputError, KEError
from ke_core.base.home import ke_home
from ke_core.base.settings import LaunchSettings

logger = logging.getLogger("ke_core.pools")

BEAT_SECONDS = 1
ATTEMPTS = 3
"""For a run that crashes or is lost. One that fails has had its flow's own retries."""

Outcome = tuple[str, str | None]
"""A run's name, and why it failed, if it did."""


def check_pool(pool: str) -> None:
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(pool)
        except ObjectNotFound:
            raise InputError(
                f"The Prefect server has no work pool {pool!r}. Set PREFECT_API_URL, "
                "and start a worker with: prefect worker start --type process --pool NAME"
            ) from None


def has_worker(pool: str, name: str | None = None) -> bool:
    with get_client(sync_client=True) as client:
        workers = client.read_workers_for_work_pool(pool)
    return any(worker.status == WorkerStatus.ONLINE and name in (None, worker.name) for worker in workers)


def deploy(flow: Flow[Any, Any], name: str, pool: str, **options: Any) -> UUID:
    """With `options`, the deployment is made anew. Without, it keeps the schedules and defaults that users gave it."""
    definition: dict[str, Any] = {
        "entrypoint": f"{flow.fn.__module__}.{flow.fn.__name__}",
        "description": flow.description,
        "parameter_openapi_schema": flow.parameters.model_dump_for_openapi(),
    }
    with get_client(sync_client=True) as client:
        if not options:
            with suppress(ObjectNotFound):
                existing = client.read_deployment_by_name(f"{flow.name}/{name}").id
                client.update_deployment(existing, DeploymentUpdate(**definition))
                return existing
        return client.create_deployment(client.create_flow(flow), name, work_pool_name=pool, **definition, **options)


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
                            logger.warning("%s goes to another worker. %s", watch.name, state.message)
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
