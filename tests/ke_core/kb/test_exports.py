# ruff: noqa: E501
"""Files as other programs export them. All of their rows and dialogues are model-written."""

import json
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ke_core import api
from ke_core.base import storage, user_files
from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.corpora.dialogue_files import read_dialogues
from ke_core.kb.read import read_kb
from ke_core.kb.schema import default_label
from tasks.tracking.run import metric_name
from tests.helpers import table, texts_of, turns

SHOP = """Handle,Title,Body (HTML),Published,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant Price,Cost per item,Image Src
clogs,Clogs,<p>Warm</p><ul><li>Oak &amp; felt</li></ul>,TRUE,Size,Small,,,24.00,9.00,https://example.com/a.jpg
clogs,,,,,Large,,,29.00,9.50,
clogs,,,,,,,,,,https://example.com/b.jpg
mat,Mat,,TRUE,Title,Default Title,,,41.00,20.00,
cap,Cap,,TRUE,Size,Small,Colour,Red,5.00,1.00,
cap,,,,,Small,,Blue,6.00,1.00,
cap,,,,,Large,,Red,7.00,1.00,
soon,Secret Boot,,FALSE,Size,Small,,,99.00,1.00,
soon,,,,,Large,,,99.00,1.00,
"""
NESTED = json.dumps(
    {
        "total": 2,
        "data": {
            "items": [
                {
                    "name": "Desk",
                    "size": {"width": 140},
                    "photo": "https://example.com/1.webp?v=2",
                    "tags": [{"name": "oak"}],
                },
                {"name": "Bin <5 l>", "size": None, "photo": "https://example.com/2.png", "tags": []},
            ]
        },
    }
)
TURTLE = """@prefix : <http://example.com/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Q1 rdfs:label "Bernsteinsee"@de, "Amber Lake"@en ; :locatedIn :North_Vale ; :depth 4.50 ; :owner [ :age 3 ] .
:Q2 rdfs:label "Amber Lake" ; :P7 <http://example.com/places#Caf%C3%A9> ; :homepage <http://example.com/lake> .
:P7 rdfs:label "has shop" .
"""
TALK = turns("Where is Tidal Row?", "In Boston.")
PARTS = [turn | {"content": [{"type": "image_url"}, {"type": "text", "text": turn["content"]}]} for turn in TALK]
CALL = [{"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}, {"role": "tool", "content": "Boston"}]
DIALOGUES = {
    "array.json": json.dumps([{"messages": TALK}], indent=1),
    "one.json": json.dumps({"messages": TALK}, indent=1),
    "sharegpt.jsonl": '{"conversations": [{"from": "human", "value": "Where is Tidal Row?"}, {"from": "gpt", "value": "In Boston."}]}',
    "alpaca.json": '[{"instruction": "Where is", "input": "Tidal Row?", "output": "In Boston."}]',
    "parts.jsonl": json.dumps({"messages": PARTS}),
    "tools.jsonl": json.dumps({"messages": [{"role": "developer", "content": "Be brief."}, TALK[0], *CALL, TALK[1]]}),
    "pairs.csv": "Our FAQ\nQuestion;Answer\nWhere is Tidal Row?;In Boston.\n\n",
}


def read(folder, name, content, **settings):
    (folder / name).write_text(content, encoding="utf-8")
    return read_kb(folder / name, KBSettings(**settings))


def values(kb):
    return {(name, column): value for _, name, column, value in kb.facts.iter_rows()}


def test_a_shops_variants_take_their_products_cells_and_nothing_private(tmp_path):
    kb = read(tmp_path, "kb.csv", SHOP)
    assert kb.only.fact_columns == ["description", "price", "variant", "size", "colour"]
    assert set(kb.only.frame["title"]) == {"Clogs", "Mat", "Cap"}
    assert values(kb)["Clogs", "price"] == "24.00 (Small) and 29.00 (Large)"
    assert values(kb)["Cap", "price"] == "5.00 (Small / Red), 6.00 (Small / Blue) and 7.00 (Large / Red)"
    assert values(kb)["Clogs", "description"] == "Warm. Oak & felt"
    assert ("Mat", "size") not in values(kb)


def test_a_wrapped_list_of_nested_objects(tmp_path):
    kb = read(tmp_path, "kb.json", NESTED)
    assert values(kb) == {("Desk", "size_width"): "140", ("Desk", "tags"): "oak"}
    assert (kb.only.labels["size_width"], kb.only.frame["name"][1]) == ("size width", "Bin <5 l>")


def test_an_object_of_tables(tmp_path):
    content = json.dumps({"cafe": [{"name": "Cup", "town": "Ely"}], "museum": [{"name": "Hall", "entry": "free"}]})
    assert read(tmp_path, "kb.json", content).fact_columns == ["cafe.town", "museum.entry"]
    assert read(tmp_path, "kb.json", content, tables="museum").fact_columns == ["entry"]


def test_notions_twins_ids_and_links(tmp_path):
    page = "0123456789abcdef" * 2
    rows = f"Name,Maker\nKettle,Loom (https://www.notion.so/Loom-{page}?pvs=21)\n"
    (tmp_path / f"Products {page}.csv").write_text(rows)
    (tmp_path / f"Products {page}_all.csv").write_text(rows + f"Pan (large),Loom (Makers%20{page}/Loom%20{page}.md)\n")
    (tmp_path / f"Makers {page}.csv").write_text("Name,Town\nLoom,Ely\n")
    assert read_kb(tmp_path, KBSettings()).facts.rows() == [
        ("makers", "Loom", "town", "Ely"),
        ("products", "Kettle", "maker", "Loom"),
        ("products", "Pan (large)", "maker", "Loom"),
    ]


def test_turtle_is_spoken_by_labels_and_namesakes_stay_apart(tmp_path):
    assert read(tmp_path, "kb.ttl", TURTLE, graph=True).triples.filter(subject="Amber Lake (Q1)").rows() == [
        ("Amber Lake (Q1)", "depth", "4.50"),
        ("Amber Lake (Q1)", "locatedIn", "North Vale"),
    ]
    assert read(tmp_path, "kb.ttl", TURTLE, graph=True).triples.filter(subject="Amber Lake (Q2)").rows() == [
        ("Amber Lake (Q2)", "has shop", "Café"),
        ("Amber Lake (Q2)", "homepage", "http://example.com/lake"),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("kb.nt", "<http://example.com/Amber_Lake> <http://example.com/in> <http://example.com/Vale> .\n"),
        ("kb.csv", "s,p,o\nhttp://example.com/Amber_Lake,http://example.com/in,http://example.com/Vale\n"),
        ("kb.tsv", "Amber_Lake\tin\tVale\n"),
    ],
)
def test_addresses_and_underscores_are_spoken_as_names(tmp_path, name, content):
    assert read(tmp_path, name, content, graph=True).triples.rows() == [("Amber Lake", "in", "Vale")]


def test_an_faq_is_asked_as_it_stands_and_answered_whole(tmp_path):
    (tmp_path / "faq.csv").write_text('Topic,Question,Answer\nreturns,Can I return it?,"Yes, within 14 days!"\n')
    api.generate(api.Setup(kb=tmp_path / "faq.csv", settings={"method": "ke"}), tmp_path / "out")
    dialogues = set(texts_of(storage.read_parquet(tmp_path / "out" / "dialogues.parquet")))
    assert ("Can I return it?", "Yes, within 14 days!") in dialogues
    assert {dialogue[1:] for dialogue in dialogues} == {("Yes, within 14 days!",)}


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("sku|product|price", ["AB-1|Oak Desk|1", "AB-2|Elm Bin|2"], "product"),
        ("employee|name|office", ["Test One|Buyer|N", "Test Two|Buyer|N", "Test Six|Buyer|S"], "employee"),
        ("name|address|town", ["Cup|1 Elm St|Ely", "Cup|2 Oak St|York", "Pot|3 Ash St|Hull"], "name"),
        ("code|price", ["AB-1|1", "AB-2|2"], "code"),
    ],
)
def test_words_name_the_rows_before_codes_do(header, rows, expected):
    assert table(header, *rows).name_column == expected


