from pathlib import Path

import pytest
from pydantic import TypeAdapter, ValidationError

from flows import forms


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


def test_a_setting_without_a_value_is_named():
    with pytest.raises(ValidationError, match="'seed' is not KEY=VALUE"):
        TypeAdapter(forms.Settings).validate_python("seed")


def test_a_pasted_path_is_trimmed_and_its_home_expanded():
    assert TypeAdapter(forms.File).validate_python(' "~/my kb.csv" ') == Path.home() / "my kb.csv"
    assert TypeAdapter(forms.File).validate_python(" ") is None
