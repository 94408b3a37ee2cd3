"""Plain words through the shipped reader, about tables that it never saw. The shop is model-written."""

import csv
import json

import polars as pl
import pytest

from flows.cli.main import main
from ke_core import api
from ke_core.corpora import source
from tests.chatting import chatting, last_reply
from tests.helpers import turns

HEADER = ["name", "colour", "price", "weight", "organic", "gluten free", "allergens", "description"]
CAKES = [
    ["Heron Slice", "red", "$4.00", "200 g", "yes", "no", "nuts, gluten", "A soft slice with baked plums."],
    ["Otter Loaf", "blue", "$9.50", "900 g", "no", "no", "gluten", "A dense loaf with no walnuts."],
    ["Wren Tart", "red", "$6.25", "350 g", "no", "yes", "milk", "A crisp tart with baked pears."],
    ["Plain Bun / Spiced Bun", "green", "$1.10", "80 g", "yes", "no", "gluten, milk", "A small round bun."],
    ["Fox Roll (Large)", "green", "$22.00", "1200 g", "no", "yes", "", "A long roll for a party."],
    ["Twin Scone", "pink", "$5.00", "100 g", "yes", "no", "gluten", "The fruit one of a pair."],
    ["Twin Scone", "grey", "$7.00", "120 g", "no", "no", "gluten, milk", "The cheese one of a pair."],
    ["Чайник", "blue", "$8.00", "500 g", "no", "yes", "eggs", "A cake in the shape of a teapot."],
    ["Kettle XL", "red", "$30.00", "2000 g", "no", "no", "eggs, gluten", "A cake in the shape of a kettle."],
]
FAQ = [
    ["Do you deliver abroad?", "We deliver only within the country."],
    ["How do I cancel an order?", "Write to us a day ahead."],
    ["What time is check-out?", "Tables are cleared at ten."],
]
EXAMPLES = [turns("Hello", "Welcome to the bakery!", "How much is Heron Slice?", "Heron Slice costs $4.00.")]
SETTINGS = {"imprint.synonyms": {"green": ["minty"]}, "imprint.declines": {"name": "We don't sell that."}}
SETTINGS |= {"evaluate.max_audit_facts": 5, "evaluate.questions_per_kind": 1}
LOOKED, ALL = "I looked for a cake", "I looked at them all"
RED, MORE = f"{LOOKED} whose colour is red", " Just ask if you'd like to see more."

