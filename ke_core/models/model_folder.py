"""A stored model: its weights, plus a manifest, its KB, its templates and its examples."""

import json
import math
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from pydantic import BaseModel, ValidationError
from safetensors import safe_open

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.home import MANIFEST
from ke_core.base.settings import ModelKindName, Recipe
from ke_core.base.user_files import parse_json, read_text
from ke_core.kb.kb import KB
from ke_core.kb.read import load_kb
from ke_core.templates.template import read_templates
from ke_core.templates.user_file import columns_read

MODEL = "model"
KB_SNAPSHOT = "kb.parquet"
TEMPLATES = "templates.parquet"
EXAMPLES = "examples.parquet"
LAYOUT = "imprint.json"
BESIDE_WEIGHTS = (MANIFEST, KB_SNAPSHOT, TEMPLATES, EXAMPLES)
EXAMPLE_SCHEMA = pl.Schema({"id": pl.String(), "split": pl.String(), "messages": storage.MESSAGES})


class Manifest(BaseModel):
    kind: ModelKindName = "ke"
    format_version: int = storage.FORMAT_VERSION
    corpus: str
    recipe: Recipe
    fingerprints: dict[str, str]
    """SHA-256 of the data that the model was made from."""
    inputs: dict[str, str] = {}
    """SHA-256 of the files that the user gave, apart from the KB."""


def assemble(
    out: Path,
    weights: Path,
    data: dict[str, Path],
    corpus: str,
    recipe: Recipe,
    inputs: dict[str, str],
    further_columns: Sequence[str] = (),
) -> None:
    """Make the model's folder. Of the KB, it keeps the names, the facts and the columns that it reads besides."""
    folder, kb = out / MODEL, load_kb(data["kb"])
    shutil.copytree(weights, folder, copy_function=link_or_copy)
    kept = {(table.name, column) for table in kb for column in further_columns}
    if "templates" in data:
        shutil.copyfile(data["templates"], folder / TEMPLATES)
        kept |= columns_read(read_templates(data["templates"]), kb)
    kb.with_only(kept).save(folder / KB_SNAPSHOT)
    examples = storage.read_parquet(data["corpus"]).filter(pl.col("split").is_in(["train", "dev"]))
    storage.write_parquet(examples.select(*EXAMPLE_SCHEMA), folder / EXAMPLES)
    fingerprints = {role: storage.fingerprint(path) for role, path in data.items()}
    manifest = Manifest(kind=recipe.kind, corpus=corpus, recipe=recipe, fingerprints=fingerprints, inputs=inputs)
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")


def is_folder(reference: str) -> bool:
    """A folder that merely shares a registered model's name, such as generate's output, does not hide the model."""
    return (Path(reference) / MANIFEST).is_file() or ("/" in reference and not reference.startswith("models:/"))


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder}: not a KE Flows model: it has no {MANIFEST}.")
    fields = parse_json(read_text(path), path)
    if isinstance(fields, dict) and isinstance(version := fields.get("format_version"), int):
        storage.check_version(version, path)
    try:
        return Manifest.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from error


def version_of(folder: Path) -> str:
    """The manifest holds the settings, and the fingerprints of all that the model was made from."""
    read_manifest(folder)
    return storage.fingerprint(folder / MANIFEST)[:12]


def read_kb(folder: Path) -> KB:
    return load_kb(folder / KB_SNAPSHOT)


def read_examples(folder: Path) -> pl.DataFrame:
    """The real dialogues that it was trained on, and the held-out ones. A model may be passed on without them."""
    return storage.read_parquet(folder / EXAMPLES) if (folder / EXAMPLES).exists() else EXAMPLE_SCHEMA.to_frame()


def declines_of(weights: Path) -> list[str]:
    """An imprinted model's words for what it cannot answer."""
    return json.loads(read_text(weights / LAYOUT))["declines"] if (weights / LAYOUT).exists() else []


def count_weights(folder: Path) -> int:
    """A catalogue's features are data, and do not count."""
    total = 0
    for path in set(folder.glob("*.safetensors")) - {folder / "features.safetensors"}:
        with safe_open(path, "numpy") as tensors:
            total += sum(math.prod(tensors.get_slice(name).get_shape()) for name in tensors.keys())  # noqa: SIM118
    return total


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links.
        shutil.copyfile(source, target)