@pytest.mark.parametrize(
    ("header", "label"),
    [
        ("weight_kg", "weight in kg"),
        ("pricePerKg", "price per kg"),
        ("maxRPM", "max RPM"),
        ("HTMLNotes", "HTML notes"),
        ("İl", "il"),
        ("कीमत", "कीमत"),
    ],
)
def test_headers_are_spoken_well_and_mlflow_takes_their_scores(header, label):
    from mlflow.utils.validation import _validate_metric_name

    kb = table(f"name|{header}", "Cup|3")
    assert default_label(header) == label
    _validate_metric_name(metric_name(f"kb_recall.{kb.fact_columns[0]}"))


@pytest.mark.parametrize("name", DIALOGUES)
def test_every_form_gives_the_same_dialogue(tmp_path, name):
    (tmp_path / name).write_text(DIALOGUES[name])
    assert [dialogue.messages for dialogue in read_dialogues(tmp_path / name)] == [TALK]


def test_generate_says_what_it_understood(tmp_path, notices):
    (tmp_path / "kb.json").write_text(NESTED)
    api.generate(api.Setup(kb=tmp_path / "kb.json", recipe="tiny"), tmp_path / "out")
    assert "size_width: amount, spoken of as 'size width', such as '140'" in notices.text
    assert "photo: left out, since it holds the addresses of images" in notices.text


