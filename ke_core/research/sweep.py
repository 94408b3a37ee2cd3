"""A sweep's points: a recipe for each method, number of templates and seed."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from ke_core.base.errors import InputError
from ke_core.base.settings import Recipe
from ke_core.corpora.source import PUBLISHED, Source, recipe_for

ALL = "all"

MAX_POINTS = 200

SWEPT = {"method": "--methods", "generate.templates": "--template-counts", "seed": "--seeds"}


def plan_points(
    source: Source, recipe: str | None, settings: Mapping[str, Any], methods: str, counts: str, seeds: str
) -> dict[str, Recipe]:
    """Each point's recipe under its label. The three lists are parted by commas."""
    if fixed := [key for key in settings if key in SWEPT]:
        raise InputError(f"A sweep varies {fixed[0]}. Give its values with {SWEPT[fixed[0]]}.")
    lists = [[item.strip() for item in text.split(",") if item.strip()] for text in (methods, counts, seeds)]
    usual = recipe_for(source.corpus, recipe, settings)
    lists[:2] = lists[0] or [usual.method], lists[1] or [templates_of(usual) or ALL]
    if "recommend" in lists[0] and source.corpus not in PUBLISHED:
        raise InputError("A sweep of a recommender needs a published corpus, whose held-out dialogues it scores.")
    if not 0 < (size := len(lists[0]) * len(lists[1]) * len(lists[2])) <= MAX_POINTS:
        raise InputError(f"A sweep has from 1 to {MAX_POINTS} points, and this one would have {size}.")
    points = {}
    for method, count, seed in product(*lists):
        swept = {"method": method, "generate.templates": None if count == ALL or method != "ke" else count}
        point_recipe = recipe_for(source.corpus, recipe, {**settings, **swept, "seed": seed, "gate.enabled": False})
        with_templates = f", {templates_of(point_recipe)} templates" if method == "ke" else ""
        points[f"{method}{with_templates}, seed {point_recipe.seed}"] = point_recipe
    return points


def templates_of(point_recipe: Recipe) -> str | None:
    """None for a method that has none."""
    count = point_recipe.generate.templates
    return None if point_recipe.method != "ke" else ALL if count is None else str(count)
