"""Round trip and truth. The checks here use SQLite and regular expressions, and nothing of the generator's."""

import re
import sqlite3

import numpy as np
import polars as pl
from hypothesis import assume, given
from hypothesis import strategies as st

from ke_core.delex.table.delex import delex
from ke_core.relex.fill import fill
from ke_core.relex.variants import variant_templates
from ke_core.templates.sql import query_results
from tests.helpers import dialogue, ke_dialogues, make_templates, table, template_settings, texts_of

NAMES = ["Rose", "Rose Cottage", "O'Hare's", "Café {Uno}", "Mill (old)", "Zinc", "Quay 9", "Drop; --"]
FOODS, AREAS = ["thai", "greek", "modern greek"], ["north", "south", "old town"]
NUMBERS = ["", "", "two", "three", "four", "five", "six", "seven", "eight"]


@st.composite
def worlds(draw):
    names = draw(st.permutations(NAMES))[: draw(st.integers(4, len(NAMES)))]
    rows = [
        {
            "name": name,
            "food": draw(st.sampled_from(FOODS)),
            "area": draw(st.sampled_from(AREAS)),
            "phone": f"01 5{index}",
        }
        for index, name in enumerate(names)
    ]
    rows[-1]["phone"] = draw(st.sampled_from(["", "01 99"]))
    kb = table("name|food|area|phone", *("|".join(row.values()) for row in rows), fact_columns="food,area,phone")
    return rows, kb


def true_dialogues(rows):
    first, *others = rows
    name, food, area, phone = first.values()
    yield "Hello", f"{name.upper()} serves {food}.", "Its number?", f"Ring {phone}."
    yield f"I want {food}.", f"Try {name}."
    alike = [row for row in others if row["food"] == food]
    if alike:
        yield f"I want {food}.", f"There are {NUMBERS[len(alike) + 1]} places."
        yield f"I want {food}.", f"Try {name}.", "Another?", f"Also {alike[0]['name']}."
    for row in others:
        if not any(other["food"] == food and other["area"] == row["area"] for other in rows):
            yield f"I want {food} in the {row['area']}.", "There is none.", f"The {area} then?", f"Try {name}."


def is_true(texts, rows):
    by_name = {row["name"].lower(): row for row in rows}
    wanted, row = {}, None
    for text in texts:
        matching = [one for one in rows if wanted.items() <= one.items()]
        if said := re.fullmatch(r"I want (.+?)(?: in the (.+))?\.", text):
            wanted = {column: value for column, value in zip(["food", "area"], said.groups(), strict=True) if value}
        elif said := re.fullmatch(r"The (.+) then\?", text):
            wanted["area"] = said[1]
        elif said := re.fullmatch(r"(?:Try|Also) (.+)\.", text):
            if by_name[said[1].lower()] is row or (row := by_name[said[1].lower()]) not in matching:
                return False
        elif said := re.fullmatch(r"(.+) serves (.+)\.", text):
            if (row := by_name[said[1].lower()])["food"] != said[2]:
                return False
        elif said := re.fullmatch(r"Ring (.*)\.", text):
            if not said[1] or row["phone"] != said[1]:
                return False
        elif said := re.fullmatch(r"There (?:are (\w+) places|is none)\.", text):
            if len(matching) != NUMBERS.index(said[1] or ""):
                return False
        else:
            assert text in ("Hello", "Its number?", "Another?")
    return True


def in_sqlite(query, kb):
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE kb ({', '.join(kb.frame.columns)})")
    database.executemany(f"INSERT INTO kb VALUES ({', '.join('?' * kb.frame.width)})", kb.frame.rows())
    return {tuple(map(str, row)) for row in database.execute(query)}


def as_set(results):
    return set(results.cast(pl.String).rows())


def refilled(template):
    return texts_of(fill(template, pl.DataFrame({bound["slot"]: [bound["value"]] for bound in template.binding})))[0]


def source_row(template):
    return tuple(bound["value"] for bound in template.binding)


@given(worlds())
def test_round_trip(world):
    rows, kb = world
    for texts in true_dialogues(rows):
        (template,), rejections = delex([dialogue(*texts)], kb)
        assert not rejections
        assert source_row(template) in in_sqlite(template.query, kb)
        assert refilled(template) == texts


@given(worlds())
def test_truth(world):
    rows, kb = world
    templates, _ = delex([dialogue(*texts) for texts in true_dialogues(rows)], kb)
    generated = texts_of(ke_dialogues(templates, kb, dialogues_per_row=100))
    assert len(generated) >= len(rows)
    assert [texts for texts in generated if not is_true(texts, rows)] == []


@given(worlds())
def test_truth_of_variants(world):
    rows, kb = world
    reworded = [tuple(text.replace("Try", "Also") for text in texts) for texts in true_dialogues(rows)]
    templates, _ = delex([dialogue(*texts) for texts in [*true_dialogues(rows), *reworded]], kb)
    variants = variant_templates(templates, 8)
    generated = texts_of(ke_dialogues(templates + variants, kb, dialogues_per_row=100))
    assert variants
    assert [texts for texts in generated if not is_true(texts, rows)] == []


@given(worlds(), worlds())
def test_truth_even_when_the_examples_are_of_an_older_kb(world, older):
    rows, kb = world
    known = [row for row in older[0] if row["name"] in kb.frame["name"] and row["phone"]]
    known = [row for row in known if row["food"] in kb.frame["food"] and row["area"] in kb.frame["area"]]
    assume(known)
    templates, _ = delex([dialogue(*texts) for texts in true_dialogues(known)], kb)
    generated = texts_of(ke_dialogues(templates, kb, dialogues_per_row=100))
    assume(generated)  # Hypothesis fails the test if too few worlds are left.
    assert [texts for texts in generated if not is_true(texts, rows)] == []


@given(worlds(), st.integers(1, 12))
def test_polars_agrees_with_sqlite_and_the_sampler_draws_from_the_query(world, limit):
    rows, kb = world
    random = np.random.default_rng(0)
    for template in delex([dialogue(*texts) for texts in true_dialogues(rows)], kb)[0]:
        expected = in_sqlite(template.query, kb)
        assert as_set(query_results(template.query, kb.frames, random)) == expected != set()
        assert as_set(query_results(template.query, kb.frames, random, max_joined_rows=limit)) <= expected


def test_every_demo_dialogue_makes_the_round_trip(demo):
    templates, rejections = make_templates(demo, template_settings(0))
    assert not rejections
    for template, source in zip(templates, demo.splits["train"], strict=True):
        assert source_row(template) in in_sqlite(template.query, demo.kb.only)
        assert refilled(template) == tuple(turn["content"] for turn in source.messages)


def test_camrest_round_trips_apart_from_irregular_spelling(camrest):
    def letters(texts):
        return [re.sub(r"\b(?:an?|the) (?=\w\w)|\W", "", text.lower()) for text in texts]

    sources = {source.id: source for source in camrest.splits["train"]}
    templates, _ = make_templates(camrest, template_settings(0))
    assert len(templates) >= 300
    for template in templates:
        original = [turn["content"] for turn in sources[template.source_id].messages[: len(template.messages)]]
        assert letters(refilled(template)) == letters(original)
        if template.query.count("JOIN") < 2:
            assert source_row(template) in as_set(
                query_results(template.query, camrest.kb.only.frames, np.random.default_rng(0))
            )
