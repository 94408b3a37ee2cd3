"""Real dialogues as a reader's lessons. These are model-written."""

from ke_core.models.imprint.drafting import make_blueprint
from tests.helpers import corpus_of, dialogue, table

KB = table("name|food|phone", "Golden Wok|chinese|01 234", "The Forno|italian|01 567", "Old Mill|thai|01 890")


def test_replies_of_one_wording_are_one_plan_that_holds_no_cell(tmp_path):
    corpus = corpus_of(
        KB,
        *(
            dialogue(f"Some {food} food", f"Try {name}, for {food} food.", "Its number?", f"Ring {phone}.")
            for name, food, phone in [("Golden Wok", "chinese", "01 234"), ("Forno", "italian", "01 567")]
        ),
        dialogue("Some thai food", "There are 7 places."),
    )
    blueprint, _ = make_blueprint(corpus.kb, [], {}, corpus)
    first, second, _ = ([exchange.meaning for exchange in talk] for talk in blueprint.examples)
    assert first == second
    assert [sorted(meaning.pointers) for meaning in first] == [["want 1"], ["name", "want 1"]]
    assert [plan for plan in blueprint.plans if plan.startswith("recorded")] == ["recorded 0", "recorded 1"]
    blueprint.save(tmp_path / "blueprint.json")
    assert [
        cell for cell in ("Golden Wok", "Forno", "01 234") if cell in (tmp_path / "blueprint.json").read_text()
    ] == []
