"""The steps that read a source's files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ke_core.base.places import Place
from ke_core.base.settings import KBSettings
from ke_core.corpora.kb_input import read_corpus
from ke_core.kb import read as kb_files
from ke_core.kb.corpus import Corpus

Data = dict[str, Path]
"""The Parquet files that a model is made from, by role: kb, corpus, and templates and dialogues or linked."""


def read(
    out: Path,
    reader: Callable[[Mapping[str, Path], KBSettings], Corpus[Any]],
    files: dict[str, Path],
    settings: KBSettings,
) -> None:
    """Write a source's files as corpus.parquet and kb.parquet."""
    corpus = read_corpus(reader, files, settings)
    corpus.save(out / "corpus.parquet")
    corpus.kb.save(out / "kb.parquet")


def read_next(out: Path, kb: Place, old_kb: Path, settings: KBSettings) -> None:
    """Read the new KB as the model's own was read."""
    kb_files.read_next(kb, kb_files.load_kb(old_kb), settings).save(out / "kb.parquet")


def sample(out: Path, corpus_file: Path, kb_file: Path, count: int) -> None:
    """Keep only some dialogues of each held-out split."""
    Corpus.load(corpus_file, kb_file).sampled(count).save(out / "corpus.parquet")
