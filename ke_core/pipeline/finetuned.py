"""The paper's method, step by step: KE-DELEX, KE-RELEX, fine-tuning, scoring and the audit."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from ke_core.audit.own_questions import OWN
from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.settings import Recipe
from ke_core.corpora.source import Source, spec_of
from ke_core.corpora.spec import CorpusSpec
from ke_core.delex.graph.delex import delex_graph
from ke_core.kb.corpus import Corpus
from ke_core.kb.diff import diff
from ke_core.kb.read import load_kb
from ke_core.kb.table import TABLE
from ke_core.lm.hub import revision_of
from ke_core.lm.job import REPORTS, WEIGHTS
from ke_core.metrics.score import Score, read_scores
from ke_core.models import model_folder
from ke_core.models.finetuned import adapting, steps
from ke_core.models.finetuned.last_pass import choose_last_pass
from ke_core.pipeline import audit, generate, score, update
from ke_core.pipeline.generate import Delex
from ke_core.pipeline.kind import assemble, dialogues_to_score
from ke_core.pipeline.outputs import Outputs, outcome
from ke_core.pipeline.read import Data
from ke_core.pipeline.run import Run
from ke_core.pipeline.target import holds_same_facts
from ke_core.relex.changes import removed_names
from ke_core.relex.fill import DIALOGUES, PROBES
from ke_core.templates.user_file import read_written_templates

logger = logging.getLogger(__name__)


class Finetuned:
    def check(self, source: Source, corpus: Corpus[Any], recipe: Recipe) -> None:
        read_written_templates(source.templates, corpus.kb, source.table_name)

    def generate(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Data:
        data = self._relex(run, self._delex(run, source, data, recipe), recipe)
        steps.state_cost(data["dialogues"], len(load_kb(data["kb"]).facts), recipe.train)
        return data

    def train(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Outputs:
        data = self._relex(run, self._delex(run, source, data, recipe), recipe)
        return assemble(run, self._train(run, source.spec, data, recipe), data, source, recipe)

    def evaluate(self, run: Run, source: Source, outputs: Outputs, recipe: Recipe) -> Outputs:
        asked = outputs.data | {"corpus": dialogues_to_score(run, outputs.data, recipe.evaluate)}
        scored = {}
        for split in source.splits_to_score(Corpus.load_splits(asked["corpus"]), recipe):
            scored[split] = self._score(run, source, self._answer(run, outputs, asked, split, recipe), asked, split)
        return replace(outputs, scored=scored, audited=self._audit_of(run, outputs, recipe))

    def audit(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> Path:
        return run(audit.audit, model, kb_file, recipe.evaluate, recipe.seed)

    def is_current(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> bool:
        return holds_same_facts(model, load_kb(kb_file))

    def update(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> Outputs:
        manifest, old_kb, new = model_folder.read_manifest(model), model / model_folder.KB_SNAPSHOT, load_kb(kb_file)
        change = diff(load_kb(old_kb), new)
        carried = run(update.carry_over, model, kb_file, recipe.generate)
        data = {"kb": kb_file, "corpus": carried / "corpus.parquet", "templates": carried / generate.TEMPLATES}
        if reason := change.reason_to_retrain(recipe.update.max_share):
            logger.warning("Training from the base model, because %s.", reason)
            data = self._relex(run, data, recipe)
            trained = self._train(run, spec_of(manifest.corpus), data, recipe)
        else:
            filled = run(
                update.relex_changes, data["templates"], old_kb, kb_file, recipe.generate, recipe.update, recipe.seed
            )
            data["dialogues"] = filled / DIALOGUES
            lesson = filled / DIALOGUES, filled / PROBES, recipe.model, recipe.update, recipe.seed
            trained = run(steps.finetune, model, *lesson, None, removed_names(new, change))
        outputs = assemble(run, trained, data, manifest, recipe)
        return replace(outputs, counts=change.counts(), remarks=outcome("updated", reason))

    def evaluate_update(self, run: Run, model: Path, outputs: Outputs, recipe: Recipe) -> Outputs:
        old_kb, kb_file = model / model_folder.KB_SNAPSHOT, outputs.data["kb"]
        before = self._audit_before(run, model, kb_file, recipe)
        audits = self._audit_after(run, model, before, outputs, recipe), before
        audited = run(audit.audit_update, outputs.weights, old_kb, audits, kb_file, recipe.evaluate, recipe.seed)
        return replace(outputs, audited=audited)

    def _audit_of(self, run: Run, outputs: Outputs, recipe: Recipe) -> Path:
        return self.audit(run, outputs.weights, outputs.data["kb"], recipe)

    def _audit_after(self, run: Run, model: Path, audited: Path, outputs: Outputs, recipe: Recipe) -> Path:
        """Of the version that follows `model`, whose audit is given."""
        return self._audit_of(run, outputs, recipe)

    def _audit_before(self, run: Run, champion: Path, kb_file: Path, recipe: Recipe) -> Path:
        return self.audit(run, champion, kb_file, recipe)

    def compare(
        self, run: Run, outputs: Outputs, champion: Path | None, recipe: Recipe
    ) -> tuple[list[Score], list[Score]]:
        kb_file = outputs.data["kb"]

        def held_out(weights: Path) -> list[Score]:
            if "dev" not in model_folder.read_examples(outputs.model)["split"]:
                return []
            old_kb = champion / model_folder.KB_SNAPSHOT if champion else kb_file
            files = weights, outputs.model / model_folder.EXAMPLES, old_kb, kb_file
            return read_scores(run(audit.answer_held_out, *files, recipe.gate.max_replies, recipe.evaluate))

        if not champion:
            return held_out(outputs.weights), []
        theirs = read_scores(self._audit_before(run, champion, kb_file, recipe))
        if recipe.evaluate.questions and not holds_same_facts(champion, load_kb(kb_file)):
            # The owner's answers may be out of date, and would then favour the old model.
            theirs = [score for score in theirs if score.name != f"answer_accuracy.{OWN}"]
        return held_out(outputs.weights), theirs + held_out(champion)

    def _delex(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Data:
        written = source.templates, source.table_name if source.templates else TABLE
        folder = run(generate.delex, data["corpus"], data["kb"], self._infer(source, recipe), recipe.generate, *written)
        return data | {"templates": folder / generate.TEMPLATES}

    def _infer(self, source: Source, recipe: Recipe) -> Delex:
        return delex_graph if recipe.kb.graph else source.spec.delex

    def _relex(self, run: Run, data: Data, recipe: Recipe) -> Data:
        folder = run(generate.relex, data["templates"], data["kb"], recipe.generate, recipe.seed)
        return data | {"dialogues": folder / DIALOGUES}

    def _train(self, run: Run, spec: CorpusSpec, data: Data, recipe: Recipe) -> Path:
        model, seed = recipe.model, recipe.seed
        probes = run(generate.write_probes, data["kb"], recipe.generate, seed) / PROBES
        files = data["corpus"], data["dialogues"]
        trained = run(
            steps.train, *files, probes, model, revision_of(model.base), recipe.train, seed, launch=recipe.launch
        )
        if not recipe.polish.dialogues:
            return trained
        chosen = run(choose_last_pass, *files, data["kb"], model.spell_out, recipe.polish, spec.mend_last_pass, seed)
        if not storage.count_rows(chosen / DIALOGUES):
            return trained
        return run(
            steps.finetune, trained / WEIGHTS, chosen / DIALOGUES, probes, model, recipe.polish, seed, trained / REPORTS
        )

    def _answer(self, run: Run, outputs: Outputs, asked: Data, split: str, recipe: Recipe) -> Path:
        return (
            run(score.answer, outputs.weights, asked["corpus"], split, recipe.evaluate.max_reply_tokens)
            / "replies.jsonl"
        )

    def _score(self, run: Run, source: Source, replies: Path, asked: Data, split: str) -> Path:
        return run(
            score.score, replies, source.spec.to_scored_form, source.spec.score, asked["corpus"], asked["kb"], split
        )


class AdaptedToEachKB(Finetuned):
    """For a corpus whose dialogues each bring a KB. A base model is trained once, and a copy of it for each KB."""

    def generate(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Data:
        data = self._delex(run, source, data, recipe)
        files = data["templates"], data["corpus"], data["kb"]
        folder = run(adapting.write_adaptation_dialogues, *files, recipe.evaluate.split, recipe.adapt, recipe.seed)
        return data | {"dialogues": folder / DIALOGUES}

    def train(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Outputs:
        run.adapter(recipe.launch)  # A missing work pool should show before the training, not after.
        return super().train(run, source, data, recipe)

    def evaluate(self, run: Run, source: Source, outputs: Outputs, recipe: Recipe) -> Outputs:
        asked, split = (
            outputs.data | {"corpus": dialogues_to_score(run, outputs.data, recipe.evaluate)},
            recipe.evaluate.split,
        )
        replies = self._answer(run, outputs, asked, split, recipe)
        unadapted = self._score(run, source, replies, asked, split)
        if recipe.generate.templates == 0 and not source.templates:
            return replace(outputs, scored={split: unadapted})
        base = adapting.Base(
            weights=outputs.weights,
            templates=asked["templates"],
            kinds=asked["kb"],
            model=recipe.model,
            settings=recipe.adapt,
            max_reply_tokens=recipe.evaluate.max_reply_tokens,
            seed=recipe.seed,
        )
        by_kb = run.adapter(recipe.launch)(run(adapting.split_kbs, asked["corpus"], split), base)
        adapted = run(adapting.merge, asked["corpus"], split, replies, by_kb)
        scored = self._score(run, source, adapted / "replies.jsonl", asked, split)
        return replace(outputs, scored={split: scored}, adapted=adapted, compared={"unadapted": unadapted})

    def audit(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> Path:
        raise InputError("This model has no one KB to audit: each dialogue brings its own.")

    def compare(
        self, run: Run, outputs: Outputs, champion: Path | None, recipe: Recipe
    ) -> tuple[list[Score], list[Score]]:
        return [], []
