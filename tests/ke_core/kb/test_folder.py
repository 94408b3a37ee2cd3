import json

import pytest

from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.kb.corpus import Corpus
from ke_core.kb.read import read_tables
from ke_core.kb.tables import Tables
from ke_core.templates.user_file import read_written_templates
from tests.helpers import dialogue, facts_of, ke_dialogues, make_templates, template_settings, texts_of, turns

FILES = {
    "Order.csv": "title,town,maker_id\nRose,Ely,7\nTall Jug,Ely,8\nWide Bowl,York,\n",
    "makers.json": '[{"id": 7, "name": "Rose Kiln", "town": "York"}, {"id": 8, "name": "Oxbow", "town": "Ely"}]',
}


@pytest.fixture
def folder(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    return tmp_path


def filled(kb, *texts):
    templates, rejections = make_templates(Corpus(kb, {"train": [dialogue(*texts)]}), template_settings(0))
    return {texts[-1] for texts in texts_of(ke_dialogues(templates, kb))}, [one.reason for one in rejections]


def test_each_file_is_a_table_and_ids_become_names(folder, notices):
    for stray in (".DS_Store", "~$Order.xlsx", "README.txt", "talk.jsonl"):
        (folder / stray).write_text("{")
    kb = read_tables(folder, KBSettings(), not_tables=[folder / "talk.jsonl"])
    assert kb.fact_columns == ["order.town", "order.maker", "makers.town"]
    assert kb["order"].frame["maker"].to_list() == ["Rose Kiln", "Oxbow", None]
    assert [record.args[0].name for record in notices.records] == ["README.txt"]


def test_ids_as_pandas_saves_them_a_table_of_ids_and_a_link_that_fails(folder, notices):
    (folder / "Order.csv").write_text(FILES["Order.csv"].replace(",7", ",7.0").replace(",8", ",8.0"))
    (folder / "tags.csv").write_text("order_id,tag_id\n1,2\n")
    (folder / "vans.csv").write_text("Contact Name,Van Name,maker_id\nDesk,Blue Van,1\nYard,Red Van,2\n")
    kb = read_tables(folder, KBSettings())
    assert kb["order"].frame["maker"].to_list() == ["Rose Kiln", "Oxbow", None]
    assert kb.name_columns == ["order.title", "makers.name", "vans.van_name"]
    assert "tags.csv is left out" in notices.text
    assert "vans.maker_id is left out" in notices.text


def test_another_tables_yes_or_no_and_shortened_names_are_seen(folder):
    (folder / "makers.json").write_text(
        FILES["makers.json"].replace('"York"', '"York", "organic": true').replace('"Ely"', '"Ely", "organic": false')
    )
    kb = read_tables(folder, KBSettings())
    assert filled(kb, "Who makes Rose?", "Rose Kiln, who are organic.") == ({"Rose Kiln, who are organic."}, [])
    assert filled(kb, "Where is the Kiln?", "In York.")[0] == set()


def test_tables_come_back_from_one_file(folder):
    kb = read_tables(folder, KBSettings())
    kb.save(folder / "saved")
    loaded = Tables.load(folder / "saved")
    assert (facts_of(loaded), loaded.name_columns) == (facts_of(kb), ["order.title", "makers.name"])
    assert all(loaded.frames[name].equals(frame) for name, frame in kb.frames.items())


def test_a_setting_names_one_tables_column_or_every_tables(folder):
    kb = read_tables(
        folder, KBSettings(labels={"town": "place", "Makers.town": "home"}, fact_columns="makers.id,town,maker")
    )
    assert [table.labels for table in kb] == [{"town": "place", "maker": "maker"}, {"id": "id", "town": "home"}]


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({"order.tsv": "a\tb\nc\td"}, {}, "Order.csv and order.tsv are both the table 'order'"),
        ({"links.csv": "a_id,count\n1,2\n"}, {}, "links.csv: no column seems to name the rows"),
        ({}, {"fact_columns": "order.name"}, "No table has a column 'order.name'"),
    ],
)
def test_a_fault_is_named(folder, files, settings, message):
    for name, content in files.items():
        (folder / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_tables(folder, KBSettings(**settings))


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no table"):
        read_tables(tmp_path, KBSettings())


def test_a_dialogue_goes_to_the_table_that_it_names(folder):
    kb = read_tables(folder, KBSettings())
    assert filled(kb, "Where?", "Rose Kiln is in York.") == ({"Rose Kiln is in York.", "Oxbow is in Ely."}, [])
    assert filled(kb, "Any in York?", "There is one.") == (set(), ["no reply mentions the KB"])
    assert filled(kb, "Any?", "There is one in York.") == (set(), ["it could be about several tables"])
    assert filled(kb, "Makers in Ely?", "There are two.")[0] == set()  # There are two orders.
    assert filled(kb, "Any makers?", "There is one in York.")[0] == {"There is one in York.", "There is one in Ely."}


def test_a_written_query_joins_tables(folder):
    kb = read_tables(folder, KBSettings())
    query = 'SELECT o.title, m.town FROM "Order" o JOIN makers m ON o.maker_id = m.id'
    (folder / "mine").write_text(json.dumps({"messages": turns("{title}?", "Made in {town}."), "query": query}))
    dialogues = ke_dialogues(read_written_templates(folder / "mine", kb, "shop"), kb)
    assert set(texts_of(dialogues)) == {("Rose?", "Made in York."), ("Tall Jug?", "Made in Ely.")}


def test_a_sampled_table_gets_no_built_in_wordings(folder):
    corpus = Corpus(read_tables(folder, KBSettings()), {"train": []})
    assert {template.table for template in make_templates(corpus, template_settings(2, 0, 2, True, ["order"]))[0]} == {
        "makers"
    }
    with pytest.raises(InputError, match="no table 'orders'"):
        make_templates(corpus, template_settings(2, sampled_tables=["orders"]))
