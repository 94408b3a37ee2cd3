from pathlib import Path

import pytest
from pydantic import TypeAdapter

from flows import forms
from flows.run import ke_run
from tests.flows.test_imprinting import last_summary


@pytest.mark.parametrize(
    "typed",
    [
        "seed=1\nkb.fact_columns=price,type\n",
        "seed=1, kb.fact_columns=price,type",
        '{"seed": "1", "kb.fact_columns": "price,type"}',
    ],
)
def test_settings_are_typed_as_lines_as_a_list_or_as_json(typed):
    assert TypeAdapter(forms.Settings).validate_python(typed) == {"seed": "1", "kb.fact_columns": "price,type"}


@pytest.mark.parametrize(("typed", "cause"), [("seed", "'seed' is not KEY=VALUE"), ('{"seed": }', "not valid JSON")])
def test_settings_that_cannot_be_read_end_the_run_with_a_summary(prefect_server, typed, cause):
    state = ke_run(settings=typed, return_state=True)
    assert (state.name, cause in state.message, cause in last_summary()) == ("Failed", True, True)


def test_a_pasted_path_is_trimmed_and_its_home_expanded():
    assert TypeAdapter(forms.File).validate_python(' "~/my kb.csv" ') == Path.home() / "my kb.csv"
    assert TypeAdapter(forms.File).validate_python(" ") is None
