"""A step's cache key: the content of its inputs, its settings, and the code that it runs."""

import ast
import hashlib
import inspect
import json
import re
import sys
import uuid
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import ke_core
from ke_core.base.places import Database
from ke_core.base.storage import fingerprint

SOURCE_ROOT = Path(ke_core.__file__).parents[1]
SETTINGS = "ke_core.base.settings"
IMPORTS = re.compile(
    rb"(?m)^ *((?:from [\w.]+ )?import (?:\([^)]*\)|[\w.]+(?: as \w+)?(?:, [\w.]+(?: as \w+)?)*))(?= *(?:#|\r?$))"
)
LAUNCHED = re.compile(rb'"(ke_core(?:\.\w+)+)"')
DATA = (".json", ".toml", ".html", ".safetensors", ".txt", ".parquet")
DISTRIBUTIONS = {"ssf": "ssf-reducto", "bs4": "beautifulsoup4"}
"""The libraries whose names differ from those of their modules."""


def cache_key(*parts: Any) -> str:
    """Paths count by their content, settings by their values, and functions by all the code that they may run."""
    return hashlib.sha256(json.dumps(parts, default=_by_content).encode()).hexdigest()[:32]


def _by_content(value: object) -> Any:
    if isinstance(value, Path):
        return [value.suffix, fingerprint(value)]
    if isinstance(value, Database):  # Only reading it tells what it holds.
        return uuid.uuid4().hex
    if isinstance(value, BaseModel):
        return dict(value) if any(isinstance(field, Path) for _, field in value) else value.model_dump(mode="json")
    if inspect.isfunction(value):
        return [value.__qualname__, code_behind(value.__module__)]
    raise TypeError(f"{type(value).__name__} cannot be part of a cache key")


def code_behind(module: str) -> dict[str, str]:
    """A hash of the module and of each that it may import from ke_core, and the version of each library among those."""
    found: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        library = name.partition(".")[0]
        if library != "ke_core":
            found[library] = _version_of(library)
        elif name not in found and (path := _file_of(SOURCE_ROOT, name)):
            found[name], imported = _module(name, path)
            pending += [name.rpartition(".")[0] or name, *imported]
    return {name: digest for name, digest in sorted(found.items()) if digest}


@cache
def _module(name: str, path: Path) -> tuple[str, list[str]]:
    """Its hash and its imports. A process reads each once, as it runs the code that it began with."""
    source = path.read_bytes()
    # A module's data, such as camrest_split.json, lies beside it under its name.
    files = sorted(path.parent.glob(f"{path.stem}[._]*"))
    data = [fingerprint(file) for file in files if file.suffix in DATA]
    digest = cache_key(_functions(source) if name == SETTINGS else source.decode(), data)
    return digest, _imports(source, name if path.stem == "__init__" else name.rpartition(".")[0])


@cache
def _file_of(root: Path, module: str) -> Path | None:
    path = root.joinpath(*module.split("."))
    return next(filter(Path.is_file, [path.with_suffix(".py"), path / "__init__.py"]), None)


@cache
def _version_of(library: str) -> str:
    try:
        return "" if library in sys.stdlib_module_names else version(DISTRIBUTIONS.get(library, library))
    except PackageNotFoundError:
        return ""


def _functions(source: bytes) -> list[str]:
    """Settings enter a key by their values, so one step's new default does not redo the others."""
    return [ast.dump(node) for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]


def _imports(source: bytes, package: str) -> list[str]:
    """Those inside functions too, and the modules that it names in order to launch them."""
    names = [name.decode() for name in LAUNCHED.findall(source)]
    for node in ast.parse(b"\n".join(IMPORTS.findall(source))).body:  # Parsing whole modules would take seconds.
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return names
