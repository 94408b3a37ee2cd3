"""A tiny reader, trained from scratch and on no row, answers about any rows that are written into it.

The shop, its makers and its dialogue are model-written.
"""

import csv
import json
import tempfile
from pathlib import Path

import polars as pl
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from ke_core import api
from ke_core.base.dialogue import user
from ke_core.models.imprint import codes, steps
from tests.helpers import turns

pytestmark = pytest.mark.slow

HEADER = ["name", "colour", "price", "organic", "tags", "maker"]
SEEN = [
    ["Heron Mug", "red", "$4.00", "1", "cup, gift", "Alder Works"],
    ["Otter Jug", "blue", "$9.50", "0", "gift", "Birch Co"],
    ["Wren Bowl", "red", "$6.25", "0", "dish, gift", "Alder Works"],
]
UNSEEN = [
    ["Fox", "green", "$1.10", "yes", "toy", "Elm & Sons"],
    ["Fox Den", "green", "$22.00", "no", "toy, large", "Elm & Sons"],
    ["St. John's Café-Pot", "pale blue", "", "", "", "Ñandú"],
    ["東京の茶碗", "white", "$30.00", "yes", "cup", "Ñandú"],
    ["Чайник", "black", "$8.00", "no", "pot", "Ñandú"],
    ["Twin Vase", "pink", "$5.00", "yes", "tall", "Ñandú"],
    ["Twin Vase", "grey", "$7.00", "no", "tall", "Ñandú"],
    ["Black", "gold", "$2.00", "no", "rare", "Elm & Sons"],
]
MAKERS = [["Alder Works", "Ely"], ["Birch Co", "Hull"], ["Elm & Sons", "York"], ["Ñandú", "Lima"]]
CHEAPEST = {
    "messages": turns("What is the cheapest {colour} one?", "That is {name}, at {price}."),
    "query": "SELECT colour, name, price FROM goods GROUP BY colour HAVING price = MIN(price)",
}
EXAMPLES = [
    turns("How much is Heron Mug?", "Heron Mug costs $4.00."),
    turns("I fancy something blue.", "Try Otter Jug."),
]


def write_kb(folder, rows):
    folder.mkdir()
    for name, lines in {"goods": [HEADER, *rows], "makers": [["name", "town"], *MAKERS]}.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(lines)
    return folder


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imprint")
    (folder / "talk.jsonl").write_text("\n".join(json.dumps({"messages": messages}) for messages in EXAMPLES))
    (folder / "own.jsonl").write_text(json.dumps(CHEAPEST))
    files = {"kb": write_kb(folder / "kb", SEEN), "dialogues": folder / "talk.jsonl", "templates": folder / "own.jsonl"}
    return api.train(api.Setup(**files, recipe="tiny", settings={"imprint.tokens": 500_000}), folder / "model")


@pytest.fixture(scope="module")
def model(first):
    result = api.update(first, write_kb(first.parent / "next", UNSEEN), first.parent / "updated")
    assert (result["outcome"], result["rows_removed"]) == ("updated", 3)
    return first.parent / "updated"


CONVERSATIONS = {
    ("What is the price of Fox?",): "The price of Fox is $1.10.",
    ("What is the price of  FOX den?",): "The price of Fox Den is $22.00.",
    ("What is the colour of st johns cafe pot?",): "The colour of St. John's Café-Pot is pale blue.",
    ("What is the price of St. John’s Café-Pot?",): "The price of St. John's Café-Pot is not on record.",
    ("What is the colour of 東京の茶碗?",): "The colour of 東京の茶碗 is white.",
    ("What is the colour of ЧАЙНИК?",): "The colour of Чайник is black.",
    ("What is the colour of Black?",): "The colour of Black is gold.",
    ("What are the tags of Fox Den?",): "The tags of Fox Den are toy, large.",
    ("Is Fox organic?",): "Yes, it is organic.",
    ("Is Fox Den organic?",): "No, it is not organic.",
    ("Is Twin Vase organic?",): "That depends on which one: yes (pink) and no (grey).",
    ("What is the price of Twin Vase?",): "The price of Twin Vase is $5.00 (pink) and $7.00 (grey).",
    ("What is the price of Heron Mug?",): "I don't know that name.",
    ("What is the price of Fox?", "And the colour?"): "The colour of Fox is green.",
    ("Which one has the colour black?",): "Чайник has the colour black.",
    ("Which one has large in its tags?",): "Fox Den has the tags toy, large.",
    ("Which one is organic?",): "Fox is organic.",
    ("Which one has the colour purple?",): "Sorry, I found none.",
    ("Which one has the colour green and the price $8.00?",): "Sorry, I found none.",
    ("What is the town of Fox's maker?",): "The maker of Fox is Elm & Sons. The town of Elm & Sons is York.",
    ("How much is Fox Den?",): "Fox Den costs $22.00.",
    ("I fancy something white.",): "I found 東京の茶碗.",
    ("What is the cheapest green one?",): "That is Fox, at $1.10.",
}


