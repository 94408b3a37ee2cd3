import numpy as np
import pytest

from ke_core.delex.table.delex import delex
from ke_core.relex.fill import fill
from ke_core.templates.sql import query_results
from tests.helpers import dialogue, table, texts_of

KB = table(
    "name|food|area|phone|wifi",
    "Olive Yard|Italian|north|0101|yes",
    "The Lantern|Thai|north|0202|no",
    "Basil House|Thai|north|0303|yes",
    "Ask|Thai|south||no",
    "Harbour Grill|European|south|0505|yes",
    "Forno|Italian|north|0606|no",
    "Lemongrass|Thai|north|0707|no",
)


def generated(*texts, absent=None):
    (template,), rejections = delex([dialogue(*texts)], KB, absent)
    assert not rejections
    return set(texts_of(fill(template, query_results(template.query, KB.frames, np.random.default_rng(0)))))


def test_a_template_holds_slots_and_its_query():
    (template,), _ = delex([dialogue("An italian place?", "OLIVE YARD {new} is on 0101.")], KB)
    contents = [turn["content"] for turn in template.messages]
    assert contents == ["{food_1:lower,a,capital} place?", "{name_1:upper} {{new}} is on {phone_1}."]
    assert 'r1."phone" AS "phone_1"' in template.query
    assert template.facts == [{"name": "name_1", "column": "phone", "value": "phone_1"}]


def test_articles_agree_and_empty_cells_are_skipped():
    replies = {reply for _, reply in generated("Hi", "Call the Olive Yard, an Italian place, on 0101.")}
    assert "Call The Lantern, a Thai place, on 0202." in replies
    assert "Call the Harbour Grill, a European place, on 0505." in replies
    assert len(replies) == 6


def test_counts_are_recounted_and_stay_plural():
    assert generated("Any Thai food?", "There are four Thai places.") == {
        ("Any Thai food?", "There are four Thai places."),
        ("Any Italian food?", "There are two Italian places."),
    }


def test_a_count_that_is_gone_through_stays_as_it_is():
    dialogues = generated("Italian in the north?", "I found 2: Olive Yard and Forno.")
    assert {reply for _, reply in dialogues} == {"I found 2: Olive Yard and Forno.", "I found 2: Forno and Olive Yard."}


def test_an_absence_is_kept_absent():
    assert generated("Italian in the south?", "Nothing matches, sorry.  No Italian in the south.") == {
        ("Italian in the south?", "Nothing matches, sorry.  No Italian in the south."),
        ("European in the north?", "Nothing matches, sorry.  No European in the north."),
    }


def test_a_value_that_no_row_has_stays_in_the_template():
    dialogues = generated("Swiss in the north?", "No Swiss in the north.", absent={"food": ["swiss"]})
    assert {reply for _, reply in dialogues} == {"No Swiss in the north.", "No Swiss in the south."}


def test_a_name_that_is_also_a_verb():
    dialogues = generated("May I ask for a tip?", "Ask is in the south.")
    assert ("May I ask for a tip?", "Forno is in the north.") in dialogues
    assert {question for question, _ in dialogues} == {"May I ask for a tip?"}


@pytest.mark.parametrize(
    ("question", "reply", "reason"),
    [
        ("Is Forno handy?", "Forno is Italian, so it suits children.", "conclusion"),
        ("Is Forno handy?", "Forno is Italian, which makes it popular.", "conclusion"),
        ("Its number?", "It is 0202.", "not the row's"),
        ("Its number?", "It is 0999.", "number that is not in the KB"),
        ("How many like it?", "There are five Italian places.", "count that the KB does not confirm"),
        ("Any Thai?", "There is no Thai food.", "denial"),
        ("Any Thai?", "Try Forno.", "does not meet the request"),
        ("Which is the closest?", "Forno.", "superlative"),
        ("And others?", "They are all in the north.", "all rows"),
        ("Is Olive Yard Thai?", "Yes.", "guess"),
        ("Where is Olive Yrad?", "In the north.", "misspelt"),
        ("Is it northern?", "Yes.", "misspelt"),
        ("Does it have wifi?", "No.", "denial"),
        ("Is it Thai?", "Yes.", "guess"),
        ("And Forno?", "Forno has wifi.", "not the row's"),
        ("I don't need wifi.", "Try Forno.", "only implied"),
        ("Something upscale?", "Try Forno.", "only implied"),
        ("Any Thai?", "No, sorry.", "denial"),
        ("And in the south?", "Try Harbour Grill.", "does not meet the request"),
        ("Thai or European in the north?", "There is none.", "alternatives"),
        ("Any Thai?", "Sorry, we ran out.", "denial"),
        ("Is Olive Yard Italian?", "No.", "denial"),
        ("Something not in the north?", "Try Forno.", "excludes a value"),
        ("And Forno?", "Forno costs more.", "comparison"),
        ("And Forno?", "They are in the same area.", "without its value"),
        ("Its number?", "It comes without one.", "denial"),
        ("Others?", "Forno. That's it.", "all rows"),
    ],
)
def test_what_cannot_be_explained_ends_the_template_or_rejects_it(question, reply, reason):
    (template,), (shortfall,) = delex([dialogue("Italian, please.", "Try Olive Yard.", question, reply)], KB)
    assert len(template.messages) == 2
    assert reason in shortfall.reason
    assert not shortfall.rejected


def test_a_bare_no_is_kept_true():
    assert {question for question, *_ in generated("Italian in the south?", "No, sorry.", "North?", "Try Forno.")} == {
        "Italian in the south?",
        "European in the north?",
    }


def test_courtesies_and_a_system_message_claim_nothing():
    source = dialogue("Where is Forno?", "In the north. Don't hesitate to call, best wishes!")
    source.messages.insert(0, {"role": "system", "content": "We answer 24 hours a day."})
    assert delex([source], KB)[1] == []


def test_a_small_number_needs_its_columns_name():
    homes = table("name|bedrooms|floor|rent", "Oak House|2|1|900", "Elm Flat|1|3|700")
    replies = ["Oak House has 2 bedrooms.", "Oak House is 900 for 1 month.", "Elm Flat has 3 bedrooms."]
    assert [len(delex([dialogue("Hi", reply)], homes)[0]) for reply in replies] == [1, 0, 0]


def test_a_corrected_guess_is_wrong_for_every_row_of_that_name():
    chairs = table("name|colour", "Chair|red", "Chair|blue", "Desk|Red", "Lamp|blue")
    (template,), _ = delex([dialogue("Is Desk blue?", "No, Desk is red.")], chairs)
    filled = texts_of(fill(template, query_results(template.query, chairs.frames, np.random.default_rng(0))))
    assert {reply for _, reply in filled} == {"No, Desk is red.", "No, Lamp is blue."}


def test_a_dialogue_that_is_false_from_the_start_is_rejected():
    templates, (shortfall,) = delex([dialogue("Where is Forno?", "Forno is in the south.")], KB)
    assert not templates
    assert shortfall.rejected
