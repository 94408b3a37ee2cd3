import numpy as np
import polars as pl
import pytest

from ke_core.models.imprint.english import letters
from ke_core.models.imprint.english.alphabet import key_of
from ke_core.models.imprint.english.names import other_names


@pytest.mark.parametrize(
    ("name", "typed", "is_meant"),
    [
        *(("Becker", slip, True) for slip in ("Bekcer", "Beker", "Beccker", "Bicker", "Decker")),
        ("Becker", "Biereck", False),
        ("Holes", "Onles", False),
        ("Shortbus", "Shorust", False),
        ("Kaiser", "Kirsey", False),
    ],
)
def test_one_slip_finds_a_name_and_its_letters_in_another_order_do_not(name, typed, is_meant):
    keys = pl.Series([key_of(name), key_of(typed)])
    codes = letters.codes_of(letters.bytes_of_keys(keys))
    tolerance, _ = letters.tolerances(keys, codes, np.ones(2, bool), is_crowded=False)
    assert (np.square(codes[0] - codes[1]).sum() < tolerance) == is_meant


def test_a_word_of_other_names_too_is_no_name():
    aliases = other_names(pl.Series(["Moon Brewery/Cafe", "Water Street Cafe", "Sencha/Midori"]))
    assert {"Cafe", "Midori"} & set(aliases["alias"]) == {"Midori"}
