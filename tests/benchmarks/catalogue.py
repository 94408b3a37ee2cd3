"""A model-written hardware catalogue of 300 rows, each product in three sizes. Run it with a file to write."""

import random
import sys

import polars as pl

BRANDS = ["Ardent", "Bexley", "Corvid", "Dunmore", "Elmway"]
SIZES = {
    "volume": ["100 ml", "250 ml", "500 ml", "750 ml", "1 l", "2.5 l", "5 l"],
    "length": ["5 m", "10 m", "15 m", "20 m", "25 m", "50 m", "100 m"],
    "weight": ["250 g", "500 g", "1 kg", "2 kg", "5 kg", "10 kg", "25 kg"],
    "width": ["12 mm", "20 mm", "25 mm", "38 mm", "50 mm", "75 mm", "100 mm"],
}
PRODUCTS = {
    "volume": ["Wood Oil", "Wood Stain", "Wood Glue", "Metal Primer", "Floor Varnish"],
    "length": ["Garden Hose", "Garden Twine", "Masking Tape", "Duct Tape", "Fence Wire"],
    "weight": ["Tile Grout", "Wall Filler", "Wood Filler", "Lawn Seed", "Lawn Feed"],
    "width": ["Paint Brush", "Wire Brush", "Wood Chisel", "Paint Scraper", "Filling Knife"],
}
COUNTRIES = ["Poland", "Portugal", "Italy", "Sweden", "Turkey", "Canada", "Vietnam", "Mexico"]
COLOURS = ["black", "white", "grey", "green", "blue", "brown", "red", "clear"]


def catalogue():
    """A product's sizes share their country, and differ in all else. One colour in six is empty."""
    chance, rows = random.Random(0), []
    for brand in BRANDS:
        for measure, products in PRODUCTS.items():
            for product in products:
                country, price = chance.choice(COUNTRIES), chance.uniform(2, 12)
                for size in sorted(chance.sample(SIZES[measure], 3), key=SIZES[measure].index):
                    price *= chance.uniform(1.3, 2)
                    rows.append(
                        {
                            "Name": f"{brand} {product} {size}",
                            "Price": f"${price:.2f}",
                            "Bin": f"{chance.choice('ABCDEFGH')}{chance.randint(1, 24)}",
                            "Colour": chance.choice(COLOURS) if chance.random() > 1 / 6 else None,
                            "Country": country,
                        }
                    )
    return pl.DataFrame(rows)


if __name__ == "__main__":
    catalogue().write_csv(sys.argv[1])
