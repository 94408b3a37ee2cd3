"""The public library: generate, train, audit and chat, without Prefect, MLflow or a cache."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import polars as pl

from ke_core.audit.inventions import inventions
from ke_core.audit.own_questions import read_own_questions
from ke_core.audit.recall import misses
from ke_core.audit.report import REPORT
from ke_core.base import storage
from ke_core.base.dialogue import Turn, assistant, user
from ke_core.base.errors import InputError, KEError
from ke_core.base.places import Place, place_of
from ke_core.base.settings import Recipe
from ke_core.corpora.source import Source, locate
from ke_core.kb.diff import diff
from ke_core.kb.read import load_kb, read_next
from ke_core.lm.job import OnReport
from ke_core.metrics.score import flatten, read_scores, signatures
from ke_core.models import model_folder
from ke_core.models.export import folder as exporting
from ke_core.models.export.folder import Format
from ke_core.models.loading import responder_for
from ke_core.pipeline.audit import TABLES
from ke_core.pipeline.disclosure import disclosure
from ke_core.pipeline.kind import read_next_kb, read_source
from ke_core.pipeline.kinds import kind_of
from ke_core.pipeline.outputs import Outputs
from ke_core.pipeline.preview import write_generated
from ke_core.pipeline.run import PlainRun, Run
from ke_core.pipeline.target import recipe_of

__all__ = ["Audit", "Chat", "InputError", "KEError", "Setup", "audit", "export", "generate", "run", "train", "update"]


@dataclass(frozen=True)
class Setup:
    """A corpus or your own files, with a recipe. The fields mean what the options of `ke run` do."""

    corpus: str | None = None
    kb: Place | str | None = None
    dialogues: Path | str | None = None
    templates: Path | str | None = None
    data: Path | str | None = None
    recipe: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Audit:
    scores: dict[str, Any]
    """Under the keys of `ke audit --json`."""
    misses: pl.DataFrame
    inventions: pl.DataFrame
    answers: pl.DataFrame
    """Customers' questions, each with its kind, the reply, and whether that was `right`, `wrong` or `false`."""
    report: str
    """An HTML page."""


def generate(setup: Setup, out: Path | str) -> dict[str, Any]:
    """Write templates.parquet and dialogues.parquet, and return the counts of `ke generate --json`."""
    return write_generated(*_resolve(setup), Path(out))


def train(setup: Setup, out: Path | str, on_report: OnReport = lambda report: None) -> Path:
    """Make a model in the new folder `out`. `on_report` gets the step, the tokens and the loss as training goes."""
    with _training(*_resolve(setup), Path(out), on_report):
        return Path(out)


def run(setup: Setup, out: Path | str, on_report: OnReport = lambda report: None) -> dict[str, Any]:
    """Train as `train` does, then score and audit as `ke run` does, and return its result."""
    source, recipe = _resolve(setup)
    with _training(source, recipe, Path(out), on_report) as (steps, outputs):
        return kind_of(source.corpus, recipe).evaluate(steps, source, outputs, recipe).result()


def update(
    model: Path | str, kb: Place | str, out: Path | str | None = None, settings: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Make the model's next version in the new folder `out`. Without `out`, only say what has changed."""
    folder, manifest = Path(model), model_folder.read_manifest(Path(model))
    recipe = recipe_of(manifest, settings or {})
    if out is None:
        old = model_folder.read_kb(folder)
        change = diff(old, new := read_next(place_of(kb), old, recipe.kb))
        return change.counts() | disclosure(new, new) | {"changes": change.lines()}
    with storage.new_folder(Path(out)) as draft, tempfile.TemporaryDirectory(dir=draft.parent) as scratch:
        steps = PlainRun(Path(scratch))
        outputs = kind_of(manifest.corpus, recipe).update(
            steps, folder, read_next_kb(steps, folder, place_of(kb), recipe), recipe
        )
        disclosed = outputs.disclosure()
        outputs.model.rename(draft)
    return {**outputs.remarks, **outputs.counts, **disclosed, "model_folder": str(out)}


def audit(model: Path | str, kb: Place | str | None = None, questions: Path | str | None = None) -> Audit:
    """Ask a model's folder about its own KB, or about this one. `questions` is a file of your own."""
    folder = Path(model)
    manifest, kb_file = model_folder.read_manifest(folder), folder / model_folder.KB_SNAPSHOT
    recipe = manifest.recipe.evaluating(split="test", questions=_path(questions))
    if questions:
        read_own_questions(Path(questions))
    with tempfile.TemporaryDirectory() as scratch:
        steps = PlainRun(Path(scratch))
        kb_file = read_next_kb(steps, folder, place_of(kb), recipe) if kb else kb_file
        audited = kind_of(manifest.corpus, recipe).audit(steps, folder, kb_file, recipe)
        recalled, unknowns, answers = (storage.read_parquet(audited / f"{name}.parquet") for name in TABLES)
        scores, columns = read_scores(audited), ",".join(load_kb(kb_file).fact_columns)
        page = (audited / REPORT).read_text(encoding="utf-8")
    sizes = {"audited_facts": len(recalled), "audit_misses": len(misses(recalled)), "fact_columns": columns}
    return Audit(
        {**flatten(scores), **sizes, **signatures(scores)}, misses(recalled), inventions(unknowns), answers, page
    )


def export(
    model: Path | str,
    out: Path | str,
    file_format: Format = "hf",
    name: str | None = None,
    scores: Mapping[str, float] | None = None,
) -> dict[str, str | float]:
    """Write a copy to hand on into the new folder `out`, without the example dialogues and the templates.

    Its model card has the `name`, and the `scores` of an audit.
    """
    if file_format not in get_args(Format):
        raise InputError(f"Unknown format {file_format!r}. The formats are {', '.join(get_args(Format))}.")
    return exporting.export(Path(model), Path(out), file_format, name or Path(model).resolve().name, scores or {})


class Chat:
    """A conversation with a model's folder, of either kind. Clear `messages` to start a new one."""

    def __init__(self, model: Path | str) -> None:
        limit = model_folder.read_manifest(Path(model)).recipe.evaluate.max_reply_tokens
        self._responder = responder_for(Path(model), limit)
        self.messages: list[Turn] = []

    def say(self, text: str) -> str:
        reply = self._responder.reply([[*self.messages, user(text)]])[0]
        self.messages += [user(text), assistant(reply)]
        return reply


@contextmanager
def _training(source: Source, recipe: Recipe, out: Path, on_report: OnReport) -> Iterator[tuple[Run, Outputs]]:
    with storage.new_folder(out) as draft, tempfile.TemporaryDirectory(dir=draft.parent) as scratch:
        steps = PlainRun(Path(scratch), on_report)
        outputs = kind_of(source.corpus, recipe).train(steps, source, read_source(steps, source, recipe), recipe)
        yield steps, outputs
        outputs.model.rename(draft)


def _resolve(setup: Setup) -> tuple[Source, Recipe]:
    source = locate(
        setup.corpus, setup.kb or None, _path(setup.dialogues), _path(setup.data), None, _path(setup.templates)
    )
    return source, source.recipe(setup.recipe, setup.settings)


def _path(given: Path | str | None) -> Path | None:
    return Path(given) if given else None
