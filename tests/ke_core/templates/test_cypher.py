import pytest
from hypothesis import given
from hypothesis import strategies as st

from ke_core.base.errors import InputError
from ke_core.templates.cypher import Pattern, parse

TEXT = st.text("ab `\"'\\{}();:é-", min_size=1, max_size=6)


@given(TEXT, TEXT, TEXT)
def test_any_text_survives_being_stored_as_cypher(relation, kind, name):
    pattern = Pattern([("a", relation, "b"), ("c", "r", "b")], ["a"], {"a": kind}, {"c": name})
    assert parse(pattern.cypher()) == pattern


@pytest.mark.parametrize(
    "query",
    [
        "MATCH (a)-[:r]->(b {name: 'X'}) RETURN a",
        'match (b)<-[e:r]-(A) where b.name = "X" and a <> b return distinct a.name;',
        "MATCH (b {name: 'X'})-[:`~r`]->(a) RETURN a",
        "MATCH a-[r]→b WHERE b.name = 'X' RETURN a",
    ],
)
def test_ways_to_write_one_pattern(query):
    assert parse(query) == Pattern([("a", "r", "b")], ["a"], {}, {"b": "X"})


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("LOAD FROM 'f.csv' RETURN *", "'LOAD' where MATCH"),
        ("MATCH (a)-[:r]->(b) RETURN a; CALL timeout=0", "'CALL' where the end"),
        ("MATCH (a)-[:r]->(b) DELETE a", "'DELETE' where RETURN"),
        ("MATCH (a)-[:r*1..9]->(b) RETURN a", r"'\*' where \]"),
        ("MATCH (a)-[:r]-(b) RETURN a", "where ->"),
        ("MATCH (a)-[:r]->(b), (c)-[:r]->(d) RETURN a", "no edge joins c"),
        ("MATCH (a)-[:r]->(b) RETURN c", "no edge joins c"),
        ("MATCH (a) RETURN a", "no edge"),
        ("MATCH (a {name: '", "quotation marks"),
        ("MATCH (a)" + "-[:r]->()" * 17 + " RETURN a", "limit of 16"),
        ("", "nothing more"),
    ],
)
def test_anything_but_a_pattern_is_refused(query, message):
    with pytest.raises(InputError, match=message):
        parse(query)
