"""KE dialogues for a dialogue's own KB. The check of their truth reads the original items, and nothing of ours."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ke_core.base.dialogue import assistant, user
from ke_core.base.settings import AdaptSettings, KBSettings
from ke_core.corpora.smd import tables
from ke_core.corpora.source import locate
from ke_core.models.finetuned.adapting import adaptation_dialogues, densest, token_budget
from ke_core.models.finetuned.own_kbs import merge_replies, own_kbs
from ke_core.templates.template import Template
from tests.helpers import make_templates, template_settings, texts_of
from tests.smd_files import DAYS, KBS, TRAFFIC


@pytest.fixture(scope="module")
def corpus(smd_folder):
    return locate("smd", data=smd_folder).read(KBSettings())


@pytest.fixture(scope="module")
def templates(corpus):
    templates, rejections = make_templates(corpus, template_settings(0))
    assert rejections == []
    return templates


def is_true(request, reply, items):
    if asked := re.fullmatch(r"Find the nearest (\w+)|Which (\w+) has the least traffic\?", request):
        kind = [item for item in items if item["poi_type"] in asked.groups()]
        (named,) = (item for item in kind if item["poi"] in reply)
        if asked[1]:
            miles = [int(item["distance"].split()[0]) for item in kind]
            return reply == f"{named['poi']} is {min(miles)} miles away." and f" {named['distance']}" in reply
        least = min((item["traffic_info"] for item in kind), key=TRAFFIC.index)
        return named["traffic_info"] == least and named["address"] in reply
    if asked := re.fullmatch(r"When is my (\w+)\?", request):
        true = [(item["date"], item["time"]) for item in items if item["event"] == asked[1]]
        return sorted(re.findall(r"on (\w+) at (\w+)", reply)) == sorted(true)
    (town,) = (item for item in items if item["location"] in request)
    skies = {day: town[day].split(",")[0] for day in DAYS}
    skies |= {"today": skies[town["today"]], "tomorrow": skies[DAYS[(DAYS.index(town["today"]) + 1) % 7]]}
    if denied := re.match(r"There is no (\w+)", reply):
        return denied[1] not in skies.values()
    said = re.findall(r"(?:Expect|and) (\w+) (?:on )?(\w+)", reply)
    return said and all(skies[day] == sky for sky, day in said)


@settings(max_examples=12)
@given(st.sampled_from(sorted(KBS)), st.integers(10, 10_000))
def test_dialogues_for_a_new_kb_are_true_of_it(corpus, templates, domain, seed):
    items = KBS[domain](random.Random(seed))
    table = corpus.kb[domain].with_rows(tables.reshape(domain, items))
    dialogues = texts_of(adaptation_dialogues(templates, table, AdaptSettings(), seed))
    assert dialogues
    assert [texts for texts in dialogues if not is_true(*texts, items)] == []


def test_dialogues_with_one_kb_share_it_and_one_without_keeps_the_base_models_replies(corpus):
    dialogues = corpus.splits["test"]
    kbs = own_kbs(dialogues)
    assert {name: len(own.histories) for name, own in kbs.items()} == {"test-0": 3, "test-1": 1, "test-2": 1}
    adapted = {"test-0": ["a", "b", "c"], "test-1": ["d"], "test-2": ["e"]}
    unadapted = [["base"] * len(dialogue.replies()) for dialogue in dialogues]
    assert merge_replies(dialogues, unadapted, adapted) == [["a"], ["d"], ["e"], ["b", "c"], ["base"]]


def test_the_budget_grows_with_the_facts(corpus):
    tables = [own.as_table(corpus.kb) for own in own_kbs(corpus.splits["test"]).values()]
    budgets = [token_budget(table, AdaptSettings(tokens=1000, tokens_per_fact=1)) for table in tables]
    assert budgets == [1000 + 5 * 4, 1000 + 5, 1000 + 2 * 7 * 3]


def test_the_densest_templates_state_most_facts_for_their_length():
    def template(name, facts, *closing):
        stated = [{"name": "poi", "column": "address", "value": "address"}] * facts
        return Template(name, "example", [user(name), assistant("{poi}"), *closing], "", stated)

    polite = template("polite", 2, user("Thanks a lot! " * 20), assistant("You are welcome."))
    templates = [template("none", 0), polite, template("long " * 20, 3), template("full", 3)]
    assert [one.template_id for one in densest(templates, 0.5)] == ["polite", "full"]
    assert (densest(templates, 1), densest(templates, 0.01), densest([], 0.5)) == (templates, templates[-1:], [])
