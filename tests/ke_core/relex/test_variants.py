from ke_core.delex.table.delex import delex
from ke_core.relex.variants import variant_templates
from tests.helpers import dialogue, table

KB = table("name|food|phone", "Zinc|thai|011", "Quay|thai|022", "Mill|greek|033")


def variants_of_first(*dialogues):
    templates, _ = delex([dialogue(*texts) for texts in dialogues], KB)
    found = [variant for variant in variant_templates(templates, 30) if variant.query == templates[0].query]
    return {tuple(turn["content"] for turn in variant.messages): variant for variant in found}


def test_a_reply_takes_other_words_for_the_same_values_and_keeps_its_question():
    variants = variants_of_first(["Call Zinc", "Ring 011. Is that fine?"], ["Phone for Mill?", "It is 033"])
    assert ("Call {name_1}", "It is {phone_1}. Is that fine?") in variants


def test_words_that_claim_more_than_the_values_do_not_travel():
    variants = variants_of_first(["Thai?", "Try Zinc."], ["Greek?", "Mill is the only one."])
    assert not variants


def test_a_variant_cut_after_its_offer_lists_only_the_facts_that_it_keeps():
    variants = variants_of_first(["Thai?", "Zinc serves thai.", "Phone?", "It is 011."])
    ((texts, variant),) = variants.items()
    assert len(texts) == 2
    assert [fact["column"] for fact in variant.facts] == ["food"]


def test_a_denial_is_repeated_for_other_values_that_no_row_has():
    kb, absent = table("name|food|area", "Forno|greek|north", "Quay|thai|south"), {"food": ["irish", "swiss"]}
    examples, _ = delex([dialogue("An Irish place in the north?", "No Irish food in the north.")], kb, absent)
    swiss = [one for one in variant_templates(examples, 8, absent) if "'swiss'" in one.query]
    assert {tuple(turn["content"] for turn in one.messages) for one in swiss} == {
        ("a swiss place in {area_1:the}?", "No swiss food in {area_1:the}.")
    }
