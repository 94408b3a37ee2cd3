"""A reader that learns real dialogues, with their lookups written into the weights. The dialogues are model-written."""

import random
import shutil

import pytest
import transformers
from safetensors.torch import load_file, save_file

from ke_core.base.dialogue import Dialogue, assistant, user
from ke_core.base.settings import CorpusWords, LaunchSettings, ReaderShape
from ke_core.kb.corpus import Corpus
from ke_core.kb.tables import Tables
from ke_core.lm.job import WEIGHTS
from ke_core.lm.sparse_decoding import SparseResponder
from ke_core.models.export.gguf_file import write_gguf
from ke_core.models.imprint.compiling import catalogue_of, compile_corpus
from ke_core.models.imprint.reader import weights
from ke_core.models.imprint.recorded import drafting, steps
from ke_core.models.imprint.recorded.composing import composed
from ke_core.models.imprint.recorded.favourites import with_favourites_first
from ke_core.models.imprint.recorded.own_kbs import OwnRows
from ke_core.models.imprint.recorded.script import Blank, Lookup, Wording
from ke_core.models.imprint.recorded.strangers import Strangers
from ke_core.pipeline.run import PlainRun
from tests.helpers import table, turns
from tests.serving import WITHOUT_SELECTORS, llama_cpp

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


def lessons_for(folder, examples, shape, tokens):
    examples.save(folder / "corpus.parquet")
    examples.kb.save(folder / "kb.parquet")
    files = folder / "corpus.parquet", folder / "kb.parquet"
    return PlainRun(folder)(steps.write_recorded_lessons, *files, shape, tokens, 0, 0.5)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    lessons = lessons_for(folder, corpus(table="kb", rows=KB.frame.to_dicts()), ReaderShape(), 120_000)
    return PlainRun(folder)(steps.train_reader, lessons, 3e-3, 0, launch=LaunchSettings()) / WEIGHTS


def compiled(folder, reader, **words):
    Tables([KB]).save(folder / "kb.parquet")
    return PlainRun(folder)(compile_corpus, reader, None, folder / "kb.parquet", CorpusWords(**words)) / WEIGHTS


def test_the_script_holds_the_replies_wordings_and_is_the_same_with_further_rows():
    wider = table("name|food|stars|phone", *ROWS, "New Place|korean|5|0999 234")
    script, other = (drafting.draft(one, catalogue_of(one.kb, {}), 100).script for one in (corpus(), corpus(wider)))
    assert script == other
    assert Lookup("kb", is_a_search=True, is_for_another=True, order=2, is_descending=True) in script.lookups
    assert "Golden Wok" not in script.model_dump_json()


def script_of(*exchanges, kb=KB):
    dialogues = [Dialogue(str(number), turns(*texts), {"hints": {}}) for number, texts in enumerate(exchanges)]
    examples = Corpus(Tables([kb]), {"train": dialogues})
    return drafting.draft(examples, catalogue_of(examples.kb, {}), 100).script


def texts_of(wordings):
    return {"".join(piece if isinstance(piece, str) else "_" for piece in wording.pieces) for wording in wordings}


@pytest.mark.parametrize(
    "claim",
    [
        "Golden Wok is a lovely place.",
        "Golden Wok is the nearest.",
        "Golden Wok has no terrace.",
        "Golden Wok is beside Abbey Lodge.",
        "Golden Wok is ten minutes away.",
        "Golden Wok is beside Leverton.",
        "Golden Wok is by A & B.",
        "There are a number of places like Golden Wok, serving chinese.",
    ],
)
def test_a_reply_that_claims_what_no_cell_holds_is_not_kept(claim):
    script = script_of(*[("Tell me of Golden Wok", reply) for reply in [claim] * 5 + ["Try Golden Wok."]])
    assert {text for text in texts_of(script.wordings) if "_" in text} == {"Try _."}


def test_a_word_of_a_name_does_not_stand_in_a_wording():
    script = script_of(*[("Tell me of Golden Wok", reply) for reply in ["Try Golden Wok."] * 3 + ["Wok has chinese."]])
    assert {text for text in texts_of(script.wordings) if "_" in text} == {"Try _."}


def test_a_strangers_lines_get_the_corpus_own_names_and_values():
    strangers = Strangers(catalogue_of(Tables([KB]), {}), Tables([KB]), 0)
    spans = [span for _ in range(200) for span in strangers.line().spans]
    assert {span.text for span in spans if span.mark in ("is", "not")} == set(FOODS)
    assert {span.text for span in spans if span.mark == "name"} == set(KB.frame["name"])


