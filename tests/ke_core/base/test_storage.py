import polars as pl
import pytest

from ke_core.base import storage
from ke_core.base.errors import InputError


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "out.txt"
    target.write_text("old")
    with pytest.raises(RuntimeError), storage.atomic(target) as draft:
        draft.write_text("half")
        raise RuntimeError
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "old"


def test_a_folder_is_replaced_whole_and_only_at_the_end(tmp_path):
    target = tmp_path / "out"
    for name in ("old", "new"):
        with storage.atomic(target) as draft:
            draft.mkdir()
            (draft / name).touch()
            assert not (target / name).exists()
    assert [path.name for path in target.iterdir()] == ["new"]


def test_parquet_is_stamped_and_a_newer_format_is_refused(tmp_path):
    path = tmp_path / "[a].parquet"
    storage.write_parquet(pl.DataFrame({"a": [1]}), path)
    assert storage.read_metadata(path)["ke_format_version"] == "3"
    assert storage.read_parquet(path)["a"].to_list() == [1]
    storage.write_parquet(pl.DataFrame({"a": [1]}), path, ke_format_version="4")
    with pytest.raises(InputError, match="format version 4 is newer"):
        storage.read_parquet(path)
