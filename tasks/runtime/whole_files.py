"""Users' files are read only while nothing is writing them."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ke_core.base.errors import InputError
from ke_core.base.home import ke_home

QUIET_SECONDS, PATIENCE_SECONDS = 1, 60

Stamps = dict[Path, tuple[int, int, int]]


class FileChanged(Exception):
    """A file changed between its hash and the end of its reading, so the result belongs to neither content."""


def users_files(inputs: Iterable[Any]) -> list[Path]:
    """The paths among a step's inputs that are not of our own making."""
    values = [value for given in inputs for value in (given.values() if isinstance(given, dict) else [given])]
    ours = (ke_home() / "cache", ke_home() / "mlflow")
    return [path for path in values if isinstance(path, Path) and not any(map(path.is_relative_to, ours))]


def stamps_of(paths: Iterable[Path]) -> Stamps:
    stamps = {}
    for file in (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path])):
        try:
            status = file.stat()
        except OSError:  # Whatever reads it says why it cannot.
            continue
        stamps[file] = status.st_mtime_ns, status.st_size, status.st_ino
    return stamps


def when_quiet(paths: list[Path], deadline: float) -> Stamps:
    """Wait until none of the files has been written for a moment."""
    stamps = stamps_of(paths)
    while stamps:
        age = time.time() - max(stamp[0] for stamp in stamps.values()) / 1e9
        time.sleep(min(QUIET_SECONDS, max(0, QUIET_SECONDS - age)))
        earlier, stamps = stamps, stamps_of(paths)
        if time.monotonic() > deadline:
            raise InputError(f"{', '.join(map(str, paths))}: still being written. Try again when it is whole.")
        if stamps == earlier:
            break
    return stamps


@contextmanager
def unchanged(paths: list[Path], stamps: Stamps | None) -> Iterator[None]:
    """An error that came of reading half a file gives way to this one too."""
    try:
        yield
    except InputError as error:
        if stamps is None or stamps_of(paths) == stamps:
            raise
        raise FileChanged from error
    if stamps is not None and stamps_of(paths) != stamps:
        raise FileChanged
