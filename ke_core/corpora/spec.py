"""What a source of dialogues must bring, and fetching its files from where they are published."""

import tempfile
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base.errors import InputError
from ke_core.base.settings import GenerateSettings, KBSettings
from ke_core.delex.rejections import Rejection
from ke_core.delex.table.table_choice import delex_tables
from ke_core.kb.corpus import Corpus, Replies
from ke_core.metrics.score import Score
from ke_core.templates.template import Template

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


@dataclass(frozen=True)
class CorpusSpec:
    """All that sets one source apart from the others."""

    read: Callable[[Mapping[str, Path], KBSettings], Corpus[Any]]
    """Takes the source's files by name."""
    score: Callable[[Corpus[Any], str, Replies], list[Score]]
    """Takes the name of a split, and replies in the form of its references."""
    to_scored_form: Callable[[Corpus[Any]], Callable[[str], str]] = lambda corpus: str
    """The one rule that turns a model's ordinary text into the form of the references."""
    files: Sequence[RemoteFile] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Changes to every recipe. The user's own changes win."""
    recipes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Changes to single recipes, by name."""
    delex: Callable[[Corpus[Any], GenerateSettings], tuple[list[Template], list[Rejection]]] = delex_tables
    """Turns the training dialogues about its tables into templates."""
    mend_last_pass: Callable[..., pl.DataFrame] | None = None
    """Changes the dialogues that were drawn for a last pass."""
    further_tests: Sequence[str] = ()
    """Splits that are scored along with the test split, under names of their own."""
    has_own_kbs: bool = False
    """Its dialogues each bring a KB, to which the model is adapted before it answers them."""
    headline: Sequence[str] = ("kb_recall",)
    """The scores that reports and plots show."""
    published: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The paper's figures for the first of those, by method."""
    caveat: str = ""
    """What a reader must know before comparing our figures with published ones."""
    fits_as_input: bool = True
    """Its model's context has room for a dialogue with its part of the KB."""
