import polars as pl
import pytest

from ke_core.audit import recall
from ke_core.base.settings import EvaluateSettings, GenerateSettings, UpdateSettings
from ke_core.kb.diff import diff
from ke_core.kb.outdated import current_examples
from ke_core.kb.tables import Tables
from ke_core.metrics.score import flatten
from ke_core.relex.changes import update_dialogues
from tests.helpers import corpus_of, dialogue, facts_of, make_templates, table, template_settings, texts_of, turns

HEADER = "name|area|distance|phone"
SAME = ["Alder Inn|north|3 miles|0101", "Elm Lodge|south|6 miles|0505", "Fir Court|south|7 miles|0606"]
OLD = Tables([table(HEADER, *SAME, "Birch House|north|2 miles|0202", "Cedar Hall|south|1 miles|0303")])
NEW = Tables([table(HEADER, *SAME, "Birch House|north|2 miles|0999", "Dogwood Arms|north|8 miles|0404")])
CHANGE = diff(OLD, NEW)
EXAMPLES = [
    dialogue("Which is nearest in the north?", "Birch House is the nearest."),
    dialogue("How many are in the north?", "There are two."),
]


@pytest.fixture(scope="module")
def taught():
    templates, _ = make_templates(corpus_of(OLD.only, *EXAMPLES), template_settings(2))
    return update_dialogues(
        templates, OLD, NEW, CHANGE, GenerateSettings(), UpdateSettings(min_replay=1, replay=0), seed=0
    )


def test_each_new_fact_is_drilled_and_nothing_outdated_is_taught(taught):
    facts = [tuple(fact.values()) for facts in taught["facts"].to_list() for fact in facts]
    assert {facts.count(fact) >= UpdateSettings().drills_per_fact for _, fact in CHANGE.new} == {True}
    assert set(facts) <= set(facts_of(NEW))


def test_a_removed_row_is_refused(taught):
    replies = [texts[-1] for texts in texts_of(taught) if "Cedar Hall" in texts[0]]
    assert len(replies) == UpdateSettings().drills_per_removed_row
    assert not any(value in reply for reply in replies for value in ("south", "1 miles", "0303"))


def test_a_count_and_a_nearest_row_that_changed_with_the_rows_are_taught(taught):
    assert {
        ("Which is nearest in the south?", "Elm Lodge is the nearest."),
        ("How many are in the north?", "There are three."),
        ("How many are in the south?", "There are two."),
    } <= set(texts_of(taught))


def test_examples_that_give_an_outdated_fact_are_dropped():
    talks = [("Birch House?", "Ring 0202."), ("Birch House?", "It is in the north."), ("Any?", "Try Cedar Hall.")]
    kept = current_examples(pl.DataFrame({"messages": [turns(*talk) for talk in talks]}), NEW, CHANGE)
    assert texts_of(kept) == talks[1:2]


def knowing(kb):
    def reply(histories, _label):
        rows = kb.only.frame.rows()
        said = (history[-1]["content"].lower() for history in histories)
        return [next((", ".join(row) for row in rows if row[0].lower() in text), "I don't know.") for text in said]

    return reply


@pytest.mark.parametrize(("known", "learnt", "stale"), [(OLD, 0, 100), (NEW, 100, 0)])
def test_the_audit_tells_a_current_model_from_an_outdated_one(known, learnt, stale):
    scores, stale_answers = recall.audit_changes(OLD, NEW, CHANGE, knowing(known), EvaluateSettings(), seed=0)
    assert (flatten(scores)["new_fact_recall"], flatten(scores)["stale_rate"]) == (learnt, stale)
    assert len(stale_answers) == stale / 100 * 4
