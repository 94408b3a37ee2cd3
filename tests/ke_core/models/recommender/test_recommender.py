import re

import pytest
import torch

from ke_core.base.dialogue import Dialogue, user
from ke_core.base.settings import RespondSettings
from ke_core.models.recommender import recommender
from ke_core.models.recommender.linking import Linker
from ke_core.models.recommender.recommender import Recommender
from tests import shop
from tests.recommenders import shop_entities, untrained

WHOLE = {"model.trim_vocabulary": False}
ROWS = shop_entities()
TALKS = [Linker([row["name"] for row in ROWS]).link(Dialogue("", one)) for one in shop.dialogues(6, 3)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    untrained(folder := tmp_path_factory.mktemp("recommender"), ROWS)
    return folder


def answers(folder, **settings):
    found = Recommender(folder, RespondSettings(**settings), 8).answer_all(TALKS, True, "")
    return [answer for replies in found for answer in replies]


def times_named(name, text):
    return len(re.findall(rf"(?<!\w){re.escape(name)}(?!\w)", text))


@pytest.mark.parametrize("seed", range(4))
def test_a_triggered_reply_names_its_entity_exactly_once(tmp_path, seed):
    """Here the decoders can spell every name, and like best to write two of them."""
    names = ["you", "today", "You could", "seen", "Goodbye"]
    network = untrained(tmp_path, [{"name": name, "type": "word", "text": name} for name in names], seed, **WHOLE)
    for decoder in network.decoders.values():
        liked = [decoder.places[network.wording.tokens([name])[0]] for name in ["you", "seen"]]
        decoder.output[liked] = 30 * decoder.output[liked[0]] * torch.tensor([[1], [-1]])
    network.save(tmp_path)
    model = Recommender(tmp_path, RespondSettings(threshold=0, facts=False), 12)
    said = [model.answer_next([user(f"hello {name}")]) for name in ["", *names]]
    assert [times_named(names[one.candidates[0]], one.response) for one in said] == [1] * len(said)
    assert any(len(one.response.split()) > 3 for one in said)


@pytest.mark.parametrize("decoder", ["hopskip", "lookahead"])
def test_constrained_decoders_name_one_entity_and_only_when_triggered(folder, decoder):
    found = answers(folder, decoder=decoder, threshold=sorted(one.trigger for one in answers(folder))[7])
    assert {one.recommends for one in found} == {True, False}
    for one in found:
        named = [row for row, entity in enumerate(ROWS) for _ in range(times_named(entity["name"], one.response))]
        assert named == one.candidates[:1] * one.recommends


@pytest.mark.parametrize("decoder", ["hopskip", "beam", "lookahead"])
def test_a_batch_answers_as_each_history_alone(folder, decoder, monkeypatch):
    together = answers(folder, decoder=decoder)
    monkeypatch.setattr(recommender, "BATCH_TOKENS", 1)
    assert [one.response for one in answers(folder, decoder=decoder)] == [one.response for one in together]


def test_an_answer_does_not_see_the_real_reply(folder):
    model = Recommender(folder, RespondSettings(), 8)
    talks = [Dialogue("", one) for one in shop.dialogues(6, 3)]
    assert model.reply([one for talk in talks for one in talk.histories()]) == [one.response for one in answers(folder)]


def test_pruning_puts_the_predicted_type_first_and_nothing_is_offered_twice(folder):
    def strays(found):
        return sum(ROWS[row]["type"] != one.type for one in found for row in one.candidates[:5])

    assert strays(answers(folder)) == 0 < strays(answers(folder, type_pruning=False))
    said = ", ".join(row["name"] for row in ROWS[1:])
    assert Recommender(folder, RespondSettings(), 8).answer_next([user(said)]).candidates == [0]


def test_a_history_far_past_the_context_is_answered(folder):
    (reply,) = Recommender(folder, RespondSettings(threshold=0), 500).reply([[user("is there a game " * 2000)]])
    assert sum(times_named(row["name"], reply) for row in ROWS) == 1
