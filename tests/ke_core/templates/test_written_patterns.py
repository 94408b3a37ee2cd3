import json

import pytest

from ke_core.base.errors import InputError
from ke_core.relex.examples import from_patterns
from ke_core.templates.user_file import read_written_templates
from tests.helpers import graph_of, texts_of, turns

GRAPH = graph_of("Cart|owned_by|Heron", "Tax|owned_by|Otter", "Mail|owned_by|Lynx", "Heron|in|Oslo", "Otter|in|Oslo")


def read(tmp_path, query):
    (path := tmp_path / "own.jsonl").write_text(
        json.dumps({"messages": turns("Where is {Part}?", "In Oslo."), "query": query})
    )
    return read_written_templates(path, GRAPH, "kb")


def test_a_written_pattern_teaches_each_of_its_results(tmp_path):
    templates = read(tmp_path, "MATCH (Part)-[:OWNED_BY]->()-[:in]->({name: 'oslo'}) RETURN Part")
    asked = [texts[0] for part in from_patterns(templates, GRAPH, 100, 3, 0) for texts in texts_of(part)]
    assert sorted(asked) == ["Where is Cart?"] * 3 + ["Where is Tax?"] * 3


def test_a_pattern_without_results_is_told(tmp_path, notices):
    read(tmp_path, "MATCH (part)-[:in]->()-[:in]->() RETURN part")
    assert "line 1: the query has no results" in notices.text


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("MATCH (part)-[:ownedby]->(b) RETURN part", "no relation 'ownedby'. Did you mean 'owned_by'"),
        ("MATCH (part:Thing)-[:in]->(b) RETURN part", "no type 'Thing'"),
        ("MATCH (part)-[:in]->(b) RETURN b", "does not select {Part}"),
        ("SELECT part FROM kb", "'SELECT' where MATCH"),
        (None, 'expected a "query"'),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, query, message):
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        read(tmp_path, query)
