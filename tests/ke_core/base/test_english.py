import pytest

from ke_core.base.english import plural, singular


@pytest.mark.parametrize(
    "pair", ["inn inns", "box boxes", "battery batteries", "day days", "glass glasses", "movie movies", "person people"]
)
def test_both_ways_and_twice(pair):
    one, several = pair.split()
    assert (plural(one), plural(several), singular(several), singular(one)) == (several, several, one, one)
