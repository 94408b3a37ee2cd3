"""Clearing old caches and checkpoints and, on request, the files of old versions in MLflow's store."""

import logging
import re
import shutil
import time
from collections import Counter
from pathlib import Path

from ke_core.base.errors import InputError
from ke_core.base.home import ke_home
from tasks.cache import RECEIPTS
from tasks.runtime.locks import no_runs

logger = logging.getLogger("ke_core.cleaning")

# $KE_HOME may be a folder that holds other work too, so only our own names count.
KEY, PARTIAL = re.compile(r"[0-9a-f]{32}"), re.compile(r"\.partial-\w{8}")
DEFAULT_DAYS = 14
DAY_SECONDS = 24 * 3600


def clean(days: float, dry_run: bool, keep_versions: int | None = None) -> dict[str, str | float]:
    """Remove what no run has used for so many days, and what killed runs left half written."""
    if not days >= 0:
        raise InputError(f"{days} is not a number of days from 0 up.")
    if keep_versions is not None and keep_versions < 1:
        raise InputError("At least one version must be kept.")
    with no_runs():
        versions = {} if keep_versions is None else {"versions": _clear_versions(keep_versions, dry_run)}
        folders = [path for pattern in ("cache/*/*", "checkpoints/*") for path in ke_home().glob(pattern)]
        oldest = time.time() - days * DAY_SECONDS
        old = [
            folder
            for folder in folders
            if folder.is_dir() and not folder.is_symlink()
            if PARTIAL.fullmatch(folder.name) or (KEY.fullmatch(folder.name) and folder.stat().st_mtime <= oldest)
        ]
        size = _bytes_of(old)
        for folder in old:
            if dry_run:
                logger.info("removable: %s", folder)
                continue
            for suffix in RECEIPTS:
                folder.with_suffix(suffix).unlink(missing_ok=True)
            shutil.rmtree(folder)
    verb = "removable" if dry_run else "removed"
    counts = {"folders": len(old), "gigabytes": round(size / 1e9, 3), **versions}
    return {f"{what}_{verb}": count for what, count in counts.items()}


def _clear_versions(keep: int, dry_run: bool) -> int:
    from tasks.tracking import champions, registry  # MLflow takes seconds to import.

    with registry.explaining_failures():
        spare = champions.spare_versions(keep)
        for version in spare:
            if dry_run:
                logger.info("removable: the files of %s, version %s", version.name, version.version)
            else:
                registry.delete_files(version)
    return len(spare)


def _bytes_of(folders: list[Path]) -> int:
    """A model's weights are linked into several folders. They count once, and not if the registry keeps them."""
    files = [path.lstat() for folder in folders for path in folder.rglob("*") if not path.is_dir()]
    links = Counter(file.st_ino for file in files)
    return sum({file.st_ino: file.st_size for file in files if links[file.st_ino] == file.st_nlink}.values())
