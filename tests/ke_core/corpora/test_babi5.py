import pytest

from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.corpora import babi5
from ke_core.corpora.source import locate
from tests.helpers import ke_dialogues, make_templates, template_settings, texts_of


@pytest.fixture
def files(babi_folder):
    return locate("babi5", data=babi_folder).files


def test_api_calls_waiting_and_silence_are_dropped(files):
    first, _ = babi5.read(files, KBSettings()).splits["test"]
    assert [turn["content"] for turn in first.messages] == [
        "hi",
        "hello",
        "a table for two",
        "try inn_b",
        "thanks",
        "bye",
    ]


@pytest.mark.parametrize(
    ("test_rows", "numbers", "prefix"),
    [
        (True, {"inn_b": "two", "inn_c": "six"}, "oov_"),
        (False, {"inn_a": "two", "inn_b": "four", "inn_c": "six"}, "public_kb_oov_"),
    ],
)
def test_oov_rows_replace_those_of_their_query_and_the_scores_say_so(files, test_rows, numbers, prefix):
    corpus = babi5.read(files, KBSettings(test_rows=test_rows))
    assert dict(corpus.kb.only.frame.select("name", "number").rows()) == numbers
    scores = babi5.score(corpus, "oov", [["hello ", f"try inn_{letter}", "bye"] for letter in "bab"])
    assert {s.name: s.value for s in scores} == {
        f"{prefix}response_accuracy": 88.89,
        f"{prefix}dialogue_accuracy": 66.67,
    }


def test_a_stray_line_is_named(files):
    files[babi5.SPLIT_FILES["dev"]].write_text("1 hi\thello\n<html>")
    with pytest.raises(InputError, match="line 2: neither"):
        babi5.read(files, KBSettings())


@pytest.fixture(scope="module")
def real(ke_data):
    return locate("babi5", data=ke_data / "babi5").read(KBSettings())


def test_the_real_splits_keep_the_papers_turns(real):
    kept = {split: sum(len(one.replies()) for one in dialogues) for split, dialogues in real.splits.items()}
    assert kept == {"train": 13_340, "dev": 13_457, "test": 13_398, "oov": 13_368}


def test_generated_offers_are_the_last_wishes_by_falling_rating_as_in_the_real_dialogues(real):
    rows = sorted(real.kb.only.frame.to_dicts(), key=lambda row: -int(row["rating"]))
    column_of = {row[column]: column for row in rows for column in ("cuisine", "location", "number", "price")}

    def is_true(texts):
        wishes = {column_of[word]: word for text in texts for word in text.split() if word in column_of}
        offers = [text.split()[-1] for text in texts if "this option" in text]
        details = [text.split()[-1] for text in texts if text.startswith("here it is")]
        expected = [row["name"] for row in rows if wishes.items() <= row.items()][: len(offers)]
        return len(wishes) == 4 and offers == expected and all(one.startswith(offers[-1]) for one in details)

    sample = type(real)(real.kb, {"train": real.splits["train"][:30]})
    templates, rejections = make_templates(sample, template_settings(0, variants=2))
    generated = texts_of(ke_dialogues(templates, real.kb, dialogues_per_row=1))
    assert not rejections
    assert len(generated) > 1000
    assert all(map(is_true, generated))
    assert all(is_true([turn["content"] for turn in one.messages]) for one in real.splits["oov"])
