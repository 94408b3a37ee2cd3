"""The plots of a sweep's scores, and of how a graph's nodes were drawn."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from matplotlib import colormaps
from matplotlib.figure import Figure

from ke_core.research.sweep import ALL
from ke_core.templates.cypher_run import Z_CAP


def plot_sweep(points: pl.DataFrame, scores: Sequence[str], title: str) -> Figure:
    """A panel for each score. Lines and bands are means over the seeds, and dots are single seeds."""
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
