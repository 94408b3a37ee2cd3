"""A graph is compiled, and asked through the shipped reader. The graphs are model-written."""

import pytest

from ke_core import api
from ke_core.models.imprint.english.relations import roles_of_words
from ke_core.templates.template import Template
from tests.chatting import chatting, last_reply
from tests.helpers import graph_of, turns

pytestmark = pytest.mark.slow

SEEN = "Till,owned_by,Team Ash\nTeam Ash,based_in,Ely\nTill,depends_on,Safe\nSafe,owned_by,Team Ash"
UNSEEN = [
    *(f"{service},owned_by,Team Yew" for service in ("Anvil", "Bellows", "Chisel", "Drill", "Easel", "File", "Gouge")),
    "Team Yew,based_in,Łódź",
    "Anvil,depends_on,Bellows",
    "Anvil,depends_on,Chisel",
]
CONVERSATIONS = {
    ("Who is Anvil owned by?",): "Anvil is owned by Team Yew.",
    ("What does Anvil depend on?",): "Anvil depends on Bellows and Chisel.",
    ("What depends on Chisel?",): "Depends on Chisel: Anvil.",
    ("What does Team Yew own?",): "Owned by Team Yew: Anvil, Bellows, Chisel, Drill, Easel and others.",
    ("What does Drill depend on?",): "Sorry, that is not on record.",
    ("What does Chisel depend on?",): "Sorry, that is not on record.",
    ("Who is Till owned by?",): "I don't know that name.",
    ("Who owns Anvil?", "Where is it based?"): "Team Yew is based in Łódź.",
    ("Who owns Anvil?", "What does it depend on?"): "Anvil depends on Bellows and Chisel.",
}
PATHS = {
    "What is the one that Anvil is owned by based in?": "Anvil is owned by Team Yew. Team Yew is based in Łódź.",
    "Who is what Anvil depends on owned by?": "Anvil depends on Bellows and Chisel. Which of those do you mean?",
    "What does whatever depends on Chisel depend on?": "Depends on Chisel: Anvil. Anvil depends on Bellows and Chisel.",
}


def test_edges_are_followed_from_either_end_and_one_after_another(tmp_path):
    for name, triples in {"seen": SEEN, "unseen": "\n".join(UNSEEN)}.items():
        (tmp_path / f"{name}.csv").write_text(f"subject,relation,object\n{triples}", encoding="utf-8")
    first = api.train(api.Setup(kb=tmp_path / "seen.csv", settings={"kb.graph": True}), tmp_path / "first")
    assert api.update(first, tmp_path / "unseen.csv", tmp_path / "model")["outcome"] == "updated"
    say, expected = (
        chatting(tmp_path / "model"),
        CONVERSATIONS | {(request,): reply for request, reply in PATHS.items()},
    )
    assert {requests: last_reply(say, requests) for requests in expected} == expected
    assert api.audit(tmp_path / "model").scores["written_facts"] == 100
    assert api.audit(tmp_path / "model", tmp_path / "seen.csv").scores["written_facts"] == 0


def test_a_word_stands_for_a_relation_only_if_the_examples_bear_it_out():
    def example(request, reply="{n2}."):
        return Template(
            request, "example", turns(request, reply), "", [{"name": "n1", "column": "ran_by", "value": "n2"}]
        )

    examples = [example("Boss of {n1}?"), example("Any idea on {n1}?"), *[example("No idea, sorry", "Bye.")] * 2]
    words = roles_of_words(graph_of("Ledger|ran_by|Ana", "Atlas|ran_by|Ben"), {}, examples)
    assert (words.get("boss"), words.get("idea")) == (["ran_by"], None)
