"""What a recommendation says of its entity. The films are made up."""

import polars as pl
import pytest

from ke_core.models.recommender.facts import Facts
from ke_core.models.recommender.scores import fact_scores

TEXTS = {
    "Mr. Tide (1990)": "Mr. Tide (1990) | genre: Drama, Comedy | director: Test One | plot: A boat sinks at last.",
    "Horror Road": "Horror Road | genre: Western | director: Test Two",
    "Blank": "Blank",
    "Night": "Night | genre: Horror",
}
FACTS = Facts(list(TEXTS), list(TEXTS.values()))


@pytest.mark.parametrize(
    ("entity", "reply", "conversation", "expected"),
    [
        (0, "Try Mr. Tide (1990)", "", "Try Mr. Tide (1990). Its genres are Drama and Comedy."),
        (0, "Try Mr. Tide (1990)!", "I like Test One", "Try Mr. Tide (1990)! Its director is Test One."),
        (1, "Horror Road is a western.", "", "Horror Road is a western."),
        (1, "See Horror Road. It is by Test One.", "", "See Horror Road. Its genre is Western."),
        (1, "Horror Road is a comedy.", "", "How about Horror Road? Its genre is Western."),
        (2, "Try Blank.", "", "Try Blank."),
    ],
)
def test_a_reply_keeps_only_what_is_true_and_gains_a_fact(entity, reply, conversation, expected):
    assert FACTS.grounded(reply, entity, conversation) == expected


def test_true_and_false_facts_are_counted_over_recommendations():
    replies = ["Horror Road is a western.", "Horror Road is a comedy.", "Try Horror Road.", "Horror Road!", "A comedy?"]
    answers = pl.DataFrame({"dialogue": range(5), "response": replies, "recommends": [True] * 4 + [False]})
    entities = pl.DataFrame({"name": list(TEXTS), "text": list(TEXTS.values())})
    scores = fact_scores(answers.with_columns(candidates=pl.lit(["Horror Road"])), entities)
    assert {score.name: score.value for score in scores} == {"true_fact_rate": 25, "false_fact_rate": 25}


def test_a_film_is_not_called_a_song():
    facts = Facts(["Tide", "Ember"], ["Tide | type: film | maker: Ana Holt", "Ember | type: song | maker: Ben Okri"])
    assert facts.grounded("Try Tide. It is a classic song.", 0, "") == "Try Tide. Its maker is Ana Holt."
    assert facts.grounded("Try Ember, a song from a film.", 1, "").startswith("Try Ember, a song from a film.")
