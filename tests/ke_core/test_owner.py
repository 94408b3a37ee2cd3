"""Conversations and fixes, as the owner's folder keeps them. The customers' words are model-written."""

import csv
import io
import random
import sqlite3
import time
from contextlib import closing

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ke_core.base.dialogue import user
from ke_core.base.errors import InputError
from ke_core.models.imprint.explaining import Explained
from ke_core.owner import conversations, findings, fixes
from ke_core.owner.conversations import Recorder, masked
from ke_core.web.review.app import Review
from tests.helpers import turns
from tests.processes import wait_for
from tests.serving import client_of, served

pytestmark = pytest.mark.usefixtures("own_home")
DECLINED = Explained("Sorry.", "declined")


def record(*questions):
    with Recorder("shop") as recorder:
        for number, question in enumerate(questions):
            recorder.add_turn(str(number), [user(question)], DECLINED, "v")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("I'm ada.k+tea@mail.example.", "I'm [e-mail]."),
        ("call +44 (0)1632 960 001 now", "call [number] now"),
        ("4111-1111-1111-1111, or 555.010.0199", "[number], or [number]"),
        ("between $1,200,000 and 300 g, by 2026-12-24", "between $1,200,000 and 300 g, by 2026-12-24"),
    ],
)
def test_what_reaches_a_person_is_masked(text, kept):
    assert masked(text) == kept


@given(st.lists(st.text("0123456789", min_size=3, max_size=4), min_size=3, max_size=4), st.sampled_from(["", " ", "-"]))
def test_no_part_of_a_long_number_is_stored_in_any_turn(groups, gap):
    assert masked(f"mine is {gap.join(groups)} ok") == "mine is [number] ok"


def test_only_the_owner_reads_them_and_they_go_after_30_days(monkeypatch):
    with Recorder("shop") as recorder:
        recorder.add_turn("1", turns("I'm ada@mail.example", "Hello.", "any sencha?"), DECLINED, "v")
    file = conversations.file_of("shop")
    assert [path.stat().st_mode & 0o777 for path in (file, file.parent)] == [0o600, 0o700]
    assert (b"sencha" in file.read_bytes(), b"ada@" in file.read_bytes()) == (True, False)
    later = time.time() + 31 * conversations.DAY
    monkeypatch.setattr(conversations.time, "time", lambda: later)
    record()
    assert b"sencha" not in file.read_bytes()


@pytest.mark.slow
def test_a_locked_database_or_one_that_cannot_be_written_fails_no_reply(first_version, notices):
    record()
    with served(lambda: first_version, keeps_history=True) as (address, _):

        def ask():
            return (
                client_of(address)
                .responses.create(model="shop", input="What is the price of Amber Lantern?")
                .output_text
            )

        with closing(sqlite3.connect(conversations.file_of("shop"))) as holder:
            holder.execute("BEGIN EXCLUSIVE")
            assert "$7.50" in ask()
        conversations.file_of("shop").unlink()
        conversations.file_of("shop").mkdir()
        assert "$7.50" in ask()
        wait_for(lambda: "are not being kept" in notices.text, 30)
        left = httpx.post(f"{address}/message", json={"contact": "a@b.example", "text": "Hi"}, trust_env=False)
        assert left.json()["error"]["code"] == "not_kept"


def test_misses_are_grouped_by_meaning_with_the_commonest_first():
    record(
        "do you gift wrap?",
        "Do you sell teapots",
        "is gift wrapping possible",
        "gift wrap please",
        "do you sell a teapot?",
        "Do you sell samovars",
    )
    with conversations.opened("shop") as database:
        groups = findings.findings(database)["groups"]
    assert [(group["count"], "gift" in group["turns"][0]["question"]) for group in groups] == [
        (3, True),
        (2, False),
        (1, False),
    ]


def test_a_download_holds_no_formula():
    record("=1+1", " @SUM(A1)", 'a, "b"\nc')
    with conversations.opened("shop") as database:
        rows = list(csv.DictReader(io.StringIO(findings.as_csv(database).lstrip("\ufeff"))))
    assert [row["question"] for row in rows] == ["'=1+1", "' @SUM(A1)", 'a, "b"\nc']


@pytest.mark.slow
def test_all_that_the_page_shows_of_100000_turns_is_found_in_two_seconds(shop_model):
    chance, words = random.Random(0), "tea pot gift wrap milk cheap loose bag tin decaf kettle cup when where".split()
    outcomes = ["answered"] * 3 + ["declined", "unknown name"]
    rows = [
        (
            str(number),
            time.time() - chance.uniform(0, 29) * conversations.DAY,
            " ".join(chance.choices(words, k=6)),
            chance.choice(outcomes),
        )
        for number in range(100_000)
    ]
    with conversations.opened("shop") as database:
        database.executemany(
            f"INSERT INTO turns VALUES (?, ?, 'v', ?, '{'before ' * 30}', '{'reply ' * 20}', '', ?, '', NULL)", rows
        )
    started = time.thread_time()  # Other tests share the cores.
    state = Review("shop", lambda: shop_model, None).state()
    assert time.thread_time() - started < 2
    assert sum(day["asked"] for day in state["days"]) == 100_000


def test_fixes_are_read_as_text_and_a_faulty_one_is_named():
    fixes.write_fixes(
        "shop", own := [fixes.Fix(words="no", means="1.10"), fixes.Fix(question="Why: not?", answer="- So.")]
    )
    assert fixes.read_fixes("shop") == own
    fixes.file_of("shop").write_text("- words: no\n  means: yes\n- words: tisane\n")
    with pytest.raises(InputError, match="entry 2: give words and what they mean"):
        fixes.read_fixes("shop")
