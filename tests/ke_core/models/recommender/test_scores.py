import numpy as np
import polars as pl
import pytest

from ke_core.base.settings import KBSettings
from ke_core.corpora.source import locate
from ke_core.models.recommender import ranking
from ke_core.models.recommender.answers import SCHEMA
from ke_core.models.recommender.catalogue import entities_of
from ke_core.models.recommender.linking import Linker, Utterance
from ke_core.models.recommender.scores import decision_scores, reply_scores
from tests.helpers import dialogue


def values(scores):
    return {score.name: score.value for score in scores}


def test_mentioned_entities_are_neither_new_targets_nor_in_their_way():
    talk = [Utterance(False, [""] * 3, [0, 4]), Utterance(True, [""] * 4, [2, 0, 2])]
    scores = np.array([9, 5, 5, 7, 1.0])
    assert ranking.targets(scores, talk, 1) == [
        {"entity": 2, "rank": 4, "new_rank": 3},
        {"entity": 0, "rank": 1, "new_rank": None},
    ]
    assert ranking.candidates(scores, [0, 4]) == [3, 1, 2]


@pytest.mark.parametrize(("ranker", "order"), [("popularity", "abcd"), ("cooccurrence", "cabd"), ("recent", "dcab")])
def test_baselines(ranker, order):
    baseline = ranking.Baseline(ranker, "abcd", ["ab", "ab", "a", "cd", "z"])
    assert "".join("abcd"[row] for row in ranking.candidates(baseline.scores([3]), [])) == order


def test_decisions():
    def answer(dialogue, recommends, *targets):
        listed = [{"name": "", "type": kind, "rank": rank, "new_rank": new} for kind, rank, new in targets]
        return {"dialogue": dialogue, "recommends": recommends, "type": "film", "targets": listed}

    rows = [answer(0, True, ("film", 2, 1), ("song", 40, 20)), answer(0, True, ("film", 1, None)), answer(1, False)]
    assert values(decision_scores(pl.DataFrame(rows, schema=SCHEMA))) == {
        **{"new_recall_at_1": 50, "new_recall_at_10": 50, "new_recall_at_50": 100, "new_mrr": 52.5},
        **{"recall_at_1": 33.33, "recall_at_10": 66.67, "recall_at_50": 100, "mrr": 50.83},
        **{"trigger_f1": 66.67, "type_accuracy": 66.67},
    }


def test_replies():
    talk = dialogue("Hi", "Try Wax or Moss", "No", "Good bye")
    scores = values(reply_scores([["Try Wax or wax", "Try Moss"]], [talk], ["Moss", "Wax"]))
    wanted = {"entity_f1": 66.67, "entity_f1_micro": 50, "bleu_1": 50, "bleu_2": 50, "distinct_1": 66.67}
    assert {name: scores[name] for name in wanted} == wanted


def test_redial_has_its_known_targets_and_baseline(ke_data):
    corpus = locate("redial", data=ke_data / "redial").read(KBSettings())
    names = entities_of(corpus.kb, None)["name"].to_list()
    linker = Linker(names)
    train, test = (list(map(linker.link, corpus.splits[split])) for split in ("train", "test"))
    baseline = ranking.Baseline("recent", names, [{names[e] for turn in one for e in turn.entities} for one in train])
    targets = [
        target
        for one in test
        for turn, said in enumerate(one)
        if said.is_reply and said.entities
        for target in ranking.targets(baseline.scores(ranking.mentioned_before(one, turn)), one, turn)
    ]
    assert len(targets) == 4969
    assert 100 * np.mean([one["rank"] == 1 for one in targets]) == pytest.approx(5.2, abs=0.1)


def test_durecdial_has_four_types_and_the_right_speakers(ke_data):
    corpus = locate("durecdial", data=ke_data / "durecdial").read(KBSettings())
    assert set(entities_of(corpus.kb, None)["type"]) == {"film", "song", "dish", "restaurant"}
    talks = [one for split in corpus.splits.values() for one in split]
    assert (len(talks), sum(one.messages[0]["role"] == "assistant" for one in talks)) == (811, 263)
    first = next(one for one in talks if one.id == "1")
    named = [(first.messages[turn]["role"], name) for turn, _, _, name in first.hints["entities"]]
    assert named[:3] == [
        ("assistant", "Marinated Fish"),
        ("user", "Marinated Fish"),
        ("assistant", "Wanzhou Roasted Fish"),
    ]
