"""The paper's Figure A1: how many nodes are at each Z, round by round."""

import polars as pl
from matplotlib import colormaps
from matplotlib.figure import Figure

from ke_core.graph.sampler import Z_CAP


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