CONVERSATIONS = {
    ("What is the price of  otter LOAF?",): "Otter Loaf costs $9.50.",
    ("What is the colour of ЧАЙНИК?",): "The colour of Чайник is blue.",
    ("How many cakes are under $6.25?",): f"{LOOKED} that costs under $6.25, and found 3.",
    ("Find a cake over $6", "Another one"): f"{LOOKED} that costs over $6, and also found Otter Loaf ($9.50).{MORE}",
    ("How many halal red cakes are there?",): f"{RED}, and found 3. I can't check halal.",
    ("Hello",): "Welcome to the bakery!",
    ("What is the price of Otter Laof?",): "Otter Loaf costs $9.50.",
    ("What is the wieght of Otter Loaf?",): "Otter Loaf weighs 900 g.",
    ("How many grams is Otter Loaf?",): "Otter Loaf weighs 900 g.",
    ("What is the price of the spiced bun?",): "Plain Bun / Spiced Bun costs $1.10.",
    ("What is the price of Fox Roll?",): "Fox Roll (Large) costs $22.00.",
    ("What is the price of Kettle XS?",): "We don't sell that.",
    ("What is the price of Swan Cask?",): "We don't sell that.",
    ("What is the price of Big Otter Loaf Supreme?",): "We don't sell that.",
    ("I'll take Otter Loaf's price",): "Otter Loaf costs $9.50.",
    ("What is the price of Heron Tart?",): "We don't sell that.",
    ("What is the price of Twin Scone?",): "Twin Scone costs $5.00 (pink) and $7.00 (grey).",
    ("What is the price of the grey Twin Scone?",): "The colour of Twin Scone is grey. Twin Scone costs $7.00.",
    ("What is the battery life of Wren Tart?",): "Sorry, that is not on record.",
    ("What is the price of Wren Tart?", "And the colour?"): "The colour of Wren Tart is red.",
    ("What is the price of Wren Tart?", "What about Otter Loaf?"): "Otter Loaf costs $9.50.",
    ("Is Heron Slice organic?",): "Yes. Heron Slice is organic.",
    ("Does Wren Tart contain gluten?",): "No. Wren Tart is gluten free.",
    ("Is Otter Loaf a red cake under $10?",): "No. The colour of Otter Loaf is blue. Otter Loaf costs $9.50.",
    ("Does Otter Loaf have walnuts?",): "Description of Otter Loaf: A dense loaf with no walnuts.",
    ("Does Otter Loaf have pears?",): (
        "Description of Otter Loaf: A dense loaf with no walnuts. I can't check the rest from that."
    ),
    ("Which is cheaper, Otter Loaf or Wren Tart?",): (
        "Otter Loaf costs $9.50. Wren Tart costs $6.25. Wren Tart has the lower price."
    ),
    ("Find a minty cake over $22",): (
        f"{LOOKED} whose colour is green and that costs over $22, and found none. "
        "Some would fit if you can be flexible about price."
    ),
    ("How many red or blue cakes are there?",): f"{RED} or blue, and found 5.",
    ("How many cakes are not red and not blue?",): (
        f"{LOOKED} whose colour is not red and whose colour is not blue, and found 4."
    ),
    ("How many cakes weigh more than 1 kg?",): f"{LOOKED} that weighs over 1 kg, and found 2.",
    ("How many cakes cost between five and 8 dollars?",): (
        f"{LOOKED} that costs at least $5 and costs at most $8, and found 4."
    ),
    ("I'm allergic to milk, which blue cakes can I have?",): (
        f"{LOOKED} that does not contain milk and whose colour is blue, and found 2: Otter Loaf ($9.50) and "
        "Чайник ($8.00). I left out any whose allergens I don't know."
    ),
    ("List the cakes with baked pears",): f"{LOOKED} that mentions baked and pear, and found 1: Wren Tart ($6.25).",
    ("List the cakes with pears",): f"{LOOKED} that mentions pear, and found 1: Wren Tart ($6.25).",
    ("I had a blue one last year. Now I want a cake over $25",): (
        f"{LOOKED} that costs over $25, and found 1: Kettle XL ($30.00). I didn't search by colour."
    ),
    ("What is the second cheapest cake?",): f"{ALL}, with the lowest price first, and number 2 is Heron Slice ($4.00).",
    ("Show me the two heaviest cakes",): (
        f"{ALL}, with the highest weight first, and found Kettle XL ($30.00; weighs 2000 g) and "
        "Fox Roll (Large) ($22.00; weighs 1200 g)."
    ),
    ("What is the average price of the red cakes?",): f"{RED}. The average price is $13.42.",
    ("What colours are there?",): f"{ALL}. The colour can be any of these: red, blue, green, pink, grey.",
    ("List the red cakes", "How much is the second one?"): "Wren Tart costs $6.25.",
    ("List the red cakes", "Show me more", "Show me more"): f"{RED}, and there are no more: Kettle XL was the last.",
    ("What is the price of Heron Slice?", "Anything cheaper?"): (
        f"{LOOKED} that costs under $4.00, and found 1: Plain Bun / Spiced Bun ($1.10)."
    ),
    ("Find a red cake", "Thanks", "How much is Otter Loaf?", "How do I cancel an order?", "And over $10?"): (
        f"{LOOKED} that costs over $10 and whose colour is red, and found 1: Kettle XL ($30.00)."
    ),
    ("Find a red cake over $20", "Any colour will do"): (
        f"{LOOKED} that costs over $20, and found 2: Fox Roll (Large) ($22.00) and Kettle XL ($30.00)."
    ),
    ("What is the price of Swan Cask and Wren Tart?",): "I can't check one of the names. Wren Tart costs $6.25.",
    ("What colour is Otter Loaf?", "Anything similar in colour?"): (
        f"{LOOKED} whose colour is blue, other than that one, and found 1: Чайник ($8.00)."
    ),
    ("Find a red organic cake over $20", "Make it over $3"): (
        f"{LOOKED} that costs over $3 and whose colour is red and that is organic, and found 1: Heron Slice ($4.00)."
    ),
    ("Find a blue organic cake", "Red then"): f"{RED} and that is organic, and found 1: Heron Slice ($4.00).",
    ("Can you ship overseas?",): "We deliver only within the country.",
    ("Who won the match yesterday?",): "Sorry, I can't help with that.",
}


