"""The verb that goes with a column's label, as "was directed by {}" does with `director`."""

import re

OF_NUMBERS = {
    r"(?:price|cost|fee|fare|charge)( per \w+)?": r"costs {}\1",
    r"(?:net )?weight": "weighs {}",
    r"(?:average |customer |user |guest )?rating": "is rated {}",
    r"duration|run(?:ning)? ?time": "lasts {}",
    r"distance (?:to|from) (?:the )?([a-z ]+)": r"is {} from the \1",
    r"([a-z ]+) up to": r"has a \1 of up to {}",
    r"(check[ -](?:in|out))": r"has \1 at {}",
    r"in stock": "has {} in stock",
    r"(opens|closes|starts|ends|leaves|departs|arrives)": r"\1 at {}",
}
OF_VALUES = {
    r"(city|town|village|county|state|province|district|region|area|neighbou?rhood)": r"is in the \1 of {}",
    r"location": "is located in {}",
    r"(?:country of )?origin": "comes from {}",
    r"directors?": "was directed by {}",
    r"authors?": "was written by {}",
    r"artists?": "is by {}",
    r"singers?": "is sung by {}",
    r"album": "is on the album {}",
    r"cast|actors?|starring|star": "stars {}",
    r"amenities|facilities": "offers {}",
    r"brand|maker|manufacturer": "is made by {}",
    r"((?:comes|goes|works|pairs) (?:with|in))": r"\1 {}",
    r"materials?": "is made of {}",
    r"ingredients|allergens": "contains {}",
    r"((?:\w+ed|made|sold|built|grown|written|run|good|best|suitable|ideal|available|compatible)"
    r" (?:by|in|for|with|of|at))": r"is \1 {}",
}


def predicate_of(label: str, is_number: bool = False) -> str:
    """Empty for a label that has none."""
    for pattern, phrase in (OF_NUMBERS if is_number else OF_VALUES).items():
        if found := re.fullmatch(pattern, label):
            return found.expand(phrase)
    return ""
