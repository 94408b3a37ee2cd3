"""`ke serve --watch`, as a process on real Prefect and MLflow."""

import sqlite3
import subprocess
from contextlib import closing

import psutil
import pytest

from deployments.services import answers
from flows.cli import watching
from ke_core.base.places import place_of
from ke_core.corpora.source import EXAMPLES
from tests.processes import BIN, environment, family, free_port, kill, running, wait_for
from tests.serving import client_of

KB = (EXAMPLES["demo"] / "kb.csv").read_text()
BRIEF = ["--set", "evaluate.max_audit_facts=5", "--set", "evaluate.questions_per_kind=1"]


def test_a_saved_price_is_served_and_half_a_file_is_refused(ke_here, own_home, shared_server, tmp_path):
    (kb := tmp_path / "teas.csv").write_text(KB)
    assert ke_here(own_home, "run", "--kb", kb, *BRIEF).returncode == 0
    assert "registered name" in ke_here(own_home, "serve", "models:/teas/1", "--watch", kb).stderr
    address, log = f"http://127.0.0.1:{(port := free_port())}", tmp_path / "log"
    command = [BIN / "ke", "serve", "teas", "--watch", kb, "--port", str(port)]
    with log.open("w") as written:
        server = psutil.Popen(
            command, env=environment(own_home, **shared_server), stdout=subprocess.DEVNULL, stderr=written
        )

    def price():
        return client_of(address).responses.create(model="teas", input="How much is Night Ferry?").output_text

    try:
        wait_for(answers(f"{address}/health"))
        kb.write_text(KB.replace("$9.80", "$9.95"))
        wait_for(lambda: "$9.95" in price(), 120)
        kb.write_text(KB[:300].rpartition("\n")[0])
        wait_for(lambda: "goes on answering. The KB looks truncated" in log.read_text(), 60)
        assert "$9.95" in price()
        assert ke_here(own_home, "rollback", "teas").returncode == 0
        wait_for(lambda: "$9.80" in price(), 60)
        started = family(server)
        assert running(started, "watching")
        server.kill()
        wait_for(lambda: not running(started), 30)
    finally:
        kill(server)


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_write_to_a_sqlite_file_is_seen(tmp_path, journal, monkeypatch):
    monkeypatch.setattr("tasks.runtime.whole_files.QUIET_SECONDS", 0)
    with closing(sqlite3.connect(file := tmp_path / "shop.db", isolation_level=None)) as database:
        database.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE teas (name)")
        next(changes := watching.changes(place_of(file)))
        looks = []

        def write_at_the_third_look(seconds):
            looks.append(seconds)
            if looks.count(watching.FILE_SECONDS) == 3 and seconds:
                database.execute("INSERT INTO teas VALUES (zeroblob(9000))")

        monkeypatch.setattr("time.sleep", write_at_the_third_look)
        next(changes)
        assert looks.count(watching.FILE_SECONDS) == 3
