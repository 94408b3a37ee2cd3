"""Compiled weights are mostly zeros. Those of a version that does not serve are kept compressed, until it is opened."""

import shutil
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from filelock import FileLock

from ke_core.base.storage import atomic

WEIGHTS, PACKED = ".safetensors", ".safetensors.zst"
BUFFER = 2**22


def pack(folder: Path) -> None:
    with _lock_of(folder):
        for path in sorted(folder.glob(f"*{WEIGHTS}")):
            if not (packed := path.with_suffix(PACKED)).exists():
                _copy(path, packed)
            with suppress(PermissionError):  # Windows keeps a file that a server has open.
                path.unlink()


def unpack(folder: Path) -> None:
    if not any(folder.glob(f"*{PACKED}")):
        return
    with _lock_of(folder):
        for packed in sorted(folder.glob(f"*{PACKED}")):
            if not (path := packed.with_suffix("")).exists():
                _copy(packed, path)
            packed.unlink()


def _copy(source: Path, target: Path) -> None:
    """The suffixes say which of the two is compressed."""
    with atomic(target) as draft, pa.input_stream(source) as reading, pa.output_stream(draft) as writing:
        shutil.copyfileobj(reading, writing, BUFFER)


def _lock_of(folder: Path) -> FileLock:
    """Beside the folder, whose content is its fingerprint."""
    return FileLock(folder.with_name(f"{folder.name}.lock"))
