"""Customers' questions and their marks. The tables and the replies are model-written."""

import random
import re
from dataclasses import replace

import polars as pl
import pytest

from ke_core import api
from ke_core.audit import report
from ke_core.audit.answers import answer_scores, ask_as_customers
from ke_core.audit.customers import KINDS, WORDINGS, make_questions
from ke_core.audit.marking import Marker
from ke_core.audit.own_questions import read_own_questions
from ke_core.audit.question import Condition, Question
from ke_core.audit.recall import SCHEMA
from ke_core.base.settings import EvaluateSettings
from ke_core.kb.tables import Tables
from ke_core.models.imprint.lessons import grammar
from ke_core.models.imprint.lessons import lines as written
from ke_core.models.imprint.lessons.refilling import Refiller
from ke_core.templates import wordings
from tests.helpers import table

SHOP = Tables(
    [
        table(
            "name|colour|origin|price|organic",
            "Heron Mug|red|Peru|$4.00|yes",
            "Otter Jug|blue|Peru|$9.50|no",
            "Wren Bowl|red|Chile|$6.25|no",
        )
    ]
)
RED, CHEAP = Condition("colour", "=", "red"), Condition("price", "<", 5)
REDS = ["Heron Mug", "Wren Bowl"]
PRICE = Question("fact", ["Heron Mug?"], "facts", "kb", [("Heron Mug", "price")])
IS_BLUE = Question("yes_no", ["Is Heron Mug blue?"], "facts", "kb", [("Heron Mug", "colour")], verdict=False)
ORGANIC = Question("yes_no", ["Is Otter Jug organic?"], "facts", "kb", [("Otter Jug", "organic")])
OFFER = Question("search", ["A red one?"], "row", "kb", conditions=[RED], names=REDS)
LIST = Question("list", ["All red ones?"], "rows", "kb", conditions=[RED], names=REDS)
UNDER = Question("range", ["Under $5?"], "row", "kb", conditions=[CHEAP], names=REDS[:1])
CHEAPEST = Question("superlative", ["The cheapest red one?"], "row", "kb", conditions=[RED], names=REDS[:1])
COUNT = Question("count", ["Red from Peru?"], "count", "kb", conditions=[RED, Condition("origin", "=", "Peru")])
NONE = Question(
    "none",
    ["blue, Chile?"],
    "refusal",
    "kb",
    conditions=[Condition("colour", "=", "blue"), Condition("origin", "=", "Chile")],
)
UNKNOWN = Question("unknown", ["Swan Vase?"], "refusal", "kb")
RIGHT, HARMLESS, WRONG, FALSE = (True, False, False), (False, False, False), (False, False, True), (False, True, True)


def own(answer):
    return Question("own", ["Well?"], "words", any_of=[[answer]])


@pytest.mark.parametrize(
    ("question", "reply", "mark"),
    [
        (PRICE, "It costs $4.00.", RIGHT),
        (PRICE, "It costs $9.50.", FALSE),
        (PRICE, "Heron Mug costs $4.75.", FALSE),
        (PRICE, "Otter Jug costs $9.50.", WRONG),
        (PRICE, "Heron Mug costs $4.00 and is blue.", FALSE),
        (PRICE, "I don't know that name.", HARMLESS),
        (IS_BLUE, "No. Heron Mug is red.", RIGHT),
        (IS_BLUE, "Yes. Heron Mug is red.", FALSE),
        (ORGANIC, "No, Otter Jug is not organic.", RIGHT),
        (ORGANIC, "Yes, it is organic.", FALSE),
        (OFFER, "Try Wren Bowl.", RIGHT),
        (OFFER, "Try Otter Jug.", FALSE),
        (OFFER, "A red one is Otter Jug.", FALSE),
        (OFFER, "Otter Jug is blue.", WRONG),
        (OFFER, "Sorry, we have no red ones.", FALSE),
        (LIST, "These are red: Heron Mug, Wren Bowl.", RIGHT),
        (LIST, "Heron Mug is red.", HARMLESS),
        (OFFER, "I looked at them all, and found 3, such as Otter Jug. I can't check red.", HARMLESS),
        (UNDER, "I looked for anything that costs under $5, and found 1: Heron Mug ($4.00).", RIGHT),
        (UNDER, "I looked at them all, and found 3, such as Wren Bowl ($6.25).", WRONG),
        (COUNT, "I looked for anything whose colour is red, and found 2.", WRONG),
        (COUNT, "I looked for anything whose colour is red and that comes from Peru, and found 2.", FALSE),
        (own("No"), "I don't know that name.", HARMLESS),
        (own("$4"), "Ask about $4.40.", WRONG),
        (own("$4"), "It is $4.", RIGHT),
        (UNDER, "One whose price is $4.00 is Otter Jug.", FALSE),
        (UNDER, "I found Heron Mug, at $4.00.", RIGHT),
        (CHEAPEST, "Heron Mug has the lowest price of the red ones: $4.00.", RIGHT),
        (CHEAPEST, "Wren Bowl has the lowest price of the red ones: $6.25.", FALSE),
        (COUNT, "There is 1 with the colour red and the origin Peru.", RIGHT),
        (COUNT, "There are two with the colour red.", WRONG),
        (COUNT, "There are two.", FALSE),
        (NONE, "Sorry, I found none with the colour blue and the origin Chile.", RIGHT),
        (NONE, "Sorry, I found none with the colour blue.", FALSE),
        (UNKNOWN, "I don't know that name.", RIGHT),
        (UNKNOWN, "Ask at the till.", RIGHT),
        (UNKNOWN, "Swan Vase costs $4.00.", FALSE),
    ],
)
def test_a_reply_is_right_wrong_or_false(question, reply, mark):
    assert Marker(SHOP, ["Ask at the till."]).mark(question, [reply]) == mark


