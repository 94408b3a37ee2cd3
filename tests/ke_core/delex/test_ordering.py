"""Superlatives and the order of offers. The checks use plain Python, SQLite and nothing of the generator's."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ke_core.delex.table.delex import delex
from ke_core.relex.variants import variant_templates
from ke_core.templates.sql import query_results
from tests.helpers import dialogue, ke_dialogues, table, texts_of
from tests.ke_core.delex.test_invariants import as_set, in_sqlite, refilled, source_row

STOPS = table(
    "name|kind|distance|entry fee",
    "Pump|garage|10 miles|$3",
    "Oilery|garage|2 miles|$4",
    "Tanked|garage|2 miles|$12",
    "Crust|bakery|1 mile|$5",
    "Crumb|bakery|12 miles|$1",
    "Owl|inn||$7",
    "Lark|inn|30 miles|$8",
)


def generated(*texts):
    templates, rejections = delex([dialogue(*texts)], STOPS)
    assert not rejections
    assert refilled(templates[0]) == texts
    return {replies[-1] for replies in texts_of(ke_dialogues(templates, STOPS))}


@pytest.mark.parametrize(
    ("texts", "replies"),
    [
        (["The nearest bakery?", "Crust."], {"Crust.", "Oilery.", "Tanked.", "Lark."}),
        (["The farthest garage?", "Pump."], {"Pump.", "Crumb.", "Lark."}),
        (["The nearest place?", "Crust."], {"Crust."}),
        (["The second cheapest garage?", "Oilery."], {"Oilery.", "Crust.", "Lark."}),
        (["Which garage has the highest entry fee?", "Tanked."], {"Tanked.", "Crust.", "Lark."}),
        (["The cheapest, please.", "Of what?", "A garage.", "Pump."], {"Pump.", "Crumb.", "Owl."}),
        (["A garage?", "Pump is the cheapest."], {f"{name} is the cheapest." for name in ("Pump", "Crumb", "Owl")}),
        (["Hello", "The cheapest is Crumb, a bakery."], {"The cheapest is Crumb, a bakery."}),
        (
            ["Hello", "Our dearest inn is Lark."],
            {f"Our dearest {x}." for x in ("inn is Lark", "bakery is Crust", "garage is Tanked")},
        ),
    ],
)
def test_a_superlative_holds_for_every_result_with_ties_and_numbers_in_text(texts, replies):
    assert generated(*texts) == replies


@pytest.mark.parametrize(
    ("texts", "reason"),
    [
        (["The nearest garage?", "Pump."], "a superlative that the KB does not confirm"),
        (["The nearest inn?", "Owl."], "a superlative that the KB does not confirm"),
        (["The cheapest inn?", "That costs $7."], "a superlative that the KB does not confirm"),
        (["Is Crumb the cheapest?", "Yes, Crumb is."], "a superlative or comparison"),
        (["A bakery?", "Crumb is one of the cheapest."], "a superlative or comparison"),
        (["The heaviest bakery?", "Crumb."], "a superlative or comparison"),
        (["The nearest and cheapest garage?", "Pump."], "a superlative or comparison"),
    ],
)
def test_a_superlative_that_is_false_or_unclear_rejects_the_dialogue(texts, reason):
    templates, (shortfall,) = delex([dialogue(*texts)], STOPS)
    assert (templates, shortfall.reason) == ([], reason)


@given(st.lists(st.tuples(st.sampled_from(["inn", "garage"]), st.integers(1, 12)), min_size=2, max_size=7))
def test_superlatives_are_true_and_agree_with_sqlite(cells):
    rows = {f"Stop{'abcdefg'[number]}": row for number, row in enumerate(cells)}
    lines = (f"{name}|{kind}|{miles} miles" for name, (kind, miles) in rows.items())
    kb = table("name|kind|distance", *lines, fact_columns="kind,distance")
    nearest = {(kind, name) for name, (kind, miles) in rows.items() if all(k != kind or m >= miles for k, m in cells)}
    kind, name = min(nearest)
    (template,), _ = delex([dialogue(f"Nearest {kind}?", name)], kb)
    assert set(texts_of(ke_dialogues([template], kb))) == {(f"Nearest {kind}?", name) for kind, name in nearest}
    assert source_row(template) in in_sqlite(template.query, kb)
    assert as_set(query_results(template.query, kb.frames, np.random.default_rng(0))) == in_sqlite(template.query, kb)


RATINGS = {"thai": [9, 30, 100, 4], "greek": [5, 8, 2, 7, 1], "welsh": [3, 11]}
RATED = table("name|food|rating", *(f"{food[:2]}x{n}|{food}|{n}" for food, numbers in RATINGS.items() for n in numbers))
BEST_FIRST = [dialogue(f"{word}, thai?", "thx100", "Another?", "thx30") for word in ("Hi", "Now", "So", "Well")]


def test_offers_keep_the_order_that_all_examples_keep():
    templates, _ = delex(BEST_FIRST, RATED)
    dialogues = texts_of(ke_dialogues(templates + variant_templates(templates, 1), RATED))
    offers = {(re.search("thai|greek|welsh", texts[0])[0], *texts[1::2]) for texts in dialogues}
    assert offers == {("thai", "thx100", "thx30"), ("greek", "grx8", "grx7"), ("welsh", "wex11", "wex3")}


@pytest.mark.parametrize("examples", [BEST_FIRST[:1], [*BEST_FIRST, dialogue("Greek?", "grx5")]])
def test_no_order_is_inferred_from_luck_or_against_an_example(examples):
    templates, _ = delex(examples, RATED)
    assert not any("RANK" in template.query for template in templates)