def test_a_superlative_is_kept_only_for_a_lookup_in_its_order():
    best = {"greek": "Silent Oar", "thai": "Silent Mill", "chinese": "Silent Wok"}
    script = script_of(*[(f"Some {food} food", f"The highest is {name}.") for food, name in best.items()] * 3)
    assert [wording.order for wording in script.wordings if wording.blanks] == [2]


def test_the_speakers_favourite_rows_are_looked_through_first():
    kb = table("name|food", *("|".join(row.split("|")[:2]) for row in ROWS))  # No ranking explains the choices.
    script = script_of(*[("Some greek food", "Try Broken Oar."), ("Some thai food", "Try Silent Mill.")] * 10, kb=kb)
    reordered = with_favourites_first(Tables([kb]), script.favourites).only.frame
    first = {food: rows["name"][0] for (food,), rows in reordered.group_by("food")}
    assert (first["greek"], first["thai"], len(reordered)) == ("Broken Oar", "Silent Mill", len(ROWS))


def test_a_reply_is_composed_of_statements_about_other_cells():
    name, food, phone = (Blank("first", column) for column in (0, 1, 3))
    said = [("", name, " serves ", food, ". Shall I book?"), ("Ring ", phone, ""), ("It is ", food, ".")]
    made = texts_of(composed([Wording(pieces, "kb") for pieces in said]))
    assert made == {"_ serves _.", "_ serves _. Ring _", "Ring _", "Ring _. It is _.", "It is _.", "It is _. Ring _"}


@pytest.mark.slow
def test_a_reader_of_another_shape_starts_untrained(tmp_path):
    examples = corpus(table="kb", rows=KB.frame.to_dicts())
    start = weights.load(lessons_for(tmp_path, examples, ReaderShape(base="scratch", width=64, layers=2), 1000))
    assert (start.width, start.layers, start.readouts("roles").any()) == (64, 2, False)


@pytest.mark.slow
def test_each_kb_is_looked_up_ranked_and_quoted_from_the_weights(reader, tmp_path):
    new = table(
        "name|food|stars|phone", "Low Tide|korean|2|0777 1", "High Noon|korean|9|0888 2", "Mid Way|thai|5|0999 3"
    )
    rows = OwnRows(reader, Tables([KB]), [new, KB], CorpusWords(), tmp_path / "model")
    responder, offered = rows.responder, turns("Some korean food", "Try High Noon.")
    expected = {
        "Try High Noon.": offered[:1],
        "Try Low Tide.": [*offered, user("Something else")],
        "Ring 0888 2.": [*offered, user("Its number?")],
        "Your reference is q7ZZ0k1M.": [*offered, *booking("q7ZZ0k1M")],
        "Sorry, nobody serves greek.": [user("Some greek food")],
    }
    responder.overwrite(rows.embeddings(0))
    assert responder.reply(list(expected.values())) == list(expected)

    responder.overwrite(rows.embeddings(1))
    assert responder.reply([offered[:1], [user("Some greek food")]]) == [
        "Sorry, nobody serves korean.",
        "Try Silent Oar.",
    ]


@pytest.mark.slow
def test_other_engines_give_the_same_replies(reader, tmp_path):
    model, offered = compiled(tmp_path, reader), turns("Some greek food", "Try Silent Oar.")
    expected = {
        "Try Silent Oar.": offered[:1],
        "Ring 0107 234.": [*offered, user("Its number?")],
        "Your reference is q7ZZ0k1M.": [*offered, *booking("q7ZZ0k1M")],
    }
    plain = transformers.pipeline("text-generation", str(model))
    assert [plain(one)[0]["generated_text"][-1]["content"] for one in expected.values()] == list(expected)
    (out := tmp_path / "gguf").mkdir()
    write_gguf(model, out, "corpus", "mit")
    with llama_cpp(out) as reply:
        assert [reply(one).translate(WITHOUT_SELECTORS) for one in expected.values()] == list(expected)


@pytest.mark.slow
def test_a_strong_leaning_to_names_decides_the_wording_without_a_new_reader(reader, tmp_path):
    responder = SparseResponder(compiled(tmp_path, reader, leanings={"name": 50}), 0)
    assert responder.reply([turns("Some greek food", "Try Silent Oar.", "Its number?")]) == ["Try Silent Oar."]


@pytest.mark.slow
def test_a_pointer_keeps_to_its_own_tokens_however_sure_the_reader_is(reader, tmp_path):
    sure = shutil.copytree(reader, tmp_path / "sure")
    tensors = load_file(sure / weights.TENSORS)
    save_file(tensors | {"queries": tensors["queries"] * 128}, sure / weights.TENSORS)
    responder, offered = SparseResponder(compiled(tmp_path, sure), 0), turns("Some greek food", "Try Silent Oar.")
    assert responder.reply([offered[:1], [*offered, user("Its number?")]]) == ["Try Silent Oar.", "Ring 0107 234."]
