from tests.benchmarks.__main__ import measure_apart

CHATTY_PART = """
import os, subprocess, sys

def measure():
    subprocess.run([sys.executable, "-c", "print({'train_runtime': 1})"], check=True)
    return {"allocator": os.environ["SOME_ALLOCATOR"]}
"""


def test_what_a_baseline_prints_stays_out_of_the_figures(tmp_path, monkeypatch, capfd):
    (tmp_path / "chatty.py").write_text(CHATTY_PART)
    monkeypatch.chdir(tmp_path)

    assert measure_apart("chatty", {"SOME_ALLOCATOR": "on"}) == {"allocator": "on"}
    assert capfd.readouterr() == ("", "{'train_runtime': 1}\n")
