"""One odd cell does not change what a column is."""

import csv
import random

import polars as pl
import pytest
from sqlglot import exp

from ke_core.audit import gate
from ke_core.base.errors import InputError
from ke_core.base.settings import GateSettings, KBSettings
from ke_core.kb.amounts import read_amounts
from ke_core.kb.diff import diff
from ke_core.kb.ordering import MIDNIGHT, numbers_of
from ke_core.kb.read import read_kb, read_next
from tests.helpers import table

PRICES, WEIGHTS = ["$4.00", "$8.50", "$16.00"], ["3 kg", "12 kg", "1 kg"]


def column(*cells, header="x"):
    return table(f"name|{header}", *(f"Row {letter}|{cell}" for letter, cell in zip("abcdefgh", cells, strict=False)))


def numbers(kb):
    found = dict(numbers_of(kb, "x").select("text", "number").rows())
    return [found.get(cell) for cell in kb.frame["x"]]


@pytest.mark.parametrize(
    ("others", "cell", "number"),
    [
        *((PRICES, cell, 9.8) for cell in ["9.80", "from $9.80", "$9.80*", "$9,80", "$9.80 each"]),
        *((PRICES, cell, None) for cell in ["$12 (half) / $21 (whole)", "$9-12", "€9.80", "on request", "$9/kg"]),
        (PRICES, "-$9.80", -9.8),
        (PRICES, "50¢", 0.5),
        (PRICES, "$1.2k", 1200),
        (WEIGHTS, "800 g", 0.8),
        (WEIGHTS, "2 miles", None),
        (["2", "6", "8"], "2-4", None),
        (["2020-03-01", "2021-01-01", "2022-05-06"], "4 May 2023", 2023),
        (["2020-03-01", "2021-01-01", "2022-05-06"], "soon", None),
        (["09:30", "10:00", "11:15"], "3 pm", MIDNIGHT + 15 * 3600),
    ],
)
def test_the_kind_stays_and_the_cell_is_read_if_it_can_be_and_is_said_as_it_stands(notices, others, cell, number):
    clean, kb = column(*others), column(cell, *others)
    assert (kb.kind("x"), kb.frame["x"][0], numbers(kb)) == (clean.kind("x"), cell, [number, *numbers(clean)])
    if kb.kind("x") == "amount" or number is None:
        assert f"{cell!r} (Row a" in notices.text
    if kb.kind("x") == "amount":
        as_sql = pl.sql_expr(read_amounts(kb, "x").as_number(exp.column("x")).sql())
        assert kb.frame.select(as_sql).to_series().to_list() == numbers(kb)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.200 €", "95 €", "480 €", "2.450 €"], [1200, 95, 480, 2450]),
        (["$4", "9.80 USD"], [4, 9.8]),
        (["1 200,50 €", "95 €"], [1200.5, 95]),
        (["CHF 1'200.50", "CHF 95"], [1200.5, 95]),
        (["₹1,20,000", "₹950"], [120_000, 950]),
        (["$3.499", "$3.599"], [3.499, 3.599]),
        (["1.125 in", "2 in"], [1.125, 2]),
        (["1,200", "3", "12"], [1200, 3, 12]),
    ],
)
def test_numbers_as_each_country_writes_them(cells, expected):
    assert numbers(column(*cells)) == expected


@pytest.mark.parametrize("cells", [["1.200 €", "2.450 €"], ["1,250 kg", "2 kg", "1 kg"]])
def test_a_number_with_two_likely_readings_is_refused_by_name(cells):
    with pytest.raises(InputError, match=f"the x of Row a is '{cells[0]}'"):
        column(*cells)


