"""Locks on files under $KE_HOME. The system frees them when their holder dies, however it does."""

import hashlib
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ke_core.base.errors import KEError
from ke_core.base.home import ke_home

logger = logging.getLogger("ke_core.locks")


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
    from prefect.runtime import flow_run

    lock = lock_named(f"model-{hashlib.sha256(model.encode()).hexdigest()}")
    holder = Path(lock.lock_file).with_suffix(".holder")
    if not lock.is_locked and is_held(lock.lock_file):
        other = holder.read_text(encoding="utf-8") if holder.exists() else "just started"
        logger.info("Waiting for another run of %s to end: %s.", model, other)
    with lock:
        holder.write_text(f"{flow_run.name}, process {os.getpid()}, since {time.strftime('%H:%M')}", encoding="utf-8")
        with lock_named("cleaning"):
            pass  # A cleaning that began before this run must end first.
        yield


def count_runs() -> int:
    return sum(map(is_held, (ke_home() / "locks").glob("model-*.lock")))


@contextmanager
def no_runs() -> Iterator[None]:
    with lock_named("cleaning"):
        if count_runs():
            raise KEError("A run is in progress, so nothing was removed. Try again when it has ended.")
        yield
