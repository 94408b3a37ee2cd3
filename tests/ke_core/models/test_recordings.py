"""A reader that learns real dialogues, with their lookups written into the weights. The dialogues are model-written."""

import json
import random
from dataclasses import replace

import pytest
import transformers

from ke_core.base.dialogue import Dialogue, assistant, user
from ke_core.base.recipes import make_recipe
from ke_core.base.settings import WritingSettings
from ke_core.kb.corpus import Corpus
from ke_core.kb.tables import Tables
from ke_core.lm.job import WEIGHTS
from ke_core.lm.sparse_decoding import SparseResponder
from ke_core.models.imprint.trained.blueprint import BLUEPRINT
from ke_core.models.imprint.trained.drafting import make_blueprint
from ke_core.models.imprint.trained.training import train_reader
from ke_core.models.imprint.trained.weights import Writer
from ke_core.pipeline.run import PlainRun
from tests.helpers import table, turns

FOODS = ["chinese", "italian", "thai", "greek"]
ROWS = [
    f"{first} {second}|{FOODS[number % 4]}|{number * 5 % 12 + 1}|0{number + 100} 234"
    for number, (first, second) in enumerate(
        (first, second) for first in ("Golden", "Silent", "Broken") for second in ("Wok", "Forno", "Mill", "Oar")
    )
]
KB = table("name|food|stars|phone", *ROWS)


def booking(code):
    return [user("Book it."), assistant("book"), {"role": "system", "content": code}]


def talk(number, rng, rows, hints):
    food = rng.choice([*FOODS, "polish"])
    fitting = sorted((row for row in rows if row["food"] == food), key=lambda row: -int(row["stars"]))
    messages = [user(rng.choice([f"Some {food} food", f"I would like {food}"]))]
    if not fitting:
        return Dialogue(str(number), [*messages, assistant(f"Sorry, nobody serves {food}.")], {"hints": hints})
    offers = fitting[: rng.randint(1, 3)]
    for row in offers:
        messages += [*[user("Something else")] * (row != offers[0]), assistant(f"Try {row['name']}.")]
    if rng.random() < 0.5:
        messages += turns("Its number?", f"Ring {offers[-1]['phone']}.")
        return Dialogue(str(number), messages, {"hints": hints})
    code = "".join(rng.choices("ABCDEFGHXYZ", k=8))
    notes = {"calls": [len(messages) + 1], "hints": hints}
    return Dialogue(str(number), [*messages, *booking(code), assistant(f"Your reference is {code}.")], notes)


def corpus(kb=KB, **hints):
    rng = random.Random(0)
    dialogues = [talk(number, rng, KB.frame.to_dicts(), hints) for number in range(120)]
    return Corpus(Tables([kb]), {"train": dialogues}, {"food": ["polish"]})


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder, examples = tmp_path_factory.mktemp("recordings"), corpus(table="kb", rows=KB.frame.to_dicts())
    make_blueprint(examples.kb, [], {}, examples)[0].save(folder / BLUEPRINT)
    recipe = make_recipe("tiny", {"method": "imprint", "imprint.tokens": 150_000})
    return PlainRun(folder)(train_reader, folder / BLUEPRINT, recipe.imprint, None, 0, launch=recipe.launch) / WEIGHTS


def test_the_blueprint_holds_the_replies_wordings_and_is_the_same_with_further_rows():
    wider = table("name|food|stars|phone", *ROWS, "New Place|korean|5|0999 234")
    blueprint, other = (make_blueprint(examples.kb, [], {}, examples)[0] for examples in (corpus(), corpus(wider)))
    assert blueprint == other
    assert "look kb, another, highest 2" in blueprint.plans
    assert "Golden Wok" not in json.dumps([step.text for place in blueprint.places for step in place.otherwise])


@pytest.mark.slow
def test_each_kb_is_looked_up_ranked_and_quoted_from_the_weights(reader, tmp_path):
    new = table(
        "name|food|stars|phone", "Low Tide|korean|2|0777 1", "High Noon|korean|9|0888 2", "Mid Way|thai|5|0999 3"
    )
    writer = Writer(reader, Tables([replace(KB, frame=KB.frame.vstack(new.frame))]), [], WritingSettings())
    writer.write(tmp_path / "model")
    responder, offered = SparseResponder(tmp_path / "model", 60), turns("Some korean food", "Try High Noon.")
    expected = {
        "Try High Noon.": offered[:1],
        "Try Low Tide.": [*offered, user("Something else")],
        "Ring 0888 2.": [*offered, user("Its number?")],
        "Your reference is q7ZZ0k1M.": [*offered, *booking("q7ZZ0k1M")],
        "Sorry, nobody serves greek.": [user("Some greek food")],
    }
    responder.overwrite(writer.own_rows(new))
    assert responder.reply(list(expected.values())) == list(expected)

    responder.overwrite(rows := writer.own_rows(KB))
    assert responder.reply([offered[:1], [user("Some greek food")]]) == [
        "Sorry, nobody serves korean.",
        "Try Silent Oar.",
    ]
    plain = transformers.pipeline("text-generation", str(tmp_path / "model"))
    for first, embeddings in rows.items():
        weights = plain.model.get_input_embeddings().weight.data
        weights[first : first + len(embeddings)] = weights.new_tensor(embeddings.astype("float32"))
    assert plain([user("Some greek food")])[0]["generated_text"][-1]["content"] == "Try Silent Oar."


@pytest.mark.slow
def test_a_strong_leaning_to_names_decides_the_wording_without_a_new_reader(reader, tmp_path):
    writer = Writer(reader, Tables([KB]), [], WritingSettings(leanings={"name": 50}))
    writer.write(tmp_path / "model")
    (responder := SparseResponder(tmp_path / "model", 60)).overwrite(writer.own_rows(KB))
    assert responder.reply([turns("Some greek food", "Try Silent Oar.", "Its number?")]) == ["Try Silent Oar."]
