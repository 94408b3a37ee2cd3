import random

import polars as pl
import pytest

from ke_core import api
from ke_core.models.imprint.program.catalogue import MAX_COLUMNS

pytestmark = pytest.mark.slow


def test_the_most_columns_are_all_asked_for_and_searched_by(tmp_path):
    chance, labels = random.Random(0), [f"{first}{second}ness" for first in "bdfgklmnpr" for second in "aeiouy"]
    cells = {label: [f"{label[:2]}{chance.choice('xz')}el" for _ in range(12)] for label in labels}
    cells |= {label: [f"{chance.randint(1, 99)} kg" for _ in range(12)] for label in labels[::4]}
    assert len(cells) == MAX_COLUMNS
    pl.DataFrame({"name": [f"Crate {letter}o" for letter in "BCDFGHJKLMNP"]} | cells).write_csv(tmp_path / "wide.csv")
    chat, last = api.Chat(api.train(api.Setup(kb=tmp_path / "wide.csv"), tmp_path / "model")), labels[-1]
    value, count = cells[last][0], cells[last].count(cells[last][0])
    assert chat.say(f"What is the {last} of Crate Bo?") == f"The {last} of Crate Bo is {value}."
    assert (
        chat.say(f"How many have the {last} {value}?")
        == f"I looked for anything whose {last} is {value}, and found {count}."
    )
