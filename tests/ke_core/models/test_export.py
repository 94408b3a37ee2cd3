"""Copies to hand on, of the fine-tuned model that format 1 stored. An imprinted one is in test_imprint."""

import json

import pytest
import transformers

from ke_core import api
from ke_core.base.dialogue import user
from ke_core.models import model_folder
from tests.helpers import turns
from tests.serving import llama_cpp, ollama

pytestmark = pytest.mark.slow

HISTORIES = [
    [user("What is the price of AMBER LANTERN?")],
    [user("How much is Jade Sparrow?")],
    turns("How much is Jade Sparrow?", "Jade Sparrow costs $8.40.", "What is the price of Amber Lantern?"),
]


def replies_of(model):
    chat = transformers.pipeline("text-generation", str(model))
    return [chat(history)[0]["generated_text"][-1]["content"].strip() for history in HISTORIES]


def test_a_copy_answers_alike_and_holds_no_example_template_or_private_column(first_version, tmp_path):
    api.export(first_version, copy := tmp_path / "copy")
    assert replies_of(copy) == replies_of(first_version)
    assert [path.name for path in copy.glob("*.parquet")] == ["kb.parquet"]
    assert "cost" not in model_folder.read_kb(copy).only.frame
    assert {path.stat().st_mode & 0o777 for path in copy.iterdir()} == {0o644}
    assert json.loads((copy / "tokenizer_config.json").read_text())["padding_side"] == "left"
    assert api.audit(copy).scores["kb_recall"] == 100
    with pytest.raises(api.InputError, match="something here already"):
        api.export(first_version, copy)


def test_a_copy_takes_no_update(first_version, stored, tmp_path):
    api.export(first_version, tmp_path / "copy")
    with pytest.raises(api.InputError, match="Update its original"):
        api.update(tmp_path / "copy", stored / "kb-next.csv", tmp_path / "next")


@pytest.mark.parametrize("engine", [llama_cpp, ollama])
def test_a_gguf_file_gives_the_same_replies(first_version, tmp_path, engine):
    api.export(first_version, tmp_path, "gguf")
    with engine(tmp_path) as reply:
        assert list(map(reply, HISTORIES)) == replies_of(first_version)
