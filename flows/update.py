"""The update flow: a model and its changed KB in, a new version that knows the difference out."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from flows import forms
from flows.adapt import CachedRun
from flows.operating import ke_flow
from ke_core.base.places import Place, place_of
from ke_core.kb.diff import COUNTS
from ke_core.kb.read import load_kb
from ke_core.models import model_folder
from ke_core.pipeline.disclosure import disclosure
from ke_core.pipeline.kind import read_next_kb
from ke_core.pipeline.kinds import kind_of
from ke_core.pipeline.target import name_of, recipe_of
from ke_core.pipeline.telling import outcome_of
from tasks import gating, questions
from tasks.publish import Result, publish, unless_refused
from tasks.summary import disclosed, show_summary
from tasks.tracking.champions import challenging
from tasks.tracking.models import locate_model
from tasks.tracking.run import Tracker


@ke_flow("ke-update", "Update")
def ke_update(
    model: forms.Model,
    kb: forms.OptionalKB = None,
    settings: forms.Settings = None,
    name: Annotated[forms.Text, Field(description="The new version's name. Default: the model's own.")] = None,
) -> Result:
    """Make a model's next version from its KB as it is now. Without a KB, it takes only new fixes and words."""
    place = place_of(kb) if kb else None
    name = name_of(model, model_folder.read_manifest(locate_model(model)), place, name)
    with challenging(name):  # The champion may have moved while this run waited.
        return update_and_register(locate_model(model), place, settings or {}, name)


def update_and_register(folder: Path, kb: Place | None, settings: dict[str, Any], name: str) -> Result:
    manifest = model_folder.read_manifest(folder)
    recipe = questions.with_kept(name, recipe_of(manifest, settings))
    with Tracker(name, manifest.corpus, recipe) as tracker:
        run, kind = CachedRun(tracker), kind_of(manifest.corpus, recipe)
        kb_file = read_next_kb(run, folder, kb, recipe) if kb else folder / model_folder.KB_SNAPSHOT
        recipe = questions.with_those_of_fixes(name, recipe, kb_file)
        if kind.is_current(run, folder, kb_file, recipe):
            same: Result = {"outcome": "unchanged", **dict.fromkeys(COUNTS, 0), "model": name}
            same |= disclosure(load_kb(kb_file), model_folder.read_kb(folder))
            show_summary(f"Unchanged: {name}", outcome_of(same), *disclosed(same))
            return same | {"model_folder": str(folder)}
        gating.admit(name, kb_file, recipe)
        outputs = kind.update(run, folder, kb_file, recipe)
        outputs = kind.evaluate_update(run, folder, outputs, recipe)
        verdict = gating.judge(run, kind, name, outputs, recipe)
        result = publish(outputs, verdict, tracker, folder)
    return unless_refused(result)
