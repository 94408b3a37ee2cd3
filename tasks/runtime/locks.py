"""Locks on files under $KE_HOME. The system frees them when their holder dies, however it does."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ke_core.base.errors import KEError
from ke_core.base.home import ke_home


def lock_named(name: str) -> FileLock:
    """The thread that holds it may take it again."""
    return FileLock(ke_home() / "locks" / f"{name}.lock", is_singleton=True)


def is_held(path: Path | str) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True


@contextmanager
def only_run_for(model: str) -> Iterator[None]:
    from prefect import get_run_logger

    lock = lock_named(f"model-{hashlib.sha256(model.encode()).hexdigest()}")
    if not lock.is_locked and is_held(lock.lock_file):
        get_run_logger().info("Waiting for another run of %s to end.", model)
    with lock:
        with lock_named("cleaning"):
            pass  # A cleaning that began before this run must end first.
        yield


@contextmanager
def no_runs() -> Iterator[None]:
    with lock_named("cleaning"):
        if any(map(is_held, (ke_home() / "locks").glob("model-*.lock"))):
            raise KEError("A run is in progress, so nothing was removed. Try again when it has ended.")
        yield
