"""What the release c43f1f7 stored: a registry with two imprinted versions and a rollback, and generated Parquet files.

Its teas and dialogues are model-written. It taught the column unit_cost, as that release did by default.
"""

import json
from functools import partial

import psutil
import pytest
import transformers

from deployments.services import answers
from ke_core import api
from ke_core.base import storage
from ke_core.base.dialogue import user
from ke_core.templates.template import read_templates
from tests.processes import BIN, environment, free_port, kill, wait_for
from tests.releases.archives import unpack_release
from tests.serving import WITHOUT_SELECTORS, client_of, llama_cpp

REPLIES = {
    "How much is Amber Lantern?": "Amber Lantern costs $7.50.",
    "What is the unit cost of Night Ferry?": "The unit cost of Night Ferry is $3.30.",
    "How many green ones are there?": "There are 2 with the type green.",
    "Is Paper Crane organic?": "Yes, Paper Crane is organic.",
    "What is the cheapest one?": "Cool Oasis has the lowest price: $4.40.",
}


@pytest.fixture
def release(tmp_path):
    return unpack_release(2, tmp_path / "release")


def test_the_parquet_files_open_whole(release):
    templates = read_templates(release / "generated/templates.parquet")
    dialogues = storage.read_parquet(release / "generated/dialogues.parquet")
    assert (len(templates), len(dialogues)) == (87, 192)
    assert set(dialogues["template_id"]) <= {template.template_id for template in templates}


def test_a_model_folder_chats_and_audits_as_it_did(imprinted_release):
    assert {request: api.Chat(imprinted_release).say(request) for request in REPLIES} == REPLIES
    scores = api.audit(imprinted_release).scores
    assert (scores["written_facts"], scores["audited_facts"]) == (100, 30)


def test_its_exports_give_the_same_replies(imprinted_release, tmp_path):
    api.export(imprinted_release, tmp_path / "hf")
    pipeline = transformers.pipeline("text-generation", str(tmp_path / "hf"))
    assert {text: pipeline([user(text)])[0]["generated_text"][-1]["content"].strip() for text in REPLIES} == REPLIES
    api.export(imprinted_release, tmp_path / "gguf", "gguf")
    with llama_cpp(tmp_path / "gguf") as reply:
        assert {text: reply([user(text)]).translate(WITHOUT_SELECTORS) for text in REPLIES} == REPLIES


def test_the_registry_serves_updates_and_rolls_back_and_keeps_its_rollback(release, ke_here):
    ke = partial(ke_here, release / "home")
    address = f"http://127.0.0.1:{(port := free_port())}"
    server = psutil.Popen([BIN / "ke", "serve", "shop", "--port", str(port)], env=environment(release / "home"))

    def price():
        asked = [user("How much is Amber Lantern?")]
        return client_of(address).chat.completions.create(model="shop", messages=asked).choices[0].message.content

    try:
        wait_for(answers(f"{address}/health"))
        assert price() == "Amber Lantern costs $7.50."
        assert json.loads(ke("rollback", "shop", "--to", 2, "--json").stdout)["rolled_back_from"] == 1
        wait_for(lambda: "$7.95" in price(), 30)
        (release / "kb.csv").write_text((release / "kb.csv").read_text().replace("$7.50", "$8.25"))
        updated = json.loads(ke("update", "shop", "--kb", release / "kb.csv", "--json").stdout)
        assert (updated["promoted"], updated["published"]) == (True, "6 rows, with name, type, price, organic, tags")
        assert "unit_cost was in the model" in updated["withdrawn"]
        wait_for(lambda: "$8.25" in price(), 30)
        # Version 1 gave way to a restored version, and so is still there to go back to.
        assert [json.loads(ke("rollback", "shop", "--json").stdout)["model_version"] for _ in range(2)] == [2, 1]
        wait_for(lambda: "$7.50" in price(), 30)
    finally:
        kill(server)
