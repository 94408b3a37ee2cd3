"""Imprinting, step by step. A KB is compiled behind the shipped reader. Corpora and vast tables train one first."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from ke_core.base.errors import InputError
from ke_core.base.settings import GenerateSettings, OwnWords, Recipe, WritingSettings
from ke_core.corpora.source import PUBLISHED, Source
from ke_core.delex.table.table_choice import delex_for_wordings, delex_tables
from ke_core.kb import pictures
from ke_core.kb.corpus import Corpus
from ke_core.kb.diff import Diff, diff
from ke_core.kb.read import load_kb
from ke_core.lm.hub import revision_of
from ke_core.lm.job import REPORTS, WEIGHTS
from ke_core.metrics.score import Score
from ke_core.models import model_folder
from ke_core.models.imprint import compiling
from ke_core.models.imprint.trained import steps
from ke_core.models.imprint.trained.blueprint import BLUEPRINT, Blueprint
from ke_core.models.imprint.trained.check import READER
from ke_core.models.imprint.trained.drafting import checked_schema
from ke_core.models.imprint.trained.recorded.own_kbs import answer_with_own_rows
from ke_core.models.imprint.trained.training import train_reader
from ke_core.pipeline import generate, update
from ke_core.pipeline.finetuned import AdaptedToEachKB, Finetuned
from ke_core.pipeline.generate import Delex
from ke_core.pipeline.kind import assemble, dialogues_to_score
from ke_core.pipeline.outputs import Outputs, outcome
from ke_core.pipeline.read import Data
from ke_core.pipeline.run import Run
from ke_core.templates.user_file import read_written_templates

logger = logging.getLogger(__name__)

OWN_TEMPLATES = GenerateSettings(variants=0, drills_per_fact=0, searches_per_fact=0, refusals_per_row=0)
"""The reader has built-in wordings of its own, so it needs only the user's."""
RECORDED = "recorded"


