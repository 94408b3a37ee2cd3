import json
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ke_core.base.errors import InputError
from ke_core.kb.tables import Tables
from ke_core.templates import user_sql
from ke_core.templates.user_file import read_written_templates
from ke_core.templates.user_sql import WrittenQuery
from tests.helpers import facts_of, ke_dialogues, table, texts_of, turns

PLACES = table(
    "Name|Type|Distance|Entry Fee|Opens|Size",
    "Pump {1}|garage|10 miles|$1,200.50|09:00|500 m",
    "Oil Inn|garage|2 miles|$4.50|10:30|2 km",
    "Fill Up|garage|2 miles||08:00|1 km",
    "Crust|bakery|1 mile|$10.00|06:00|3 km",
    "Crumb|bakery|12 miles|$9.00|11:00|4 km",
    "Owl|inn||$3.00|18:00|5 km",
)


def results(query, kb=PLACES):
    kb = Tables([kb])
    select = user_sql.parse(query, kb, "Places")
    stored = user_sql.parse(select.sql(user_sql.DIALECT), kb)
    return ["|".join(row) for row in WrittenQuery(stored, kb).results(select.named_selects).rows()]


def test_amounts_in_several_units_are_compared_by_their_size():
    assert results("SELECT name FROM kb HAVING size = MIN(size)") == ["Pump {1}"]
    with pytest.raises(InputError, match="'2 kg' is not one number in the same unit"):
        results("SELECT name FROM kb HAVING size = MIN(size)", table("Name|Size", "Pump|500 m", "Inn|2 kg"))


@pytest.fixture
def read(tmp_path):
    def read(query, *texts):
        path = tmp_path / "templates.jsonl"
        path.write_text("\n" + json.dumps({"messages": turns(*texts), "query": query}))
        return read_written_templates(path, Tables([PLACES]), "places")

    return read


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT name FROM places GROUP BY type HAVING distance = MIN(distance)", ["Crust", "Fill Up", "Oil Inn"]),
        ("select Name from KB group by Type having Distance = max(Distance);", ["Crumb", "Pump {1}"]),
        ('SELECT name, "Entry Fee" FROM kb HAVING entry_fee = MAX("Entry Fee")', ["Pump {1}|$1,200.50"]),
        ("SELECT name, COUNT(*) n FROM kb GROUP BY type HAVING distance > AVG(distance)", ["Crumb|2", "Pump {1}|3"]),
        ("SELECT type, COUNT(*) n FROM kb GROUP BY type HAVING COUNT(*) > 1", ["bakery|2", "garage|3"]),
        ("SELECT type, MIN(distance) d FROM kb GROUP BY 1", ["bakery|1 mile", "garage|2 miles"]),
        ("SELECT type, SUM(distance) s, AVG(distance) a FROM kb GROUP BY type", ["bakery|13|6.50", "garage|14|4.67"]),
        ("SELECT COUNT(DISTINCT distance) n, SUM(DISTINCT distance) s FROM kb", ["4|25"]),
        ("SELECT name FROM kb WHERE distance BETWEEN 2 AND 10 AND entry_fee < '$10.00'", ["Oil Inn"]),
        ("SELECT name FROM kb WHERE distance IN (1, 12)", ["Crumb", "Crust"]),
        ("SELECT name FROM kb WHERE distance = '1 mile'", ["Crust"]),
        ("SELECT name FROM kb WHERE opens < '08:30'", ["Crust", "Fill Up"]),
        ("SELECT name FROM kb QUALIFY RANK() OVER (ORDER BY distance DESC) = 1", ["Crumb"]),
        ("SELECT name FROM kb WHERE distance = (SELECT MAX(distance) FROM kb)", ["Crumb"]),
        ("WITH b AS (SELECT name n, distance d FROM kb) SELECT n FROM b WHERE d > 9", ["Crumb", "Pump {1}"]),
        (
            "SELECT a.name x, b.name y FROM kb a JOIN kb b ON a.distance = b.distance AND a.name < b.name",
            ["Fill Up|Oil Inn"],
        ),
    ],
)
def test_queries_mean_what_they_say(query, expected):
    assert results(query) == expected


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.none() | st.integers(-2, 12)), min_size=1, max_size=8),
    st.sampled_from(["{} miles", "${}", "{}"]),
)
def test_results_equal_sqlites_on_real_numbers(rows, unit):
    rows = [(f"row {number}", *row) for number, row in enumerate([*rows, ("d", 5)])]
    kb = table("name|type|x", *(f"{name}|{kind}|{'' if x is None else unit.format(x)}" for name, kind, x in rows))
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE kb (name TEXT, type TEXT, x INTEGER)")
    database.executemany("INSERT INTO kb VALUES (?, ?, ?)", rows)
    least = "SELECT name FROM kb a WHERE x = (SELECT MIN(x) FROM kb b WHERE a.type = b.type)"
    same_in_both = [
        least,
        "SELECT type, COUNT(x) n FROM kb GROUP BY type HAVING SUM(x) < 9",
        "SELECT a.name p, b.name q FROM kb a, kb b WHERE a.type <> b.type AND a.x < b.x",
        "SELECT name FROM kb a WHERE x > 0 AND NOT EXISTS (SELECT 1 FROM kb b WHERE b.x > a.x)",
        "SELECT name FROM kb JOIN (SELECT type t, MAX(x) m FROM kb GROUP BY type) ON type = t AND x = m",
        "SELECT name, RANK() OVER (PARTITION BY type ORDER BY x DESC) r FROM kb WHERE x IS NOT NULL",
    ]
    pairs = {"SELECT name FROM kb GROUP BY type HAVING x = MIN(x)": least} | {one: one for one in same_in_both}
    for ours, theirs in pairs.items():
        assert set(results(ours, kb)) == {"|".join(map(str, row)) for row in database.execute(theirs)}, ours


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("DROP TABLE kb", "must be one SELECT"),
        ("SELECT name FROM kb; SELECT name FROM kb", "must be one SELECT"),
        ("SELECT name INTO copy FROM kb", "must be one SELECT"),
        ("COPY kb TO 'out.csv'", "must be one SELECT"),
        ("SELECT name FROM read_csv('kb.csv')", "may read only the KB, as kb or places"),
        ("SELECT name FROM 'kb.csv'", "may read only the KB"),
        ("SELECT name FROM kb WHERE name IN (SELECT name FROM read_parquet('x'))", "may read only the KB"),
        ("WITH read_csv AS (SELECT name FROM kb) SELECT name FROM read_csv('x')", "may read only the KB"),
        ("SELECT name FROM other.kb", "may read only the KB"),
        ("SELECT name FROM kb WHERE", "not valid SQL"),
        ("SELECT name FROM kb WHERE type = 'inn", "a quote or a comment is left open"),
        ('SELECT name FROM kb WHERE type = "inn"', "text goes in single quotes"),
        ("SELECT name FROM kb ORDER BY distance LIMIT 1", "among ties by chance"),
        ("SELECT name, MIN(distance) d FROM kb GROUP BY type", "which row's name"),
        ("SELECT a.name, b.name FROM kb a, kb b", "two columns of one name"),
        ("SELECT name FROM kb WHERE type > 2", "'garage' is not one number"),
        ("SELECT name FROM kb WHERE COALESCE(distance, '0') > '5'", "is text, but is used as a number"),
        ("SELECT name FROM kb WHERE unheard_of(type)", "cannot run"),
        ("SELECT a.name FROM kb a, " + ", ".join(f"kb b{n}" for n in range(9)), "past the limit of 10,000,000"),
        (None, 'expected a "query"'),
    ],
)
def test_a_query_that_is_unsafe_or_unclear_is_refused_with_its_line(read, query, message):
    with pytest.raises(InputError, match=r"templates\.jsonl, line 2: ") as refusal:
        read(query, "Which?", "{name}")
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("{poi}", "does not select {poi}. It selects name"),
        ("{}", "does not select {}"),
        ("{name:dual}", "has no form 'dual'"),
        ("{name", "a brace without its partner"),
        ("[name]", "Write one in braces, as in {name}"),
    ],
)
def test_a_faulty_slot_is_named(read, reply, message):
    with pytest.raises(InputError) as refusal:
        read("SELECT name FROM kb", "Which?", reply)
    assert message in str(refusal.value)


