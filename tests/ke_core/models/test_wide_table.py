import random

import polars as pl
import pytest

from ke_core import api
from ke_core.models.imprint.trained.blueprint import BLUEPRINT, Blueprint

pytestmark = pytest.mark.slow


def test_thirty_columns_are_written_and_their_replies_do_not_double_with_each(tmp_path):
    chance, labels = random.Random(0), [f"{first}{second}ness" for first in "bdfgk" for second in "aeiouy"]
    cells = {label: [f"{label[:2]}{chance.choice('xz')}el" for _ in range(12)] for label in labels}
    pl.DataFrame({"name": [f"Crate {letter}o" for letter in "BCDFGHJKLMNP"]} | cells).write_csv(tmp_path / "wide.csv")
    settings = {"imprint.tokens": 2000}
    model = api.train(api.Setup(kb=tmp_path / "wide.csv", recipe="tiny", settings=settings), tmp_path / "model")
    blueprint = Blueprint.load(model / "reader" / BLUEPRINT)
    assert len(blueprint.facts) == 30
    assert max(len(place.then) + len(place.otherwise) for place in blueprint.places) < 1000
