"""An owner mends a miss, in a real browser, with `ke review` as a process on real Prefect and MLflow."""

import os
import shutil
import subprocess
import time

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from ke_core.corpora.source import EXAMPLES
from ke_core.owner import fixes
from tasks.tracking.models import locate_model
from tests.ke_core.web.test_chat_page import say, serious_faults
from tests.processes import BIN, environment, free_port, kill, wait_for
from tests.serving import client_of, served

BRIEF = ["--set", "evaluate.max_audit_facts=5", "--set", "evaluate.questions_per_kind=1"]
ASKED, ANSWER = "Do you do <i>gift</i> wrapping?", "Yes, any tea can be wrapped for $2."


@pytest.fixture
def link(ke_here, own_home, shared_server, tmp_path):
    shop = shutil.copytree(EXAMPLES["demo"] / "shop", tmp_path / "teas")
    assert ke_here(own_home, "run", "--kb", shop, *BRIEF).returncode == 0
    command = [BIN / "ke", "review", "teas", "--port", str(free_port())]
    process = psutil.Popen(command, env=environment(own_home, **shared_server), stdout=subprocess.PIPE, text=True)
    yield process.stdout.readline().split()[-1]
    kill(process)


def test_a_miss_is_found_fixed_published_and_stays_fixed(link, page, ke_here, own_home, tmp_path):
    with served(lambda: locate_model("teas"), "teas", keeps_history=True) as (address, _):

        def ask(text):
            return client_of(address).responses.create(model="teas", input=text).output_text

        page.goto(address)
        assert say(page, ASKED).startswith("Sorry")
        assert "found 9" not in ask("Show me the snoozy teas")

        home = link.partition("?")[0]
        assert httpx.get(f"{home}state", trust_env=False).status_code == 401
        wait_for(
            lambda: (
                page.goto(link) and page.wait_for_load_state("networkidle") is None and page.get_by_text(ASKED).count()
            )
        )
        page.locator("#groups details", has_text=ASKED).evaluate("own => own.open = true")
        page.locator(".miss", has_text=ASKED).get_by_role("button", name="Fix this").click()
        page.get_by_label("What to do").select_option("answer")
        page.get_by_label("or your own").fill(ANSWER)
        page.get_by_role("button", name="Add the fix").click()
        page.get_by_label("What to do").select_option("words")
        page.get_by_label("The question", exact=True).fill("")
        page.get_by_label("These words").fill("snoozy")
        page.get_by_label("mean", exact=True).fill("herbal")
        page.get_by_role("button", name="Add the fix").click()
        page.get_by_role("button", name="Try", exact=True).click()
        expect(page.locator("#tried")).to_contain_text(ANSWER)
        assert (ask(ASKED).startswith("Sorry"), fixes.read_fixes("teas"), serious_faults(page)) == (True, [], [])
        if folder := os.environ.get("KE_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/review.png")

        cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
        foreign = httpx.post(
            f"{home}publish", json={"fixes": []}, cookies=cookies, headers={"Origin": address}, trust_env=False
        )
        assert foreign.status_code == 401
        started = time.monotonic()
        page.get_by_role("button", name="Publish").click()
        expect(page.locator("#status")).to_contain_text("Version 2 is the champion")
        wait_for(lambda: ask(ASKED) == ANSWER, 60)
        assert time.monotonic() - started < 60

        table = tmp_path / "teas" / "kb.csv"
        table.write_text(table.read_text().replace("$9.80", "$9.95"))
        assert ke_here(own_home, "update", "teas", "--kb", table.parent).returncode == 0
        wait_for(lambda: "$9.95" in ask("How much is Night Ferry?"), 60)
        assert (ask(ASKED), "found 9" in ask("Show me the snoozy teas")) == (ANSWER, True)

    assert ke_here(own_home, "rollback", "teas", "--to", "1").returncode == 0
    assert [fix.withdrawn for fix in fixes.read_fixes("teas")] == [True, True]
