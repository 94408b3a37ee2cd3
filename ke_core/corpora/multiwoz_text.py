"""The form in which the KE paper scores MultiWOZ's replies."""

import re
from collections.abc import Sequence

PHONE = re.compile(r"\(?\b(\d{3})\)?[-. ]?(\d\d) ?(\d)[-. ]?(\d\d) ?(\d{2,3})\b")
POSTCODE = re.compile(r"\bc\.? ?b\.? ?\d\d?[, ]+\d[. ]?[a-z]\.?[a-z]\b", re.IGNORECASE)
REWRITES = [
    (r"b&b|\bb and b\b", "bed and breakfast"),
    (r"guest house", "guesthouse"),
    (r"[‘’]", "'"),
    (r";", ","),
    (r"/", " and "),
    (r"-", " "),
    (r'[":<>@()]', ""),
    (r"(?<!\d)[?.,!]|[?.,!](?!\d)", r" \g<0> "),
    (r"'s\b", " 's"),
    (r"(?<!\S)'(?!s\b)|'(?!\S)", " "),
]
DIGIT_GROUPS = re.compile(r"(?<!\S)\d+( \d+)+(?!\S)")


def close_up(text: str) -> str:
    """Phone numbers and postcodes as the KB writes them."""
    return POSTCODE.sub(lambda code: re.sub(r"[,. ]", "", code[0]), PHONE.sub(r"\1\2\3\4\5", text))


def normalise(text: str, spellings: Sequence[tuple[str, str]]) -> str:
    text = close_up(text.lower())
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)
    text = f" {' '.join(text.split())} "
    for old, new in spellings:
        text = text.replace(f" {old} ", f" {new} ")
    return DIGIT_GROUPS.sub(lambda digits: digits[0].replace(" ", ""), text.strip())
