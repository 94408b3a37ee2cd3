"""Imprinting, step by step. A KB is compiled behind the shipped reader, which first learns a corpus's dialogues."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ke_core.base.errors import InputError
from ke_core.base.settings import CorpusWords, GenerateSettings, OwnWords, ReaderShape, Recipe, Settings
from ke_core.corpora.source import PUBLISHED, Source
from ke_core.delex.table.table_choice import delex_for_wordings, delex_tables
from ke_core.kb import pictures
from ke_core.kb.corpus import Corpus
from ke_core.kb.diff import diff
from ke_core.kb.read import load_kb
from ke_core.lm.job import REPORTS, WEIGHTS
from ke_core.metrics.score import Score
from ke_core.models import model_folder, packing
from ke_core.models.imprint import compiling
from ke_core.models.imprint.compiling import READER
from ke_core.models.imprint.recorded import steps
from ke_core.models.imprint.recorded.own_kbs import answer_with_own_rows
from ke_core.models.imprint.recorded.script import SCRIPT
from ke_core.models.imprint.sampling import write_sample
from ke_core.pipeline import audit, generate, update
from ke_core.pipeline.finetuned import AdaptedToEachKB, Finetuned
from ke_core.pipeline.generate import Delex
from ke_core.pipeline.kind import assemble, dialogues_to_score
from ke_core.pipeline.outputs import Outputs, outcome
from ke_core.pipeline.read import Data
from ke_core.pipeline.run import Run
from ke_core.relex.fill import DIALOGUES
from ke_core.templates.user_file import read_written_templates

OWN_TEMPLATES = GenerateSettings(variants=0, drills_per_fact=0, searches_per_fact=0, refusals_per_row=0)
"""The reader has built-in wordings of its own, so it needs only the user's."""
Part = TypeVar("Part", bound=Settings)


