"""The tutorial's commands, as they are written."""

import re

import psutil

from tasks.cache_key import SOURCE_ROOT
from tests.processes import environment, free_port, kill


def test_the_tutorial_runs_and_its_server_takes_up_the_update(shared_server, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (SOURCE_ROOT / "docs" / "tutorial.md").read_text(), re.S)
    script = "".join(blocks).replace("8000", str(free_port())).replace("sleep 3", "sleep 6")
    variables = environment(tmp_path / "home", **shared_server)
    with (tmp_path / "printed").open("w") as printed:
        shell = psutil.Popen(
            ["bash", "-ec", f"trap 'kill $! || true' EXIT\n{script}"], cwd=tmp_path, env=variables, stdout=printed
        )
        try:
            assert shell.wait(600) == 0
        finally:
            kill(shell)
    text = (tmp_path / "printed").read_text()
    for words in ("Trained bikes. Version 1 is the champion.", "Updated bikes: 1 row changed.", "your own questions"):
        assert words in text
    assert re.findall(r"Ridge Goat costs (\$\d+)", text) == ["$890", "$845"]
    assert "found 1: Dawn Arrow ($960)" in text
    assert len(set(re.findall(r'"system_fingerprint":"(\w+)"', text))) == 2
    replies = re.findall(r'"content":"(.*?)"', text)
    assert ["Pocket Heron" in reply for reply in replies] == [False, False, True, False]
    assert "nightly-bikes" in text