class Imprinted(Finetuned):
    """It is scored, audited and compared as a fine-tuned model is."""

    def check(self, source: Source, corpus: Corpus[Any], recipe: Recipe) -> None:
        checked_schema(corpus.kb)
        read_written_templates(source.templates, corpus.kb, source.table_name)

    def generate(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Data:
        data = self._delex(run, source, data, recipe)
        if not _is_compiled(source.corpus, data):
            self._draft(run, data, recipe)  # It says which templates a reader would lack.
        return self._relex(run, data, recipe)

    def train(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Outputs:
        recorded = {RECORDED: data["corpus"]} if _is_recorded(source.corpus, recipe) else {}
        settings = OWN_TEMPLATES.model_copy(update={"templates": 0} if recorded else {})
        data = self._delex(run, source, data, recipe.model_copy(update={"generate": settings}))
        if _is_compiled(source.corpus, data):
            return assemble(
                run, self._compile(run, data, source.table_name, recipe), data, source, recipe, _shown(data)
            )
        return assemble(run, self._train_and_write(run, data | recorded, recipe), data, source, recipe)

    def audit(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> Path:
        asked = super().audit(run, model, kb_file, recipe)
        return _with_cells_checked(run, asked, model, kb_file)

    def update(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> Outputs:
        old_kb = model / model_folder.KB_SNAPSHOT
        old, new = load_kb(old_kb), load_kb(kb_file)
        carried = run(update.carry_over, model, kb_file, OWN_TEMPLATES)
        data = {"kb": kb_file, "corpus": carried / "corpus.parquet", "templates": carried / generate.TEMPLATES}
        change, manifest = diff(old, new), model_folder.read_manifest(model)
        if _is_compiled(manifest.corpus, data):
            outputs = assemble(
                run, self._compile(run, data, compiling.title_of(model), recipe), data, manifest, recipe, _shown(data)
            )
            return replace(outputs, counts=change.counts(), remarks=outcome("updated", _why_anew(model, change)))
        # A corpus's dialogues were bound to the rows that it came with, so its blueprint stays.
        is_recorded = _is_recorded(manifest.corpus, recipe)
        if is_recorded and change.changes_schema:
            raise InputError(f"An imprinted model of {manifest.corpus} cannot take other columns.")
        blueprint = model / READER / BLUEPRINT if is_recorded else self._draft(run, data, recipe)
        reason = None
        if not (model / READER).is_dir():
            reason = f"it has grown past {compiling.MAX_ROWS:,} rows"
            written = self._train_and_write(run, data, recipe)
        elif Blueprint.load(blueprint) == Blueprint.load(model / READER / BLUEPRINT):
            written = run(steps.write_kb, model / READER, None, data["templates"], kb_file, _for_writing(recipe))
        else:
            reason = change.reason_to_retrain(max_share=1) or _what_differs(blueprint, model / READER / BLUEPRINT)
            logger.warning("Training a new reader, because %s.", reason)
            written = self._train_and_write(run, data, recipe)
        outputs = assemble(run, written, data, manifest, recipe)
        return replace(outputs, counts=change.counts(), remarks=outcome("updated", reason))

    def is_current(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> bool:
        has_its_words = _own_words(model_folder.read_manifest(model).recipe) == _own_words(recipe)
        has_its_pictures = pictures.of_kb(model_folder.read_kb(model)) == pictures.of_kb(load_kb(kb_file))
        return has_its_words and has_its_pictures and super().is_current(run, model, kb_file, recipe)

    def compare(
        self, run: Run, outputs: Outputs, champion: Path | None, recipe: Recipe
    ) -> tuple[list[Score], list[Score]]:
        ours, theirs = super().compare(run, outputs, champion, recipe)
        if champion and (champion / READER).is_dir() and compiling.is_compiled(outputs.model):
            # A table's own reader refuses more near names. That must not keep old prices in service.
            theirs = [score for score in theirs if score.name != "invented_rate"]
        return ours, theirs

    def _audit_of(self, run: Run, outputs: Outputs, recipe: Recipe) -> Path:
        if not compiling.is_compiled(outputs.model):
            return super()._audit_of(run, outputs, recipe)
        return self.audit(run, outputs.model, outputs.model / model_folder.KB_SNAPSHOT, recipe)

    def _audit_before(self, run: Run, champion: Path, kb_file: Path, recipe: Recipe) -> Path:
        """Where only cells have changed, the questions are those of its own audit, which is in the cache."""
        own = champion / model_folder.KB_SNAPSHOT
        old, new = load_kb(own), load_kb(kb_file)
        is_alike = compiling.is_compiled(champion) and old.facts.drop("value").equals(new.facts.drop("value"))
        return self.audit(run, champion, own if is_alike else kb_file, recipe)

    def _infer(self, source: Source, recipe: Recipe) -> Delex:
        usual = super()._infer(source, recipe)
        return delex_for_wordings if usual is delex_tables and source.corpus not in PUBLISHED else usual

    def _compile(self, run: Run, data: Data, title: str, recipe: Recipe) -> Path:
        return run(compiling.compile_kb, data["templates"], data["kb"], title, _own_words(recipe))

    def _draft(self, run: Run, data: Data, recipe: Recipe) -> Path:
        return run(steps.draft, data["templates"], data["kb"], recipe.imprint.declines, data.get(RECORDED)) / BLUEPRINT

    def _train_and_write(self, run: Run, data: Data, recipe: Recipe) -> Path:
        of_reader = recipe.imprint.model_copy(update=dict(WritingSettings()))  # A new synonym trains nothing.
        settings = of_reader, revision_of(recipe.imprint.base), recipe.seed
        reader = run(train_reader, self._draft(run, data, recipe), *settings, launch=recipe.launch)
        files = reader / WEIGHTS, reader / REPORTS, data["templates"], data["kb"]
        return run(steps.write_kb, *files, _for_writing(recipe))


class ImprintedForEachKB(Imprinted, AdaptedToEachKB):
    """For a corpus whose dialogues each bring a KB. Writing it takes the place of a fine-tune."""

    audit, compare = AdaptedToEachKB.audit, AdaptedToEachKB.compare

    def evaluate(self, run: Run, source: Source, outputs: Outputs, recipe: Recipe) -> Outputs:
        settings = recipe.evaluate
        asked = outputs.data | {"corpus": dialogues_to_score(run, outputs.data, settings)}
        files = outputs.weights, asked["corpus"], asked["kb"]
        answered = run(answer_with_own_rows, *files, settings.split, settings.max_reply_tokens, _for_writing(recipe))
        scored = self._score(run, source, answered / "replies.jsonl", asked, settings.split)
        return replace(outputs, scored={settings.split: scored}, adapted=answered)


def _is_compiled(corpus: str, data: Data) -> bool:
    return corpus not in PUBLISHED and compiling.suits(load_kb(data["kb"]))


def _shown(data: Data) -> list[str]:
    """The columns that are no facts, but that the chat page shows."""
    return [column for table in load_kb(data["kb"]) if (column := pictures.column_of(table))]


def _why_anew(model: Path, change: Diff) -> str | None:
    """Why more than cells have changed, so that the whole audit is due."""
    return (
        "it had a reader of its own, and now has the shipped one"
        if (model / READER).is_dir()
        else change.reason_to_retrain(max_share=1)
    )


def _with_cells_checked(run: Run, audited: Path, model: Path, kb_file: Path) -> Path:
    if compiling.is_compiled(model):
        return run(compiling.check_cells, audited, model, kb_file)
    return run(steps.check_cells, audited, model, kb_file) if (model / READER).is_dir() else audited


def _for_writing(recipe: Recipe) -> WritingSettings:
    return WritingSettings(**recipe.imprint.model_dump(include=set(WritingSettings.model_fields)))


def _is_recorded(corpus: str, recipe: Recipe) -> bool:
    """Whether the reader learns real dialogues, and not built-in ones."""
    return corpus in PUBLISHED and not recipe.kb.graph


def _own_words(recipe: Recipe) -> OwnWords:
    return OwnWords(**recipe.imprint.model_dump(include=set(OwnWords.model_fields)))


def _what_differs(new: Path, old: Path) -> str:
    if Blueprint.load(new).faqs != Blueprint.load(old).faqs:
        return "the FAQ's questions changed"
    columns = [column.name for column in Blueprint.load(new).columns if column not in Blueprint.load(old).columns]
    return (
        f"the cells of {', '.join(columns)} are now of another kind" if columns else "its templates or wordings changed"
    )
