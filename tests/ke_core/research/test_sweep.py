import polars as pl
import pytest

from ke_core.base.errors import InputError
from ke_core.corpora.source import Source, locate
from ke_core.research.plots import plot_sweep
from ke_core.research.sweep import plan_points


def test_a_baseline_has_one_point_for_each_seed():
    points = plan_points(Source("smd", {}), "cpu", {}, "ke, no_ke", "10,all", "0,1")
    assert {label: plan.generate.templates for label, plan in points.items() if plan.seed} == {
        "ke, 10 templates, seed 1": 10,
        "ke, all templates, seed 1": None,
        "no_ke, seed 1": 0,
    }
    assert list(plan_points(Source("redial", {}), "cpu", {}, "", "all", "3")) == ["recommend, seed 3"]
    assert list(plan_points(Source("camrest", {}), "paper", {}, "", "", "0")) == ["ke, 161 templates, seed 0"]


@pytest.mark.parametrize(
    ("settings", "lists", "message"),
    [
        ({"seed": 1}, ("ke", "all", "0"), "--seeds"),
        ({}, ("ke", "ten", "0"), "generate.templates='ten'"),
        ({}, ("best", "all", "0"), "method='best'"),
        ({}, ("ke", "all", ""), "would have 0"),
        ({}, ("ke", "all", ",".join(map(str, range(201)))), "would have 201"),
        ({}, ("kb_input", "all", "0"), "published corpora"),
        ({}, ("recommend", "", "0"), "published corpus"),
    ],
)
def test_a_bad_sweep_is_refused(settings, lists, message):
    with pytest.raises(InputError, match=message):
        plan_points(locate("demo"), "tiny", settings, *lists)


def test_the_plot_orders_counts_and_averages_seeds():
    rows = [("ke", "all", 9), ("ke", "100", 7), ("ke", "20", 2), ("ke", "20", 4), ("no_ke", None, 1)]
    points = pl.DataFrame(rows, ["method", "template_count", "bleu"], orient="row")
    (axes,) = plot_sweep(points.with_columns(bleu_low=0, bleu_high=10), ["bleu", "absent"], "$a_$").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["20", "100", "all"]
    lines = {line.get_label(): list(line.get_ydata()) for line in axes.lines}
    assert (lines["ke"], lines["no_ke"]) == ([3, 7, 9], [1, 1, 1])
