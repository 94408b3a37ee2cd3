import pytest
from hypothesis import given
from hypothesis import strategies as st

from ke_core.base.errors import InputError
from ke_core.kb.tables import Tables
from ke_core.models.recommender.catalogue import entities_of
from ke_core.models.recommender.linking import Linker
from tests.helpers import dialogue, graph_of, table

NAMES = ["Tide (1990)", "Tide (2020)", "Long Winter (1984)", "Oolong", "It", "Rose", "Rose Cottage"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("i liked long winter and oolong", ["Long Winter (1984)", "Oolong"]),
        ("Not Tide (1990), but Tide", ["Tide (1990)", "Tide (2020)"]),
        ("Tide comes in, and the tide goes out", []),
        ("It is good. I like it.", []),
        ("Have you seen It?", ["It"]),
        ("Rose Cottage", ["Rose Cottage"]),
    ],
)
def test_mentions(text, names):
    assert [name for *_, name in Linker(NAMES, [["Tide (2020)"]]).find(text)] == names


@given(st.lists(st.sampled_from([*NAMES, "so", "{x}", "[ENT]", "é"])))
def test_linking_loses_no_text(parts):
    text = " & ".join(parts)
    assert Linker(NAMES).link(dialogue(text))[0].text(NAMES) == text


def test_a_tables_entities():
    kb = Tables([table("name|notes|Category", "Wax|a long remark|game", "Moss|short|", "Wax|again|book")])
    assert entities_of(kb, None).rows() == [
        ("Moss", "kb", "Moss | notes: short"),
        ("Wax", "game", "Wax | category: game | notes: a long remark"),
    ]
    assert entities_of(kb, "Notes")["type"].to_list() == ["short", "a long remark"]
    with pytest.raises(InputError, match="no column 'genre'"):
        entities_of(kb, "genre")


def test_a_graphs_entities():
    rows = entities_of(graph_of("Wax|type|game", "Wax|made_by|Hive", "Hive|type|firm"), None).rows()
    assert ("Hive", "firm", "Hive | type: firm | made by of: Wax") in rows
