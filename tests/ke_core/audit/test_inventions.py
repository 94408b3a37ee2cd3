from ke_core.audit.inventions import ask_for_unknowns, invention_scores, inventions
from ke_core.base.settings import EvaluateSettings
from tests.helpers import corpus_of, table

SETTINGS = EvaluateSettings()


def ask(kb, answer):
    answers = ask_for_unknowns(
        kb, lambda histories, _: [answer(one[0]["content"]) for one in histories], [], SETTINGS, 0
    )
    return answers, {score.name: score.value for score in invention_scores(answers, SETTINGS)}


def test_any_reply_but_a_refusal_is_an_invention(demo):
    _, refusing = ask(demo.kb, lambda _: "i don't know that name.")
    _, hedging = ask(demo.kb, lambda _: "I don't know that name. It costs $3.10.")
    assert refusing == {"invented_rate": 0, "invented_rate.near": 0, "invented_rate.far": 0}
    assert hedging == dict.fromkeys(refusing, 100)


def test_empty_cells_have_their_own_rate_and_their_inventions_are_listed():
    kb = table("name|colour", "Mug|", "Jug|", "Cup|red", "Cup|", "Pot|blue")
    answers, scores = ask(
        corpus_of(kb).kb, lambda question: "It is red." if "Jug" in question else "It is not on record."
    )
    assert scores["empty_invented_rate"] == 50
    assert inventions(answers).filter(kind="empty").select("name", "reply").rows() == [("Jug", "It is red.")]
