"""A step's cache key: the content of its inputs, its settings, and the code that it runs."""

import ast
import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import ke_core
from ke_core.base.storage import fingerprint

SOURCE_ROOT = Path(ke_core.__file__).parents[1]
# Settings enter a key by their values, so one step's new default does not redo the others.
NOT_CODE = {"ke_core.base.settings"}


def cache_key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=_by_content).encode()).hexdigest()[:32]


def _by_content(value: object) -> Any:
    if isinstance(value, Path):
        return [value.suffix, fingerprint(value)]
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    raise TypeError(f"{type(value).__name__} cannot be part of a cache key")


def source_files(modules: Iterable[str]) -> list[Path]:
    """The files of these modules and of all that they import from ke_core, found without importing them."""
    found: dict[str, Path] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in found and module not in NOT_CODE:
            found[module] = _file_of(module)
            imported = _imports(found[module].read_bytes())
            pending += [name for name in imported if name.startswith("ke_core.") and _file_of(name).is_file()]
    # A module's data, such as camrest_split.json, lies beside it under its name.
    return sorted(
        [*found.values(), *(data for path in found.values() for data in path.parent.glob(f"{path.stem}_*.json"))]
    )


def _file_of(module: str) -> Path:
    return SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")


@cache
def _imports(source: bytes) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names
