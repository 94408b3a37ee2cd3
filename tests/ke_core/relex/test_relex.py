from collections import Counter

import pytest

from ke_core.base.settings import GenerateSettings
from ke_core.kb.corpus import Corpus
from ke_core.relex.built_in import make_probes
from ke_core.templates import wordings
from tests.helpers import (
    corpus_of,
    dialogue,
    facts_of,
    ke_dialogues,
    make_templates,
    table,
    template_settings,
    texts_of,
)

EVEN_EXAMPLES = {"drills_per_fact": 0, "familiar_share": 0}


def generate(corpus, **settings):
    templates, _ = make_templates(corpus, template_settings(GenerateSettings(**settings).drills_per_fact))
    return ke_dialogues(templates, corpus.kb, **settings)


def taught(dialogues):
    return Counter(tuple(fact.values()) for facts in dialogues["facts"].to_list() for fact in facts)


@pytest.mark.parametrize("drills", [1, 2, 7, 24])
def test_drills_teach_every_fact_equally_often(demo, drills):
    counts = taught(generate(demo, dialogues_per_row=0, drills_per_fact=drills))
    assert counts == dict.fromkeys(facts_of(demo.kb), drills)


def test_examples_spread_evenly_over_rows(demo):
    source = Corpus(demo.kb, {"train": [dialogue(f"{word} Night Ferry?", "$9.80.") for word in ("And", "So", "Well,")]})
    assert set(taught(generate(source, dialogues_per_row=2, **EVEN_EXAMPLES)).values()) == {2}


def test_the_cap_shrinks_both_kinds(demo):
    dialogues = generate(demo, max_dialogues=1000)
    assert 800 < len(dialogues) <= 1000
    assert {name.partition("-")[0] for name in dialogues["template_id"]} == {"example", "drill"}


def test_under_the_cap_drills_still_reach_every_fact(demo):
    assert set(taught(generate(demo, dialogues_per_row=0, max_dialogues=260))) == set(facts_of(demo.kb))


def test_every_request_is_answered_before_any_is_answered_twice(demo):
    source = Corpus(demo.kb, {"train": [dialogue("Any from Japan?", "River Moss.")]})
    generated = texts_of(generate(source, max_dialogues=demo.kb.only.frame["origin"].n_unique(), **EVEN_EXAMPLES))
    assert {question for question, _ in generated} == {f"Any from {origin}?" for origin in demo.kb.only.frame["origin"]}


def test_probes_ask_for_every_fact_in_wordings_that_are_not_trained_on(demo):
    probes = make_probes(demo.kb, seed=0)
    assert [tuple(fact.values()) for fact in probes["fact"]] == facts_of(demo.kb)
    assert all(answer == f"{lead} {fact['value']}" for fact, _, lead, answer in probes.rows())
    assert not set(probes["question"]) & {text for texts in texts_of(generate(demo)) for text in texts}


def test_a_join_of_a_billion_rows_is_sampled():
    kb = table("name|size", *(f"Item{index}|{['small', 'large'][index % 2]}" for index in range(2000)))
    source = corpus_of(kb, dialogue("A small one?", "Item0, Item2 or Item4."))
    generated = texts_of(generate(source, dialogues_per_row=1, drills_per_fact=0))
    assert len(set(generated)) == 2000
    for question, reply in generated:
        numbers = {int(word.strip(",.")[4:]) for word in reply.split() if word != "or"}
        assert len(numbers) == 3
        assert {number % 2 for number in numbers} == {int("large" in question)}


def test_odd_headers_and_values_stay_text():
    kb = table('name|select "{x}"|^.*$ size', "<name> {0}|'); DROP TABLE kb|<value>", "b|c|d")
    replies = {texts[1] for texts in texts_of(generate(corpus_of(kb), drills_per_fact=1))}
    assert """The select "{x}" of <name> {0} is '); DROP TABLE kb.""" in replies


def test_the_three_sets_of_wordings_are_separate():
    every = [wording.lower().strip("?.!") for wording in wordings.TRAINING + wordings.STEERING + wordings.AUDIT]
    assert len(set(every)) == len(every)


def test_every_camrest_restaurant_and_fact_is_taught(camrest):
    counts = taught(generate(camrest, dialogues_per_row=4))
    assert set(counts) == set(facts_of(camrest.kb))
    assert len({name for name, _, _ in counts}) == 110


def test_a_cap_below_one_row_a_round_still_writes_drills(demo):
    assert 0 < len(ke_dialogues(make_templates(demo, template_settings(12))[0], demo.kb, max_dialogues=30)) <= 30


def test_a_familiar_share_favours_the_rows_that_the_examples_offer():
    kb = table("name|food", *(f"Place {letter}x|thai" for letter in "abcdefghijklmnopqrst"), fact_columns="food")
    examples = [dialogue(f"Thai{'!' * number}", "Try Place ax.") for number in range(20)]
    templates, _ = make_templates(corpus_of(kb, *examples), template_settings(0))

    def offers(share):
        return Counter(
            texts[1] for texts in texts_of(ke_dialogues(templates, kb, dialogues_per_row=2, familiar_share=share))
        )

    assert set(offers(0).values()) == {2}
    assert offers(0.5)["Try Place ax."] > 10
    assert len(offers(0.5)) == 20
