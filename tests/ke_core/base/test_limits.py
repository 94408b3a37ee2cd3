import json
import os

import polars as pl
import pytest

from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import LIMITS
from ke_core.corpora.dialogue_files import read_dialogues
from tests.helpers import read_table

TABLE = pl.DataFrame({"name": ["Mug", "Jug", "Cup"], "price": ["1", "2", "3"], "note": ["a", "b", "twelve chars"]})
WRITERS = {
    "csv": "write_csv",
    "json": "write_json",
    "jsonl": "write_ndjson",
    "parquet": "write_parquet",
    "xlsx": "write_excel",
}


@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize(("units", "size"), [(["rows", "lines"], 3), (["columns"], 3), (["characters"], 12)])
def test_a_table_is_read_at_a_limit_and_refused_past_it(tmp_path, monkeypatch, ending, units, size):
    path = tmp_path / f"kb.{ending}"
    getattr(TABLE, WRITERS[ending])(path)
    for unit in units:
        monkeypatch.setitem(LIMITS, unit, size)
    assert read_table(path, KBSettings()).frame.equals(TABLE)
    for unit in units:
        monkeypatch.setitem(LIMITS, unit, size - 1)
    with pytest.raises(InputError, match=f"limit of {size - 1} ({'|'.join(units)})"):
        read_table(path, KBSettings())


def test_a_huge_file_is_refused_unread(tmp_path):
    (path := tmp_path / "kb.csv").touch()
    os.truncate(path, 10**11)
    with pytest.raises(InputError, match="limit of 250,000,000 bytes"):
        read_table(path, KBSettings())


@pytest.mark.parametrize(
    ("texts", "message"), [(["Hi"] * 501, "line 1: more than the limit of 500"), (["x" * 20_001], "message 1: more")]
)
def test_an_overlong_dialogue_is_refused(tmp_path, texts, message):
    (path := tmp_path / "talk.jsonl").write_text(
        json.dumps({"messages": [{"role": "assistant", "content": text} for text in texts]})
    )
    with pytest.raises(InputError, match=message):
        read_dialogues(path)
