from hypothesis import given
from hypothesis import strategies as st

from ke_core.kb.diff import diff
from ke_core.kb.tables import Tables
from tests.helpers import facts_of, table

OLD = ["Alder|north|3", "Birch|south|4", "Cedar|north|5"]


def kb(*rows, header="name|area|price"):
    return Tables([table(header, *rows, fact_columns=header.split("|")[1:])])


def values(facts):
    return {tuple(fact) for _, fact in facts}


def test_rows_are_added_changed_and_removed():
    change = diff(kb(*OLD), kb("Alder|north|9", "Birch||4", "Dogwood|east|1"))
    assert [[row.name for row in rows] for rows in (change.added, change.changed, change.removed)] == [
        ["Dogwood"],
        ["Alder", "Birch"],
        ["Cedar"],
    ]
    assert change.untouched == 2
    assert change.share == 6 / 8
    assert change.reason_to_retrain(0.5) == "75% of the facts changed, and update.max_share is 0.5"
    assert change.reason_to_retrain(0.75) is None


def test_the_order_of_rows_and_columns_is_no_change():
    assert not diff(kb(*OLD), kb("Cedar|5|north", "Birch|4|south", "Alder|3|north", header="name|price|area"))


def test_whatever_would_change_a_reply_is_a_change():
    def lines(rows, **settings):
        return diff(kb(*OLD, "Fox run|east|24"), Tables([table("name|area|price", *OLD, rows, **settings)])).lines()

    assert lines("Fox run|east|2-4") == ["changed: Fox run, price: 24 -> 2-4"]
    assert lines("Fox run|East|24") == ["changed: Fox run, area: east -> East"]
    assert lines("Fox Run|east|24") == ["changed: Fox Run, name: Fox run -> Fox Run"]
    assert lines("Fox run|east|24", labels={"area": "side"}) == ["column changed: area: area -> side"]
    assert lines("Fox run|east|24", kinds={"price": "code"}) == ["column changed: price: amount -> code"]


def test_a_moved_decimal_point_a_sign_and_a_currency_are_changes():
    for before, after in [("1.50", "15.0"), ("5", "-5"), ("$5", "€5"), ("A+", "A-")]:
        change = diff(kb(*OLD, f"Elm|west|{before}"), kb(*OLD, f"Elm|west|{after}"))
        assert values(change.new) == {("Elm", "price", after)}


def test_other_columns_are_a_reason_to_retrain():
    change = diff(kb(*OLD), kb(*OLD, header="name|area|cost"))
    assert change.reason_to_retrain(1) == "columns were added (cost) and removed (price)"


ROWS = st.dictionaries(st.sampled_from(["Alder", "Birch", "Cedar", "Elm"]), st.sampled_from(["x|1", "y|1", "|2", "x|"]))


@given(ROWS, ROWS)
def test_the_diff_accounts_for_every_fact_of_both_versions(before, after):
    old, new = (kb("Yew|z|0", *map("|".join, rows.items())) for rows in (before, after))
    change = diff(old, new)
    assert values(change.outdated) == set(facts_of(old)) - set(facts_of(new))
    assert values(change.new) == set(facts_of(new)) - set(facts_of(old))
    assert change.untouched == len(set(facts_of(old)) & set(facts_of(new)))
    assert bool(change) == (before != after)
