from tasks.cache_key import cache_key, source_files


def names(*modules):
    return {f"{path.parent.name}/{path.stem}" for path in source_files(modules)}


def test_a_steps_code_is_its_modules_and_their_imports():
    assert {"lm/train", "lm/network", "lm/packing", "lm/encoding"} <= names("ke_core.lm.train")
    assert not {"lm/decoding", "templates/relex"} & names("ke_core.lm.train", "ke_core.lm.launch")
    assert "corpora/camrest_split" in names("ke_core.corpora.source")
    assert "templates/slots" in names("ke_core.relex.relex")
    assert not {"templates/claims", "ke_core/recipes"} & names("ke_core.relex.relex")


def test_files_count_by_content_and_format_and_not_by_place(tmp_path):
    for name, content in {"a.csv": "x", "b.csv": "x", "c.csv": "y", "a.json": "x"}.items():
        (tmp_path / name).write_text(content)
    same, moved, edited, other_format = (cache_key(tmp_path / name) for name in ("a.csv", "b.csv", "c.csv", "a.json"))
    assert same == moved
    assert len({same, edited, other_format}) == 3
