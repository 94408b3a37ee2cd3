"""What the reader sees of the tokens that text is read as: a few pieces, and some features."""

import numpy as np
from tokenizers import Tokenizer

from ke_core.models.imprint.compile.input_tokens import Entries
from ke_core.models.imprint.english.alphabet import can_mark_a_name
from ke_core.models.imprint.program.catalogue import NAME, Catalogue
from ke_core.models.imprint.program.roles import Feature
from ke_core.models.imprint.reader.weights import MAX_PIECES

MAX_TELLING_PIECES = 600
"""Where the names have more, it says little that a word is in one."""


class Appearance:
    def __init__(self, catalogue: Catalogue, entries: Entries, tokenizer: Tokenizer) -> None:
        self._entries, self._tokenizer = entries, tokenizer
        words = catalogue.rows[NAME].str.extract_all(r"\p{L}+").explode().drop_nulls().unique()
        found = {number for word in tokenizer.encode_batch_fast((" " + words).to_list()) for number in word.ids}
        self._in_names = np.zeros(tokenizer.get_vocab_size(), bool)
        self._in_names[[number for number in found if can_mark_a_name(tokenizer.id_to_token(number) or "")]] = True

    def of_pieces(self) -> tuple[np.ndarray, np.ndarray]:
        features = np.zeros((len(self._in_names), len(Feature)), bool)
        return np.arange(len(features))[:, None], self._completed(features, self._in_names)

    def of_entries(self) -> tuple[np.ndarray, np.ndarray]:
        entries, space = self._entries, self._tokenizer.token_to_id("Ġ")
        pieces, texts = np.full((len(entries.ids), MAX_PIECES), -1, np.int32), entries.as_seen()
        encodings = self._tokenizer.encode_batch_fast([f" {text[:40]}" for text in texts], add_special_tokens=False)
        for own, encoded in zip(pieces, encodings, strict=True):
            first = [piece for piece in encoded.ids if piece != space][:MAX_PIECES]
            own[: len(first)] = first
        is_one_word = entries.texts.str.contains(r"^\p{L}+$").to_numpy()
        return pieces, self._completed(entries.features(), is_one_word & (self._in_names[pieces] | (pieces < 0)).all(1))

    def _completed(self, features: np.ndarray, is_in_a_name: np.ndarray) -> np.ndarray:
        are_many = self._in_names.sum() > MAX_TELLING_PIECES
        features[:, Feature.IN_MANY_NAMES if are_many else Feature.IN_A_NAME] = is_in_a_name
        features[:, Feature.HAS_NOUN] = bool(self._entries.nouns)
        return features
