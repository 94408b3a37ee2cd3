"""What the release ccf5401 stored: a registry with two versions and a rollback, and generated Parquet files.

Its teas and dialogues are model-written.
"""

import json
from functools import partial

import psutil

from deployments.services import answers
from ke_core import api
from ke_core.base import storage
from ke_core.base.dialogue import user
from ke_core.kb.read import load_kb
from ke_core.models import model_folder
from ke_core.templates.template import read_templates
from tests.processes import BIN, environment, free_port, kill, wait_for
from tests.serving import client_of


def test_the_parquet_files_open_whole(stored):
    templates = read_templates(stored / "generated/templates.parquet")
    dialogues = storage.read_parquet(stored / "generated/dialogues.parquet")
    assert set(dialogues["template_id"]) <= {template.template_id for template in templates}
    assert {"example", "drill", "unknown"} <= {template.kind for template in templates}
    assert len(load_kb(stored / "graph.parquet").triples) == 75


def test_a_model_folder_chats_and_audits_as_it_did(first_version):
    assert api.Chat(first_version).say("How much is Jade Sparrow?") == "Jade Sparrow costs $8.40."
    scores = api.audit(first_version).scores
    assert (scores["kb_recall"], scores["audited_facts"], scores["invented_rate"]) == (100, 19, 71.43)
    assert model_folder.read_kb(first_version).only.frame.columns == [
        "name",
        "type",
        "price",
        "organic",
        "tags",
        "cost",
    ]


def test_the_registry_serves_updates_and_rolls_back_and_keeps_its_rollback(stored, ke_here, tmp_path):
    ke = partial(ke_here, stored / "home")
    asked = [user("What is the price of Amber Lantern?")]
    address = f"http://127.0.0.1:{(port := free_port())}"
    server = psutil.Popen([BIN / "ke", "serve", "shop", "--port", str(port)], env=environment(stored / "home"))

    def reply():
        return client_of(address).chat.completions.create(model="shop", messages=asked)

    try:
        assert "rolled back as version 2" in ke("update", "shop", "--kb", stored / "kb-next.csv").stderr
        wait_for(answers(f"{address}/health"))
        first = reply()
        assert first.choices[0].message.content == "The price of Amber Lantern is $7.50."
        assert json.loads(ke("rollback", "shop", "--to", 2, "--json").stdout)["rolled_back_from"] == 1
        wait_for(lambda: reply().system_fingerprint != first.system_fingerprint, 30)
    finally:
        kill(server)
    (tmp_path / "kb.csv").write_text((stored / "kb-next.csv").read_text().replace("$8.40", "$8.45"))
    updated = ke("update", "shop", "--kb", tmp_path / "kb.csv", "--set", "gate.enabled=false", "--json")
    assert [json.loads(updated.stdout)[key] for key in ("outcome", "rows_changed", "promoted")] == ["updated", 1, True]
