import pytest

from ke_core.base.dialogue import Dialogue, assistant, user
from ke_core.models.recommender.facts import Facts
from ke_core.models.recommender.linking import Linker
from ke_core.models.recommender.wishes import Wishes

FILMS = {
    "Cellar Door": ("horror", "Ana Holt", 1999, "A lighthouse keeper hears knocking."),
    "Second Helping": ("comedy", "Ana Holt", 2012, "Two cooks share one kitchen."),
    "Salt Marsh": ("horror", "Ben Okri", 2012, "Something lives under the reeds."),
    "Odd Socks": ("comedy", "Ben Okri", 1985, "A penguin runs a launderette."),
    "2012": ("drama", "Cy Reed", 2009, "It rains in the capital."),
}
NAMES = list(FILMS)
TEXTS = [f"{name} | genre: {a} | director: {b} | year: {c} | plot: {d}" for name, (a, b, c, d) in FILMS.items()]
WISHES = Wishes(Facts(NAMES, TEXTS), ["film"] * len(NAMES), TEXTS)


def read(*texts):
    turns = [(assistant if place % 2 else user)(text) for place, text in enumerate(texts)]
    return WISHES.read(Linker(NAMES).link(Dialogue("", turns)))


@pytest.mark.parametrize(
    ("texts", "names"),
    [
        (["My sister and I fancy something scary tonight"], ["Cellar Door", "Salt Marsh"]),
        (["a funny movie, but nothing by Ana Holt"], ["Odd Socks"]),
        (["anything about penguins?"], ["Odd Socks"]),
        (["horror by Ben Okri", "How about Salt Marsh?", "actually, make it a comedy"], ["Odd Socks"]),
        (["horror please", "How about Salt Marsh?", "another one"], ["Cellar Door"]),
        (["I hate horror", "Who do you like?", "Ana Holt"], ["Second Helping"]),
        (["comedy or horror", "How about Odd Socks?", "more"], ["Second Helping"]),
        (["I haven't seen that film"], NAMES),
        (["Surprise me"], NAMES),
    ],
)
def test_the_entities_that_fit_have_the_latest_wishes(texts, names):
    reading = read(*texts)
    assert [name for name, fits in zip(NAMES, reading.fits, strict=True) if fits] == names
    assert reading.around("Try it.").startswith("Try it.")


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        ("What is the capital of France?", "“capital” and “france”"),
        ("a musical film", "“musical”"),
        ("anything from after 2012?", "“after 2012”"),
    ],
)
def test_a_request_that_nothing_matches_is_declined(text, quoted):
    assert not (reading := read(text)).is_understood
    assert WISHES.declining(reading).startswith(f"I couldn't match {quoted}. I can choose by genre, director and year")


def test_an_offer_says_what_it_does_not_meet_and_which_words_it_went_by():
    assert read("a comedy from before 1999").around("Try it.") == "I couldn't match “before 1999”. Try it."
    assert read("a lighthouse film").around("Try it.") == "Try it. Its entry in the catalogue mentions “lighthouse”."
    assert read("drama", "How about 2012?", "more please").unmet == ["drama"]


@pytest.mark.parametrize(
    ("text", "is_stated"), [("make it 1999", True), ("Is it a comedy?", False), ("thanks for the film", False)]
)
def test_a_wish_calls_for_an_offer_whatever_the_trigger_says(text, is_stated):
    assert WISHES.are_stated(Linker(NAMES).link(Dialogue("", [user(text)]))) == is_stated