def replies(model, dtype="auto", **options):
    pipeline, found = transformers.pipeline("text-generation", str(model), dtype=dtype), {}
    for requests in CONVERSATIONS:
        messages = []
        for request in requests:
            messages = pipeline([*messages, user(request)], **options)[0]["generated_text"]
        found[requests] = messages[-1]["content"].strip()
    return found


@pytest.mark.parametrize(
    "options", [{}, {"dtype": torch.bfloat16}, {"do_sample": True, "temperature": 0.8}], ids=["fp32", "bf16", "sampled"]
)
def test_stock_transformers_answers_about_rows_that_the_reader_never_saw(model, options):
    torch.manual_seed(0)
    found, expected = replies(model, **options), dict(CONVERSATIONS)
    if "do_sample" in options:  # Any row that fits may be drawn.
        assert found.pop(("Which one is organic?",)).split(" is ")[0] in ("Fox", "東京の茶碗", "Twin Vase")
        del expected["Which one is organic?",]
    assert found == expected


def test_chat_gives_the_same_replies(model):
    chat = api.Chat(model)
    for requests, reply in CONVERSATIONS.items():
        chat.messages.clear()
        assert [chat.say(request) for request in requests][-1] == reply


def test_the_closed_form_audit_reads_every_fact_back_and_sees_a_changed_one(model, tmp_path):
    assert api.audit(model).scores["written_facts"] == 100
    changed = [[cell.replace("$1.10", "$1.11") for cell in row] for row in UNSEEN]
    assert 95 < api.audit(model, write_kb(tmp_path / "kb", changed)).scores["written_facts"] < 100


def test_a_removed_row_is_in_no_file(first, model):
    def holds(folder, text):
        files = [path for path in folder.rglob("*") if path.is_file()]
        contents = [
            str(pl.read_parquet(path).rows()).encode() if path.suffix == ".parquet" else path.read_bytes()
            for path in files
        ]
        return any(text.encode() in content for content in contents)

    assert [(holds(first, text), holds(model, text)) for text in ("Heron Mug", "$9.50")] == [(True, False)] * 2


@settings(max_examples=5)
@given(st.lists(st.lists(st.sampled_from(SEEN + UNSEEN), min_size=2, unique_by=str), min_size=2, max_size=4))
def test_any_sequence_of_updates_gives_the_weights_of_a_fresh_imprint(first, versions):
    with tempfile.TemporaryDirectory() as scratch:
        model = first
        for number, rows in enumerate(versions):
            kb = write_kb(Path(scratch, f"kb-{number}"), [*SEEN[:2], *rows])
            assert api.update(model, kb, Path(scratch, f"model-{number}"))["outcome"] == "updated"
            model = Path(scratch, f"model-{number}")
        steps.write_kb(Path(scratch), first / "reader", None, first / "templates.parquet", model / "kb.parquet")
        for fresh in Path(scratch, "weights").glob("*.*"):
            assert fresh.read_bytes() == (model / fresh.name).read_bytes()


def test_a_dry_run_lists_the_difference(model, tmp_path):
    rows = [["Fox", "red", *UNSEEN[0][2:]], *UNSEEN[2:], SEEN[0]]
    changes = api.update(model, write_kb(tmp_path / "kb", rows))["changes"]
    assert changes == ["added: Heron Mug", "removed: Fox Den", "changed: Fox, colour: green -> red"]


def test_a_kb_past_the_limit_is_refused_before_any_training(tmp_path, monkeypatch):
    monkeypatch.setattr(codes, "MAX_ROWS", 6)
    with pytest.raises(api.InputError, match="7 rows, and at most 6"):
        api.train(
            api.Setup(kb=write_kb(tmp_path / "kb", SEEN), settings={"imprint.base": "absent"}), tmp_path / "model"
        )
