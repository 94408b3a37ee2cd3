"""A sweep's points, and the plot of their scores against the number of templates."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import polars as pl
from matplotlib import colormaps
from matplotlib.figure import Figure

from ke_core.base.errors import InputError
from ke_core.base.settings import Recipe
from ke_core.corpora.source import PUBLISHED, Source, recipe_for
from ke_core.templates.cypher_run import Z_CAP

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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


def plot_sweep(points: pl.DataFrame, scores: Sequence[str], title: str) -> "Figure":
    """A panel for each score. Lines and bands are means over the seeds, and dots are single seeds."""
    from matplotlib.figure import Figure

    counts = sorted(
        set(points["template_count"].drop_nulls()) or [ALL], key=lambda label: (len(label) + 99 * (label == ALL), label)
    )
    places = {count: place for place, count in enumerate(counts)}
    scores = [score for score in scores if score in points]
    figure = Figure(figsize=(max(6.0, 3.2 * len(scores)), 3.6), layout="constrained")
    for axes, score in zip(figure.subplots(1, len(scores), squeeze=False)[0], scores, strict=True):
        for colour, ((method,), runs) in enumerate(points.group_by("method", maintain_order=True)):
            # A method without templates is level across them.
            place = pl.col("template_count").replace_strict(places) if method == "ke" else pl.lit([*places.values()])
            runs = runs.with_columns(place=place) if method == "ke" else runs.with_columns(place=place).explode("place")
            means = runs.group_by("place").agg(pl.col(score, f"{score}_low", f"{score}_high").mean()).sort("place")
            style: dict[str, Any] = {"color": f"C{colour}"}
            axes.plot(means["place"], means[score], "-" if method == "ke" else "--", label=method, **style)
            axes.fill_between(means["place"], means[f"{score}_low"], means[f"{score}_high"], alpha=0.15, **style)
            if method == "ke" or len(counts) == 1:
                axes.plot(runs["place"], runs[score], "o", markersize=4, **style)
        axes.set_xticks(range(len(counts)), counts)
        axes.set(xlabel="Templates for each table", title=score)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.suptitle(f"{title}, with 95% intervals", parse_math=False)
    return figure


def plot_z(log: pl.DataFrame) -> Figure:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes, levels = figure.subplots(), range(Z_CAP + 1)
    axes.stackplot(
        log.filter(z=0)["round"],
        [log.filter(z=z)["nodes"] for z in levels],
        labels=[f"{z}+" if z == Z_CAP else str(z) for z in levels],
        colors=[colormaps["viridis"](z / Z_CAP) for z in levels],
    )
    axes.set(xlabel="Round of 200 templates", ylabel="Nodes", title="Uses that nodes have left (Z)")
    axes.margins(0)
    figure.legend(title="Z", loc="outside right center", reverse=True)
    return figure
