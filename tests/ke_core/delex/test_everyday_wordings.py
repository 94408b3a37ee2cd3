"""True examples as a shop or an agency words them, and every reply that they may become."""

import json

import pytest

from ke_core import api
from ke_core.delex.table.delex import delex
from tests.helpers import dialogue, ke_dialogues, table, texts_of, turns

HOMES = table(
    "name|type|area|bedrooms|fee|has garden|in stock",
    "Elm Lodge|house|Riverside|4|£6|yes|yes",
    "Maple Court|flat|Riverside|1|free|no|no",
    "Quay Point|flat|Riverside|2|£8|no|yes",
    "Ivy Mews|studio|Uptown|1|£6|yes|no",
)


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        (
            "Any studios?",
            "Ivy Mews.",
            ["Any flats? Maple Court.", "Any flats? Quay Point.", "Any houses? Elm Lodge.", "Any studios? Ivy Mews."],
        ),
        ("A house?", "Just Elm Lodge.", ["A house? Just Elm Lodge.", "A studio? Just Ivy Mews."]),
        (
            "Hi.",
            "Our flats are Maple Court and Quay Point.",
            ["Hi. Our flats are Maple Court and Quay Point.", "Hi. Our flats are Quay Point and Maple Court."],
        ),
        (
            "Maple Court and Quay Point?",
            "They are flats.",
            ["Maple Court and Quay Point? They are flats.", "Quay Point and Maple Court? They are flats."],
        ),
        ("Hi.", "Elm Lodge is available.", ["Hi. Elm Lodge is available.", "Hi. Quay Point is available."]),
        ("Hi.", "Ivy Mews is sold out.", ["Hi. Ivy Mews is sold out.", "Hi. Maple Court is sold out."]),
        (
            "Is Ivy Mews in stock?",
            "No, it isn't in stock.",
            ["Is Ivy Mews in stock? No, it isn't in stock.", "Is Maple Court in stock? No, it isn't in stock."],
        ),
        ("Has Elm Lodge a garden?", "Yes.", ["Has Elm Lodge a garden? Yes.", "Has Ivy Mews a garden? Yes."]),
        (
            "Hi.",
            "Quay Point doesn't have a garden.",
            ["Hi. Maple Court doesn't have a garden.", "Hi. Quay Point doesn't have a garden."],
        ),
        ("Hi.", "Sorry, we have no flats with a garden.", ["Hi. Sorry, we have no flats with a garden."]),
        ("Hi.", "There are no garden flats.", ["Hi. There are no garden flats."]),
        (
            "Feel free to pick.",
            "Elm Lodge costs £6.",
            [
                f"Feel free to pick. {one}."
                for one in ("Elm Lodge costs £6", "Ivy Mews costs £6", "Quay Point costs £8")
            ],
        ),
        (
            "Elm Lodge?",
            "There are 4 bedrooms.",
            [
                "Elm Lodge? There are 4 bedrooms.",
                "Ivy Mews? There is 1 bedroom.",
                "Maple Court? There is 1 bedroom.",
                "Quay Point? There are 2 bedrooms.",
            ],
        ),
        ("Hi.", "Maple Court is a one-storey flat.", []),
        ("Hi.", "Quay Point has no garden or stock.", []),
        ("A flat?", "Just Maple Court.", []),
    ],
)
def test_what_an_example_becomes(question, reply, expected):
    templates, _ = delex([dialogue(question, reply)], HOMES)
    assert sorted(map(" ".join, texts_of(ke_dialogues(templates, HOMES)))) == expected


def test_the_word_at_fault_is_named():
    _, (shortfall,) = delex([dialogue("Where is Maple?", "In Riverside.")], HOMES)
    assert shortfall.word == "maple"


@pytest.mark.parametrize("method", ["imprint", "ke"])
def test_true_counts_absences_and_pairs_pass_with_the_rows_own_noun(tmp_path, method):
    rows = ["Ash Florist,Quay,roses", "Bud Shop,Quay,tulips", "Stem,Quay,lilies", "Vase,Hill,tulips", "Pot,Hill,lilies"]
    (tmp_path / "kb.csv").write_text("\n".join(["name,district,speciality", *rows]))
    examples = [
        turns("How many florists are in Quay?", "There are three florists in Quay."),
        turns("I need roses in Hill.", "Sorry, no florist in Hill does roses."),
        turns("Give me two florists in Hill.", "Both Vase and Pot are in Hill."),
    ]
    (tmp_path / "talk.jsonl").write_text("\n".join(json.dumps({"messages": one}) for one in examples))
    setup = api.Setup(kb=tmp_path / "kb.csv", dialogues=tmp_path / "talk.jsonl", settings={"method": method})
    assert api.generate(setup, tmp_path / "out")["dialogues_used"] == len(examples)
