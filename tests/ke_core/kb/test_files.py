import json

import polars as pl
import pytest

from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from tests.helpers import read_table

ROWS = [
    {"name": "Café Uno", "phone": "0123", "price": "4.50"},
    {"name": 'The "Mill", Upstairs', "phone": None, "price": "12"},
]
CSV = 'name,phone,price\nCafé Uno,0123,4.50\n"The ""Mill"", Upstairs",,12\n'
SEMICOLONS = 'name;phone;price\nCafé Uno;0123;4.50\n"The ""Mill"", Upstairs";;12\n'


def read(tmp_path, name, content, **settings):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / name, KBSettings(**settings))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("kb.csv", CSV),
        ("KB.CSV", CSV.encode("utf-8-sig")),
        ("kb.csv", CSV.replace("\n", "\r\n").encode("cp1252")),
        ("kb.csv", CSV.replace("é", "e\u0301")),
        ("kb.csv", SEMICOLONS),
        ("kb.csv", "sep=;\n" + SEMICOLONS),
        ("kb.txt", SEMICOLONS.replace(";", "\t").encode("utf-16")),
        ("kb.csv", "Our cafés,,\n\n" + CSV.replace("name,phone", " Name , PHONE") + ",,\n\n"),
        ("kb.csv", CSV.replace(",,12", ",-,12")),
        ("kb.json", json.dumps(ROWS).replace('"4.50"', "4.50")),
        ("kb.jsonl", "\n\n".join(map(json.dumps, ROWS))),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name, content):
    assert read(tmp_path, name, content).frame.to_dicts() == ROWS


@pytest.mark.parametrize(("name", "write"), [("kb.parquet", "write_parquet"), ("kb.xlsx", "write_excel")])
def test_binary_formats(tmp_path, name, write):
    getattr(pl.DataFrame(ROWS), write)(tmp_path / name)
    assert read_table(tmp_path / name, KBSettings()).frame.to_dicts() == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("kb.csv", "", "the KB is empty"),
        ("kb.csv", "name,price\n", "the KB is empty"),
        ("kb.json", "[]", "the KB is empty"),
        ("kb.csv", "name,price\nA,1\nB,2,50\nC,3\n", "line 3: '50' is in column 3, which has no header"),
        ("kb.csv", "name,price\nA,1\nB\n", "line 3: 1 cells, but the header has 2"),
        ("kb.csv", 'name,price\nA,1\n"B,2\nC,3\n', "line 3: malformed row"),
        ("kb.csv", "name,Price,price\nA,1,2\n", "2 columns are called 'price'"),
        ("kb.csv", "name,price\nA,1\n,2\n", "the row that holds '2' has no name"),
        ("kb.csv", "name\nA\nB\n", "no column besides 'name'"),
        ("kb.csv", "a,b\n1,2\n3,4\n", "kb.name_column"),
        ("kb.jsonl", '{"name": "A", "b": 1}\n{"name": \n', "line 2, column 10: not valid JSON"),
        ("kb.json", '{"name": "A"}', "expected a list of objects"),
        ("kb.parquet", "text", "not a readable Parquet file"),
        ("kb.xlsx", "text", "not a readable xlsx"),
        ("kb.pdf", "text", "unknown kind of KB file"),
    ],
)
def test_a_bad_table_is_refused_with_its_place_and_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(tmp_path, name, content)
    assert name in str(refusal.value)


def test_ids_and_coordinates_are_not_facts_but_constants_are(tmp_path):
    content = (
        'shopId,Shop,Where,Kind,Opening Hours\na1,Alba,"52.2010,0.1260",shop,9-5\nb2,Brio,"52.2177,0.2249",shop,8-4\n'
    )
    kb = read(tmp_path, "kb.csv", content)
    assert (kb.name_column, kb.labels) == ("shop", {"kind": "kind", "opening_hours": "opening hours"})
    chosen = read(tmp_path, "kb.csv", content, name_column="shopId", fact_columns=["Kind"], labels={"kind": "sort"})
    assert (chosen.name_column, chosen.labels) == ("shop_id", {"kind": "sort"})


def test_labels_keep_units_and_odd_case(tmp_path):
    path = tmp_path / "kb.csv"
    path.write_text("Name,pH,unitPrice,Discount (%),Discount ($),IN_STOCK?\nAle,4,5,6,7,8\nRye,5,6,7,8,9\n")
    labels = list(read_table(path, KBSettings()).labels.values())
    assert labels == ["pH", "unit price", "discount (%)", "discount ($)", "in stock"]


def test_a_cell_of_several_lines_does_not_choose_the_delimiter(tmp_path):
    path = tmp_path / "kb.csv"
    path.write_text('name,notes\nAle,"a;b\nc;d\ne;f\ng;h"\nRye,plain\n')
    assert read_table(path, KBSettings()).frame["notes"].to_list() == ["a;b c;d e;f g;h", "plain"]
