"""On made-up files in MultiWOZ's form, and on the real ones where they are at hand."""

import json

import pytest

from ke_core.corpora.multiwoz import multiwoz
from ke_core.corpora.multiwoz.dialogues import normalise
from ke_core.corpora.multiwoz.scores import substring_f1
from ke_core.corpora.source import locate
from ke_core.kb.corpus import Corpus
from ke_core.metrics.score import flatten
from tests.helpers import ke_dialogues, make_templates, template_settings, texts_of

PLACE = "name|address|area|phone|postcode|"
TABLES = {
    "attraction": [PLACE + "type|entrance fee", "clock hall|1 a road|west|0111|cb11aa|museum|free"],
    "hotel": [
        PLACE + "pricerange|type|internet|parking|stars",
        "elm lodge|2 b road|east|0222|cb22bb|cheap|hotel|yes|no|4",
    ],
    "restaurant": [
        PLACE + "pricerange|food",
        "forno|3 c road|west|0333|cb33cc|cheap|italian",
        "basil house|4 d road|east|0444|cb44dd|moderate|thai",
    ],
    "train": [
        "trainID|departure|destination|day|leaveAt|arriveBy|duration|price",
        "TR0001|ely|york|monday|08:00|09:00|60 minutes|4.40 pounds",
        "TR0002|ely|york|monday|10:00|11:00|60 minutes|4.40 pounds",
        "TR0003|york|ely|friday|11:00|12:00|60 minutes|5.00 pounds",
    ],
}


def record(domain, goal, *exchanges):
    log = []
    for request, reply, book, acts in exchanges:
        state = {domain: {"book": {"booked": []} | book, "semi": goal["info"]}}
        log += [{"text": request, "metadata": {}}, {"text": reply, "metadata": state, "dialog_act": acts}]
    return {"goal": {domain: goal, "message": ["…"]}, "log": log}


FOR_TWO = {"people": "2", "day": "friday"}
DINNER = record(
    "restaurant",
    {"info": {"name": "forno"}, "reqt": ["phone", "food"], "book": FOR_TWO},
    ("Tell me about Forno.", "It is Italian, on 0333.", {}, {"Restaurant-Inform": [["Food", "Italian"]]}),
    ("Book for 2 at 19:45 on Friday.", "Sorry, no table is free.", FOR_TWO | {"time": "19:45"}, {}),
    (
        "Then 18:45.",
        "Booked for 2: K7Q2ZZ9A.",
        FOR_TWO | {"time": "18:45", "booked": [{"name": "forno", "reference": "K7Q2ZZ9A"}]},
        {"Booking-Book": [["Ref", "K7Q2ZZ9A"]]},
    ),
)
JOURNEY = record(
    "train",
    {"info": {"departure": "ely", "destination": "york", "leaveAt": "09:30"}, "book": {"people": "3"}},
    ("From Ely to York, after 9:30.", "TR0002 arrives at 11:00.", {}, {}),
    ("3 tickets.", "That is 13.2 GBP: B1.", {"people": "3", "booked": [{"trainID": "TR0002", "reference": "B1"}]}, {}),
)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("multiwoz")
    both = {"goal": DINNER["goal"] | JOURNEY["goal"], "log": []}
    files = {
        "data.json": {"A.json": DINNER, "B.json": JOURNEY, "C.json": both, "D.json": DINNER, "E.json": JOURNEY},
        "ontology.json": {"restaurant-semi-food": ["thai", "italian"]},
    }
    for name, (header, *rows) in TABLES.items():
        files[f"{name}_db.json"] = [dict(zip(header.split("|"), row.split("|"), strict=True)) for row in rows]
    texts = {"valListFile.txt": "", "testListFile.txt": "D.json\nE.json", "mapping.pair": "two\t2"}
    for name, text in (texts | {name: json.dumps(content) for name, content in files.items()}).items():
        (folder / name).write_text(text)
    direct = read(folder)
    direct.save(folder / "corpus")
    direct.kb.save(folder / "kb")
    return Corpus.load(folder / "corpus", folder / "kb")  # As the flow's steps get it.


