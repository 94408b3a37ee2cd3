"""A model-written nursery of 240 plants, with yes/no, list and date columns. Run it with a file to write."""

import random
import sys
from datetime import date, timedelta

import polars as pl

FIRST = """Alpine Dwarf Giant Silver Crimson Weeping Creeping Golden Marsh Desert Winter Scented Woolly Striped
    Fringed""".split()
SECOND = (
    "Fern Sage Maple Thistle Iris Poppy Laurel Bamboo Orchid Violet Juniper Clover Aster Myrtle Lupin Sedge".split()
)
FEATURES = ["berries", "thorns", "fragrance", "autumn foliage", "edible leaves", "nectar"]


def plants():
    chance = random.Random(0)
    return pl.DataFrame(
        {
            "Name": f"{first} {second}",
            "Category": chance.choice(["shrub", "perennial", "climber", "annual", "bulb"]),
            "Colour": chance.choice(["red", "yellow", "white", "purple", "blue", "orange", None]),
            "Price": f"£{chance.randrange(250, 6000, 5) / 100:.2f}",
            "Pet safe": chance.choice("YN"),
            "Features": "; ".join(chance.sample(FEATURES, chance.randint(1, 3))),
            "Date added": str(date(2018, 1, 1) + timedelta(chance.randrange(3000))),
        }
        for first in FIRST
        for second in SECOND
    )


if __name__ == "__main__":
    plants().write_csv(sys.argv[1])