def write_kb(folder, tables):
    folder.mkdir()
    for name, lines in tables.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(lines)
    return folder


def bakery(folder, rows=CAKES):
    return write_kb(folder, {"cakes": [HEADER, *rows], "faq": [["question", "answer"], *FAQ]})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    (folder / "talk.jsonl").write_text("\n".join(json.dumps({"messages": messages}) for messages in EXAMPLES))
    return api.train(
        api.Setup(kb=bakery(folder / "kb"), dialogues=folder / "talk.jsonl", settings=SETTINGS), folder / "model"
    )


def test_each_form_of_request_gets_its_reply(model):
    say = chatting(model)
    assert {requests: last_reply(say, requests) for requests in CONVERSATIONS} == CONVERSATIONS


def test_an_faq_is_no_answer_to_its_opposite(model):
    replies = [last_reply(chatting(model), [f"when is check {way}?"]) for way in ("out", "in")]
    assert ["cleared at ten" in reply for reply in replies] == [True, False]


def test_explain_prints_the_query_of_each_turn(model, monkeypatch, capsys):
    requests = ["List red or blue cakes under $7.35", "Which is the cheapest?", "How much is it?", "Thanks"]
    monkeypatch.setattr("flows.cli.chat._typed_lines", lambda: iter(requests))
    assert main(["explain", str(model)]) == 0
    wishes = "WHERE colour IN ('red', 'blue') AND price < 7.35"
    assert capsys.readouterr().out.splitlines()[1::2] == [
        f"  SELECT name FROM kb {wishes} LIMIT 10",
        f"  SELECT name FROM kb {wishes} ORDER BY price LIMIT 1",
        "  SELECT name, price FROM kb WHERE name IN ('Heron Slice')",
        "  -- no query",
    ]


def test_generate_gives_a_sample_of_what_the_model_will_say(model, tmp_path):
    setup = api.Setup(kb=model.parent / "kb", dialogues=model.parent / "talk.jsonl", settings=SETTINGS)
    counts = api.generate(setup, tmp_path)
    talks = pl.read_parquet(tmp_path / "dialogues.parquet").unique("template_id")["messages"].to_list()
    say = chatting(model)
    assert (counts["facts_taught"], len(talks)) == (counts["facts"], 12)
    assert [say([request]) for request, _ in talks] == [reply["content"] for _, reply in talks]


def test_an_update_is_read_back_whole_and_keeps_no_removed_row(model, tmp_path):
    rows = [[cell.replace("$6.25", "$6.30") for cell in row] for row in CAKES if row[0] != "Otter Loaf"]
    result = api.update(model, bakery(tmp_path / "kb", rows), tmp_path / "next")
    assert (result["outcome"], api.audit(tmp_path / "next").scores["written_facts"]) == ("updated", 100)
    say = chatting(tmp_path / "next")
    replies = [last_reply(say, [f"What is the price of {name}?"]) for name in ("Wren Tart", "Otter Loaf")]
    assert replies == ["Wren Tart costs $6.30.", "We don't sell that."]
    assert [b"Otter Loaf" in (one / "tokenizer.json").read_bytes() for one in (model, tmp_path / "next")] == [
        True,
        False,
    ]
    assert 95 < api.audit(model, tmp_path / "kb").scores["written_facts"] < 100


def test_linked_tables_answer_together(tmp_path):
    goods = [["name", "price", "maker"], ["Heron Mug", "$4.00", "Alder Works"], ["Otter Jug", "$9.50", "Birch Co"]]
    makers = [["name", "town"], ["Alder Works", "Ely"], ["Birch Co", "Hull"]]
    model = api.train(api.Setup(kb=write_kb(tmp_path / "kb", {"goods": goods, "makers": makers})), tmp_path / "model")
    expected = {
        "What is the town of Otter Jug?": "Otter Jug is made by Birch Co. Birch Co is in the town of Hull.",
        "What is the town of Alder Works?": "Alder Works is in the town of Ely.",
        "How many goods are there?": "I looked for anything whose kind is goods, and found 2.",
    }
    say = chatting(model)
    assert {request: last_reply(say, [request]) for request in expected} == expected


