import json

import pytest

from ke_core.kb.tables import Tables
from ke_core.templates.user_file import columns_read, read_written_templates, written_results
from tests.helpers import table

SHOP = Tables(
    [table("name|price|vegan|secret", "a|$2.50|1|x", "b|$0.50|0|y", "c|$10.00|1|z", fact_columns="price,vegan")]
)


def template_for(folder, query):
    line = {"messages": [{"role": "assistant", "content": "{n}"}], "query": query}
    (folder / "own.jsonl").write_text(json.dumps(line))
    return read_written_templates(folder / "own.jsonl", SHOP, "kb")[0]


@pytest.mark.parametrize(
    ("selected", "expected"),
    [
        ("ROUND(price)", {"3", "1", "10"}),
        ("ROUND(-price)", {"-3", "-1", "-10"}),
        ("MIN(price) / 4", {"0.13"}),
        ("MAX(price) - MIN(price)", {"9.50"}),
        ("SUM(price) / COUNT(*)", {"4.33"}),
        ("MIN(price) * 2", {"1"}),
        ("COUNT(*) FILTER (WHERE price > 2)", {"2"}),
        ("SUM(price) FILTER (WHERE vegan = 1)", {"12.50"}),
        ("COUNT(*) FILTER (WHERE vegan = 'N')", {"1"}),
        ("SUM(vegan)", {"2"}),
    ],
)
def test_a_query_gives_the_number_that_a_person_would(tmp_path, selected, expected):
    assert set(written_results(template_for(tmp_path, f"SELECT {selected} AS n FROM kb"), SHOP)["n"]) == expected


def test_a_star_reads_no_column_that_no_slot_shows(tmp_path):
    template = template_for(tmp_path, "SELECT name AS n, * FROM (SELECT * FROM kb) AS every WHERE price > 1")
    assert columns_read([template], SHOP) == {("kb", "name"), ("kb", "price")}