class Imprinted(Finetuned):
    """It is scored, audited and compared as a fine-tuned model is."""

    def check(self, source: Source, corpus: Corpus[Any], recipe: Recipe) -> None:
        compiling.catalogue_of(corpus.kb, recipe.imprint.phrases)
        read_written_templates(source.templates, corpus.kb, source.table_name)

    def generate(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Data:
        data, words = self._with_templates(run, source, data, recipe), _part(OwnWords, recipe)
        sample = run(write_sample, data["templates"], data["kb"], source.table_name, words, recipe.seed)
        return data | {"dialogues": sample / DIALOGUES}

    def train(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Outputs:
        data = self._with_templates(run, source, data, recipe)
        if _is_recorded(source.corpus, recipe):
            return assemble(run, self._learn(run, data, _part(ReaderShape, recipe), recipe), data, source, recipe)
        return assemble(run, self._compile(run, data, source.table_name, recipe), data, source, recipe, _shown(data))

    def audit(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> Path:
        return _audited(run, model, kb_file, recipe, None)

    def update(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> Outputs:
        carried = run(update.carry_over, model, kb_file, OWN_TEMPLATES)
        data = {"kb": kb_file, "corpus": carried / "corpus.parquet", "templates": carried / generate.TEMPLATES}
        change, manifest = diff(model_folder.read_kb(model), load_kb(kb_file)), model_folder.read_manifest(model)
        if not _is_recorded(manifest.corpus, recipe):
            written = self._compile(run, data, compiling.title_of(model), recipe)
        elif change.changes_schema:  # Its reader knows the columns.
            raise InputError(f"An imprinted model of {manifest.corpus} cannot take other columns.")
        elif (model / READER / SCRIPT).exists():
            written = run(compiling.compile_corpus, model / READER, None, kb_file, _part(CorpusWords, recipe))
        else:
            written = self._learn(run, data, ReaderShape(), recipe)
        # With a reason, the whole audit is due.
        reason = change.reason_to_retrain(max_share=1) if compiling.is_compiled(model) else "an earlier release made it"
        outputs = assemble(run, written, data, manifest, recipe, _shown(data))
        return replace(outputs, counts=change.counts(), remarks=outcome("updated", reason))

    def is_current(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> bool:
        has_its_words = _part(OwnWords, model_folder.read_manifest(model).recipe) == _part(OwnWords, recipe)
        has_its_pictures = pictures.of_kb(model_folder.read_kb(model)) == pictures.of_kb(load_kb(kb_file))
        return has_its_words and has_its_pictures and super().is_current(run, model, kb_file, recipe)

    def compare(
        self, run: Run, outputs: Outputs, champion: Path | None, recipe: Recipe
    ) -> tuple[list[Score], list[Score]]:
        ours, theirs = super().compare(run, outputs, champion, recipe)
        if champion and (champion / READER).is_dir() and not compiling.is_compiled(champion):
            # A table's own reader refuses more near names. That must not keep old prices in service.
            theirs = [score for score in theirs if score.name != "invented_rate"]
        return ours, theirs

    def _audit_of(self, run: Run, outputs: Outputs, recipe: Recipe) -> Path:
        return self.audit(run, outputs.model, outputs.model / model_folder.KB_SNAPSHOT, recipe)

    def _audit_after(self, run: Run, model: Path, audited: Path, outputs: Outputs, recipe: Recipe) -> Path:
        earlier = audited if compiling.read_alike(model, outputs.model) else None
        return _audited(run, outputs.model, outputs.model / model_folder.KB_SNAPSHOT, recipe, earlier)

    def _audit_before(self, run: Run, champion: Path, kb_file: Path, recipe: Recipe) -> Path:
        """Where only cells have changed, the questions are those of its own audit, which is in the cache."""
        own = champion / model_folder.KB_SNAPSHOT
        old, new = load_kb(own), load_kb(kb_file)
        is_alike = compiling.is_compiled(champion) and old.facts.drop("value").equals(new.facts.drop("value"))
        return self.audit(run, champion, own if is_alike else kb_file, recipe)

    def _with_templates(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Data:
        settings = OWN_TEMPLATES.model_copy(update={"templates": 0} if _is_recorded(source.corpus, recipe) else {})
        return self._delex(run, source, data, recipe.model_copy(update={"generate": settings}))

    def _infer(self, source: Source, recipe: Recipe) -> Delex:
        usual = super()._infer(source, recipe)
        return delex_for_wordings if usual is delex_tables and source.corpus not in PUBLISHED else usual

    def _compile(self, run: Run, data: Data, title: str, recipe: Recipe) -> Path:
        return run(compiling.compile_kb, data["templates"], data["kb"], title, _part(OwnWords, recipe))

    def _learn(self, run: Run, data: Data, shape: ReaderShape, recipe: Recipe) -> Path:
        settings, seed = recipe.imprint, recipe.seed
        files = data["corpus"], data["kb"]
        lessons = run(steps.write_recorded_lessons, *files, shape, settings.tokens, seed, settings.recall_share)
        reader = run(steps.train_reader, lessons, settings.learning_rate, seed, launch=recipe.launch)
        return run(compiling.compile_corpus, reader / WEIGHTS, reader / REPORTS, data["kb"], _part(CorpusWords, recipe))


class ImprintedForEachKB(Imprinted, AdaptedToEachKB):
    """For a corpus whose dialogues each bring a KB. Writing it takes the place of a fine-tune."""

    audit, compare = AdaptedToEachKB.audit, AdaptedToEachKB.compare

    def evaluate(self, run: Run, source: Source, outputs: Outputs, recipe: Recipe) -> Outputs:
        settings = recipe.evaluate
        asked = outputs.data | {"corpus": dialogues_to_score(run, outputs.data, settings)}
        files = outputs.weights, asked["corpus"], asked["kb"]
        answered = run(answer_with_own_rows, *files, settings.split, _part(CorpusWords, recipe))
        scored = self._score(run, source, answered / "replies.jsonl", asked, settings.split)
        return replace(outputs, scored={settings.split: scored}, adapted=answered)


def _audited(run: Run, model: Path, kb_file: Path, recipe: Recipe, earlier: Path | None) -> Path:
    packing.unpack(model)
    asked = run(audit.audit, model, kb_file, recipe.evaluate, recipe.seed, earlier=earlier)
    return run(compiling.check_cells, asked, model, kb_file)


def _shown(data: Data) -> list[str]:
    """The columns that are no facts, but that the chat page shows."""
    return [column for table in load_kb(data["kb"]) if (column := pictures.column_of(table))]


def _is_recorded(corpus: str, recipe: Recipe) -> bool:
    """Whether the reader learns real dialogues, and not built-in ones."""
    return corpus in PUBLISHED and not recipe.kb.graph


def _part(kind: type[Part], recipe: Recipe) -> Part:
    """A step gets only the settings that it reads, so that a new synonym trains nothing."""
    return kind(**recipe.imprint.model_dump(include=set(kind.model_fields)))