def test_input_past_the_limits_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="20 levels"):
        read(tmp_path, "kb.json", '[{"name": "Cup", "a": ' + '{"a": ' * 30 + "1" + "}" * 31 + "]")
    monkeypatch.setitem(user_files.LIMITS, "bytes of RDF", 100)
    with pytest.raises(InputError, match="100 bytes of RDF"):
        read(tmp_path, "kb.ttl", TURTLE, graph=True)


def sqlite_bytes():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(
            "PRAGMA page_size=512; CREATE TABLE a (id PRIMARY KEY, name); CREATE TABLE b (name, a_id REFERENCES a);"
            "INSERT INTO a VALUES (1, 'Ely'); INSERT INTO b VALUES ('Cup', 1), ('Pot', 1);"
        )
        return connection.serialize()


FILES = {
    name: text.encode() for name, text in ({"kb.csv": SHOP, "kb.json": NESTED, "kb.ttl": TURTLE} | DIALOGUES).items()
}
FILES["kb.sqlite"] = sqlite_bytes()
SCRAPS = st.sampled_from(
    [b"", b'"', b",", b"\n", b"{", b"[", b"]", b"<", b"null", b"1", b"\\", b"\xff", b"\0", b"[]", b"{}"]
)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=60)
@given(st.randoms(use_true_random=False), SCRAPS, st.integers(0, 12))
def test_a_damaged_file_gives_a_result_or_a_message(name, rng, scrap, lost):
    content = FILES[name]
    place, lost = rng.randrange(len(content)), len(scrap) if name.endswith("sqlite") and lost else lost
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        (path := Path(folder, name)).write_bytes(content[:place] + scrap + content[place + lost :])
        assert read_dialogues(path) if name in DIALOGUES else read_kb(path, KBSettings(graph=name == "kb.ttl")).tables


def test_notions_export_in_a_further_folder(tmp_path):
    (inner := tmp_path / "Export" / "Private & Shared").mkdir(parents=True)
    (inner / f"Products {'0a' * 16}.csv").write_text("Name,Town\nKettle,Ely\n")
    assert read_kb(tmp_path, KBSettings()).facts.rows() == [("products", "Kettle", "town", "Ely")]


def test_rdfs_languages_and_a_persons_title(tmp_path):
    content = """@prefix : <http://example.com/> . @prefix foaf: <http://xmlns.com/foaf/0.1/> .
    :Test_One foaf:title "Mr" ; :motto "Onward"@EN-GB, "Forth"@enm ."""
    assert read(tmp_path, "kb.ttl", content, graph=True).triples.rows() == [
        ("Test One", "motto", "Onward"),
        ("Test One", "title", "Mr"),
    ]


def test_parquets_short_floats_are_as_they_were_typed(tmp_path):
    schema = {"name": pl.String, "price": pl.Float32, "sizes": pl.List(pl.Float32)}
    pl.DataFrame([("Cup", 9.99, [0.1, 0.2])], schema, orient="row").write_parquet(tmp_path / "kb.parquet")
    assert values(read_kb(tmp_path / "kb.parquet", KBSettings())) == {
        ("Cup", "price"): "9.99",
        ("Cup", "sizes"): "0.1, 0.2",
    }