@pytest.mark.parametrize(
    ("cells", "kind", "stored"),
    [
        (["$4.4", "$4.40", "$5.00"], "amount", ["$4.40", "$4.40", "$5.00"]),
        (["black.", "black", "green"], "category", ["black", "black", "green"]),
        (["A", "A-", "A*", "B."], "category", None),
        (["$80", "--", "$95"], "amount", ["$80", None, "$95"]),
        (["08:15-17:45", "09:00-19:00"], "category", None),
        (["Y", "N", "On request", "N"], "yes_no", ["yes", "no", "On request", "no"]),
    ],
)
def test_stray_spellings(cells, kind, stored):
    kb = column(*cells)
    assert (kb.kind("x"), kb.frame["x"].to_list()) == (kind, stored or cells)


def test_a_running_number_is_no_fact_and_a_rank_is():
    assert table("S.No.|name|rank", "1|Oak|1", "2|Elm|2", "3|Ash|3").fact_columns == ["rank"]


def test_a_price_that_was_stored_as_a_category_becomes_an_amount(tmp_path):
    (path := tmp_path / "kb.csv").write_text("name,price\nFig,$4\nOat,$2\nRye,$3\n")
    old = read_kb(path, KBSettings(kinds={"price": "category"}))
    assert diff(old, read_next(path, old, KBSettings())).columns_changed == ["price: category -> amount"]


MAKERS = {
    "type": lambda chance: chance.choice(["black", "green", "white"]),
    "price": lambda chance: f"${chance.randrange(100, 2000) / 100:.2f}",
    "weight": lambda chance: f"{chance.randrange(1, 30)} kg",
    "players": lambda chance: str(chance.randrange(2, 30)),
    "organic": lambda chance: chance.choice(["yes", "no"]),
    "added": lambda chance: f"202{chance.randrange(5)}-0{chance.randrange(1, 9)}-1{chance.randrange(9)}",
    "tags": lambda chance: ", ".join(chance.sample(["mild", "gift", "rare", "loose"], 2)),
    "shelf": lambda chance: f"{chance.choice('ABC')}{chance.randrange(10, 99)}",
}
EDITS = (
    "9.80|from $9.80|$9-12|€9.80|800 g|2-4|Window|on request|no|007|2024-02-30|9:30|oak; elm|<5|1,200|Two words.".split(
        "|"
    )
)


@pytest.mark.parametrize("seed", range(150))
def test_after_any_one_cell_is_changed_an_update_takes_it_or_names_it_and_no_kind_changes(tmp_path, seed):
    chance, path = random.Random(seed), tmp_path / "kb.csv"
    columns = chance.sample(list(MAKERS), chance.randint(1, 5))
    rows = [
        {"name": f"Tea {letter}x"} | {name: MAKERS[name](chance) for name in columns}
        for letter in "abcdefghijklmnopqrstuvwxyz"[: chance.randint(3, 26)]
    ]

    def save():
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])

    save()
    old = read_kb(path, KBSettings())
    row, name = chance.choice(rows), chance.choice(columns)
    before, row[name] = row[name], chance.choice([*EDITS, "", MAKERS[chance.choice(list(MAKERS))](chance)])
    save()
    try:
        new = read_next(path, old, KBSettings())
        refusal = gate.truncation(old, new, GateSettings()) or gate.broken_export(old, new, GateSettings())
    except InputError as error:
        refusal = str(error)
    if refusal:
        assert name in refusal
        assert row["name"] in refusal
        return
    assert new.only.kinds == old.only.kinds
    expected = row[name].replace("; ", ", ") if old.only.kind(name) == "list" else row[name]
    assert new.only.frame.filter(name=row["name"])[name].item() == (expected or None)
    assert [changed.name for changed in diff(old, new).changed] == [row["name"]] * (before != row[name])


def test_one_odd_cell_among_equal_prices_keeps_the_kind(tmp_path):
    (tmp_path / "kb.csv").write_text("name,price\nSoup,$4\nPie,$4\nTart,$4\nFlan,$5/$6\n")
    assert read_kb(tmp_path / "kb.csv", KBSettings()).only.kinds == {"price": "amount"}
