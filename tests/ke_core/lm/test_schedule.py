from types import SimpleNamespace

import numpy as np
import pytest

from ke_core.base.settings import TrainSettings
from ke_core.lm.schedule import plan_steps, rate_factor, token_budgets


def job(**settings):
    train = TrainSettings(**{"real_share": 0.25, "max_real_passes": 6, "min_steps": 1, **settings})
    return SimpleNamespace(seed=0, train=train)


@pytest.mark.parametrize(
    ("real", "generated", "settings", "budgets"),
    [
        (100, 900, {}, (300, 900)),
        (10, 900, {}, (60, 900)),
        (900, 100, {}, (900, 100)),
        (100, 0, {}, (600, 0)),
        (0, 900, {"tokens": 50}, (0, 50)),
        (100, 9000, {"tokens": 1000}, (250, 750)),
        (100, 900, {"real_share": 0, "passes": 3}, (300, 2700)),
    ],
)
def test_real_dialogues_get_their_share_of_the_budget(real, generated, settings, budgets):
    assert token_budgets(real, generated, job(**settings)) == pytest.approx(budgets)


def test_steps_spend_the_budget_with_real_dialogues_gathering_late():
    lengths = np.random.default_rng(0).integers(10, 50, 2200)
    order, bounds = plan_steps(lengths, 200, job(tokens=40_000, batch_tokens=400, real_lateness=1))
    assert (bounds[0], bounds[-1]) == (0, len(order))
    assert lengths[order].sum() == pytest.approx(40_000, abs=100)
    assert len(bounds) - 1 in (100, 101)
    assert len(set(order[order >= 200])) == (order >= 200).sum()
    early, late = np.array_split(order < 200, 2)
    assert late.sum() > 2 * early.sum()


def test_the_rate_rises_holds_and_falls():
    factors = [rate_factor(step, 10, job(warmup_share=0.2, decay_share=0.4)) for step in range(10)]
    assert factors == [0.5, 1, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25]


@pytest.mark.parametrize(("tokens", "steps"), [(100_000, 100), (5000, 50)])
def test_a_small_budget_takes_smaller_steps(tokens, steps):
    _, bounds = plan_steps(np.full(300, 10), 0, job(tokens=tokens, batch_tokens=1000, min_steps=50))
    assert len(bounds) - 1 == steps
