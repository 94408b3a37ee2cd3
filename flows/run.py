"""The main flow: a KB and dialogues in, a registered model that knows the KB out."""

from dataclasses import replace

from flows import forms
from flows.adapt import CachedRun
from flows.operating import ke_flow
from ke_core.base.settings import Recipe
from ke_core.corpora.source import Source, locate
from ke_core.pipeline.kind import read_source
from ke_core.pipeline.kinds import kind_of
from ke_core.pipeline.outputs import outcome
from tasks import gating, questions
from tasks.publish import Result, publish, unless_refused
from tasks.tracking import champions
from tasks.tracking.run import Tracker


@ke_flow("ke-run", "Train")
def ke_run(
    corpus: forms.Corpus = "demo",
    recipe: forms.Recipe = "auto",
    name: forms.Name = None,
    kb: forms.OptionalKB = None,
    dialogues: forms.Dialogues = None,
    settings: forms.Settings = None,
    held_out: forms.HeldOut = None,
    templates: forms.Templates = None,
    data: forms.Data = None,
    graph: forms.Graph = False,
) -> Result:
    """Write a KB into a model's weights, audit what it knows, and register it. With method=ke, fine-tune instead."""
    source = locate(None if kb and corpus == "demo" else corpus, kb, dialogues, data, held_out, templates)
    chosen = source.recipe(recipe, forms.with_graph(settings, graph))
    return train_and_register(source, chosen, source.model_name(name, chosen.method))


def train_and_register(source: Source, recipe: Recipe, name: str, reason_to_retrain: str | None = None) -> Result:
    """Only a nightly run has a reason. Nobody watches it, so it publishes no column that the champion lacks."""
    recipe = questions.with_kept(name, recipe)
    with champions.challenging(name), Tracker(name, source.corpus, recipe) as tracker:
        run, kind = CachedRun(tracker), kind_of(source.corpus, recipe)
        data = read_source(run, source, recipe, champions.champion_folder(name) if reason_to_retrain else None)
        recipe = questions.with_those_of_fixes(name, recipe, data["kb"])
        gating.admit(name, data["kb"], recipe)
        outputs = kind.train(run, source, data, recipe)
        outputs = kind.evaluate(run, source, outputs, recipe)
        outputs = replace(outputs, remarks=outcome("trained", reason_to_retrain))
        verdict = gating.judge(run, kind, name, outputs, recipe)
        result = publish(outputs, verdict, tracker, champions.champion_folder(name))
    return unless_refused(result)
