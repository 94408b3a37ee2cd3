"""Stored files: written atomically, stamped with a format version, and identified by content."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import polars as pl
import pyarrow.parquet

from ke_core.base.errors import InputError, KEError, is_disk_full

FORMAT_VERSION = 3
VERSION_KEY = "ke_format_version"
ROW_GROUP = 32_768
MESSAGES = pl.List(pl.Struct({"role": pl.String, "content": pl.String}))


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `target` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        draft = Path(scratch) / target.name
        yield draft
        if draft.is_dir() and target.is_dir():
            shutil.move(target, Path(scratch) / ".replaced")
        draft.replace(target)


@contextmanager
def named_by_user(target: Path) -> Iterator[None]:
    """Around writing to a place that the user chose, so that a failure is theirs to mend."""
    try:
        with _naming_a_full_disk(target):
            yield
    except OSError as error:
        raise InputError(f"{target}: cannot write there: {error.strerror or error}.") from error


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """Like `atomic`, but what the user has there, or puts there meanwhile, stays."""
    with named_by_user(target):
        if target.exists() and any(target.iterdir()):
            raise InputError(f"{target}: there is something here already. Name a new folder.")
        target.mkdir(parents=True, exist_ok=True)
    with _naming_a_full_disk(target), tempfile.TemporaryDirectory(dir=target, prefix=".partial-") as scratch:
        yield (draft := Path(scratch) / "draft")
        for made in draft.iterdir():
            made.replace(target / made.name)


@contextmanager
def _naming_a_full_disk(target: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_disk_full(error):
            raise KEError(f"{target}: the disk is full.") from error
        raise


def write_parquet(frame: pl.DataFrame, path: Path, **metadata: str) -> None:
    with atomic(path) as draft:
        frame.rechunk().write_parquet(draft, metadata={VERSION_KEY: str(FORMAT_VERSION), **metadata})


def stream_parquet(parts: Iterable[pl.DataFrame], schema: pl.Schema, path: Path) -> None:
    """Write frames as they come, holding about one row group in memory."""
    arrow_schema = schema.to_frame().to_arrow().schema.with_metadata({VERSION_KEY: str(FORMAT_VERSION)})
    with atomic(path) as draft, pyarrow.parquet.ParquetWriter(draft, arrow_schema, compression="zstd") as writer:
        waiting: list[pl.DataFrame] = []
        rows = 0
        for part in chain(parts, [None]):
            if part is not None:
                waiting.append(part)
                rows += len(part)
            if waiting and (part is None or rows >= ROW_GROUP):
                writer.write_table(pl.concat(waiting, rechunk=True).to_arrow(), ROW_GROUP)
                waiting, rows = [], 0


def read_parquet(path: Path) -> pl.DataFrame:
    check_version(int(read_metadata(path)[VERSION_KEY]), path)
    return pl.read_parquet(path, glob=False)


def count_rows(path: Path) -> int:
    return pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()


def read_metadata(path: Path) -> dict[str, str]:
    with path.open("rb") as stream:
        return pl.read_parquet_metadata(stream)


def is_ours(path: Path) -> bool:
    try:
        return VERSION_KEY in read_metadata(path)
    except (OSError, pl.exceptions.PolarsError):
        return False


def check_version(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: format version {version} is newer than this KE Flows reads. Upgrade KE Flows.")


_DIGESTS: dict[tuple[int, ...], str] = {}


def fingerprint(path: Path) -> str:
    """A hash of a file's bytes, or of the names and bytes of the files in a folder."""
    if path.is_dir():
        listing = [(child.name, fingerprint(child)) for child in sorted(path.iterdir())]
        return hashlib.sha256(repr(listing).encode()).hexdigest()
    if path.suffix != ".safetensors":
        return _digest(path)
    # Weights are large, and one run hashes the same ones many times.
    status = path.stat()
    state = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
    return _DIGESTS.get(state) or _DIGESTS.setdefault(state, _digest(path))


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
