"""The cached steps of a recommender. Those that need torch import it themselves."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import polars as pl

from ke_core.base import storage
from ke_core.base.settings import (
    LaunchSettings,
    ModelSettings,
    Recipe,
    RecommendSettings,
    RespondSettings,
    TrainSettings,
)
from ke_core.kb.corpus import Corpus
from ke_core.kb.read import load_kb
from ke_core.lm.job import Report
from ke_core.metrics.predictions import write_predictions
from ke_core.models import model_folder
from ke_core.models.recommender import answers, catalogue
from ke_core.models.recommender.files import ENTITIES, FEATURES, read_entities, read_linked
from ke_core.models.recommender.job import RecommendJob
from ke_core.models.recommender.ranking import RANKERS
from ke_core.models.recommender.scores import check_recommends, decision_scores, score_replies
from tasks.cache import step, work_folder
from tasks.runtime.progress import with_progress
from tasks.steps import side_by_side, write_scores

LINKED, ANSWERS = "linked.parquet", "answers.parquet"


@step("ke_core.models.recommender.catalogue")
def list_entities(out: Path, kb: Path, type_column: str | None) -> None:
    """Each entity's name, type and text."""
    storage.write_parquet(catalogue.entities_of(load_kb(kb), type_column), out / ENTITIES)


@step("ke_core.models.recommender.features")
def encode_entities(out: Path, listed: Path, encoder: str, max_tokens: int, earlier: Path | None = None) -> None:
    """The catalogue: the entities, with the text encoder's output for each."""
    from ke_core.models.recommender.features import write_features

    shutil.copyfile(listed / ENTITIES, out / ENTITIES)
    write_features(out, encoder, max_tokens, earlier)


@step("ke_core.models.recommender.catalogue", "ke_core.kb.corpus")
def link(out: Path, corpus: Path, listed: Path) -> None:
    """The dialogues, with their mentions of entities found."""
    linked = catalogue.link_splits(Corpus.load_splits(corpus), read_entities(listed, "name"))
    storage.write_parquet(linked, out / LINKED)


@step("ke_core.lm.launch", "ke_core.models.recommender.train")
def train_recommender(
    out: Path,
    linked: Path,
    entities: Path,
    model: ModelSettings,
    base_folder: Path | None,
    settings: TrainSettings,
    own: RecommendSettings,
    seed: int,
    *,
    launch: LaunchSettings,
    on_report: Callable[[Report], None],
) -> None:
    """Train the heads and both decoders, through `accelerate launch`."""
    from ke_core.lm.launch import job_fields, launch_trainer

    check_recommends(read_linked(linked, "train"))
    job = RecommendJob(
        corpus_file=None,
        dialogues_file=str(linked),
        catalogue_folder=str(entities),
        **job_fields(model, settings, seed, launch, out / "weights", work_folder(out)),
        **own.model_dump(exclude={"type_column", "encoder", "entity_tokens"}),
    )
    reports = launch_trainer("ke_core.models.recommender.train", job, launch, with_progress(on_report))
    (out / "reports.json").write_text(json.dumps(reports))


@step()
def restock(out: Path, model: Path, entities: Path) -> None:
    """A model's weights, as they are, with another catalogue."""
    left_out = shutil.ignore_patterns(*model_folder.BESIDE_WEIGHTS, ENTITIES, FEATURES)
    shutil.copytree(model, out / "weights", ignore=left_out, copy_function=model_folder.link_or_copy)
    shutil.copytree(entities, out / "weights", dirs_exist_ok=True)
    (out / "reports.json").write_text("[]")


@step("ke_core.models.model_folder")
def examples_of(out: Path, model: Path) -> None:
    """A stored model's dialogues, as a corpus without annotation."""
    examples = model_folder.read_examples(model)
    storage.write_parquet(examples.with_columns(annotation=pl.lit("{}")), out / "corpus.parquet", ke_hints="{}")


@step("ke_core.models.recommender.answers", "ke_core.models.recommender.scores")
def recommend(
    out: Path, weights: Path, linked: Path, split: str, settings: RespondSettings, max_reply_tokens: int | None
) -> None:
    """The trigger, the ranks and the reply at each turn of a split, from the gold history."""
    table = answers.of_model(weights, read_linked(linked, split), settings, max_reply_tokens)
    storage.write_parquet(table, out / ANSWERS)
    write_scores(decision_scores(table), out)


@step("ke_core.models.recommender.answers", "ke_core.models.recommender.scores")
def rank_by_baseline(out: Path, weights: Path, linked: Path, split: str, ranker: str) -> None:
    """The ranks that counting the training dialogues gives."""
    write_scores(decision_scores(answers.of_baseline(weights, read_linked(linked, split), ranker)), out)


@step("ke_core.models.recommender.scores", "ke_core.models.recommender.scores", "ke_core.metrics.predictions")
def score_recommendations(out: Path, answers_file: Path, corpus_file: Path, kb: Path, split: str) -> None:
    """The decisions and the replies."""
    table, corpus = storage.read_parquet(answers_file), Corpus.load(corpus_file, kb)
    responses = iter(table["response"])
    replies = [[next(responses) for _ in dialogue.replies()] for dialogue in corpus.splits[split]]
    write_predictions(replies, out / "predictions.jsonl")
    write_scores(decision_scores(table) + score_replies(corpus, split, replies), out)
    decisions = table.select("trigger", "recommends", "type", candidates=table["candidates"].list.join("; "))
    storage.write_parquet(side_by_side(corpus.splits[split], replies).hstack(decisions), out / "predictions.parquet")


def with_catalogue(model: Path, kb: Path) -> Path:
    """A stored model's weights, with this KB's entities encoded as its own were."""
    own = model_folder.read_manifest(model).recipe.recommend
    return restock(model, encode_entities(list_entities(kb, own.type_column), own.encoder, own.entity_tokens, model))


def evaluate(weights: Path, files: dict[str, Path], split: str, plan: Recipe) -> tuple[Path, dict[str, Path]]:
    """The model's scores, and by name those of the baselines and ablations."""

    def scored(settings: RespondSettings) -> Path:
        answered = recommend(weights, files["linked"], split, settings, plan.evaluate.max_reply_tokens)
        return score_recommendations(answered / ANSWERS, files["corpus"], files["kb"], split)

    own = scored(plan.respond)
    others = {ranker: rank_by_baseline(weights, files["linked"], split, ranker) for ranker in RANKERS}
    for name, changes in answers.ABLATIONS.items() if plan.evaluate.ablations else []:
        others[name] = scored(plan.respond.model_copy(update=changes))
    return own, others
