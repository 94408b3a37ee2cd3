"""The pipeline's steps, as cached Prefect tasks."""

import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from filelock import FileLock
from prefect import task
from prefect.states import State

from ke_core.base.home import ke_home
from ke_core.base.storage import atomic, fingerprint
from ke_core.lm.job import OnReport
from ke_core.pipeline.run import Step, call
from tasks.cache_key import cache_key
from tasks.runtime.progress import announce, with_progress
from tasks.runtime.whole_files import Stamps, unchanged, users_files

_producers: dict[Path, State] = {}
"""The task run behind each output folder. Prefect cannot draw the graph from paths alone."""
RECEIPTS = (".sha256", ".seconds", ".lock")
"""What lies beside a step's folder."""


def folder_for(step: Step, inputs: tuple[Any, ...]) -> Path:
    return ke_home() / "cache" / step.__name__ / cache_key(step, inputs)


def run_cached(
    step: Step,
    folder: Path,
    inputs: tuple[Any, ...],
    unkeyed: dict[str, Any],
    on_report: OnReport,
    stamps: Stamps | None = None,
) -> Path:
    """Fill `folder`, which `folder_for` gave, unless it is whole already. `stamps` are from before that hash."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    work = ke_home() / "checkpoints" / folder.name

    @task(
        name=step.__name__,
        description=step.__doc__,
        cache_key_fn=lambda *_: f"{step.__name__}-{folder.name}",
        refresh_cache=not is_intact(folder),
        persist_result=True,
        result_serializer="json",
    )
    def produce() -> str:
        with FileLock(folder.with_suffix(".lock")):
            if not is_intact(folder):  # Another run may have made it while this one waited.
                announce(step.__name__)
                with atomic(folder) as draft:
                    draft.mkdir()
                    start = time.monotonic()
                    with unchanged(users_files(inputs), stamps):
                        call(step, draft, inputs, unkeyed, work, with_progress(on_report))
                    folder.with_suffix(".seconds").write_text(str(time.monotonic() - start))
                    folder.with_suffix(".sha256").write_text(fingerprint(draft))
                shutil.rmtree(work, ignore_errors=True)  # Only now is the step's output safe.
        return str(folder)

    state = _producers[folder] = produce(return_state=True, wait_for=_upstream(inputs))
    state.result()
    os.utime(folder)  # Cleaning goes by the last use.
    return folder


def seconds_of(folders: Iterable[Path]) -> float:
    """What making them took, whichever run did it. A resumed step counts its last attempt."""
    receipts = (folder.with_suffix(".seconds") for folder in folders)
    return sum(float(receipt.read_text()) for receipt in receipts if receipt.exists())


def is_intact(folder: Path) -> bool:
    receipt = folder.with_suffix(".sha256")
    return folder.is_dir() and receipt.is_file() and receipt.read_text() == fingerprint(folder)


def _upstream(inputs: tuple[Any, ...]) -> list[Any]:
    values = [value for given in inputs for value in (given.values() if isinstance(given, dict) else [given])]
    paths = [path for path in values if isinstance(path, Path)]
    return [state for folder, state in _producers.items() if any(path.is_relative_to(folder) for path in paths)]
