"""A function that fills a folder, as a cached Prefect task."""

import inspect
import os
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec

from filelock import FileLock
from prefect import task
from prefect.states import State

from ke_core.base.home import ke_home
from ke_core.base.storage import atomic, fingerprint
from tasks.cache_key import cache_key, source_files

Inputs = ParamSpec("Inputs")

_producers: dict[Path, State] = {}
"""The task run behind each output folder. Prefect cannot draw the graph from paths alone."""
used_folders: ContextVar[set[Path]] = ContextVar("used_folders")
"""Where a run collects its steps' folders, to add up what they cost."""
RECEIPTS = (".sha256", ".seconds", ".lock")
"""What lies beside a step's folder."""


class Step(Generic[Inputs]):
    def __init__(self, build: Callable[Concatenate[Path, Inputs], None], modules: Sequence[str]) -> None:
        self._build, self._modules = build, modules

    def __call__(self, *inputs: Inputs.args, **unkeyed: Inputs.kwargs) -> Path:
        name, folder = self._build.__name__, self._folder(inputs)
        folder.parent.mkdir(parents=True, exist_ok=True)

        @task(
            name=name,
            description=self._build.__doc__,
            cache_key_fn=lambda *_: f"{name}-{folder.name}",
            refresh_cache=not _is_intact(folder),
            persist_result=True,
            result_serializer="json",
        )
        def produce() -> str:
            with FileLock(folder.with_suffix(".lock")):
                if not _is_intact(folder):  # Another run may have made it while this one waited.
                    with atomic(folder) as draft:
                        draft.mkdir()
                        start = time.monotonic()
                        self._build(draft, *inputs, **unkeyed)
                        folder.with_suffix(".seconds").write_text(str(time.monotonic() - start))
                        folder.with_suffix(".sha256").write_text(fingerprint(draft))
                    shutil.rmtree(work_folder(folder), ignore_errors=True)
            return str(folder)

        state = _producers[folder] = produce(return_state=True, wait_for=_upstream(inputs))
        state.result()
        os.utime(folder)  # Cleaning goes by the last use.
        return folder

    def finished(self, *inputs: Any) -> Path | None:
        """The folder for these positional arguments, if it is made already."""
        return folder if _is_intact(folder := self._folder(inputs)) else None

    def _folder(self, inputs: tuple[Any, ...]) -> Path:
        key = cache_key(inspect.getsource(self._build), source_files(self._modules), inputs)
        folder = ke_home() / "cache" / self._build.__name__ / key
        used_folders.get(set()).add(folder)
        return folder


def step(*modules: str) -> Callable[[Callable[Concatenate[Path, Inputs], None]], Step[Inputs]]:
    """The decorated function fills its first argument, an empty folder; calling it returns the finished folder.

    The key is made of the positional arguments (paths by content), the function's source, and `modules` with their
    imports. Keyword arguments are for what cannot change the result.
    """
    return lambda build: Step(build, modules)


def work_folder(out: Path) -> Path:
    """Where a step keeps what a later attempt can go on from. It goes only once the step's output is safe."""
    return ke_home() / "checkpoints" / out.name


def seconds_of(folders: Iterable[Path]) -> float:
    """What making them took, whichever run did it. A resumed step counts its last attempt."""
    receipts = (folder.with_suffix(".seconds") for folder in folders)
    return sum(float(receipt.read_text()) for receipt in receipts if receipt.exists())


def _is_intact(folder: Path) -> bool:
    receipt = folder.with_suffix(".sha256")
    return folder.is_dir() and receipt.is_file() and receipt.read_text() == fingerprint(folder)


def _upstream(inputs: tuple[Any, ...]) -> list[Any]:
    values = [value for one in inputs for value in (one.values() if isinstance(one, dict) else [one])]
    paths = [path for path in values if isinstance(path, Path)]
    return [state for folder, state in _producers.items() if any(path.is_relative_to(folder) for path in paths)]
