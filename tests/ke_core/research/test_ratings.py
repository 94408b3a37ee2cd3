"""The sheets and their way back. Every rating here is made by a rule."""

import json
import zipfile

import numpy as np
import polars as pl
import pytest

from flows.cli.main import main
from ke_core.corpora.source import locate, spec_of
from ke_core.metrics.predictions import write_predictions
from ke_core.research.ratings import agreement, paired_p
from ke_core.research.sheets import blinded

FORMULAS = ["=1+1", "{=2+2}", "@sum(a1)", "-3+4", "http://localhost/x"]


@pytest.fixture
def folder(smd_folder, tmp_path, capsys):
    source = locate("smd", data=smd_folder)
    dialogues = source.read(source.recipe("tiny", {}).kb).splits["test"]
    odd = iter(FORMULAS * 9)
    write_predictions([[next(odd) for _ in one.replies()] for one in dialogues], tmp_path / "odd.jsonl")
    write_predictions([["Try Kiln_St , it is near ."] * len(one.replies()) for one in dialogues], tmp_path / "b.jsonl")
    systems = [f"odd={tmp_path / 'odd.jsonl'}", f"fluent={tmp_path / 'b.jsonl'}"]
    arguments = ["sheets", "smd", *systems, "--data", str(smd_folder), "--out", str(tmp_path / "rated")]
    assert (main(arguments), main(arguments)) == (0, 2)  # The second would overwrite ratings.
    capsys.readouterr()
    return tmp_path / "rated"


def sheet(folder, name):
    return pl.read_excel(folder / "sheets" / f"{name}.xlsx", drop_empty_cols=False)


def by_system(folder, name, **columns):
    systems = pl.read_parquet(folder / "key.parquet").select(pl.col("item").cast(pl.String), "system")
    filled = {column: pl.col("system").replace_strict(values, default=None) for column, values in columns.items()}
    return sheet(folder, name).join(systems, "item").with_columns(**filled).drop("system")


def test_sheets_are_blind_shuffled_and_hold_only_text(folder):
    first, second = sheet(folder, "humanness-1"), sheet(folder, "humanness-2")
    assert first.columns == ["item", "dialogue", "reply", "humanness"]
    assert not first.equals(second)
    assert first.sort("item").equals(second.sort("item"))
    assert {*FORMULAS[:3], "try kiln st, it is near"} <= set(first["reply"])
    for path in (folder / "sheets").iterdir():
        with zipfile.ZipFile(path) as workbook:
            text = b"".join(map(workbook.read, workbook.namelist()))
        assert [mark for mark in (b"<f>", b"<f ", b"<hyperlink", b"fluent") if mark in text] == []
    tabs = pl.read_excel(folder / "sheets" / "correctness-1.xlsx", sheet_id=0, raise_if_empty=False)
    assert set(tabs["correctness"]["kb"].drop_nulls()) == {
        name for table in ("navigate", "schedule", "weather") for name in tabs[table]["kb"]
    }


@pytest.mark.parametrize("name", ["camrest", "multiwoz", "smd"])
def test_the_scored_form_gives_no_reply_away(name, ke_data):
    source = locate(name, data=ke_data / name)
    corpus = source.read(source.recipe("cpu", {}).kb)
    convert = spec_of(name).to_scored_form(corpus)
    replies = [reply for dialogue in corpus.splits["dev"] for reply in dialogue.replies()]
    assert sum(blinded(reply, convert) != blinded(convert(reply), convert) for reply in replies) < len(replies) / 100


def test_filled_sheets_give_means_however_they_are_saved(folder, capsys):
    assert main(["ratings", str(folder)]) == 2
    to = folder / "sheets"
    by_system(folder, "humanness-1", humanness={"odd": 1, "fluent": 3, "human": 4}).write_excel(to / "humanness-1.xlsx")
    second = by_system(folder, "humanness-2", humanness={"odd": 2.0, "fluent": 3.0})
    second.write_csv(to / "Copy of Humanness-2.csv", separator=";", decimal_comma=True, include_bom=True)
    counts = {"entities": {"odd": 0, "fluent": 4, "human": 2}, "correct_entities": {"odd": 0, "fluent": 1, "human": 2}}
    by_system(folder, "correctness-1", **counts).write_excel(to / "correctness-1.xlsx")
    assert main(["ratings", str(folder), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    expected = {"humanness.odd": 1.5, "humanness.fluent": 3, "humanness.human": 4, "humanness_raters": 2}
    assert result.items() >= (expected | {"correctness.fluent": 25, "correctness.human": 100}).items()
    assert "correctness.odd" not in result


def test_copies_and_strays_are_pointed_out(folder, capsys):
    for name in ("humanness-1.csv", "humanness-1 (1).csv", "mine.csv"):
        sheet(folder, "humanness-1").with_columns(humanness=3).write_csv(folder / "sheets" / name)
    assert main(["ratings", str(folder)]) == 0
    notices = capsys.readouterr().err
    assert ("mine.csv is not read" in notices, notices.count("If it is a copy")) == (True, 1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.with_columns(humanness=5), "line 2: humanness is '5'"),
        (lambda rows: rows.with_columns(humanness=2.5), "whole number from 1 to 4"),
        (lambda rows: pl.concat([rows, rows]), "rated twice"),
        (lambda rows: rows.with_columns(reply=pl.lit("something else")), "another export"),
        (lambda rows: rows.drop("item"), "expected the columns"),
    ],
)
def test_a_spoilt_sheet_is_named(folder, spoil, message, capsys):
    spoil(sheet(folder, "humanness-1").with_columns(humanness=3)).write_csv(folder / "sheets" / "humanness-1.csv")
    assert main(["ratings", str(folder)]) == 2
    assert message in capsys.readouterr().err


def test_alpha_follows_its_definition_by_pairs():
    # Within items the squared differences sum to 2 + 0 + 2. The six ratings make 30 ordered pairs.
    rated = pl.DataFrame({"item": [1, 1, 2, 2, 3, 3, 4], "part": [1, 2, 3, 3, 3, 4, 1]})
    ratings = np.array([1, 2, 3, 3, 3, 4])
    expected = ((ratings[:, None] - ratings) ** 2).sum() / 30
    assert agreement(rated) == {"humanness_alpha": round(1 - (4 / 6) / expected, 3), "humanness_deviation": 0.471}


def test_the_p_value_is_the_sign_tests_where_every_turn_differs_alike():
    better, worse = np.tile([4, 1], (5, 1)), np.tile([3, 1], (5, 1))
    assert paired_p(better, worse) == pytest.approx(2 / 2**5, abs=0.01)
    assert paired_p(better, better) == 1
