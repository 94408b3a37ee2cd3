"""Examples whose words bind no cell, and ordinary ones that must not be taken for such."""

import json

import pytest

from ke_core import api
from ke_core.base import storage
from ke_core.base.settings import KBSettings
from ke_core.corpora.source import locate
from ke_core.delex.table.delex import delex
from tests.helpers import dialogue, ke_dialogues, make_templates, table, template_settings, texts_of, turns

FLATS = table(
    "name|town|number_of_beds|rent|extras",
    "Maple Apartments|San Francisco|2|$900|balcony, lift",
    "Quay Apartments|York|3|$1100|lift",
    "Kiln Apartment Homes|York|4|$850|garden",
    "Weir House|Hull|1|$800|garden, lift",
)


@pytest.mark.parametrize(
    ("texts", "word"),
    [
        (["Find me a flat in SF.", "Maple Apartments is in San Francisco."], "sf"),
        (["I want a quiet flat in York.", "Try Quay Apartments."], "quiet"),
        (["A flat in York with a sauna, please.", "Try Quay Apartments."], "sauna"),
        (["Something modern.", "Where?", "In York.", "Try Quay Apartments."], "modern"),
        (["How many furnished flats are in York?", "There are two."], "furnished"),
        (["Is Weir House quiet?", "Yes, Weir House is in Hull."], "quiet"),
        (["Tell me about Weir House.", "Weir House is a cosy flat in Hull."], "cosy"),
        (["Tell me about Weir House.", "Weir House is in Hull. It overlooks the river."], "overlooks"),
    ],
)
def test_what_no_cell_confirms_is_not_copied_to_other_rows(texts, word):
    templates, (shortfall,) = delex([dialogue(*texts)], FLATS)
    assert (templates, shortfall.word) == ([], word)


@pytest.mark.parametrize(
    ("texts", "other"),
    [
        (["I need an apartment in York.", "Try Quay Apartments."], "Try Weir House."),
        (["A flat with 4 bedrooms, please.", "Kiln Apartment Homes has 4 bedrooms."], "Weir House has 1 bedroom."),
        (["How many bedrooms has Maple Apartments?", "It has two of them."], "It has four of them."),
        (["Which flats have a lift?", "There are three."], "There are two."),
        (["Has Weir House got a balcony?", "No, it has no balcony."], "No, it has no garden."),
    ],
)
def test_an_ordinary_true_example_is_used(texts, other):
    templates, rejections = delex([dialogue(*texts)], FLATS)
    assert rejections == []
    assert other in [reply for _, reply in texts_of(ke_dialogues(templates, FLATS))]


def test_each_wording_of_a_search_is_taught_with_both_outcomes(demo):
    templates, _ = make_templates(demo, template_settings(1, searches_per_fact=2))
    generated = texts_of(ke_dialogues(templates, demo.kb))
    for opening in ("Have you got a", "Do you have any", "I'd like a", "Which one has the price"):
        denials = [texts[1].startswith("Sorry") for texts in generated if texts[0].startswith(opening)]
        assert 0.25 < sum(denials) / len(denials) < 0.75, opening


def own_files(folder, *examples):
    (folder / "kb.csv").write_text("name,type,price\nAssam Gold,black,$7.50\nRiver Moss,green,$14.60")
    (folder / "talk.jsonl").write_text("\n".join(json.dumps({"messages": messages}) for messages in examples))
    return {"kb": folder / "kb.csv", "dialogues": folder / "talk.jsonl"}


@pytest.mark.parametrize(
    ("reply", "value"),
    [("River Moss costs $3.33.", "$14.60"), ("It costs $7.50.", "$14.60"), ("It is black.", "green")],
)
def test_an_example_that_contradicts_a_cell_is_not_trained_on(tmp_path, notices, reply, value):
    true = turns("And Assam Gold?", "Assam Gold costs $7.5, less than $9. River Moss is green.")
    corpus = locate(**own_files(tmp_path, true, turns("What about River Moss?", reply))).read(KBSettings())
    assert [example.messages for example in corpus.splits["train"]] == [true]
    assert f"of River Moss is {value}." in notices.text


def test_a_reply_of_weight_zero_is_not_learnt(tmp_path):
    messages = turns("How much is River Moss?", "Go away.", "Please?", "River Moss costs $14.60.")
    messages[1]["weight"] = 0
    files = own_files(tmp_path, messages)
    assert api.generate(api.Setup(**files), tmp_path / "out")["dialogues_used"] == 1
    assert "Go away" not in str(texts_of(storage.read_parquet(tmp_path / "out/dialogues.parquet")))
    assert "Go away" not in str(locate(**files).read(KBSettings()).splits)
