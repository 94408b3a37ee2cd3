"""A function that fills a folder, as a cached Prefect task."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from filelock import FileLock
from prefect import task
from prefect.states import State

from ke_core.home import ke_home
from ke_core.storage import atomic, fingerprint
from tasks.cache_key import cache_key, source_files

Inputs = ParamSpec("Inputs")

_producers: dict[Path, State] = {}
"""The task run behind each output folder. Prefect cannot draw the graph from paths alone."""


def step(*modules: str) -> Callable[[Callable[Concatenate[Path, Inputs], None]], Callable[Inputs, Path]]:
    """The decorated function fills its first argument, an empty folder; calling it returns the finished folder.

    The key is made of the positional arguments (paths by content), the function's source, and `modules` with their
    imports. Keyword arguments are for what cannot change the result.
    """

    def decorate(build: Callable[Concatenate[Path, Inputs], None]) -> Callable[Inputs, Path]:
        @wraps(build)
        def run(*inputs: Inputs.args, **unkeyed: Inputs.kwargs) -> Path:
            key = cache_key(inspect.getsource(build), source_files(modules), inputs)
            folder = ke_home() / "cache" / build.__name__ / key
            folder.parent.mkdir(parents=True, exist_ok=True)

            @task(
                name=build.__name__,
                description=build.__doc__,
                cache_key_fn=lambda *_: f"{build.__name__}-{key}",
                refresh_cache=not _is_intact(folder),
                persist_result=True,
                result_serializer="json",
            )
            def produce() -> str:
                with FileLock(folder.with_suffix(".lock")):
                    if not _is_intact(folder):  # Another run may have made it while this one waited.
                        with atomic(folder) as draft:
                            draft.mkdir()
                            build(draft, *inputs, **unkeyed)
                        folder.with_suffix(".sha256").write_text(fingerprint(folder))
                return str(folder)

            state = _producers[folder] = produce(return_state=True, wait_for=_upstream(inputs))
            state.result()
            return folder

        return run

    return decorate


def _is_intact(folder: Path) -> bool:
    receipt = folder.with_suffix(".sha256")
    return folder.is_dir() and receipt.is_file() and receipt.read_text() == fingerprint(folder)


def _upstream(inputs: tuple[Any, ...]) -> list[Any]:
    paths = [path for path in inputs if isinstance(path, Path)]
    return [state for folder, state in _producers.items() if any(path.is_relative_to(folder) for path in paths)]
