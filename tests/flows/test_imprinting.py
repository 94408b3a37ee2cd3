"""An imprinted model's life on real Prefect and MLflow."""

import json
from pathlib import Path

import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import ArtifactFilter
from prefect.client.schemas.sorting import ArtifactSort

from flows.cli.main import main
from flows.nightly import ke_nightly
from flows.upkeep import ke_rollback
from ke_core import api
from ke_core.base.errors import Refusal
from ke_core.base.home import MANIFEST, ke_home
from ke_core.corpora.source import EXAMPLES
from ke_core.models import model_folder
from tasks.tracking import champions, registry

KB = (EXAMPLES["demo"] / "kb.csv").read_text()
BRIEF = {"evaluate.max_audit_facts": 5, "evaluate.questions_per_kind": 1, "evaluate.max_reply_tokens": 12}
# A tiny fine-tuned model's scores are noise.
LENIENT = BRIEF | dict.fromkeys(["gate.tolerance", "gate.invention_tolerance", "gate.answer_tolerance"], 100)


def last_summary():
    with get_client(sync_client=True) as client:
        wanted = ArtifactFilter(key={"any_": ["ke-run-summary"]})
        return client.read_artifacts(artifact_filter=wanted, sort=ArtifactSort.CREATED_DESC, limit=1)[0].data


@pytest.fixture(scope="module")
def night(prefect_server, tmp_path_factory):
    kb = tmp_path_factory.mktemp("imprinting") / "stall.csv"

    def run(text, **settings):
        kb.write_text(text)
        return ke_nightly(kb, recipe="tiny", settings=BRIEF | settings)

    return run


@pytest.fixture(scope="module")
def first(night):
    return night(KB)


def a_table_is_imprinted_by_default_with_no_training_and_a_report(first):
    assert model_folder.read_manifest(Path(first["model_folder"])).kind == "imprint"
    assert (first["written_facts"], "answer_accuracy.count" in first) == (100, True)
    assert (first["train_tokens"], first["kb_recall"]) == (0, 100)
    assert "report.html" in [file.path for file in registry.connect().list_artifacts(first["mlflow_run_id"])]
    assert "Right answers, by kind" in Path(first["report"]).read_text()


def changed_cells_and_synonyms_are_updates_and_a_new_column_waits_until_it_is_named(first, night):
    result = night(KB.replace("$7.70", "$7.75"))
    assert (result["outcome"], result["train_tokens"], result["written_facts"]) == ("updated", 0, 100)
    assert night(KB, **{"imprint.synonyms": {"herbal": ["tisane"]}})["promoted"]
    wider = "\n".join(f"{line},{'colour' if 'origin' in line else 'amber'}" for line in KB.splitlines())
    synonyms = {"imprint.synonyms": {"herbal": ["tisane"]}}
    assert night(wider, **synonyms)["outcome"] == "unchanged"
    assert "colour: it is new since the model was made" in last_summary()
    assert "colour" not in night(wider, seed=1)["fact_columns"]  # Nor does a night that starts over publish it.
    named = night(wider, **{"kb.fact_columns": "type,origin,flavour,price,shelf,colour"})
    assert named["published"] == "40 rows, with name, type, origin, flavour, price, shelf, colour"
    assert named["train_tokens"] == 0


def an_updates_summary_opens_with_its_outcome_and_lists_old_and_new_values(first, night):
    night(KB, **{"gate.accept_columns": "*"})
    night(KB.replace("$9.80", "$9.95"))
    title, outcome, *rest = last_summary().split("\n\n")
    assert (title.startswith("# Updated: stall"), outcome.startswith("Updated stall: 1 row changed.")) == (True, True)
    assert "| Night Ferry | price | $9.80 | $9.95 |" in "".join(rest)
    assert "facts that are in the weights | 100% | 100 to 100 | higher |" in "".join(rest)
    with pytest.raises(Refusal):
        night(KB[:200].rpartition("\n")[0])
    assert last_summary().startswith("# Refused\n\nThe KB looks truncated")


def earlier_versions_take_a_tenth_of_the_disk_and_still_answer(first):
    def size(folder):
        return sum(path.stat().st_size for path in Path(folder).iterdir())

    assert size(first["model_folder"]) < size(champions.champion_folder("stall")) / 10
    manifest = Path(first["model_folder"], MANIFEST).read_bytes()
    assert manifest not in [path.read_bytes() for path in ke_home().glob(f"cache/assemble/*/model/{MANIFEST}")]
    assert api.Chat(first["model_folder"]).say("How much is Night Ferry?") == "Night Ferry costs $9.80."


def own_questions_are_kept_for_later_versions(first, night, tmp_path, capsys):
    (tmp_path / "mine.csv").write_text("question,answer\nHow much is Night Ferry?,$9.80\n")
    capsys.readouterr()
    assert main(["audit", "stall", "--questions", str(tmp_path / "mine.csv"), "--json"]) == 0
    assert "answer_accuracy.own" in json.loads(capsys.readouterr().out)
    (tmp_path / "mine.csv").unlink()
    result = night(KB.replace("$7.70", "$7.85"), **{"gate.accept_columns": "*"})
    assert "answer_accuracy.own" in result
    assert model_folder.read_manifest(Path(result["model_folder"])).recipe.evaluate.questions is None
    return result


def cleaning_keeps_the_last_versions_and_what_a_rollback_needs(first, latest, night, capsys):
    last = [latest, night(KB.replace("$7.70", "$7.95"), **{"gate.accept_columns": "*"})]
    assert main(["clean", "--keep-versions", "1"]) == 0
    assert [any(Path(result["model_folder"]).glob("*.safetensors*")) for result in (first, *last)] == [
        False,
        True,
        True,
    ]
    versions = ke_rollback("stall")
    assert last_summary().startswith("# Rolled back: stall")
    tags = [
        registry.connect().get_model_version("stall", str(versions[key])).tags["ke.gate"]
        for key in ("model_version", "rolled_back_from")
    ]
    assert tags == ["promoted by a rollback", "rolled back"]
    assert main(["rollback", "stall", "--to", "1"]) == 2
    assert (main(["rollback", "stall", "--to", "0"]), "has no version 0," in capsys.readouterr().err) == (2, True)


def test_a_fine_tuned_champion_keeps_its_method_and_states_its_cost(prefect_server, tmp_path, notices):
    (kb := tmp_path / "tuned.csv").write_text(KB)
    ke_nightly(kb, recipe="tiny", settings=LENIENT | {"method": "ke"})
    assert "tokens" in notices.text
    kb.write_text(KB.replace("$7.70", "$7.75"))
    result = ke_nightly(kb, recipe="tiny", settings=LENIENT)
    assert (result["outcome"], model_folder.read_manifest(Path(result["model_folder"])).kind) == ("updated", "ke")


def test_the_life_of_one_model(first, night, tmp_path, capsys):
    """Each step starts from what the one before left."""
    a_table_is_imprinted_by_default_with_no_training_and_a_report(first)
    changed_cells_and_synonyms_are_updates_and_a_new_column_waits_until_it_is_named(first, night)
    an_updates_summary_opens_with_its_outcome_and_lists_old_and_new_values(first, night)
    earlier_versions_take_a_tenth_of_the_disk_and_still_answer(first)
    latest = own_questions_are_kept_for_later_versions(first, night, tmp_path, capsys)
    cleaning_keeps_the_last_versions_and_what_a_rollback_needs(first, latest, night, capsys)
