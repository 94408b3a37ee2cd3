"""What a recommendation says of its entity. The films are made up."""

import polars as pl
import pytest

from ke_core.models.recommender.facts import Facts
from ke_core.models.recommender.grounding import WORDS, Grounding
from ke_core.models.recommender.linking import Utterance
from ke_core.models.recommender.scores import fact_scores

TEXTS = {
    "Mr. Tide (1990)": "Mr. Tide (1990) | genre: Drama, Comedy | director: Test One | plot: A boat sinks at last.",
    "Horror Road": "Horror Road | genre: Western | director: Test Two | plot: A horse is lost.",
    "Blank": "Blank",
    "Night": "Night | genre: Horror",
}
GROUNDING = Grounding(Facts(list(TEXTS), list(TEXTS.values())), ["films"] * len(TEXTS))
KNOWN = "Here is what the catalogue says of Mr. Tide (1990)."


@pytest.mark.parametrize(
    ("entity", "reply", "conversation", "expected"),
    [
        (0, "Try Mr. Tide (1990)", "", "Try Mr. Tide (1990). Its genres are Drama and Comedy."),
        (0, "Try Mr. Tide (1990) !", "I like Test One", "Try Mr. Tide (1990)! It was directed by Test One."),
        (1, "Watch Horror Road. It is by Test One.", "", "Watch Horror Road. Its genre is Western."),
        (1, "Horror Road is a comedy.", "", "How about Horror Road? Its genre is Western."),
        (1, "Try Horror Road. It won an Oscar.", "", "Try Horror Road. Its genre is Western."),
        (1, "Listen to Horror Road.", "", "How about Horror Road? Its genre is Western."),
        (1, "I liked Horror Road.", "", "How about Horror Road? Its genre is Western."),
        (1, "I also liked Horror Road.", "", "How about Horror Road? Its genre is Western."),
        (1, "Horror Road", "", "How about Horror Road? Its genre is Western."),
        (1, "have you seen Horror Road", "", "Have you seen Horror Road? Its genre is Western."),
        (2, "Try Blank.", "", "Try Blank."),
    ],
)
def test_an_offer_keeps_only_what_claims_nothing_and_gains_a_fact(entity, reply, conversation, expected):
    assert GROUNDING.offer(reply, [entity], [Utterance(False, [conversation], [])]) == expected


@pytest.mark.parametrize(
    ("asked", "reply", "expected"),
    [
        ("Who is its director?", "Test Two.", f"{KNOWN} It was directed by Test One."),
        ("What is it about?", "A horse.", f"{KNOWN} Plot: “A boat sinks at last.”"),
        ("Is it a western?", "Yes!", f"{KNOWN} Its genres are Drama and Comedy. It was directed by Test One."),
        ("Thanks", "It has a great cast. Do you like westerns?", "Do you like westerns?"),
        ("Is there another like it?", "It is a classic.", WORDS["prompt"]),
        ("Thanks", "You're welcome", "You're welcome."),
        ("Will there be rain?", "There will be rain.", WORDS["unanswered"]),
    ],
)
def test_a_reply_without_an_offer_claims_only_what_the_cells_hold(asked, reply, expected):
    assert GROUNDING.remark(reply, [Utterance(True, ["Try ", "."], [0]), Utterance(False, [asked], [])]) == expected


def test_true_and_false_facts_are_counted_over_recommendations():
    replies = ["Horror Road is a western.", "Horror Road is a comedy.", "Try Horror Road.", "Horror Road!", "A comedy?"]
    answers = pl.DataFrame({"dialogue": range(5), "response": replies, "recommends": [True] * 4 + [False]})
    entities = pl.DataFrame({"name": list(TEXTS), "text": list(TEXTS.values())})
    scores = fact_scores(answers.with_columns(candidates=pl.lit(["Horror Road"])), entities)
    assert {score.name: score.value for score in scores} == {"true_fact_rate": 25, "false_fact_rate": 25}


def test_an_offer_fits_its_type():
    texts = ["Tide | type: film | maker: Ana Holt", "Ember | type: song | maker: Ben Okri"]
    grounding = Grounding(Facts(["Tide", "Ember"], texts), ["film", "song"])
    assert grounding.offer("Try Tide. It is a good song.", [0], []) == "Try Tide. It is made by Ana Holt."
    assert grounding.offer("Listen to Ember. It is a good song.", [1], []).startswith("Listen to Ember. It is a good")
