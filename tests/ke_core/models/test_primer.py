"""The primer that the package holds must fit the readers that start from it."""

import torch

from ke_core.base.settings import ImprintSettings
from ke_core.kb.tables import Tables
from ke_core.models.imprint.trained import primer
from ke_core.models.imprint.trained.drafting import make_blueprint
from ke_core.models.imprint.trained.network import Reader
from tests.helpers import table

SETTINGS = ImprintSettings()


def primed(header, *rows):
    blueprint = make_blueprint(Tables([table(header, *rows)]), [], {})[0]
    reader = Reader(torch.zeros(1, 576), blueprint, SETTINGS.width, SETTINGS.layers)
    assert primer.suits(blueprint, SETTINGS)
    assert not primer.suits(blueprint, ImprintSettings(base="scratch"))
    primer.prime(reader, blueprint, torch.eye(576))
    return blueprint, reader


def test_a_column_gets_the_weights_of_its_topic_wherever_it_stands():
    one, first = primed("name|price|colour", "Mug|$3|red", "Jug|$4|blue")
    other, second = primed("name|shade|cost", "Mug|red|$3", "Jug|blue|$4")
    assert first.flags[one.flags.index("lowest 1")].equal(second.flags[other.flags.index("lowest 2")])
    assert first.features[2].equal(second.features[1])
    assert first.features[-1].equal(second.features[-1])
    assert first.plans.abs().sum(1).min() > 0  # A plan that the primer lacked would still be zeros.
