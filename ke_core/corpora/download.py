"""Fetching a corpus's missing files from where they are published."""

import hashlib
import io
import logging
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

import httpx

from ke_core.base.errors import InputError
from ke_core.base.storage import atomic

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RemoteFile:
    name: str
    """Its path inside the corpus's folder."""
    url: str
    """The file itself, or a zip archive that holds it."""
    sha256: str | None
    """None where only the commit in the address fixes the content."""
    page: str
    """Where a person can get it."""


def download_missing(files: Sequence[RemoteFile], folder: Path) -> None:
    fetch = cache(_fetch)  # One archive holds several files.
    for file in files:
        if (folder / file.name).is_file():
            continue
        try:
            content = _unpack(fetch(file.url), file)
            with atomic(folder / file.name) as draft:
                draft.write_bytes(content)
        except (httpx.HTTPError, zipfile.BadZipFile, ValueError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"Could not download {file.url}: {cause}\n{how_to_get(files, folder)}\n"
                "Or name a folder that holds them with --data or KE_DATA."
            ) from error


def how_to_get(files: Sequence[RemoteFile], folder: Path) -> str:
    missing = [f"  {file.name} from {file.page}" for file in files if not (folder / file.name).is_file()]
    return "\n".join([f"Put these files in {folder}:", *missing])


def _fetch(url: str) -> bytes:
    logger.info("Downloading %s", url)
    return httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content


def _unpack(content: bytes, file: RemoteFile) -> bytes:
    if file.url.endswith(".zip"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = {PurePosixPath(member).name: member for member in archive.namelist()}
        if (member := members.get(PurePosixPath(file.name).name)) is None:
            raise ValueError(f"the archive holds no {file.name}")
        content = archive.read(member)
    if file.sha256 and hashlib.sha256(content).hexdigest() != file.sha256:
        raise ValueError(f"{file.name} does not have the expected checksum")
    return content
