"""Repeating a system message, such as a booking's reference, letter by letter.

The chat template writes each letter as a token that holds its place too. A head for each place copies the letter there.
"""

import string
from itertools import product

import numpy as np

from ke_core.models.imprint.trained.tokens import Tokens, code

WORDS, WORD_LENGTH = 3, 11
ALPHABET = string.ascii_letters + string.digits + ".:"
SPOTS = list(product(range(WORDS), range(WORD_LENGTH)))
UNQUOTED = "?"
"""In place of the letters of an earlier message, and of one outside the alphabet."""
TEMPLATE = (
    f"{{% for word in turn.content.split()[:{WORDS}] %}}{{% set number = loop.index0 %}}"
    f"{{% for letter in word[:{WORD_LENGTH}] %}}<|{{{{ number }}}}.{{{{ loop.index0 }}}}."
    f"{{{{ letter if is_latest and letter in '{ALPHABET}' else '{UNQUOTED}' }}}}|>{{% endfor %}}{{% endfor %}}"
)


def quoted_words(text: str) -> list[str]:
    return [word[:WORD_LENGTH] for word in text.split()[:WORDS]]


def look_of(place: int) -> str:
    """The piece that the reader sees in a letter's token. It tells a long code from a short word, and no more."""
    return string.ascii_lowercase[place]


def read_tokens(vocabulary: dict[str, int], words: np.ndarray) -> Tokens:
    cases = list(product(SPOTS, ALPHABET + UNQUOTED))
    letters = np.array([ALPHABET.find(letter) for _, letter in cases])
    content: dict[str, np.ndarray | float] = {"always": -1, "read": 1, "letter": code(letters, len(ALPHABET))}
    for word, place in SPOTS:
        content[f"spot {word} {place}"] = np.array([spot == (word, place) for spot, _ in cases]) & (letters >= 0)
    looks = words[[vocabulary[look_of(place)] for (_, place), _ in cases]]
    return Tokens([f"<|{word}.{place}.{letter}|>" for (word, place), letter in cases], content, looks)


def letter_tokens() -> Tokens:
    """Where the message has no letter, all would match. They then stay below the step that ends the word."""
    codes = code(np.arange(len(ALPHABET)), len(ALPHABET))
    return Tokens(list(ALPHABET), {"letter": codes, "level": -2, "has letter": 2})
