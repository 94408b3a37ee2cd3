"""The steps of a recommender. Those that need torch import it themselves."""

import json
import shutil
from pathlib import Path

import polars as pl

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.settings import (
    LaunchSettings,
    ModelSettings,
    RecommendSettings,
    RespondSettings,
    TrainSettings,
)
from ke_core.kb.corpus import Corpus
from ke_core.kb.read import load_kb
from ke_core.kb.table import TABLE
from ke_core.lm.job import REPORTS, WEIGHTS, OnReport
from ke_core.metrics.predictions import side_by_side, write_predictions
from ke_core.metrics.score import write_scores
from ke_core.models import model_folder
from ke_core.models.recommender import answers, catalogue
from ke_core.models.recommender.files import ENTITIES, FEATURES, read_entities, read_linked
from ke_core.models.recommender.ke_dialogues import Customers
from ke_core.models.recommender.scores import decision_scores, fact_scores, head_scores, score_replies

LINKED, ANSWERS = "linked.parquet", "answers.parquet"
NOTHING_TO_LEARN = "generate.dialogues=0: a recommender then needs --dialogues whose replies name the KB's rows."
ENOUGH_REAL, KE_DIALOGUES = 200, 1000
"""With fewer real dialogues that recommend, so many KE dialogues make up for them."""


def list_entities(out: Path, kb: Path, type_column: str | None) -> None:
    """Each entity's name, type and text."""
    storage.write_parquet(catalogue.entities_of(load_kb(kb), type_column), out / ENTITIES)


def encode_entities(
    out: Path, listed: Path, encoder: str, revision: Path | str | None, max_tokens: int, earlier: Path | None = None
) -> None:
    """The catalogue: the entities, with the text encoder's output for each."""
    from ke_core.models.recommender.features import write_features

    shutil.copyfile(listed / ENTITIES, out / ENTITIES)
    write_features(out, encoder, max_tokens, earlier)


def link(out: Path, corpus: Path, listed: Path) -> None:
    """The dialogues, with their mentions of entities found."""
    linked = catalogue.link_splits(Corpus.load_splits(corpus), read_entities(listed, "name"))
    storage.write_parquet(linked, out / LINKED)


def top_up(
    out: Path, linked: Path, listed: Path, title: str, most_real: int | None, generated: int | None, seed: int
) -> None:
    """The dialogues to train on: the real ones, and KE dialogues from the catalogue where those are few."""
    dialogues = read_linked(linked, "train")[:most_real]
    recommending = sum(any(turn.is_reply and turn.entities for turn in dialogue) for dialogue in dialogues)
    if generated is None:
        generated = KE_DIALOGUES * (recommending < ENOUGH_REAL)
    if generated:
        names, types, texts = (read_entities(listed, column) for column in ("name", "type", "text"))
        customers = Customers(names, [title if kind == TABLE else kind for kind in types], texts, seed)
        dialogues += [customers.dialogue() for _ in range(generated)]
    elif not recommending:
        raise InputError(NOTHING_TO_LEARN)
    storage.write_parquet(catalogue.frame_of({"train": dialogues}), out / LINKED, ke_generated=str(generated))


def count_generated(linked: Path) -> int:
    return int(storage.read_metadata(linked)["ke_generated"])


def train_recommender(
    out: Path,
    linked: Path,
    entities: Path,
    model: ModelSettings,
    base_revision: Path | str | None,
    settings: TrainSettings,
    recommend: RecommendSettings,
    seed: int,
    *,
    launch: LaunchSettings,
    work: Path,
    on_report: OnReport,
) -> None:
    """Train the heads and both decoders, through `accelerate launch`."""
    from ke_core.lm.launch import launch_trainer, new_job

    files = {"corpus_file": None, "dialogues_file": str(linked), "catalogue_folder": str(entities)}
    job = new_job(launch, out / WEIGHTS, work, seed=seed, model=model, train=settings, recommend=recommend, **files)
    reports = launch_trainer("ke_core.models.recommender.train", job, launch, on_report)
    (out / REPORTS).write_text(json.dumps(reports))


def train_reranker(out: Path, linked: Path, entities: Path, seed: int) -> None:
    """Learn to weigh the precedents and the entities' texts."""
    from ke_core.models.recommender.reranker import fit_reranker

    dialogues = read_linked(linked, "train")
    real = len(dialogues) - count_generated(linked)
    fit_reranker(out, dialogues[:real], dialogues[real:], entities, seed)


def add_reranker(out: Path, trained: Path, reranker: Path) -> None:
    """The trained network, with the reranker's files beside it."""
    shutil.copytree(trained, out, copy_function=model_folder.link_or_copy, dirs_exist_ok=True)
    shutil.copytree(reranker, out / WEIGHTS, dirs_exist_ok=True)


def replace_catalogue(out: Path, model: Path, entities: Path) -> None:
    """A model's weights, as they are, with another catalogue."""
    left_out = shutil.ignore_patterns(*model_folder.BESIDE_WEIGHTS, ENTITIES, FEATURES)
    shutil.copytree(model, out / WEIGHTS, ignore=left_out, copy_function=model_folder.link_or_copy)
    shutil.copytree(entities, out / WEIGHTS, dirs_exist_ok=True)
    (out / REPORTS).write_text("[]")


def examples_of(out: Path, model: Path) -> None:
    """A stored model's dialogues, as a corpus without annotation."""
    examples = model_folder.read_examples(model)
    storage.write_parquet(examples.with_columns(annotation=pl.lit("{}")), out / "corpus.parquet", ke_hints="{}")


def answer_split(
    out: Path, weights: Path, linked: Path, split: str, settings: RespondSettings, max_reply_tokens: int | None
) -> None:
    """The trigger, the ranks and the reply at each turn of a split, from the gold history."""
    table = answers.of_model(weights, read_linked(linked, split), settings, max_reply_tokens)
    storage.write_parquet(table, out / ANSWERS)
    write_scores(decision_scores(table), out)


def rank_by_baseline(out: Path, weights: Path, linked: Path, split: str, ranker: str) -> None:
    """The ranks that counting the training dialogues gives."""
    write_scores(decision_scores(answers.of_baseline(weights, read_linked(linked, split), ranker)), out)


def score_recommendations(out: Path, answers_file: Path, corpus_file: Path, kb: Path, split: str) -> None:
    """The decisions and the replies."""
    table, corpus = storage.read_parquet(answers_file), Corpus.load(corpus_file, kb)
    responses = iter(table["response"])
    replies = [[next(responses) for _ in dialogue.replies()] for dialogue in corpus.splits[split]]
    write_predictions(replies, out / "predictions.jsonl")
    of_facts = fact_scores(table, catalogue.entities_of(corpus.kb, None))
    write_scores(decision_scores(table) + score_replies(corpus, split, replies) + of_facts + head_scores(table), out)
    decisions = table.select("trigger", "recommends", "type", candidates=table["candidates"].list.join("; "))
    storage.write_parquet(side_by_side(corpus.splits[split], replies).hstack(decisions), out / "predictions.parquet")
