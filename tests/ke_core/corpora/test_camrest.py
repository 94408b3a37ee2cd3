import json
import shutil

import pytest

from flows.cli.main import main
from ke_core.base.settings import KBSettings
from ke_core.base.storage import fingerprint
from ke_core.corpora.camrest import FILES, to_scored_form
from ke_core.corpora.source import locate
from tests.helpers import corpus_of, table


def test_ordinary_text_becomes_the_preprocessed_form():
    kb = table("name|postcode|phone", "Olive Yard|C.B 9, 9 Z.Z|01 234", "Forno|C.B 8, 8 Y.Y|05 678")
    reply = "Olive Yard isn't far: CB99ZZ, 01234."
    assert to_scored_form(corpus_of(kb))(reply) == "olive_yard is n't far: cb99zz, 01_234."


@pytest.mark.parametrize(("system", "bleu", "entity_f1"), [("t5", 18.73, 56.31), ("opennmt", 14.42, 42.63)])
def test_known_scores_are_reproduced(ke_data, capsys, system, bleu, entity_f1):
    assert main(["score", "camrest", str(ke_data / "scoring" / f"camrest-{system}.jsonl"), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["bleu"], result["entity_f1"], result["scored_replies"]) == (bleu, entity_f1, 562)


def test_the_split_and_the_checksums_are_those_of_the_published_files(camrest, ke_data):
    published = json.loads((ke_data / "camrest" / "split.json").read_text())
    assert {split: [int(one.id) for one in dialogues] for split, dialogues in camrest.splits.items()} == published
    assert [fingerprint(ke_data / "camrest" / file.name) for file in FILES] == [file.sha256 for file in FILES]
    assert len(camrest.kb.facts) == 110 * 6 - 4


def test_the_publishers_banner_is_tolerated(camrest, ke_data, tmp_path):
    folder = shutil.copytree(ke_data / "camrest", tmp_path / "camrest", copy_function=shutil.copyfile)
    path = folder / "CamRest676.json"
    path.write_text("#####\n# Copyright #\n#####\n" + path.read_text())
    assert locate("camrest", data=folder).read(KBSettings()).splits == camrest.splits
