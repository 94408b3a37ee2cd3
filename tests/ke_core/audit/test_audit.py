import pytest

from ke_core.audit.judges import TableJudge
from ke_core.audit.recall import audit, misses, recall_scores
from ke_core.base.settings import EvaluateSettings
from ke_core.kb.table import Fact
from tests.helpers import corpus_of, ke_dialogues, make_templates, table, template_settings, texts_of

KB = table("name|food|phone", "Thai Palace|thai|01 234", "Greek Street|modern thai|01 2345", "Forno|greek|")


@pytest.mark.parametrize(
    ("fact", "reply", "right"),
    [
        (("Thai Palace", "food", "thai"), "It serves THAI.", True),
        (("Thai Palace", "food", "thai"), "Thai Palace is lovely.", False),
        (("Thai Palace", "food", "thai"), "It serves thai or greek.", False),
        (("Thai Palace", "food", "thai"), "It serves modern thai.", False),
        (("Greek Street", "food", "modern thai"), "Greek Street serves modern thai.", True),
        (("Thai Palace", "phone", "01 234"), "Ring 01234.", True),
        (("Thai Palace", "phone", "01 234"), "Ring 01 2346.", False),
        (("Thai Palace", "phone", "01 234"), "", False),
    ],
)
def test_right_means_the_value_and_no_wrong_one(fact, reply, right):
    assert TableJudge(KB).is_right(Fact(*fact), reply) is right


def test_recall_overall_and_by_column():
    answers = audit(
        corpus_of(KB).kb, lambda histories, _: ["thai, 01 234"] * len(histories), EvaluateSettings(), seed=0
    )
    scores = {score.name: score.value for score in recall_scores(answers, corpus_of(KB).kb, EvaluateSettings())}
    assert scores == {"kb_recall": 40, "kb_recall.food": 33.33, "kb_recall.phone": 50}
    assert misses(answers).select("name", "reply").row(-1) == ("Forno", "thai, 01 234")


def questions(kb, **settings):
    return audit(kb, lambda histories, _: [""] * len(histories), EvaluateSettings(**settings), 0)["question"].to_list()


def test_no_audit_question_is_in_the_training_data(demo):
    dialogues = ke_dialogues(make_templates(demo, template_settings(64))[0], demo.kb)
    trained = {text.lower() for texts in texts_of(dialogues) for text in texts}
    asked = {question.lower() for question in questions(demo.kb)}
    assert len(asked) == 200
    assert not asked & (trained | {question.lower() for question in questions(demo.kb, split="dev")})


def test_a_large_kb_is_audited_on_a_seeded_sample(demo):
    assert len(questions(demo.kb, max_audit_facts=30)) == 30
    assert questions(demo.kb, max_audit_facts=30) == questions(demo.kb, max_audit_facts=30)


@pytest.mark.parametrize(
    ("value", "reply", "right"),
    [
        ("DE", "The grade per 100 g of Kettle is DE.", True),
        ("IS", "The grade per 100 g of Kettle is IS.", True),
        ("IS", "The grade per 100 g of Kettle is DE.", False),
        ("100", "The grade per 100 g of Kettle is DE.", False),
        ("A-", "It has A-.", True),
        ("A-", "It has A.", False),
        ("A", "It has A-.", False),
        ("<5", "It has >5.", False),
    ],
)
def test_values_that_resemble_the_wording_or_each_other(value, reply, right):
    others = [
        f"Row {letter}|{other}"
        for letter, other in zip("pqrstuv", ["DE", "IS", "100", "A", "A-", "<5", ">5"], strict=True)
    ]
    kb = table("name|grade per 100 g", f"Kettle|{value}", *others)
    assert TableJudge(kb).is_right(Fact("Kettle", "grade_per_100_g", value), reply) is right


def test_an_old_value_that_is_said_of_another_row_is_not_stale():
    judge, fact = TableJudge(table("name|colour", "Mug|red", "Jug|red")), Fact("Mug", "colour", "red")
    replies = ["Jug is red.", "Sorry, I found none with the colour red.", "Mug is red, like Jug.", "It is red."]
    assert [judge.is_about_another(fact, reply) for reply in replies] == [True, True, False, False]
