"""How flows run the pipeline: each step as a cached task, and each of SMD's KBs as a subflow."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from prefect import flow

from ke_core.base.errors import KEError
from ke_core.base.settings import LaunchSettings
from ke_core.models.finetuned.adapting import Base, adapt, read_report
from ke_core.pipeline.run import Step
from tasks import cache
from tasks.cache_key import cache_key
from tasks.runtime.pools import Outcome, check_pool, heartbeat, run_on_pool
from tasks.runtime.progress import LiveProgress
from tasks.runtime.whole_files import PATIENCE_SECONDS, FileChanged, users_files, when_quiet
from tasks.tracking.run import Tracker


@flow(name="ke-adapt", flow_run_name="{kb.stem}", retries=1, result_serializer="json")
def ke_adapt(kb: Path, base: Base, base_key: str) -> None:
    """Adapt the base model to one of SMD's KBs, and answer from it. ke-run starts these runs itself."""
    with heartbeat():
        cache.run_cached(adapt, cache.folder_for(adapt, (kb, base_key)), (kb, base), {}, lambda report: None)


@dataclass(frozen=True)
class CachedRun:
    tracker: Tracker

    def __call__(self, step: Step, /, *inputs: Any, **unkeyed: Any) -> Path:
        files, deadline = users_files(inputs), time.monotonic() + PATIENCE_SECONDS
        while True:
            stamps = when_quiet(files, deadline)
            folder = cache.folder_for(step, inputs)
            try:
                cache.run_cached(step, folder, inputs, unkeyed, self.tracker.follow_training, stamps)
            except FileChanged:
                continue
            self.tracker.folders.add(folder)
            return folder

    def adapter(self, launch: LaunchSettings) -> Callable[[Path, Base], dict[str, Path]]:
        if launch.work_pool:
            check_pool(launch.work_pool)
        return partial(adapt_to_each, launch=launch, tracker=self.tracker)


def adapt_to_each(folder: Path, base: Base, launch: LaunchSettings, tracker: Tracker) -> dict[str, Path]:
    """Return each KB's finished folder, by name. Those that an earlier run finished start no subflow."""
    base_key = cache_key(base)  # The weights are hashed once, and not for each KB.
    kbs = {path.stem: path for path in sorted(folder.iterdir(), key=lambda path: (len(path.name), path.name))}
    results = {name: cache.folder_for(adapt, (kb, base_key)) for name, kb in kbs.items()}
    tracker.folders.update(results.values())
    runs = {
        name: {"kb": kbs[name], "base": base, "base_key": base_key}
        for name in kbs
        if not cache.is_intact(results[name])
    }
    failures, progress = {}, LiveProgress("KBs answered")
    outcomes = run_on_pool(ke_adapt, runs, launch) if launch.work_pool and runs else _run_here(runs)
    for finished, (name, failure) in enumerate(outcomes, start=len(kbs) - len(runs) + 1):
        if cache.is_intact(results[name]):
            tracker.follow_kb(read_report(name, results[name]))
            progress.show(finished, len(kbs))
        else:
            failures[name] = failure or "its worker has another version of KE Flows, or does not share this $KE_HOME"
    if failures:
        first = next(iter(failures))
        raise KEError(
            f"{len(failures)} of {len(kbs)} KBs failed, so there is no score: {', '.join(failures)}. "
            f"Running again tries only these. The cause for {first}: {failures[first]}"
        )
    return results


def _run_here(runs: dict[str, dict[str, Any]]) -> Iterator[Outcome]:
    for name, parameters in runs.items():
        state = ke_adapt(parameters["kb"], parameters["base"], parameters["base_key"], return_state=True)
        yield name, None if state.is_completed() else state.message
