"""The cases of the KE paper's appendix, in our own words and data. Table H13 is with MultiWOZ's tests."""

from ke_core.delex.table.delex import delex
from tests.helpers import dialogue, ke_dialogues, table, texts_of

STOPS = table(
    "name|type|distance|address",
    "Pump Nine|garage|10 miles|4 Dyke Lane",
    "Axle Stop|garage|3 miles|7 Mill Way",
    "Crumb|bakery|1 mile|2 Oven Row",
    "Rye and Co|bakery|1 mile|9 Corn Street",
    "Loaf|bakery|2 miles|5 Yeast Road",
)
DINERS = table(
    "name|food|area|price|phone",
    "Saffron Door|Persian|east|moderate|0101",
    "Olive Yard|Italian|east|moderate|0202",
    "Forno|Italian|west|cheap|0303",
    "Basil House|Thai|west|cheap|0404",
    "Lemongrass|Thai|east|expensive|0505",
)


def generated(kb, *texts):
    templates, rejections = delex([dialogue(*texts)], kb)
    assert not rejections
    return texts_of(ke_dialogues(templates, kb))


def test_a1_and_h15_the_closest_of_its_type_and_then_its_address():
    source = ["Closest garage?", "Axle Stop, 3 miles off.", "Address?", "Axle Stop is at 7 Mill Way."]
    assert sorted((texts[0], texts[1], texts[3]) for texts in generated(STOPS, *source)) == [
        ("Closest bakery?", "Crumb, 1 mile off.", "Crumb is at 2 Oven Row."),
        ("Closest bakery?", "Rye and Co, 1 mile off.", "Rye and Co is at 9 Corn Street."),
        ("Closest garage?", "Axle Stop, 3 miles off.", "Axle Stop is at 7 Mill Way."),
    ]


def test_a2_the_last_wish_decides_and_differs_from_the_first():
    source = ["Thai, please.", "Where?", "In the east.", "One moment.", "Make it Italian.", "Try Olive Yard."]
    dialogues = generated(DINERS, *source)
    offers = {
        (f"In the {row['area']}.", f"Make it {row['food']}.", f"Try {row['name']}.") for row in DINERS.rows_with({})
    }
    assert {(texts[2], *texts[4:]) for texts in dialogues} == offers
    assert all(texts[0].split(",")[0] not in texts[4] for texts in dialogues)


def test_h14_an_adverb_and_a_choice_of_two_foods_that_both_meet_the_search():
    source = ["Moderately priced, in the east.", "Persian or Italian?", "Either.", "Saffron Door is Persian: 0101."]
    assert sorted((texts[0], texts[1], texts[3]) for texts in generated(DINERS, *source)) == [
        ("Cheaply priced, in the west.", "Italian or Thai?", "Forno is Italian: 0303."),
        ("Cheaply priced, in the west.", "Thai or Italian?", "Basil House is Thai: 0404."),
        ("Moderately priced, in the east.", "Italian or Persian?", "Olive Yard is Italian: 0202."),
        ("Moderately priced, in the east.", "Persian or Italian?", "Saffron Door is Persian: 0101."),
    ]
