"""A subflow for each test KB: in this process, or on a work pool."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prefect import flow

from ke_core.base.errors import KEError
from ke_core.base.settings import LaunchSettings
from tasks import adapt_steps
from tasks.adapt_steps import Base
from tasks.runtime.pools import Outcome, heartbeat, run_on_pool
from tasks.runtime.progress import LiveProgress
from tasks.tracking.run import Tracker


@flow(name="ke-adapt", flow_run_name="{kb.stem}", retries=1, result_serializer="json")
def ke_adapt(kb: Path, base: Base) -> None:
    """Adapt the base model to one of SMD's KBs, and answer from it. ke-run starts these runs itself."""
    with heartbeat():
        adapt_steps.adapt(kb, base.key, base=base)


def adapt_to_each(folder: Path, base: Base, launch: LaunchSettings, tracker: Tracker) -> dict[str, Path]:
    """Each KB's finished folder, by name. Those that an earlier run finished start no subflow."""
    kbs = {path.stem: path for path in sorted(folder.iterdir(), key=lambda path: (len(path.name), path.name))}
    done = {name: adapt_steps.adapt.finished(kb, base.key) for name, kb in kbs.items()}
    runs = {name: {"kb": kb, "base": base} for name, kb in kbs.items() if not done[name]}
    failures, progress = {}, LiveProgress("KBs answered")
    for name, failure in run_on_pool(ke_adapt, runs, launch) if launch.work_pool and runs else _run_here(runs):
        done[name] = result = adapt_steps.adapt.finished(kbs[name], base.key)
        if result:
            tracker.follow_kb(adapt_steps.read_report(name, result))
            progress.show(sum(map(bool, done.values())), len(kbs))
        else:
            failures[name] = failure or "its worker has another version of KE Flows, or does not share this $KE_HOME"
    if failures:
        first = next(iter(failures))
        raise KEError(
            f"{len(failures)} of {len(kbs)} KBs failed, so there is no score: {', '.join(failures)}. "
            f"Running again tries only these. The cause for {first}: {failures[first]}"
        )
    return {name: result for name, result in done.items() if result}


def _run_here(runs: dict[str, dict[str, Any]]) -> Iterator[Outcome]:
    for name, parameters in runs.items():
        state = ke_adapt(parameters["kb"], parameters["base"], return_state=True)
        yield name, None if state.is_completed() else state.message