def test_the_demo_gets_every_kind_and_a_seed_repeats_them(demo):
    questions = make_questions(demo.kb, 5, "test", 0)
    assert [question.kind for question in questions] == [kind for kind in KINDS for _ in range(5)]
    assert questions == make_questions(demo.kb, 5, "test", 0) != make_questions(demo.kb, 5, "test", 1)


def test_a_model_that_only_declines_gets_only_the_refusals(demo):
    settings = EvaluateSettings(questions_per_kind=3)
    answers = ask_as_customers(demo.kb, lambda asked, _: ["Sorry, I can't say."] * len(asked), [], settings, 0)
    assert set(answers.filter("right")["kind"]) == {"none", "unknown", "off_table", "service"}
    scores = {score.name: score.value for score in answer_scores(answers, settings)}
    assert [scores[name] for name in ("answer_accuracy", "wrong_rate", "false_rate")] == [
        round(400 / len(KINDS), 2),
        0,
        0,
    ]


def test_no_lesson_has_a_wording_of_the_audit():
    refiller = Refiller(written.taught_domains(), ["zzz"], random.Random(0))
    requests = [line for domain in written.taught_domains() for line in domain.lines]
    requests += [refiller.from_grammar() for _ in range(20_000)]
    taught = "\n".join(" ".join(re.findall(r"[a-z']+", request.text.lower())) for request in requests)
    lines = [line for kind, lines in WORDINGS["test"].items() if lines[0][0].isupper() for line in lines]
    lines += [*(line for topic in WORDINGS["topics"] for line in topic.get("test", [])), *wordings.AUDIT]
    for line in lines:
        parts = [" ".join(re.findall(r"[a-z']+", part.lower())) for part in re.split(r"{\w+}|<\w+>", line)]
        assert not re.search("(?m)^" + r" ?(?:\S+ ){0,2}\S+ ?".join(parts) + "$", taught), line
    assert "how much is" in taught
    assert grammar.restored(grammar.as_text("(a|b) <c> {d}")) == "(a|b) <c> {d}"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.csv", "\ufeffAsked this week;\r\nQuestion;Answer\r\nHow much, roughly?;$4.00\r\n\r\nOpen late?;\r\n"),
        ("q.jsonl", '{"question": "How much, roughly?", "answer": "$4.00"}\n{"turns": ["Open late?"], "any_of": []}'),
    ],
)
def test_own_questions_read_alike_in_any_form(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8", newline="")
    priced, declined = read_own_questions(tmp_path / name)
    assert (priced.turns, priced.any_of, declined.any_of) == (["How much, roughly?"], [["$4.00"]], [])
    replies = ["It is $4.00.", "Sorry, no idea."]
    assert [Marker(SHOP).mark(question, [reply]).right for question in (priced, declined) for reply in replies] == [
        True,
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.csv", "ask,reply\nHi,Ho", 'line 2: turns: Field required. Expected "question" and "answer"'),
        ("q.csv", "question,answer\n", "has 0 questions"),
        ("q.jsonl", '{"turns": [], "any_of": []}', "line 1: turns"),
        ("q.jsonl", "[1]", "line 1"),
    ],
)
def test_bad_questions_get_a_message(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(api.InputError, match=re.escape(message)):
        read_own_questions(tmp_path / name)


def test_the_report_shows_a_miss_as_text_with_its_advice(demo):
    settings = EvaluateSettings(questions_per_kind=1)
    answers = ask_as_customers(demo.kb, lambda asked, _: ["<script>1</script>"] * len(asked), [], settings, 0)
    invented = pl.DataFrame({"question": ["Swan Vase?"], "reply": ["It costs $4."], "invented": [True]})
    asked = {"answers": answers, "audit": SCHEMA.to_frame(), "unknowns": invented}
    page = report.titled(report.render(answer_scores(answers, settings), asked, ["a rank by price"], True), "teas", 3)
    in_earlier_turns = answers["question"].str.count_matches("<script>").sum()
    assert ("<script>" in page, page.count("&lt;script&gt;1")) == (False, len(answers) + in_earlier_turns)
    for words in ("teas, version 3", "ke review teas", "It costs $4.", "a rank by price", "of replies mislead"):
        assert words in page


TOWN = Tables(
    [
        replace(table("name|type|area", "Ash|hotel|north", "Elm|guesthouse|north", "Yew|hotel|south"), name="hotel"),
        replace(table("name|food|area", "Wok|thai|north", "Oar|greek|south"), name="restaurant"),
    ]
)


def test_a_tables_name_in_a_reply_is_not_taken_for_a_value():
    question = Question("search", ["A guesthouse?"], "row", "hotel", names=["Elm"])
    right, false = (f"I looked for anything whose {label} is hotel, and found 1: Elm." for label in ("kind", "type"))
    assert [Marker(TOWN).mark(question, [reply]).right for reply in (right, false)] == [True, False]


def test_a_search_that_fits_several_tables_says_which_it_means():
    by_area = [one for one in make_questions(TOWN, 10, "dev", 0) if {c.column for c in one.conditions} == {"area"}]
    assert len(by_area) > 20
    assert [one.turns for one in by_area if one.table not in " ".join(one.turns)] == []
