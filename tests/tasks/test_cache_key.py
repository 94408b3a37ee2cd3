import shutil

import pytest

from ke_core.corpora import camrest
from ke_core.models import model_folder
from ke_core.models.finetuned import steps
from ke_core.pipeline import audit, generate
from tasks import cache_key as keys
from tasks.cache_key import cache_key, code_behind


def test_a_steps_code_is_its_module_with_all_that_it_imports_or_launches():
    training = code_behind(steps.train.__module__)
    assert {"ke_core.lm.train", "ke_core.lm.packing", "ke_core.lm", "torch", "transformers"} <= training.keys()
    assert not {"ke_core.lm.decoding", "ke_core.relex.relex", "json"} & training.keys()
    for step in (audit.audit, generate.relex, model_folder.assemble):
        assert not [name for name in code_behind(step.__module__) if "recommender" in name or "corpora" in name]


@pytest.mark.parametrize(
    ("file", "old", "new", "step", "is_redone"),
    [
        ("pipeline/audit.py", '"stale.parquet"', '"other.parquet"', audit.audit, True),
        ("audit/__init__.py", '"""\n', '"""\nfrom .gate import COMPARED\n', audit.audit, True),
        ("base/settings.py", 'self.method in ("ke", "imprint")', "True", audit.audit, True),
        ("base/settings.py", "default=52", "default=53", audit.audit, False),
        ("delex/graph/pronouns.py", "they", "ze", audit.audit, False),
        ("corpora/camrest_split.json", "[", "[ ", camrest.read, True),
    ],
)
def test_an_edit_changes_the_keys_of_the_steps_that_it_can_change(
    tmp_path, monkeypatch, file, old, new, step, is_redone
):
    before = cache_key(step)
    path = shutil.copytree(keys.SOURCE_ROOT / "ke_core", tmp_path / "ke_core") / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    monkeypatch.setattr(keys, "SOURCE_ROOT", tmp_path)
    assert (cache_key(step) != before) == is_redone


def test_a_librarys_version_is_in_the_key(monkeypatch):
    before = cache_key(steps.train)
    monkeypatch.setattr(keys, "_version_of", lambda library: "99")
    assert cache_key(steps.train) != before


def test_files_count_by_content_and_format_and_not_by_place(tmp_path):
    for name, content in {"a.csv": "x", "b.csv": "x", "c.csv": "y", "a.json": "x"}.items():
        (tmp_path / name).write_text(content)
    same, moved, edited, other_format = (cache_key(tmp_path / name) for name in ("a.csv", "b.csv", "c.csv", "a.json"))
    assert same == moved
    assert len({same, edited, other_format}) == 3
