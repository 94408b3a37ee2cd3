"""What a source of dialogues must bring."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base.settings import GenerateSettings, KBSettings
from ke_core.corpora.download import RemoteFile
from ke_core.delex.rejections import Rejection
from ke_core.delex.table.table_choice import delex_tables
from ke_core.kb.corpus import Corpus, Replies
from ke_core.metrics.score import Score
from ke_core.templates.template import Template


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
