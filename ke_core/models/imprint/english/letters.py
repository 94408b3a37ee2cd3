"""A text as the counts of its letters, pairs of letters and words, by which a misspelt name finds its row.

The code of a text is the sum of its tokens' codes and of the pairs that lie across them. One slip of the pen moves
it by a squared distance of 12 at most, and another word nearly always by more.
"""

import numpy as np
import polars as pl

from ke_core.models.imprint.english.alphabet import WORD_END

LETTERS, DIGITS, PAIRS = 26, 5, 88
LENGTH, WORDS, SIZE = range(LETTERS + DIGITS + PAIRS, LETTERS + DIGITS + PAIRS + 3)
LETTER_WEIGHT, WORD_WEIGHT, DIGIT_WEIGHTS = 2, 3, np.array([12, -30], np.int16)
"""Another digit makes another name. Two digits share each place, and must not cancel."""
UNCOUNTED = ("the", "and")
"""People add and drop these at will."""
NO_LETTER = -1
ANY_SLIP, A_LETTER_MORE_OR_LESS, NO_SLIP = 12.5, 11.5, 1.5
"""Squared distances."""
_BYTES = np.arange(256)
LETTER_OF_BYTE = np.select([(_BYTES >= 97) & (_BYTES < 123), _BYTES >= 128], [_BYTES - 97, _BYTES % LETTERS], NO_LETTER)
PAIR_PLACES, PAIR_SIGNS = np.divmod(
    np.random.RandomState(0).permutation(LETTERS**2).reshape(LETTERS, LETTERS) % (2 * PAIRS), 2
)
PAIR_PLACES, PAIR_SIGNS = PAIR_PLACES + LETTERS + DIGITS, 2 * PAIR_SIGNS - 1
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_UNPRINTABLE = [byte for byte in range(256) if byte not in _PRINTABLE]
BYTE_OF_SIGN = {256 + place: byte for place, byte in enumerate(_UNPRINTABLE)}
"""How a byte-level tokenizer spells the bytes that are not themselves."""


def bytes_of_keys(keys: pl.Series) -> list[bytes]:
    bare = (
        keys.str.replace_all(f" ({'|'.join(UNCOUNTED)}){WORD_END}", " ")
        .str.replace_all("’", "'")
        .str.replace_all(WORD_END, "")
    )
    return bare.cast(pl.Binary).to_list()


def bytes_of_pieces(pieces: list[str]) -> list[bytes]:
    uncounted = {f" {word}".encode() for word in UNCOUNTED}
    spelt = (piece.translate(BYTE_OF_SIGN).encode("latin-1") for piece in pieces)
    return [b"" if piece in uncounted else piece.replace("’".encode(), b"'") for piece in spelt]


def codes_of(texts: list[bytes]) -> np.ndarray:
    signs = np.frombuffer(b"\n".join(texts), np.uint8)
    owners = np.repeat(np.arange(len(texts)), [len(text) + 1 for text in texts])[: len(signs)]
    letters, codes = LETTER_OF_BYTE[signs], np.zeros((len(texts), SIZE), np.int16)
    is_letter, is_digit = letters != NO_LETTER, (signs >= 48) & (signs < 58)
    np.add.at(codes, (owners[is_letter], letters[is_letter]), np.int16(LETTER_WEIGHT))
    half, place = np.divmod(signs[is_digit].astype(np.int16) - 48, DIGITS)
    np.add.at(codes, (owners[is_digit], LETTERS + place), DIGIT_WEIGHTS[half])
    codes[:, LENGTH] = codes[:, :LETTERS].sum(1)
    openings = np.flatnonzero((signs[:-1] == ord(" ")) & (is_letter | is_digit)[1:]) + 1
    np.add.at(codes[:, WORDS], owners[openings], np.int16(WORD_WEIGHT))
    np.add.at(codes, (owners[openings], LETTERS + DIGITS + signs[openings] % PAIRS), np.int16(1))
    starts = np.flatnonzero(is_letter[:-1] & is_letter[1:])
    pairs = letters[starts], letters[starts + 1]
    np.add.at(codes, (owners[starts], PAIR_PLACES[pairs]), PAIR_SIGNS[pairs].astype(np.int16))
    return codes


def edge_letters(texts: list[bytes], end: int) -> np.ndarray:
    return LETTER_OF_BYTE[[text[end] if text else 0 for text in texts]]


def tolerances(keys: pl.Series, codes: np.ndarray, is_whole: np.ndarray, is_crowded: bool) -> np.ndarray:
    """How far a typed name may lie from each. A short one has other words that near."""
    length = codes[:, LENGTH] // LETTER_WEIGHT
    may_slip = np.where(is_whole, length >= 5 + is_crowded, (length >= 7) & (not is_crowded))
    may_lose_a_letter = (length >= 6) & (not is_crowded)
    # A code does not hold the digits' order, and TR2011 is not TR2101.
    must_be_exact = (length < 2) | (keys.str.extract_all("[0-9]").list.n_unique() > 1).to_numpy()
    return np.select([must_be_exact, may_slip, may_lose_a_letter], [-1, ANY_SLIP, A_LETTER_MORE_OR_LESS], NO_SLIP)
