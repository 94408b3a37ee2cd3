"""Whether an update will do, and the recipe and the name of an updated model."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ke_core.base.errors import InputError
from ke_core.base.places import Place
from ke_core.base.recipes import BASELINES, make_recipe
from ke_core.base.settings import OwnWords, Recipe
from ke_core.corpora.source import OWN_FILES, model_name, spec_of
from ke_core.kb.diff import diff
from ke_core.kb.kb import KB
from ke_core.models.model_folder import TEMPLATES, Manifest, is_folder, read_kb, read_manifest
from ke_core.relex.changes import changes_written_answers
from ke_core.templates.template import read_templates

REGISTERED_NAME = re.compile(r"(?:models:/+)?([^/@]+)")
FIXED = ("method", "model.", "imprint.", "recommend.")
"""Settings that an update cannot change, apart from the owner's own words."""
OWN_WORDS = tuple(f"imprint.{name}" for name in OwnWords.model_fields)
LATER_ONLY = ("update.", "adapt.", *OWN_WORDS)
"""Settings that a full run on one KB does not read, or that an update takes as well."""


def is_changeable(key: str) -> bool:
    return key.startswith(OWN_WORDS) or not key.startswith(FIXED)


def recipe_of(manifest: Manifest, overrides: Mapping[str, Any]) -> Recipe:
    """The model's own, except for where it was trained and how it passed the gate."""
    if spec_of(manifest.corpus).has_own_kbs:
        raise InputError(f"A model of {manifest.corpus} has no one KB to update: each dialogue brings its own.")
    if manifest.recipe.method in BASELINES:
        raise InputError(f"A model of method={manifest.recipe.method} was never taught its KB, and takes no update.")
    if fixed := [key for key in overrides if not is_changeable(key)]:
        raise InputError(f"An update cannot change {fixed[0]}. Make a new model with ke run.")
    kept = {key: value for key, value in manifest.recipe.flat().items() if not key.startswith(("launch.", "gate."))}
    return make_recipe(manifest.recipe.name, kept | dict(overrides))


def registered_name(reference: str) -> str | None:
    return found[1] if not is_folder(reference) and (found := REGISTERED_NAME.match(reference)) else None


def served_name(reference: str) -> str:
    return registered_name(reference) or Path(reference).resolve().name


def name_of(reference: str, manifest: Manifest, kb: Place | None, chosen: str | None) -> str:
    """A registered model keeps its name. A folder is named as `ke run` would name it."""
    if chosen is None and (registered := registered_name(reference)):
        return registered
    if not (chosen or kb) and manifest.corpus == OWN_FILES:
        raise InputError(f"{reference}: say with --name which registered model this is a version of.")
    return model_name(manifest.corpus, kb, chosen, manifest.recipe.method)


def reason_to_start_over(champion: Manifest, inputs: Mapping[str, str], wanted: Recipe) -> str | None:
    """An update follows the KB alone."""
    before, now = (
        {key: value for key, value in (recipe.of_weights() | dict(files)).items() if not key.startswith(LATER_ONLY)}
        for recipe, files in [(champion.recipe, champion.inputs), (wanted, inputs)]
    )
    changed = [key for key in before | now if before.get(key) != now.get(key)]
    return f"these differ from the champion's: {', '.join(changed)}" if changed else None


def has_same_origin(model: Path, other: Path) -> bool:
    """Two models were made from the same files, settings and facts, so that one is as bad as the other."""
    first, second = read_manifest(model), read_manifest(other)
    if first.inputs != second.inputs or first.recipe.of_weights() != second.recipe.of_weights():
        return False
    return holds_same_facts(model, read_kb(other))


def holds_same_facts(model: Path, kb: KB) -> bool:
    old = read_kb(model)
    if type(old) is not type(kb) or diff(old, kb):
        return False
    templates = read_templates(model / TEMPLATES) if (model / TEMPLATES).exists() else []
    return not changes_written_answers(templates, old, kb)
