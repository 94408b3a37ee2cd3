"""One model's nights, in order, on real Prefect and MLflow: each outcome, the gate, rolling back and cleaning."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import httpx
import pytest
from prefect.client.orchestration import get_client

from flows.cli.main import main
from flows.nightly import ke_nightly
from ke_core.base.home import ke_home
from ke_core.corpora.source import EXAMPLES
from tasks import gating
from tasks.runtime.locks import only_run_for
from tasks.tracking import champions, registry
from tests.processes import free_port, mlflow_process, wait_for

HEADER, *ROWS = (EXAMPLES["demo"] / "kb.csv").read_text().splitlines()
DIALOGUES = (EXAMPLES["demo"] / "dialogues.jsonl").read_text().splitlines()
# A tiny model's scores are noise.
LENIENT = dict.fromkeys([f"gate.{kind}tolerance" for kind in ("", "invention_", "dialogue_", "answer_")], 100)


class Shop:
    def __init__(self, folder):
        self.files = {role: folder / name for role, name in [("dialogues", "d.jsonl"), ("held_out", "h.jsonl")]}
        self.files["kb"] = folder / "nightly.csv"
        self.files["dialogues"].write_text("\n".join(DIALOGUES[:24]))
        self.files["held_out"].write_text("\n".join(DIALOGUES[24:]))

    def night(self, rows, **settings):
        self.files["kb"].write_text("\n".join([HEADER, *rows]))
        settings = (
            LENIENT | {"train.tokens": 80_000} | {key.replace("__", "."): value for key, value in settings.items()}
        )
        return ke_nightly(recipe="tiny", settings=settings, return_state=True, **self.files)


@pytest.fixture(scope="module")
def shop(prefect_server, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("nights"))
    shop.first = shop.night(ROWS).result()
    return shop


def champion():
    return int(registry.connect().get_model_version_by_alias("nightly", "champion").version)


def priced(price):
    return [row.replace("$7.70", price) for row in ROWS]


def the_first_night_trains_and_the_next_does_nothing(shop):
    assert (shop.first["outcome"], shop.first["promoted"], champion()) == ("trained", True, 1)
    assert shop.first["kb_recall"] > 0
    assert "held_out_f1" in shop.first
    assert shop.night(reversed(ROWS)).result()["outcome"] == "unchanged"
    assert len(registry.connect().search_model_versions("name = 'nightly'")) == 1


def a_small_change_is_an_update_with_the_same_names_in_mlflow(shop):
    result = shop.night(priced("$7.75")).result()
    assert (result["outcome"], result["model_version"]) == ("updated", champion())
    assert {"champion_kb_recall", "champion_held_out_f1", "held_out_f1"} <= set(result)
    first, later = (registry.connect().get_run(one["mlflow_run_id"]) for one in (shop.first, result))
    assert (first.data.params.keys(), first.data.tags.keys()) == (later.data.params.keys(), later.data.tags.keys())
    assert first.data.metrics.keys() <= later.data.metrics.keys()
    assert (later.info.run_name, later.info.status) == (f"nightly v{champion()}", "FINISHED")


def a_truncated_or_empty_kb_is_refused(shop):
    is_refused_in_an_event_that_says_why(shop, ROWS[:20], "it has 20 rows")
    is_refused_in_an_event_that_says_why(shop, [], "the KB is empty")


def is_refused_in_an_event_that_says_why(shop, rows, reason):
    before, state = champion(), shop.night(rows)
    assert (state.name, state.is_failed(), champion()) == ("Refused", True, before)
    wanted = {"event": {"name": ["prefect.flow-run.Refused"]}}
    wanted["resource"] = {"id": [f"prefect.flow-run.{state.state_details.flow_run_id}"]}
    with get_client(sync_client=True) as client:
        ask = lambda: client.request("POST", "/events/filter", json={"filter": wanted}).json()["events"]  # noqa: E731
        assert reason in wait_for(ask, 60)[0]["resource"]["prefect.state-message"]


def a_worse_model_is_registered_but_not_promoted(shop, capsys):
    before, harmful = champion(), {"update__learning_rate": 0.3, "gate__tolerance": 0}
    (shop.files["kb"]).write_text("\n".join([HEADER, *priced("$7.95")]))
    options = [f"--set={key.replace('__', '.')}={value}" for key, value in harmful.items()]
    capsys.readouterr()
    assert main(["update", "nightly", "--kb", str(shop.files["kb"]), "--json", *options]) == 3
    assert (json.loads(capsys.readouterr().out)["promoted"], champion()) == (False, before)
    version = registry.connect().get_model_version("nightly", str(before + 1))
    assert version.tags["ke.gate"].startswith("refused: The update did not take: it misses 100% of the new facts")


def a_broken_export_is_refused_before_any_training(shop):
    versions = len(registry.connect().search_model_versions("name = 'nightly'"))
    assert "price is '$0.00' in every row" in shop.night([re.sub(r"\$[\d.]+", "$0.00", row) for row in ROWS]).message
    assert len(registry.connect().search_model_versions("name = 'nightly'")) == versions


def a_rollback_during_an_update_holds(shop, monkeypatch):
    before, judge = champion(), gating.judge

    def judge_and_roll_back(*arguments):
        verdict = judge(*arguments)
        champions.roll_back("nightly", 1)
        return verdict

    with monkeypatch.context() as patch:
        patch.setattr(gating, "judge", judge_and_roll_back)
        assert "as by a rollback" in shop.night(priced("$8.00")).message
    assert champion() == 1
    champions.promote(registry.connect(), registry.connect().get_model_version("nightly", str(before)))


def a_rollback_skips_refused_versions_and_is_not_undone_by_the_next_night(shop, capsys):
    before = champion()
    made = shop.night(priced("$8.05")).result()["model_version"]
    assert (main(["rollback", "nightly"]), champion()) == (0, before)
    assert f"rolled back as version {made}" in shop.night(priced("$8.05")).message
    assert (main(["rollback", "nightly"]), champion()) == (0, 1)
    assert main(["rollback", "nightly"]) == main(["rollback", "nightly", "--to", "99"]) == main(["rollback", "x"]) == 2
    assert "had no champion before version 1" in capsys.readouterr().err
    assert (main(["rollback", "nightly", "--to", str(made)]), champion()) == (0, made)


def a_large_change_is_retrained_and_so_are_other_dialogues(shop):
    renamed = [row.replace(",", ",New ", 1) for row in ROWS[:15]] + ROWS[15:]
    result = shop.night(renamed).result()
    assert (result["outcome"], result["model_version"]) == ("retrained", champion())
    shop.files["dialogues"].write_text("\n".join(DIALOGUES[:20]))
    result = shop.night(renamed).result()
    assert (result["outcome"], result["reason"]) == ("retrained", "these differ from the champion's: dialogues")


def a_run_waits_for_another_of_its_model_and_cleaning_does_not_begin(shop, capsys):
    with ThreadPoolExecutor() as threads:
        with only_run_for("nightly"):
            waiting = threads.submit(copy_context().run, shop.night, ROWS[:5])
            with pytest.raises(TimeoutError):
                waiting.result(timeout=4)
            assert main(["clean", "--older-than", "0"]) == 1
        assert waiting.result().name == "Refused"
    assert "A run is in progress" in capsys.readouterr().err


def nothing_that_was_stored_is_a_pickle(shop):
    results = [path for path in (ke_home() / "prefect" / "storage").rglob("*") if path.is_file()]
    assert {type(json.loads(path.read_text())) for path in results} - {type(None)} == {dict}
    assert not [path for path in results if '"pickle"' in path.read_text()]
    assert not [path for suffix in ("pkl", "bin", "pt") for path in ke_home().rglob(f"*.{suffix}")]


def cleaning_goes_by_age_and_the_champion_is_served_afterwards(shop, capsys):
    def clean(*options):
        capsys.readouterr()
        assert main(["clean", "--json", *options]) == 0
        return next(iter(json.loads(capsys.readouterr().out).values()))

    clean()  # Other tests kill runs, which leaves half-written folders.
    old, foreign = (ke_home() / "checkpoints" / name for name in ("0" * 32, "my-finetune"))
    for folder in (old, foreign):
        folder.mkdir(parents=True)
        os.utime(folder, (0, 0))
    assert (clean("--dry-run"), old.exists()) == (1, True)
    assert (clean(), old.exists(), foreign.exists()) == (1, False, True)
    assert clean("--older-than", "0") > 10
    assert not list((ke_home() / "cache").glob("*/*/"))

    serve = ["models", "serve", "--model-uri", "models:/nightly@champion", "--env-manager", "local"]
    with mlflow_process(port := free_port(), *serve, MLFLOW_TRACKING_URI=registry.store_uri()):

        def post(**body):
            return httpx.post(f"http://127.0.0.1:{port}/invocations", timeout=60, trust_env=False, **body)

        def reply(*texts):
            roles = ["user", "assistant"] * len(texts)
            response = post(json={"messages": [{"role": roles[n], "content": text} for n, text in enumerate(texts)]})
            return response.raise_for_status().json()["choices"][0]["message"]["content"]

        assert reply("How much is Night Ferry?")
        chatter = ["Tell me about tea.", "It is a drink."]
        assert reply(*chatter * 2000, "And the price?") == reply(*chatter * 100, "And the price?")
        assert reply("tea " * 50_000)
        question = {"role": "user", "content": "Hi"}
        for messages in [[], "Hi", None, [{"role": "user"}], [question | {"content": 3}], [question | {"role": "x"}]]:
            assert post(json={"messages": messages}).status_code == 400
        assert "must be the user's" in post(json={"messages": [question | {"role": "assistant"}]}).text
        half_a_character = '{"messages": [{"role": "user", "content": "\\ud83d"}]}'
        for text, status in {"{": 400, "[]": 400, "{}": 400, '{"prompt": "Hi"}': 400, half_a_character: 200}.items():
            assert post(content=text, headers={"content-type": "application/json"}).status_code == status


def test_the_nights_of_one_model(shop, capsys, monkeypatch):
    """Each step starts from what the one before left."""
    the_first_night_trains_and_the_next_does_nothing(shop)
    a_small_change_is_an_update_with_the_same_names_in_mlflow(shop)
    a_truncated_or_empty_kb_is_refused(shop)
    a_worse_model_is_registered_but_not_promoted(shop, capsys)
    a_broken_export_is_refused_before_any_training(shop)
    a_rollback_during_an_update_holds(shop, monkeypatch)
    a_rollback_skips_refused_versions_and_is_not_undone_by_the_next_night(shop, capsys)
    a_large_change_is_retrained_and_so_are_other_dialogues(shop)
    a_run_waits_for_another_of_its_model_and_cleaning_does_not_begin(shop, capsys)
    nothing_that_was_stored_is_a_pickle(shop)
    cleaning_goes_by_age_and_the_champion_is_served_afterwards(shop, capsys)
