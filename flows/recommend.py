"""The CoRE-CoG flow: a catalogue and any dialogues in, a registered recommender out."""

from typing import Annotated, Literal

from pydantic import Field

from flows import forms
from flows.operating import ke_flow
from flows.run import train_and_register
from ke_core.corpora.source import locate
from tasks.publish import Result


@ke_flow("ke-recommend", "Train the recommender")
def ke_recommend(
    corpus: Annotated[
        Literal["durecdial", "redial"], Field(description="What to train on. For your own catalogue, give a KB.")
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
    chosen = source.recipe(recipe, forms.with_graph(settings, graph) | {"method": "recommend"})
    return train_and_register(source, chosen, source.model_name(name))
