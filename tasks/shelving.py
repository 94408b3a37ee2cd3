"""Giving back the disk that a model's earlier versions take."""

import shutil
from pathlib import Path

from ke_core.base.home import MANIFEST, ke_home
from ke_core.models import packing
from ke_core.models.imprint.compiling import is_compiled
from tasks.runtime.locks import count_runs, lock_named
from tasks.tracking import champions, registry


def shelve_versions(name: str, but: str) -> None:
    """Compress those that have no alias, and drop their copies from the cache. The caller holds the model's lock."""
    if registry.is_served():
        return
    for folder in champions.idle_folders(name, but):
        if is_compiled(folder) and any(folder.glob(f"*{packing.WEIGHTS}")):
            packing.pack(folder)
            _drop_from_cache((folder / MANIFEST).read_bytes())


def _drop_from_cache(manifest: bytes) -> None:
    """Compiling again takes seconds. Another model's run may be using the same files, and then they stay."""
    cache = ke_home() / "cache"
    with lock_named("cleaning"):
        if count_runs() > 1:
            return
        models = [path.parent for path in cache.glob(f"assemble/*/*/{MANIFEST}") if path.read_bytes() == manifest]
        files = {path.stat().st_ino for model in models for path in model.glob(f"*{packing.WEIGHTS}")}
        compiled = (
            path.parent for path in cache.glob(f"compile_*/*/*/*{packing.WEIGHTS}") if path.stat().st_ino in files
        )
        for folder in {*models, *compiled}:
            _remove(folder.parent)


def _remove(step_folder: Path) -> None:
    step_folder.with_suffix(".sha256").unlink(missing_ok=True)
    shutil.rmtree(step_folder)
