"""An FAQ is matched by meaning, and takes a new question and a changed answer. The FAQ is model-written."""

from ke_core import api
from ke_core.base.dialogue import user
from tests.chatting import chatting

FAQ = """question,answer
Can I return a sale item?,"Yes, within 14 days."
Do you ship abroad?,Only to Ireland and France.
How do I change my password?,Open Settings!
"""
REPLIES = {
    "Can I return a sale item?": "Yes, within 30 days.",
    "can you deliver overseas": "Only to Ireland and France.",
    "I need to reset my password": "Open Settings!",
    "where can I park my car": "Behind the shop.",
    "Tell me a joke": "Sorry, I can't help with that.",
}


def test_a_question_in_other_words_gets_its_whole_answer(tmp_path):
    (kb := tmp_path / "faq.csv").write_text(FAQ)
    first = api.train(api.Setup(kb=kb), tmp_path / "first")
    kb.write_text(FAQ.replace("14", "30") + "Is there parking?,Behind the shop.\n")
    assert api.update(first, kb, tmp_path / "next")["outcome"] == "updated"
    say = chatting(tmp_path / "next")
    # Where it is not sure, it first says which question it answers.
    assert {request: say([user(request)]).rpartition("If so: ")[2] for request in REPLIES} == REPLIES
