"""The CoRE-CoG flow: a catalogue and dialogues in, a registered recommender out."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from prefect import get_run_logger
from pydantic import Field

from flows import forms
from flows.operating import ke_flow
from ke_core.base import storage
from ke_core.base.settings import Recipe
from ke_core.corpora.source import Source, locate
from ke_core.kb.corpus import Corpus
from ke_core.models import model_folder
from ke_core.models.recommender.files import ENTITIES
from tasks import gate_steps, recommend_steps, steps
from tasks.outputs import Outputs, outcome
from tasks.publish import Result, publish, show_summary, unless_refused
from tasks.recommend_steps import LINKED
from tasks.tracking.champions import challenging
from tasks.tracking.run import Tracker


@ke_flow("ke-recommend", "Train the recommender")
def ke_recommend(
    corpus: Annotated[
        Literal["durecdial", "redial"], Field(description="What to train on. For your own, give a KB and dialogues.")
    ] = "durecdial",
    recipe: forms.Recipe = "auto",
    name: forms.Name = None,
    kb: forms.OptionalKB = None,
    dialogues: forms.Dialogues = None,
    settings: forms.Settings = None,
    held_out: forms.HeldOut = None,
    data: forms.Data = None,
    graph: forms.Graph = False,
) -> Result:
    """Learn when to recommend one of a KB's entities, which one, and how to say it."""
    source = locate(None if kb and corpus == "durecdial" else corpus, kb, dialogues, data, held_out)
    plan = source.recipe(recipe, forms.with_graph(settings, graph) | {"method": "recommend"})
    return train_and_register(source, plan, source.model_name(name))


def train_and_register(source: Source, plan: Recipe, name: str, reason_to_retrain: str | None = None) -> Result:
    with challenging(name), Tracker(name, source.corpus, plan) as tracker:
        outputs = replace(train_and_score(source, plan, name, tracker), remarks=outcome("trained", reason_to_retrain))
        result = publish(outputs, gate_steps.judge_recommender(name, outputs, plan), tracker)
    return unless_refused(result)


def train_and_score(source: Source, plan: Recipe, name: str, tracker: Tracker) -> Outputs:
    own, read = plan.recommend, steps.read(source.corpus, source.files, plan.kb)
    table, real = read / "kb.parquet", read / "corpus.parquet"
    gate_steps.admit(name, table, plan)
    listed = recommend_steps.list_entities(table, own.type_column)
    linked = recommend_steps.link(real, listed) / LINKED
    entities = recommend_steps.encode_entities(listed, own.encoder, own.entity_tokens)

    how = plan.model, plan.model.folder, plan.train, own, plan.seed
    trained = recommend_steps.train_recommender(
        linked, entities, *how, launch=plan.launch, on_report=tracker.follow_training
    )
    files = {"kb": table, "corpus": real, "linked": linked}
    model = steps.assemble(trained / "weights", files, source.corpus, plan, source.input_fingerprints(None))
    return _scored(files, listed, trained, model / "model", plan)


def restock_and_register(folder: Path, table: Path, plan: Recipe, name: str) -> Result:
    """An update: new entities are encoded, and nothing is trained."""
    manifest, listed = (
        model_folder.read_manifest(folder),
        recommend_steps.list_entities(table, plan.recommend.type_column),
    )
    is_same = storage.read_parquet(listed / ENTITIES).equals(storage.read_parquet(folder / ENTITIES))
    if is_same and plan.respond == manifest.recipe.respond:
        show_summary("# Unchanged\n\nThe KB holds the same entities as the model's own.")
        return {"outcome": "unchanged", "model": name, "model_folder": str(folder)}
    gate_steps.admit(name, table, plan)
    with Tracker(name, manifest.corpus, plan) as tracker:
        stocked, real = (
            recommend_steps.with_catalogue(folder, table),
            recommend_steps.examples_of(folder) / "corpus.parquet",
        )
        files = {"kb": table, "corpus": real, "linked": recommend_steps.link(real, listed) / LINKED}
        model = steps.assemble(stocked / "weights", files, manifest.corpus, plan, manifest.inputs)
        outputs = replace(_scored(files, listed, stocked, model / "model", plan), remarks=outcome("updated", None))
        result = publish(outputs, gate_steps.judge_recommender(name, outputs, plan), tracker)
    return unless_refused(result)


def _scored(files: dict[str, Path], listed: Path, trained: Path, model: Path, plan: Recipe) -> Outputs:
    splits = Corpus.load_splits(files["corpus"])
    if not (split := next(filter(splits.__contains__, [plan.evaluate.split, "dev"]), None)):
        get_run_logger().warning("There is nothing to score the recommender on. Give --held-out dialogues.")
        return Outputs(files, trained, model, None, {})
    asked = files
    if (sampled := steps.to_score(files["corpus"], files["kb"], plan.evaluate)) != files["corpus"]:
        asked = files | {"corpus": sampled, "linked": recommend_steps.link(sampled, listed) / LINKED}
    scored, compared = recommend_steps.evaluate(trained / "weights", asked, split, plan)
    return Outputs(files, trained, model, None, {split: scored}, compared=compared)
