"""The benchmarks are too slow for the tests, which only see that they still fit the code."""

import importlib
from pathlib import Path

import pytest

from ke_core.corpora.source import locate
from tests.benchmarks import training
from tests.benchmarks.__main__ import PARTS

COMMANDS = [path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if "\ndef main(" in path.read_text()]


@pytest.mark.parametrize("name", PARTS + sorted(COMMANDS))
def test_each_imports(name):
    assert callable(
        getattr(importlib.import_module(f"tests.benchmarks.{name}"), "measure" if name in PARTS else "main")
    )


def test_our_trainer_is_measured(demo):
    recipe = locate("demo").recipe("tiny", {"method": "ke"})
    measure = training.TRAINERS["ours"](demo, recipe)
    assert measure([dialogue.messages for dialogue in demo.splits["train"][:3]])["train_share_of_peak"] > 0
