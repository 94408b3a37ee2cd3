"""Kinds of columns, and the lines and cells of a file that are no facts."""

import pytest

from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.kb.read import read_tables
from tests.helpers import facts_of, read_table, table


def column(header, *cells, **settings):
    return table(f"name|{header}", *(f"row {number}x|{cell}" for number, cell in enumerate(cells)), **settings)


@pytest.mark.parametrize(
    ("header", "cells", "kind", "stored"),
    [
        ("vegan", ["1", "0"], "yes_no", ["yes", "no"]),
        ("vegan", ["1.0", "0.0", ""], "yes_no", ["yes", "no", None]),
        ("vegan", ["Y", "n"], "yes_no", ["yes", "no"]),
        ("vegan", ["TRUE", "False"], "yes_no", ["yes", "no"]),
        ("vegan", ["✓", "", "#REF!"], "yes_no", ["yes", "no", None]),
        ("quantity", ["1", "0"], "amount", None),
        ("size", ["X", "M"], "category", None),
        ("facing", ["N", "N"], "category", None),
        ("price", ["$1,200", "$7.50", "#DIV/0!", "NaN"], "amount", ["$1,200", "$7.50", None, None]),
        ("price", ["EUR 4", "EUR 12"], "amount", None),
        ("opens", ["9:30", "3 pm"], "date", None),
        ("built", ["2024-01-31", "3 Mar 2021"], "date", None),
        ("zip", ["02134", "10001"], "code", None),
        ("train", ["TR1234", "TR7"], "code", None),
        ("tags", ["red;Big", "big,old"], "list", ["red, Big", "Big, old"]),
        ("genre", ["Drama, Crime", "Crime", "Comedy, Drama"], "list", None),
        ("origin", ["Leeds, England", "Lyon, France", "York, England"], "category", None),
        ("maker", ["Acme, Inc.", "Acme", "Bolt, Inc."], "category", None),
        ("about", ["Dark and smoky.", "Light, with lemon."], "text", None),
    ],
)
def test_a_column_gets_its_kind_and_one_spelling(header, cells, kind, stored):
    kb = column(header, *cells)
    assert (kb.kind(header), kb.frame[header].to_list()) == (kind, stored or cells)


def test_a_setting_overrules_the_guess_if_the_cells_allow_it():
    assert column("floor_open", "1", "0", kinds={"Floor open": "amount"}).frame["floor_open"].to_list() == ["1", "0"]
    with pytest.raises(InputError, match="calls size 'yes_no'"):
        column("size", "S", "M", kinds={"size": "yes_no"})


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        ("A,2,3\nB,4,1\nSubtotal,6,4\nC,1,1\nTotal (3 items),7,5\nExported 2026-03-01,,", "ABC"),
        ("Grand total,$6.50,4\nA,$2.50,3\nB,$4.00,1", "AB"),
        ("A,2,3\nB,4,1\nKettles total,6,4\nC,1,1\n,7,5", "ABC"),
        ("A,2,3\nname,price,stock\nB,4,1\n\nAsk the shop for more", "AB"),
        ("A,2,3\nB,4,1\nTotal Recall,9,9\nC,,", ["A", "B", "Total Recall", "C"]),
    ],
)
def test_sums_and_notes_are_no_rows(tmp_path, notices, lines, names):
    (tmp_path / "kb.csv").write_text(f"name,price,stock\n{lines}")
    assert read_table(tmp_path / "kb.csv", KBSettings()).frame["name"].to_list() == list(names)
    assert ("is left out" in notices.text) == ("Recall" not in lines)


def test_a_shared_name_has_one_answer_with_all_its_values():
    kb = table("name|city|stars|wifi", "Quay Inn|Leeds|5|yes", "Quay Inn|York|3|yes", "Mill|Hull|2|no")
    answers = {fact.column: fact.value for fact in facts_of(kb) if fact.name == "Quay Inn"}
    assert answers == {"city": "Leeds and York", "stars": "5 (Leeds) and 3 (York)", "wifi": "yes"}


def test_a_table_with_no_listed_fact_column_is_left_out(tmp_path):
    (tmp_path / "teas.csv").write_text("name,price\nAssam,3\nSencha,4")
    (tmp_path / "suppliers.csv").write_text("name,bank account\nAlder,123\nBirch,456")
    assert list(read_tables(tmp_path, KBSettings(fact_columns="price")).frames) == ["teas"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("kb.json", "[" * 100_000, "nested too deeply"),
        ("kb.csv", f"name,note\nA,{'x' * 200_000}", "line 2, a cell: more than the limit"),
    ],
    ids=["nested", "long"],
)
def test_an_outsized_file_gets_one_message_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, KBSettings())


def test_namesakes_are_told_apart_by_words_although_their_prices_are_no_amounts():
    slippers = table("name|price|size", "Slippers|about 24|small", "Slippers|29 or so|large", name_column="name")
    assert slippers.facts.row(0) == ("Slippers", "price", "about 24 (small) and 29 or so (large)")
