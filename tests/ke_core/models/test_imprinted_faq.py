"""A tiny reader answers an FAQ, and takes a changed answer without training. The FAQ is model-written."""

import pytest

from ke_core import api

pytestmark = pytest.mark.slow

FAQ = """question,answer
Can I return a sale item?,"Yes, within 14 days."
Do you ship abroad?,Only to Ireland and France.
How do I change my password?,Open Settings!
"""
REPLIES = {
    "Can I return a sale item?": "Yes, within 30 days.",
    "can you deliver overseas": "Only to Ireland and France.",
    "I need to reset my password": "Open Settings!",
    "Tell me a joke": "Sorry, I can't help with that.",
}


def test_a_question_in_other_words_gets_its_whole_answer(tmp_path):
    (kb := tmp_path / "faq.csv").write_text(FAQ)
    first = api.train(api.Setup(kb=kb, recipe="tiny", settings={"imprint.tokens": 100_000}), tmp_path / "first")
    kb.write_text(FAQ.replace("14", "30"))
    assert api.update(first, kb, tmp_path / "next")["outcome"] == "updated"
    assert {request: api.Chat(tmp_path / "next").say(request) for request in REPLIES} == REPLIES
