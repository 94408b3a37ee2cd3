"""CoRE-CoG, step by step: a catalogue and any dialogues in, a recommender out."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from ke_core.base import storage
from ke_core.base.english import is_plural
from ke_core.base.errors import InputError
from ke_core.base.settings import Recipe, RespondSettings
from ke_core.corpora.source import Source
from ke_core.kb.corpus import Corpus
from ke_core.lm.hub import revision_of
from ke_core.lm.job import WEIGHTS
from ke_core.metrics.score import Score, read_scores
from ke_core.models import model_folder
from ke_core.models.recommender import steps
from ke_core.models.recommender.answers import ABLATIONS
from ke_core.models.recommender.catalogue import entities_of, type_columns
from ke_core.models.recommender.files import ENTITIES
from ke_core.models.recommender.ranking import RANKERS
from ke_core.pipeline.kind import assemble, dialogues_to_score
from ke_core.pipeline.outputs import Outputs, outcome
from ke_core.pipeline.read import Data
from ke_core.pipeline.run import Run

logger = logging.getLogger(__name__)


class Recommending:
    def check(self, source: Source, corpus: Corpus[Any], recipe: Recipe) -> None:
        entities_of(corpus.kb, recipe.recommend.type_column)
        if recipe.generate.dialogues == 0 and not corpus.splits.get("train"):
            raise InputError(steps.NOTHING_TO_LEARN)

    def generate(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Data:
        raise InputError("A recommender makes its KE dialogues as it trains: there is nothing to generate. Use ke run.")

    def train(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Outputs:
        data = self._link(run, data, recipe)
        entities = self._catalogue(run, data["kb"], recipe)
        counts = recipe.recommend.real_dialogues, recipe.generate.dialogues
        title = source.table_name if source.table_name.isalpha() and is_plural(source.table_name) else "items"
        train = recipe.train
        lessons = run(steps.top_up, data["linked"], entities, title, *counts, recipe.seed) / steps.LINKED
        if steps.count_generated(lessons):  # Their few wordings are learnt at first sight.
            train = train.model_copy(update={"max_real_passes": train.passes})
        settings = recipe.model, revision_of(recipe.model.base), train, recipe.recommend, recipe.seed
        network = run(steps.train_recommender, lessons, entities, *settings, launch=recipe.launch)
        trained = run(steps.add_reranker, network, run(steps.train_reranker, lessons, entities, recipe.seed))
        return assemble(run, trained, data, source, recipe, type_columns(recipe.recommend.type_column))

    def evaluate(self, run: Run, source: Source | None, outputs: Outputs, recipe: Recipe) -> Outputs:
        splits = Corpus.load_splits(outputs.data["corpus"])
        if not (split := next(filter(splits.__contains__, [recipe.evaluate.split, "dev"]), None)):
            logger.warning("There is nothing to score the recommender on. Give --held-out dialogues.")
            return outputs
        asked = self._link(
            run, outputs.data | {"corpus": dialogues_to_score(run, outputs.data, recipe.evaluate)}, recipe
        )
        questions = outputs.weights, asked["linked"], split

        def score(settings: RespondSettings) -> Path:
            answered = run(steps.answer_split, *questions, settings, recipe.evaluate.max_reply_tokens)
            return run(steps.score_recommendations, answered / steps.ANSWERS, asked["corpus"], asked["kb"], split)

        scored: dict[str, Path] = {split: score(recipe.respond)}
        compared = {ranker: run(steps.rank_by_baseline, *questions, ranker) for ranker in RANKERS}
        for name, changes in ABLATIONS.items() if recipe.evaluate.ablations else []:
            compared[name] = score(recipe.respond.model_copy(update=changes))
        return replace(outputs, scored=scored, compared=compared)

    def audit(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> Path:
        raise InputError(
            "A recommender reads its KB and has no facts to audit. ke run scores it on held-out dialogues."
        )

    def is_current(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> bool:
        listed = run(steps.list_entities, kb_file, recipe.recommend.type_column)
        has_same_entities = storage.read_parquet(listed / ENTITIES).equals(storage.read_parquet(model / ENTITIES))
        return has_same_entities and recipe.respond == model_folder.read_manifest(model).recipe.respond

    def update(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> Outputs:
        """New entities are encoded, and nothing is trained."""
        data = self._link(run, {"kb": kb_file, "corpus": run(steps.examples_of, model) / "corpus.parquet"}, recipe)
        stocked, manifest = self._with_catalogue(run, model, kb_file), model_folder.read_manifest(model)
        outputs = assemble(run, stocked, data, manifest, recipe, type_columns(recipe.recommend.type_column))
        return replace(outputs, remarks=outcome("updated", None))

    def evaluate_update(self, run: Run, model: Path, outputs: Outputs, recipe: Recipe) -> Outputs:
        return self.evaluate(run, None, outputs, recipe)

    def compare(
        self, run: Run, outputs: Outputs, champion: Path | None, recipe: Recipe
    ) -> tuple[list[Score], list[Score]]:
        """Both rank the current KB's entities for the held-out dialogues."""
        if not champion or "dev" not in model_folder.read_examples(outputs.model)["split"]:
            return [], []

        def held_out(trained: Path, settings: RespondSettings) -> list[Score]:
            ranked = run(steps.answer_split, trained / WEIGHTS, outputs.data["linked"], "dev", settings, None)
            return [
                score.renamed("held_out_recall") for score in read_scores(ranked) if score.name == "new_recall_at_10"
            ]

        stocked = self._with_catalogue(run, champion, outputs.data["kb"])
        theirs = held_out(stocked, model_folder.read_manifest(champion).recipe.respond)
        return held_out(outputs.trained, recipe.respond), theirs

    def _link(self, run: Run, data: Data, recipe: Recipe) -> Data:
        listed = run(steps.list_entities, data["kb"], recipe.recommend.type_column)
        return data | {"linked": run(steps.link, data["corpus"], listed) / steps.LINKED}

    def _catalogue(self, run: Run, kb_file: Path, recipe: Recipe, earlier: Path | None = None) -> Path:
        settings = recipe.recommend
        listed = run(steps.list_entities, kb_file, settings.type_column)
        return run(
            steps.encode_entities,
            listed,
            settings.encoder,
            revision_of(settings.encoder),
            settings.entity_tokens,
            earlier,
        )

    def _with_catalogue(self, run: Run, model: Path, kb_file: Path) -> Path:
        """A stored model's weights, with this KB's entities encoded as its own were."""
        entities = self._catalogue(run, kb_file, model_folder.read_manifest(model).recipe, model)
        return run(steps.replace_catalogue, model, entities)