def read(folder):
    source = locate("multiwoz", data=folder)
    return source.read(source.recipe("cpu", {}).kb)


def generated(corpus, source):
    templates = [
        template for template in make_templates(corpus, template_settings(0))[0] if template.source_id == source
    ]
    return sorted(texts_of(ke_dialogues(templates, corpus.kb)))


def test_a_booking_call_and_its_result_are_history_but_no_reply(corpus):
    dinner, journey = corpus.splits["train"]
    assert len(dinner.replies()) == 3
    assert [turn["content"] for turn in journey.histories()[1][-2:]] == [
        "train id = 'TR0002' people = '3'",
        "B1 13.2 GBP",
    ]


def test_h13_the_call_follows_the_row_and_the_booking_stays_as_it_is(corpus):
    assert generated(corpus, "A")[0] == (
        "Tell me about Basil House.",
        "It is Thai, on 0444.",
        "Book for 2 at 19:45 on Friday.",
        "restaurant name = 'basil house' day = 'friday' people = '2' time = '19:45'",
        "none",
        "Sorry, no table is free.",
        "Then 18:45.",
        "restaurant name = 'basil house' day = 'friday' people = '2' time = '18:45'",
        "K7Q2ZZ9A",
        "Booked for 2: K7Q2ZZ9A.",
    )


def test_a_train_keeps_to_the_users_time_and_no_fare_is_copied(corpus):
    assert generated(corpus, "B") == [
        ("From Ely to York, after 9:30.", "TR0002 arrives at 11:00.", "3 tickets.", "train id = 'TR0002' people = '3'"),
        ("From York to Ely, after 9:30.", "TR0003 arrives at 12:00.", "3 tickets.", "train id = 'TR0003' people = '3'"),
    ]


@pytest.mark.parametrize(
    ("dinner", "journey", "inform", "success"),
    [
        ("forno 0333 k7q2zz9a", "tr0002 b1", 100, 100),
        ("forno 0444 k7q2zz9a", "tr0002", 100, 0),
        ("0333 k7q2zz9a", "tr0002 b1", 50, 50),
        ("forno 0333", "tr0001 b1", 50, 0),
    ],
)
def test_inform_and_success(corpus, dinner, journey, inform, success):
    scores = flatten(multiwoz.score(corpus, "test", [["", dinner, ""], [journey, ""]]))
    assert (scores["inform"], scores["success"]) == (inform, success)


def test_f1_counts_the_longest_wrong_value_once_and_no_wrong_number():
    replies = [["a north indian place at 19:45 , on 0444"], ["thailand"]]
    entities = ["indian", "north", "north indian", "19:45", "thai"]
    scores = flatten(substring_f1(replies, [[["0444", "thai"]], [["thai"]]], ["hotel", "taxi"], entities))
    assert [scores[f"entity_f1{part}"] for part in ("", "_micro", ".hotel", ".taxi")] == [75, 66.67, 50, 100]


def test_the_scored_form():
    text = "Rosa’s B&B/Guest House (C.B 2, 1 A.B); two rooms, 17:15, 23.60 on 01223 323737!"
    expected = "rosa 's bed and breakfast and guesthouse cb21ab , 2 rooms , 1715 , 23.60 on 01223323737 !"
    assert normalise(text, [("two", "2")]) == expected


def test_the_real_splits_and_the_human_scores(ke_data):
    real = read(ke_data / "multiwoz")
    assert [len(real.splits[split]) for split in ("dev", "test")] == [204, 226]
    scores = flatten(multiwoz.score(real, "test", [[""] * len(one.replies()) for one in real.splits["test"]]))
    assert (scores["human_inform"], scores["human_success"], scores["entity_f1"]) == (87.17, 85.40, 0)
