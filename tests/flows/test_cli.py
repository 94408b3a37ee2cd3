import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from flows.cli.main import main
from ke_core.base.storage import fingerprint, read_parquet

OWN = "run --kb kb.csv --dialogues dialogues.jsonl"
GREETING = '{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}\n'


@pytest.mark.parametrize(
    ("command", "files", "message"),
    [
        ("run --kb absent.csv", {}, "absent.csv: no such file"),
        (OWN, {"dialogues.jsonl": GREETING + "{oops\n"}, "dialogues.jsonl, line 2, column 2: not valid JSON"),
        (OWN, {"dialogues.jsonl": GREETING.replace('"user"', '"guest"')}, 'line 1: message 1 needs a "role"'),
        (OWN, {"dialogues.jsonl": GREETING.replace("Hi", r"\ud83d")}, "is half of a character"),
        (OWN, {"dialogues.jsonl": '{"turns": []}'}, 'line 1: expected {"messages"'),
        (OWN, {"dialogues.jsonl": "\n"}, "dialogues.jsonl: holds no dialogues"),
        (OWN, {"kb.csv": "name,price\n"}, "kb.csv: the KB is empty"),
        (OWN, {"dialogues.jsonl": GREETING}, "dialogues.jsonl: no dialogue mentions anything in kb.csv"),
        (OWN + " --templates absent.jsonl", {}, "absent.jsonl: no such file"),
        (OWN + " --templates mine.jsonl", {"mine.jsonl": GREETING}, 'mine.jsonl, line 1: expected a "query"'),
        (OWN + " --set colour=red", {}, "Unknown setting 'colour'"),
        (OWN + " --set kb.name_column=title", {}, "kb.csv: no column 'title'"),
        (OWN + " --recipe fast", {}, "Unknown recipe 'fast'"),
        (OWN + " --name a@b", {}, "'a@b' cannot name a model"),
        ("run", {}, "Name either a corpus"),
        ("run demo --kb kb.csv", {}, "Name either a corpus"),
        ("run kb.csv", {}, "Unknown corpus 'kb.csv'"),
        ("run camrest --data .", {}, "camrest is incomplete"),
        ("generate demo --recipe tiny --out kb.csv", {}, "kb.csv: cannot write there"),
        ("score demo dialogues.jsonl", {}, "no references"),
        ("chat ./", {}, "not a KE Flows model"),
        ("audit ./", {"ke_manifest.json": '{"format_version": 99}'}, "format version 99 is newer"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(demo_files, monkeypatch, capsys, command, files, message):
    monkeypatch.chdir(demo_files)
    monkeypatch.setenv("KE_HOME", str(demo_files / "home"))
    for name, content in files.items():
        Path(name).write_text(content)
    before = fingerprint(demo_files)
    assert main(command.split()) == 2
    output = capsys.readouterr()
    assert message in output.err
    assert (output.out, output.err.count("ke: ")) == ("", 1)
    assert fingerprint(demo_files) == before


def test_generate_writes_the_two_files_and_accounts_for_them(tmp_path, capsys):
    assert main(["generate", "demo", "--out", str(tmp_path), "--json", "--set", "method=ke"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["facts"], result["facts_taught"], result["dialogues_used"]) == (200, 200, 32)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dialogues.parquet", "templates.parquet"]
    templates, dialogues = (read_parquet(tmp_path / f"{name}.parquet") for name in ("templates", "dialogues"))
    assert {"template_id", "messages", "query", "source_id"} <= set(templates.columns)
    assert set(dialogues["template_id"]) <= set(templates["template_id"])
    assert set(dialogues["template_id"]) >= set(templates.filter(templates["kind"] != "variant")["template_id"])
    assert len(dialogues) == result["ke_dialogues"]


def test_for_imprinting_generate_writes_a_sample_of_the_replies(tmp_path, capsys):
    assert main(["generate", "demo", "--out", str(tmp_path), "--json"]) == 0
    result, sample = json.loads(capsys.readouterr().out), read_parquet(tmp_path / "dialogues.parquet")
    assert (result["facts"], result["facts_taught"], result["dialogues_used"]) == (285, 285, 32)
    assert len(sample) == result["ke_dialogues"] < 2 * result["facts"]
    assert "Night Ferry costs $9.80." in [messages[-1]["content"] for messages in sample["messages"]]


def test_generate_lists_the_facts_that_nothing_teaches(tmp_path, capsys):
    (tmp_path / "kb.csv").write_text("name,price,colour\nMug,$3,red\nJug,$4,\nCup,$2,blue\n")
    (tmp_path / "talk.jsonl").write_text(GREETING.replace("Hello", "Mug costs $3."))
    source = f"--kb {tmp_path}/kb.csv --dialogues {tmp_path}/talk.jsonl --out {tmp_path}/out --json"
    settings = "--set generate.drills_per_fact=0 --set generate.searches_per_fact=0"
    assert main(f"generate {source} {settings}".split()) == 0
    output = capsys.readouterr()
    assert [json.loads(output.out)[key] for key in ("facts", "facts_taught")] == [5, 3]
    assert "colour of 2 rows, such as 'Mug', 'Cup'" in output.err


def test_the_same_seed_gives_the_same_parquet_in_any_process(tmp_path):
    def generate(seed, variation):
        out = tmp_path / f"{seed}-{variation}"
        command = [Path(sys.executable).with_name("ke"), "generate", "demo", "--out", out, "--set", f"seed={seed}"]
        command += ["--set", "method=ke"]
        subprocess.run(
            command, check=True, env=os.environ | {"PYTHONHASHSEED": variation, "POLARS_MAX_THREADS": variation}
        )
        return fingerprint(out)

    assert generate(1, "1") == generate(1, "4") != generate(2, "1")


def test_a_result_is_printed_to_a_pipe_that_lacks_its_letters(tmp_path, monkeypatch):
    (tmp_path / "kb.csv").write_text("name,価格\nMug,$3\nJug,$4\n", encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(f"generate --kb {tmp_path}/kb.csv --recipe tiny --out {tmp_path}/out".split()) == 0
    assert rb"\u4fa1\u683c" in pipe.buffer.getvalue()


def test_generate_shows_a_dialogue_of_each_of_the_first_examples(tmp_path, capsys):
    assert main(["generate", "demo", "--out", str(tmp_path), "--json"]) == 0
    shown = [line for line in capsys.readouterr().err.splitlines() if line.startswith("sample: ")]
    assert len(set(shown)) == 10


@pytest.mark.parametrize("theirs", ["dialogues.parquet", "templates.parquet", "ke_manifest.json"])
def test_out_replaces_only_what_generate_wrote(tmp_path, theirs):
    (tmp_path / theirs).write_text("mine")
    assert main(["generate", "demo", "--recipe", "tiny", "--out", str(tmp_path)]) == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(theirs, "mine")]


def test_out_is_not_the_folder_of_the_kb(tmp_path):
    (tmp_path / "teas.csv").write_text("name,price\nAssam,3\nSencha,4")
    assert main(["generate", "--kb", str(tmp_path), "--out", str(tmp_path)]) == 2
