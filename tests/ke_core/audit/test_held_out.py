import pytest

from ke_core.audit.held_out import held_out_f1
from ke_core.kb.tables import Tables
from tests.helpers import dialogue, table

TEAS = Tables([table("name|price", "Night Ferry|$7.70", "Quiet Pond|$4.10")])


@pytest.mark.parametrize(
    ("reply", "f1"), [("night ferry is $7.70", 100), ("Night Ferry is $4.10", 50), ("$7.70", 66.67), ("Sorry.", 0)]
)
def test_replies_are_scored_where_the_reference_gives_values(reply, f1):
    held = [dialogue("Hi", "Hello.", "How much is Night Ferry?", "Night Ferry costs $7.70.")]
    (score,) = held_out_f1(held, TEAS, lambda histories, _: [reply] * len(histories), 10)
    assert score.value == f1


def test_small_talk_has_no_score():
    assert held_out_f1([dialogue("Hi", "Hello.")], TEAS, None, 10) == []
