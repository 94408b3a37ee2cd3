import pytest

from ke_core.models.imprint.english.column_words import is_inverse
from ke_core.models.imprint.program.catalogue import Column
from ke_core.templates.traits import trait_of


@pytest.mark.parametrize(
    ("label", "said", "denied"),
    [
        ("pool", "has a pool", "does not have a pool"),
        ("oven", "has an oven", "does not have an oven"),
        ("CCTV", "has CCTV", "does not have CCTV"),
        ("dogs allowed", "allows dogs", "does not allow dogs"),
        ("battery included", "includes a battery", "does not include a battery"),
        ("available to hire", "is available to hire", "is not available to hire"),
        ("folding", "is folding", "is not folding"),
        ("folds", "can fold", "cannot fold"),
        ("does weddings", "does weddings", "does not do weddings"),
    ],
)
def test_a_yes_and_a_no_read_as_english(label, said, denied):
    trait = trait_of(label)
    assert (" ".join(trait), f"{trait.denial} {trait.rest}") == (said, denied)


@pytest.mark.parametrize(
    ("word", "label", "wants_a_no"),
    [("sugar", "sugar free", True), ("diabetic", "sugar free", False), ("level access", "step free", False)],
)
def test_only_the_thing_itself_is_the_opposite_of_being_free_of_it(word, label, wants_a_no):
    assert is_inverse(word, Column(label, label, "yes_no", ())) == wants_a_no
