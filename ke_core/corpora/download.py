"""Fetching a corpus's missing files from where they are published."""

import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ke_core.base.errors import InputError

RETRIES = 2


@dataclass(frozen=True)
class RemoteFile:
    name: str
    """Its path inside the corpus's folder."""
    url: str
    """The file itself, or a zip archive that holds it."""
    sha256: str | None
    """None where no copy of the publisher's file was at hand to take it from."""
    page: str
    """Where a person can get it."""


def download_missing(files: Sequence[RemoteFile], folder: Path) -> None:
    missing = [file for file in files if not (folder / file.name).is_file()]
    for url in dict.fromkeys(file.url for file in missing):
        try:
            _download(url, [file for file in missing if file.url == url], folder)
        except (zipfile.BadZipFile, ValueError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"Could not download {url}: {cause}\n{how_to_get(files, folder)}\n"
                "Or name a folder that holds them with --data or KE_DATA."
            ) from error


def how_to_get(files: Sequence[RemoteFile], folder: Path) -> str:
    missing = [f"  {file.name} from {file.page}" for file in files if not (folder / file.name).is_file()]
    return "\n".join([f"Put these files in {folder}:", *missing])


def _download(url: str, files: list[RemoteFile], folder: Path) -> None:
    import pooch

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        source = pooch.create(scratch, "", registry={"file": None}, urls={"file": url}, retry_if_failed=RETRIES)
        fetched = source.fetch("file", pooch.Unzip() if url.endswith(".zip") else None, progressbar=True)
        members = {Path(member).name: member for member in fetched} if url.endswith(".zip") else None
        for file in files:
            path = fetched if members is None else members.get(Path(file.name).name)
            if path is None:
                raise ValueError(f"the archive holds no {file.name}")
            if file.sha256 not in (None, pooch.file_hash(path)):
                raise ValueError(f"{file.name} does not have the expected checksum")
            (folder / file.name).parent.mkdir(exist_ok=True)
            Path(path).replace(folder / file.name)
