"""A little English: singular and plural, and what tells a name from a word."""

import re
from collections.abc import Sequence

import regex

MAX_LISTED = 5
"""The most values that an answer lists."""
IRREGULAR = {"person": "people", "child": "children", "foot": "feet", "man": "men", "woman": "women"}
KEEPS_IE = ("movies", "cookies", "calories", "smoothies", "brownies", "hoodies", "pies", "ties")
ENDS_IN_S = ("series", "species", "news", "gas", "alias", "canvas", "lens", "os", "gps", "sms", "opens", "closes")
FUNCTION_WORDS = set(
    """a about all am an and any are as at be but by can do for from go has have he her here hi him his how i if in is
    it me my no not of oh ok on one or our she so that the them then there they this to too up us was we what when who
    why will with yes you""".split()
)
COMMON_WORDS = frozenset(
    """a about after all also am an and any are as ask at be before but by call can d do false for from get go good
    has have he hello help her here hi how i if in is it its just like ll m may me more my n need new no none not
    now of off ok on one only or other our out over please re s see she so some t than thank thanks that the their
    them then there these they this to too true try up us ve want was we well what when where which who will with
    would y yes you your""".split()
)
PRICE = "price"
PLAIN_PRICE = re.compile(r"(?i)((ticket|entry|entrance|admission|unit|list|retail) )?(price|cost|fee|fare|charge)")
"""The labels that say no more than that."""
VOWEL_SOUND = re.compile(r"(?i:(?!eu|uni[^nm]|us[eu]|uk|one\b)[aeiou]|hour|honest|heir)|8|1[18](?!\d)|[FHLMNRSX]\b")
SENTENCE_GAP = re.compile(r"(?<=[.!?])\s+")
OPENS_SENTENCE = regex.compile(r"(?<=(?:^|[.!?:])[\s\"“'(]*)")


def plural(text: str) -> str:
    """Of the last word. One that is plural already stays as it is."""
    if text in IRREGULAR or singular(text) != text:
        return IRREGULAR.get(text, text)
    if re.search(r"[^aeiou]y$", text):
        return text[:-1] + "ies"
    return text + ("es" if text.endswith(("s", "x", "z", "ch", "sh")) else "s")


def singular(word: str) -> str:
    for single, several in IRREGULAR.items():
        if word == several:
            return single
    if not word.endswith("s"):
        return word
    if word.endswith("ies") and word.rpartition(" ")[2].lower() not in KEEPS_IE:
        return word[:-3] + "y"
    return re.sub(r"(?:(?<=ss|ch|sh)es|(?<=x)es|(?<=\w[^sui\W])s)$", "", word)


def with_article(text: str) -> str:
    return f"an {text}" if VOWEL_SOUND.match(text) else f"a {text}"


def listed(names: Sequence[str]) -> str:
    *first, last = names if len(names) <= MAX_LISTED else [*names[:MAX_LISTED], "others"]
    return f"{', '.join(first)} and {last}" if first else last


def is_plural(label: str) -> bool:
    """Whether the head of a noun phrase is: "food pairings" is plural, and "number of beds" is not."""
    head = re.split(r" (?:of|per|in|for|on|to) | \(", label.lower())[0].rpartition(" ")[2]
    return singular(head) != head and head not in ENDS_IN_S
