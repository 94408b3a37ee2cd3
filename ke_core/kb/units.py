"""What the words around a number mean: a currency, a measure or a multiple."""

from typing import NamedTuple

import regex

CURRENCIES = {
    "$": "usd us$ dollar",
    "€": "eur euro",
    "£": "gbp pound",
    "¥": "jpy yen cny yuan",
    "₹": "inr rs rupee",
    "chf": "fr franc",
    "kr": "sek nok dkk",
    "zł": "pln",
    "r$": "brl",
    "rp": "idr",
    "aud": "a$",
    "cad": "c$",
}
CENTS = {"¢": "$", "cent": "$", "p": "£", "pence": "£"}
MULTIPLES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}
MEASURES: dict[str, dict[str, float]] = {
    "mass": {
        "mg milligram": 1e-3,
        "g gr gram gramme": 1,
        "kg kilo kilogram": 1e3,
        "tonne": 1e6,
        "oz ounce": 28.349523125,
        "lb pound": 453.59237,
    },
    "length": {
        "mm millimetre millimeter": 1e-3,
        "cm centimetre centimeter": 1e-2,
        "m metre meter": 1,
        "km kilometre kilometer": 1e3,
        "in inch": 0.0254,
        "ft foot feet": 0.3048,
        "yd yard": 0.9144,
        "mi mile": 1609.344,
    },
    "area": {"m² m2 sqm": 1, "ft² sqft": 0.09290304, "acre": 4046.8564224, "ha hectare": 1e4},
    "volume": {"ml millilitre milliliter": 1e-3, "cl": 1e-2, "dl": 0.1, "l ltr litre liter": 1},
    "time": {
        "s sec second": 1,
        "min minute": 60,
        "h hr hour": 3600,
        "day night": 86_400,
        "week wk": 604_800,
        "month": 2_629_800,
        "year yr": 31_557_600,
    },
    "data": {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    "power": {"w watt": 1, "kw kilowatt": 1e3},
}


class Unit(NamedTuple):
    """Numbers compare if their units have the same `dimension`, after each is multiplied by its `size`."""

    dimension: str
    size: float = 1
    is_money: bool = False

    @property
    def is_measure(self) -> bool:
        return self.dimension in MEASURES


MEASURE_NAMES = {
    name: Unit(dimension, size)
    for dimension, units in MEASURES.items()
    for names, size in units.items()
    for name in names.split()
}
CURRENCY_NAMES = {name: sign for sign, names in CURRENCIES.items() for name in [sign, *names.split()]}
WORDS = regex.compile(r"\p{L}{1,2}\$|\p{L}+[²2]?|[^\s.]")


def unit_of(before: str, after: str) -> Unit:
    """The unit that these texts give to the number between them. One that is not known equals only itself."""
    words = [_singular(word) for word in WORDS.findall(f"{before} {after}".casefold())]
    if len(words) == 1 and after.strip() and words[0] in MEASURE_NAMES:
        return MEASURE_NAMES[words[0]]
    if len(words) == 1 and after.strip() and words[0] in CENTS:
        return Unit(CENTS[words[0]], 0.01, is_money=True)
    multiples = [word for word in words if word in MULTIPLES and regex.match(rf"(?i)\s*{word}\b", after)]
    rest = [CURRENCY_NAMES.get(word, word) for word in words if word not in multiples]
    is_money = any(word in CURRENCIES or regex.fullmatch(r"\p{Sc}", word) for word in rest)
    if multiples and rest and not is_money:  # As in "m/s".
        return Unit(" ".join(words))
    return Unit(" ".join(rest), MULTIPLES[multiples[0]] if multiples else 1, is_money)


def _singular(word: str) -> str:
    known = (stem for stem in (word, word.removesuffix("s")) if stem in MEASURE_NAMES or stem in CURRENCY_NAMES)
    return "ms" if word == "ms" else next(known, regex.sub(r"(?<=ch|sh|x|ss)es$|(?<=\p{L}{2})s$", "", word))
