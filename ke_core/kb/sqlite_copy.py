"""A private copy of a SQLite database.

Even a read-only connection to the original takes locks, and may leave files that its application cannot write.
"""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ke_core.base.errors import InputError

JOURNALS = ("-wal", "-journal")
PATIENCE_SECONDS, PAUSE_SECONDS = 30, 0.05
FILE_HEADER_BYTES, LOG_HEADER_BYTES = 100, 32


@contextmanager
def copy_of(path: Path) -> Iterator[Path]:
    """With its journal, SQLite takes the copy to the last commit, as it does after a crash."""
    path, deadline = path.resolve(), time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with tempfile.TemporaryDirectory() as folder:
            before, copy = _state(path), Path(folder, "copy.sqlite")
            shutil.copyfile(path, copy)
            for ending in JOURNALS:
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{path}{ending}", f"{copy}{ending}")
            if _state(path) == before:
                yield copy
                return
        time.sleep(PAUSE_SECONDS)
    raise InputError(f"{path}: it changes too often to be copied. Give a backup of it, or put it in WAL mode.")


def _state(path: Path) -> tuple[object, ...]:
    """A write-ahead log may grow during the copy. It must not start anew, which changes its header."""
    status = path.stat()
    return (
        status.st_size,
        status.st_mtime_ns,
        _start(path, FILE_HEADER_BYTES),
        _start(Path(f"{path}-wal"), LOG_HEADER_BYTES),
    )


def _start(path: Path, size: int) -> bytes:
    with suppress(FileNotFoundError), path.open("rb") as stream:
        return stream.read(size)
    return b""
