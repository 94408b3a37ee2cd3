import pytest

from ke_core.base.user_files import read_text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("plain tea,4\nRecall falls by −2.5 points here.\n", "utf-8"),
        ("plain tea,4\nRecall falls by −2.5 points here.\n", "utf-16"),
        ("plain tea,4\nThe café is 1–2 km away.\n", "cp1252"),
    ],
)
def test_a_few_symbols_among_english_are_read_as_written(text, encoding, tmp_path):
    (tmp_path / "kb.csv").write_text(text, encoding=encoding)
    assert read_text(tmp_path / "kb.csv") == text
