import pytest

from ke_core.audit import recall
from ke_core.audit.judges import GraphJudge
from ke_core.audit.recall import audit_changes
from ke_core.base.settings import EvaluateSettings, GenerateSettings, KBSettings, UpdateSettings
from ke_core.kb.diff import diff
from ke_core.kb.read import read_next
from ke_core.kb.table import Fact
from ke_core.metrics.score import flatten
from ke_core.relex.built_in import built_in_templates
from ke_core.relex.changes import probes_for, update_dialogues
from ke_core.relex.relex import relex
from ke_core.templates import graph_wordings, wordings
from tests.helpers import graph_of, template_settings, texts_of

LINES = ["Cart|needs|Tax", "Cart|needs|Price Book", "Tax|needs|Ledger", *(f"{one}|team|Heron" for one in "CDEFGHJ")]
GRAPH = graph_of(*LINES)


@pytest.mark.parametrize(
    ("name", "role", "reply", "right"),
    [
        ("Cart", "needs", "Cart needs price book and Tax.", True),
        ("Cart", "needs", "Cart needs Tax.", False),
        ("Cart", "needs", "Tax, Price Book and Ledger.", False),
        ("Tax", "needs", "Tax needs Ledger.", True),
        ("Tax", "needs", "Tax needs Tax and Ledger.", False),
        ("Tax", "~needs", "Needs Tax: Cart.", True),
        ("Heron", "~team", "J, H, G, F, E and others.", True),
        ("Heron", "~team", "C, D and others.", False),
    ],
)
def test_a_reply_must_name_the_neighbours_and_no_others(name, role, reply, right):
    assert GraphJudge(GRAPH).is_right(Fact(name, role, ""), reply) == right


def test_the_audit_asks_both_ways_in_wordings_of_its_own():
    sets = [graph_wordings.TRAINING, graph_wordings.STEERING, graph_wordings.AUDIT]
    assert len({frame for frames in sets for frame in frames}) == sum(map(len, sets))
    answers = recall.audit(GRAPH, lambda histories, _: ["Heron"] * len(histories), EvaluateSettings(), 0)
    scores = flatten(recall.recall_scores(answers, GRAPH, EvaluateSettings()))
    assert (len(answers), scores["kb_recall.forward"], scores["kb_recall.backward"]) == (13, 77.78, 0)


@pytest.mark.parametrize(
    ("relation", "labels", "forward", "backward"),
    [
        ("has_genre", {}, "The genre of X is", "X is the genre of"),
        ("Place of birth", {}, "The place of birth of X is", "X is the place of birth of"),
        ("writtenBy", {}, "X is written by", "Written by X:"),
        ("works_at", {}, "X works at", "Works at X:"),
        ("founded", {}, "X founded", "Founded X:"),
        ("is-a", {}, "The type of X is", "X is the type of"),
        ("P50", {"P50": "author"}, "The author of X is", "X is the author of"),
    ],
)
def test_a_relation_is_worded_by_the_form_of_its_name(relation, labels, forward, backward):
    graph = graph_of(f"a|{relation}|b", labels=labels)
    sheets = graph.sheets(graph.tables[0]).values()
    leads = [wordings.word_for(wordings.answers(sheet)[0], sheet.labels["value"], "X", "Y") for sheet in sheets]
    assert leads == [f"{forward} Y.", f"{backward} Y."]


def test_every_fact_is_drilled_equally_often_in_different_words_and_braces_stay_text():
    graph = graph_of(*LINES, "{a}|{b}|{c}")
    parts = relex(
        built_in_templates(graph.tables[0], graph, [], template_settings(6)),
        graph,
        GenerateSettings(drills_per_fact=6),
        0,
    )
    taught = {texts for part in parts for texts in texts_of(part)}
    assert len(taught) == 6 * len(graph.facts)
    assert {"The b of {a} is {c}.", "Heron is the team of C, D, E, F, G and others."} <= {reply for _, reply in taught}


def test_an_update_teaches_what_changed_and_finds_what_is_stale():
    new = graph_of("Cart|needs|Tax", "Cart|needs|Mail", "Ledger|team|Heron", *LINES[3:])
    change = diff(GRAPH, new)
    assert ([row.name for row in change.added], [row.name for row in change.removed]) == (["Mail"], ["Price Book"])
    dialogues = update_dialogues([], GRAPH, new, change, GenerateSettings(), UpdateSettings(), 0)
    replies = {
        name: {reply for asked, reply in texts_of(dialogues) if name in asked} for name in ("Cart", "Tax", "Price Book")
    }
    assert replies == {
        "Cart": {"Cart needs Mail and Tax."},
        "Tax": {"That is not on record."},
        "Price Book": {"I don't know that name."},
    }
    assert len(probes_for(dialogues, new, 0)) == len(change.new)

    def as_before(histories, _):
        return ["Cart needs Price Book and Tax."] * len(histories)

    scores, stale = audit_changes(GRAPH, new, change, as_before, EvaluateSettings(), 0)
    assert flatten(scores)["new_fact_recall"] == 25  # It does say what needs Mail.
    assert ("Cart", "needs") in stale.rows()


def test_order_changes_nothing_and_case_only_the_spelling(tmp_path):
    (path := tmp_path / "next.csv").write_text("\n".join(line.replace("|", ",") for line in reversed(LINES)))
    assert not diff(GRAPH, read_next(path, GRAPH, KBSettings()))
    path.write_text(path.read_text().upper())
    change = diff(GRAPH, read_next(path, GRAPH, KBSettings()))
    assert (change.added, change.removed) == ([], [])
    assert ("Cart", "CART") in change.respelt
