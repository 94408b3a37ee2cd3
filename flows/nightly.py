"""The nightly flow: as little work as keeps a model true to its files."""

import logging

from flows import forms
from flows.operating import ke_flow
from flows.run import train_and_register
from flows.update import update_and_register
from ke_core.audit.gate import NOT_LEARNT
from ke_core.base.errors import InputError, Refusal
from ke_core.corpora.source import locate
from ke_core.models import model_folder
from ke_core.pipeline.target import is_changeable, reason_to_start_over
from tasks.publish import Result
from tasks.tracking import champions
from tasks.tracking.champions import challenging

logger = logging.getLogger("ke_core.nightly")


@ke_flow("ke-nightly", "Refresh")
def ke_nightly(
    kb: forms.KB,
    dialogues: forms.Dialogues = None,
    recipe: forms.Recipe = "auto",
    settings: forms.Settings = None,
    name: forms.Name = None,
    held_out: forms.HeldOut = None,
    templates: forms.Templates = None,
    graph: forms.Graph = False,
) -> Result:
    """Bring a model up to date with its files: by nothing, by an update, or by a full run."""
    try:
        source = locate(kb=kb, dialogues=dialogues, held_out=held_out, templates=templates)
        chosen = source.recipe(recipe, forms.with_graph(settings, graph))
        name = source.model_name(name, chosen.method)
        with challenging(name):
            champion = champions.champion_folder(name)
            if champion is None:
                return train_and_register(source, chosen, name)
            manifest = model_folder.read_manifest(champion)
            if chosen.kind != manifest.kind != "recommend":  # A stored model keeps its method, unless one is named.
                chosen = source.recipe(recipe, {"method": manifest.kind} | forms.with_graph(settings, graph))
            if reason := reason_to_start_over(manifest, source.inputs, chosen):
                logger.warning("Training from the base model, because %s.", reason)
                return train_and_register(source, chosen, name, reason)
            changeable = {key: value for key, value in chosen.flat().items() if is_changeable(key) and value != {}}
            try:
                return update_and_register(champion, source.files["kb"], changeable, name)
            except Refusal as refusal:
                if not str(refusal).startswith(NOT_LEARNT):
                    raise
                logger.warning("Training from the base model. %s", refusal)
                return train_and_register(source, chosen, name, "an update did not take")
    except InputError as error:  # Files that arrive empty, cut short or not at all.
        raise Refusal(str(error)) from error
