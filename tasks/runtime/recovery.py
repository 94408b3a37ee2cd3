"""Runs whose process died. Each holds a lock while it lives, and the system frees that however it ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from ke_core.base.home import ke_home
from tasks.runtime.locks import is_held, lock_named
from tasks.tracking import registry

ENDED = "Its process was stopped. What was finished is kept, so the same run goes on from there."


@contextmanager
def alive(run_id: str) -> Iterator[None]:
    mark = ke_home() / "running" / run_id
    mark.parent.mkdir(parents=True, exist_ok=True)
    with (lock := lock_named(f"run-{run_id}")):
        mark.touch()
        try:
            yield
        except Exception:
            mark.unlink()
            raise
        mark.unlink()  # After a signal it stays, since the server may be gone before the state is saved.
    Path(lock.lock_file).unlink(missing_ok=True)


def end_dead_runs() -> None:
    """Mark them Crashed in Prefect, and killed in MLflow."""
    for mark in ke_home().glob("running/*"):
        if not is_held(lock := Path(lock_named(f"run-{mark.name}").lock_file)):
            with suppress(ObjectNotFound):  # It was another server's.
                _crash(UUID(mark.name))
            client = registry.connect()
            query = f"attributes.status = 'RUNNING' and tags.`prefect.flow_run_id` = '{mark.name}'"
            for run in client.search_runs([registry.experiment_id(client)], query):
                client.set_terminated(run.info.run_id, "KILLED")
            for path in (mark, lock):
                path.unlink(missing_ok=True)


def _crash(run_id: UUID) -> None:
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(run_id)
        for task in client.read_task_runs(flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[run_id]))):
            if task.state and not task.state.is_final():
                client.set_task_run_state(task.id, Crashed(message=ENDED), force=True)
        if run.state and (run.state.is_running() or run.state.is_pending()):
            client.set_flow_run_state(run_id, Crashed(message=ENDED), force=True)
