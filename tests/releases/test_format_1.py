"""What the release ccf5401 stored: a registry with two versions and a rollback, and generated Parquet files.

Its teas and dialogues are model-written. The database is a SQL dump, in which /KE_HOME stands for the home folder.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from ke_core import api
from ke_core.base import storage
from ke_core.kb.read import load_kb
from ke_core.models import model_folder
from ke_core.templates.template import read_templates


def ke(stored, *arguments, typed=None):
    command = [Path(sys.executable).with_name("ke"), *map(str, arguments)]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "PREFECT_"))}
    environment["KE_HOME"] = str(stored / "home")
    return subprocess.run(command, input=typed, env=environment, capture_output=True, text=True)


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


def test_the_registry_serves_its_champion_and_keeps_its_rollback(stored):
    asked = "What is the price of Amber Lantern?\n"
    assert ke(stored, "chat", "shop", typed=asked).stdout == "The price of Amber Lantern is $7.50.\n"
    assert "rolled back as version 2" in ke(stored, "update", "shop", "--kb", stored / "kb-next.csv").stderr
    assert json.loads(ke(stored, "rollback", "shop", "--to", 2, "--json").stdout)["rolled_back_from"] == 1
