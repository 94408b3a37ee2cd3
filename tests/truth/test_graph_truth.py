from flows.cli.main import main
from ke_core.corpora.source import EXAMPLES
from tests.truth.graph_checker import check

DEMO = EXAMPLES["graph-demo"]


def test_the_demos_dialogues_are_true_of_its_graph_and_of_no_other(tmp_path):
    files = [
        f"--kb={DEMO / 'kb.csv'}",
        f"--dialogues={DEMO / 'dialogues.jsonl'}",
        f"--templates={DEMO / 'templates.jsonl'}",
    ]
    assert main(["generate", *files, "--graph", "--out", str(tmp_path), "--set", "generate.dialogues=500"]) == 0
    assert check(DEMO / "kb.csv", tmp_path) == (500, [])
    (tmp_path / "other.csv").write_text((DEMO / "kb.csv").read_text().replace("Oslo", "Bergen"))
    assert "no edge Team Puffin, based_in, Oslo" in check(tmp_path / "other.csv", tmp_path)[1]


def test_opendialkgs_dialogues_are_true_of_its_graph(ke_data, tmp_path):
    assert main(["generate", "opendialkg", "--out", str(tmp_path), "--set", "generate.dialogues=2000"]) == 0
    assert check(ke_data / "opendialkg" / "opendialkg_triples.txt", tmp_path) == (2000, [])
