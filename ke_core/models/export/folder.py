"""A model's folder without its example dialogues and templates, which anyone may read."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.lm.portable import make_portable
from ke_core.models import model_folder, packing
from ke_core.models.export import card
from ke_core.models.imprint.compiling import READER

Format = Literal["hf", "gguf"]
LEFT_OUT = (model_folder.EXAMPLES, model_folder.TEMPLATES, model_folder.KB_SNAPSHOT, READER)


def export(
    model: Path, out: Path, file_format: Format, name: str, scores: Mapping[str, float]
) -> dict[str, str | float]:
    manifest = model_folder.read_manifest(model)
    if file_format == "gguf" and manifest.kind == "recommend":
        raise InputError("A recommender has heads of its own, which llama.cpp cannot run. Use --format hf.")
    packing.unpack(model)
    with storage.named_by_user(out), storage.new_folder(out) as draft:
        draft.mkdir()
        if file_format == "gguf":
            from ke_core.models.export.gguf_file import write_gguf

            write_gguf(model, draft, name, card.licence_of(model))
        else:
            _copy(model, draft, manifest.kind)
        card.write_card(model, draft, name, scores)
        for path in draft.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        size = sum(path.stat().st_size for path in draft.rglob("*"))
    return {"folder": str(out.absolute()), "format": file_format, "megabytes": round(size / 1e6, 1)}


def _copy(model: Path, out: Path, kind: str) -> None:
    for path in (path for path in model.iterdir() if path.name not in LEFT_OUT and path.is_file()):
        shutil.copyfile(path, out / path.name)
    if (model / model_folder.KB_SNAPSHOT).exists():  # Its facts, without the columns that only templates read.
        model_folder.read_kb(model).with_only([]).save(out / model_folder.KB_SNAPSHOT)
    if kind != "recommend":
        make_portable(out)