def test_dialogues_hold_every_tie_and_no_empty_cell_and_list_their_facts(read):
    query = "SELECT * FROM places GROUP BY type HAVING distance = MIN(distance)"
    templates = read(query, "The nearest {Type}?", "{name}, {distance} away, for {Entry Fee} {{cash}}.")
    dialogues = ke_dialogues(templates, PLACES, max_repeats=3)
    assert sorted(texts_of(dialogues)) == [
        *[("The nearest bakery?", "Crust, 1 mile away, for $10.00 {cash}.")] * 3,
        *[("The nearest garage?", "Oil Inn, 2 miles away, for $4.50 {cash}.")] * 3,
    ]
    facts = {tuple(fact.values()) for fact in dialogues["facts"].explode()}
    assert facts == {
        fact for fact in facts_of(PLACES) if fact[0] in ("Crust", "Oil Inn") and fact[1] in ("distance", "entry_fee")
    }


def test_a_word_agrees_with_a_number(read):
    query = "SELECT type, COUNT(*) n FROM kb GROUP BY type"
    replies = {
        reply for _, reply in texts_of(ke_dialogues(read(query, "How many?", "There {n:is|are} {n:words}."), PLACES))
    }
    assert replies == {"There is one.", "There are two.", "There are three."}


def test_a_fact_belongs_to_its_own_row(read):
    (template,) = read("SELECT a.name, b.distance FROM kb a, kb b WHERE a.type = b.type", "{name}?", "{distance}")
    assert (template.facts, template.name_slots) == ([], ["name"])


def test_written_templates_keep_to_the_budget(read):
    templates = read("SELECT a.name x, b.name y FROM kb a, kb b", "{x}?", "{y}")
    assert len(set(texts_of(ke_dialogues(templates, PLACES, max_dialogues=7)))) == 7


def test_a_query_without_results_teaches_nothing_and_says_so(read, notices):
    templates = read("SELECT name FROM kb WHERE type = 'zoo'", "A zoo?", "{name:the}")
    assert "line 2: the query has no results" in notices.text
    assert ke_dialogues(templates, PLACES).is_empty()
