"""The owner's files for one model."""

from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.home import ke_home, make_home
from ke_core.base.user_files import read_text

Content = TypeVar("Content")


def folder_of(model: str) -> Path:
    return ke_home() / "owner" / model


def make_folder(model: str) -> None:
    """It is for the owner's account alone, even where others share the home."""
    make_home()
    for folder in (folder_of(model).parent, folder_of(model)):
        folder.mkdir(0o700, exist_ok=True)


def read_yaml(path: Path, kind: TypeAdapter[Content], empty: Content) -> Content:
    """Every scalar is read as text, so that a word such as "no" stays one."""
    try:
        fields = yaml.load(read_text(path), yaml.BaseLoader) if path.exists() else None
        return kind.validate_python(fields) if fields else empty
    except yaml.YAMLError as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        raise InputError(f"{path}: {first_fault(error)}") from error


def first_fault(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ", ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in first["loc"])
    return f"{place}{': ' * bool(place)}{first['msg'].removeprefix('Value error, ')}."


def write_yaml(path: Path, content: Any, comment: str) -> None:
    make_folder(path.parent.name)
    with storage.atomic(path) as draft:
        draft.write_text(
            f"# {comment}\n{yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=120)}", "utf-8"
        )
