"""Searches and refusals in the built-in wordings."""

import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ke_core.base.settings import GenerateSettings
from ke_core.kb.made_up import NameMaker
from ke_core.kb.tables import Tables
from tests.helpers import corpus_of, dialogue, ke_dialogues, make_templates, table, texts_of

SHOP = table(
    "name|price|colour",
    "Wood Oil 1 l|$4|clear",
    "Wood Oil 5 l|$15|",
    "Deck Oil 1 l|$6|brown",
    "Deck Oil 2 l|$9|brown",
    "Twin|$2|",
    "Twin|$3|red",
)


def generate(kind, *examples, kb=SHOP, **settings):
    templates, _ = make_templates(corpus_of(kb, *examples), GenerateSettings(**settings))
    dialogues = ke_dialogues(templates, kb, **settings)
    return texts_of(dialogues.filter(dialogues["template_id"].str.starts_with(kind)))


def test_an_empty_cell_is_taught_as_often_as_a_fact_unless_a_namesake_fills_it():
    dialogues = [" ".join(texts) for texts in generate("empty", drills_per_fact=12)]
    assert len(dialogues) == 12
    assert all("Wood Oil 5 l" in text and "is not on record" in text for text in dialogues)
    assert not any(re.search(r"price[^.?]* is not on record", text.replace("and the", ".")) for text in dialogues)


def test_an_empty_cell_is_also_asked_for_in_the_examples_words():
    one_fact = dialogue("What does Deck Oil 1 l look like?", "It dries brown.", "And how much is it?", "$6.")
    two_facts = dialogue("Describe Deck Oil 2 l.", "It is brown, and costs $9.")
    assert {tuple(texts) for texts in generate("empty", one_fact, two_facts, drills_per_fact=0)} == {
        ("What does Wood Oil 5 l look like?", "The colour of Wood Oil 5 l is not on record."),
        ("What does Wood Oil 5 l look like?", "The colour for Wood Oil 5 l is not on record."),
        ("What does Wood Oil 5 l look like?", "Wood Oil 5 l's colour is not on record."),
    }


def test_unknown_names_are_asked_in_the_wordings_of_known_ones():
    example = dialogue("How much is Deck Oil 1 l?", "$6.")
    refusals = generate("unknown", example, refusals_per_row=20)
    assert len(refusals) == 20 * 6
    assert {reply for texts in refusals for reply in texts[1::2]} == {"I don't know that name."}
    assert any(texts[0].startswith("How much is ") for texts in refusals)
    assert not any(re.search(rf"\b{name}\b", texts[0]) for texts in refusals for name in SHOP.frame["name"])


def test_no_refusals_means_none_of_either_kind():
    assert generate("empty", refusals_per_row=0) == generate("unknown", refusals_per_row=0) == []


@pytest.mark.parametrize("times", [1, 2, 15])
def test_searches_find_each_row_by_each_value_equally_often(times):
    found = Counter(
        re.fullmatch(r"One whose (\w+) is (.+) is (.+)\.", reply).group(3, 1, 2)
        for _, reply in generate("search", searches_per_fact=times)
    )
    cells = [(row["name"], column, row[column]) for row in SHOP.frame.to_dicts() for column in SHOP.labels]
    assert found == {cell: times for cell in cells if cell[2]}


def test_searches_leave_a_column_to_the_examples_that_search_by_it():
    replies = [reply for _, reply in generate("search", dialogue("Anything brown?", "Deck Oil 1 l."))]
    assert {reply.split()[2] for reply in replies} == {"price"}


@pytest.mark.parametrize("cap", [1, 60, 100])
def test_the_cap_holds_over_all_kinds(cap):
    assert cap // 2 <= len(generate("", max_dialogues=cap)) <= cap


def test_near_names_include_a_size_that_the_product_does_not_come_in():
    near = {
        name
        for purpose in ("training", "steering", "audit")
        for name in NameMaker(SHOP, Tables([SHOP]), purpose, 0).near(50)
    }
    assert {"Wood Oil 2 l", "Deck Oil 5 l"} <= near


@given(
    st.lists(st.lists(st.sampled_from(["Rose", "mill", "Oak", "2", "É", "+"]), min_size=1, max_size=3), min_size=2),
    st.integers(0, 9),
)
def test_made_up_names_mean_no_row_and_no_two_purposes_share_one(names, seed):
    kb = table("name|size", *(f"{' '.join(name)}|s{number}" for number, name in enumerate(names)))
    makers = [NameMaker(kb, Tables([kb]), purpose, seed) for purpose in ("training", "steering", "audit")]
    made = [f" {name.lower()} " for maker in makers for name in {*maker.near(10), *maker.far(10)}]
    assert len(set(made)) == len(made) >= 30
    for known in (f" {name.lower()} " for name in kb.frame["name"]):
        assert not any(known in name or name in known for name in made)