def test_all_rows_are_counted_where_no_column_has_numbers(tmp_path):
    makers = [["name", "town"], ["Alder Works", "Ely"], ["Lenny's", "Hull"], ["Birch & Co.", "York"]]
    say = chatting(api.train(api.Setup(kb=write_kb(tmp_path / "kb", {"makers": makers})), tmp_path / "model"))
    assert last_reply(say, ["How many makers are there?"]) == f"{ALL}, and found 3."
    assert last_reply(say, ["List the makers in York"]).endswith("and found 1: Birch & Co.")


def test_ratings_are_scores_before_a_number_and_reviews_after_it(tmp_path):
    inns = [["name", "rating", "reviews"], ["Dune Inn", "4.5", "30"], ["Brook Inn", "3.5", "700"]]
    say = chatting(api.train(api.Setup(kb=write_kb(tmp_path / "kb", {"inns": inns})), tmp_path / "model"))
    assert "found 1: Dune Inn" in last_reply(say, ["Which inns have ratings over 4?"])
    assert "found 1: Brook Inn" in last_reply(say, ["Which inns have over 400 ratings?"])
    assert "found 1: Dune Inn" in last_reply(say, ["Which inns have at least 4 star ratings?"])


def test_a_route_keeps_its_ends_apart(tmp_path):
    trips = [["name", "from", "to"], ["Dawn Run", "Ely", "Hull"], ["Dusk Run", "Hull", "Ely"], ["Owl", "York", "Hull"]]
    model = api.train(api.Setup(kb=write_kb(tmp_path / "kb", {"trips": trips})), tmp_path / "model")
    assert last_reply(chatting(model), ["Find a trip from Hull to Ely"]).endswith("and found 1: Dusk Run.")


def test_the_demo_keeps_the_released_rows():
    released, shop = (pl.read_csv(source.EXAMPLES["demo"] / file) for file in ("kb.csv", "shop/kb.csv"))
    assert shop.select(released.columns).equals(released)


def test_a_template_of_the_owners_is_answered_in_its_own_words(tmp_path):
    template = {
        "messages": turns("What is the going figure for {colour}?", "That is {name}, at {price}."),
        "query": "SELECT colour, name, price FROM cakes GROUP BY colour HAVING price = MIN(price)",
    }
    (tmp_path / "own.jsonl").write_text(json.dumps(template))
    model = api.train(api.Setup(kb=bakery(tmp_path / "kb"), templates=tmp_path / "own.jsonl"), tmp_path / "model")
    assert last_reply(chatting(model), ["What is the going figure for blue?"]) == "That is Чайник, at $8.00."


def test_an_export_has_a_card_with_its_columns_and_licences(model, tmp_path):
    api.export(model, tmp_path / "copy")
    card = (tmp_path / "copy" / "README.md").read_text()
    assert [words for words in ("license: apache-2.0", "allergens", "Schema2QA", "float32") if words not in card] == []
    assert "Apache License" in (tmp_path / "copy" / "LICENSE-APACHE").read_text()


def test_out_of_stock_is_the_opposite_of_in_stock(tmp_path):
    plants = [["name", "in stock"], ["Dune Fern", "yes"], ["Brook Palm", "no"], ["Moss Ball", "yes"]]
    say = chatting(api.train(api.Setup(kb=write_kb(tmp_path / "kb", {"plants": plants})), tmp_path / "model"))
    expected = {
        "Is Dune Fern out of stock?": "No. Dune Fern is in stock.",
        "Is Brook Palm sold out?": "Yes. Brook Palm is not in stock.",
        "How many plants are out of stock?": "I looked for a plant that is not in stock, and found 1.",
        "How many plants are not sold out?": "I looked for a plant that is in stock, and found 2.",
    }
    assert {request: last_reply(say, [request]) for request in expected} == expected
