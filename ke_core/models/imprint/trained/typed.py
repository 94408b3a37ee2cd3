"""The tokens that text is read as: the base model's pieces, and one for each name, value and round number."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from ml_dtypes import bfloat16

from ke_core.models.imprint.english import letters, spellings
from ke_core.models.imprint.english.alphabet import END, LAST, PROMPT, SPECIAL, START, WORD_END, key_of
from ke_core.models.imprint.trained.blueprint import NAME
from ke_core.models.imprint.trained.numbering import Numbering, keys_of, looked_up
from ke_core.models.imprint.trained.tokens import Tokens, bits, code
from ke_core.templates import slots

IDENTIFIES = re.compile(
    r"(?:^|_)(?:sku|isbn|ean|upc|barcode|id|ref|model)(?:_|$)|^(?:(?:product|item|part)_)?(?:code|number|no)$"
)
MAX_INFLECTED = 300
"""Columns with more values are of places or people, whose plurals nobody types."""


def piece_tokens(pieces: list[str], words: np.ndarray, end_slot: int, slot_count: int) -> Tokens:
    """Of these, only the end of a reply is ever written."""
    numbers, spelt = np.arange(len(pieces)), letters.bytes_of_pieces([""] * len(SPECIAL) + pieces[len(SPECIAL) :])
    content = {
        "always": -1 * (numbers != END),
        "slot": code(np.array([end_slot]), slot_count) * (numbers == END)[:, None],
        "read": numbers > START,
        "start": numbers == START,
        "last": numbers == LAST,
        "prompt": numbers == PROMPT,
        "named": numbers == PROMPT,
        "plain name": numbers == LAST,  # So its tag, which no lesson teaches, counts for nothing.
        "letters": letters.codes_of(spelt),
        "first letter": bits(letters.edge_letters(spelt, 0), letters.LETTERS),
        "last letter": bits(letters.edge_letters(spelt, -1), letters.LETTERS),
    }
    return Tokens(pieces, {**content}, words)


class Entries:
    """What can be typed, with the `key` of what it means. An alias has its own `typed` key."""

    def __init__(self, numbering: Numbering, synonyms: Mapping[str, list[str]]) -> None:
        self._numbering, self._blueprint, self._synonyms = numbering, numbering.blueprint, synonyms
        numbers = numbering.round_numbers
        self._numbers = pl.concat([*self._cell_numbers(), numbers.select("key", "number")]).unique(
            "key", keep="first", maintain_order=True
        )
        entries = pl.concat([numbering.keys, numbers.select("text", "key")]).unique(
            "key", keep="first", maintain_order=True
        )
        # Bare punctuation would be found in any text.
        entries = entries.filter(
            pl.col("key").str.contains(r"[\p{L}\p{N}]") | pl.col("key").is_in(numbering.own[NAME].implode())
        )
        aliases = pl.concat(self._aliases()).unique(maintain_order=True)
        aliases = aliases.select(text="alias", key=numbering.key(aliases["text"]), typed=keys_of(aliases["alias"]))
        aliases = aliases.drop_nulls().unique(["key", "typed"], keep="first", maintain_order=True)
        aliases = aliases.filter(pl.col("typed").is_unique(), ~pl.col("typed").is_in(entries["key"].implode()))
        self._entries = pl.concat([entries.with_columns(typed="key"), aliases]).filter(pl.col("typed") != "")
        self.texts, self.typed, self.keys = (self._entries[column] for column in ("text", "typed", "key"))
        codes = pl.concat(self._codes()).filter(
            pl.col("code").is_unique(), ~pl.col("code").is_in(numbering.own[NAME].implode())
        )
        self.keys = looked_up(self.keys, codes["code"], codes["key"]).fill_null(self.keys)
        self.numbers = looked_up(self.keys, self._numbers["key"], self._numbers["number"])

    def tokens(self, features: np.ndarray, words: np.ndarray, plain_words: Mapping[str, int]) -> Tokens:
        """`features` and `words` are the reader's, and the first word is none. `plain_words` keep their sense."""
        numbering, keys, numbers = self._numbering, self.keys, self.numbers
        plain = self._plain_words(plain_words)
        is_name = keys.is_in(numbering.own[NAME].implode()).to_numpy()
        content: dict[str, np.ndarray | float] = {
            "always": -1,
            "read": 1,
            "named": is_name,
            "read name": is_name,
            "plain name": is_name & (plain != END).to_numpy(),
            "said": numbering.said_marks(keys),
            "number": numbering.number_code(numbers)[:, :-1],
            "has number": numbers.is_not_null().to_numpy(),
            "letters": letters.codes_of(letters.bytes_of_keys(self._entries["typed"])),
        }
        has_feature = self.features()
        # A value of several columns is ruled out in all of them, where one may be meant.
        content["shares a bucket"] = shares_a_bucket = has_feature[:, self._blueprint.elsewhere_feature].copy()
        for place in numbering.typed_columns:
            content[f"own {place}"] = own = numbering.own_code(place, keys)
            if self._blueprint.columns[place].can_be_avoided:
                content[f"avoid {place}"] = buckets = numbering.avoid_buckets(place, keys)
                shares_a_bucket |= buckets.any(1) & (buckets.shape[1] < len(numbering.own[place]))
                content[f"avoidable {place}"] = own[:, 0] != 0
        return Tokens(self.texts.to_list(), content, self._looks(has_feature, features, words, plain))

    def features(self) -> np.ndarray:
        """For each entry, whether it has each of the reader's features."""
        numbering, keys, numbers = self._numbering, self.keys, self.numbers
        has_feature = np.zeros((len(keys), self._blueprint.feature_count), bool)
        for place in numbering.typed_columns:
            has_feature[:, place] = numbering.own_code(place, keys)[:, 0] != 0
        if uses := {
            place: self._uses(place)
            for place in numbering.typed_columns
            if self._blueprint.columns[place].can_be_avoided
        }:
            counts = np.column_stack(list(uses.values()))
            has_feature[:, self._blueprint.elsewhere_feature] = (counts > 0).sum(1) > 1
            has_feature[:, list(uses)] &= (np.arange(len(uses)) == counts.argmax(1)[:, None]) | ~counts.any(
                1, keepdims=True
            )
        for table in self._blueprint.tables:
            names = numbering.rows.filter(table=table)["key"].implode()
            has_feature[:, self._blueprint.name_features(table)[1]] = keys.is_in(names).to_numpy()
        has_feature[:, self._blueprint.number_feature] = numbers.is_not_null().to_numpy()
        for place, scale in numbering.scales.items():
            low, high = scale.values["number"].min(), scale.values["number"].max()
            has_feature[:, place] |= numbers.is_between(low, high).fill_null(False).to_numpy()
        return has_feature

    def _plain_words(self, numbers: Mapping[str, int]) -> pl.Series:
        """For an entry of one or two plain words, the last of them."""
        words = pl.col("typed").str.strip_suffix(WORD_END).str.replace_all(" ", "Ġ").str.split(WORD_END)
        words = words.list.eval(pl.element().replace_strict(dict(numbers), default=END, return_dtype=pl.Int32))
        is_plain = (words.list.min() != END) & (words.list.len() <= 2)
        return self._entries.select(pl.when(is_plain).then(words.list.last()).otherwise(END)).to_series()

    def _uses(self, place: int) -> np.ndarray:
        """How many rows have each entry in this column."""
        numbering = self._numbering
        counts = numbering.key(numbering.parts(numbering.rows, place).explode()).alias("key").value_counts()
        return looked_up(self._entries["key"], counts["key"], counts["count"]).fill_null(0).to_numpy()

    def _looks(self, has_feature: np.ndarray, features: np.ndarray, words: np.ndarray, plain: pl.Series) -> np.ndarray:
        looks = pl.DataFrame(np.packbits(has_feature, axis=1)).with_columns(word=plain)
        kinds = looks.with_row_index("first").select(pl.col("first").first().over(looks.columns)).to_series()
        firsts, kind_of_entry = np.unique(kinds.to_numpy(), return_inverse=True)
        vectors = has_feature[firsts] @ features.astype(np.float32) + words[looks["word"].to_numpy()[firsts]].astype(
            np.float32
        )
        return vectors.astype(bfloat16)[kind_of_entry]

    def _codes(self) -> Iterator[pl.DataFrame]:
        """Each `code` that identifies a row, such as its SKU, with the `key` of that row's name."""
        rows = self._numbering.rows
        yield rows.select("key", code="key").clear()
        for place, column in enumerate(self._blueprint.columns):
            if column.kind != "code" or not IDENTIFIES.search(column.name):
                continue
            cells = rows.select("key", code=self._numbering.key(rows[f"c{place}"])).drop_nulls()
            # A short number could be an amount.
            cells = cells.filter(pl.col("code").str.contains(r"\p{L}|\d{6}"))
            if cells["code"].is_unique().all():
                yield cells

    def _cell_numbers(self) -> Iterator[pl.DataFrame]:
        """A whole date has none, since a bound would take only its year."""
        for scale in self._numbering.scales.values():
            values = scale.values.filter(pl.col("place") == pl.col("number"))
            yield values.select(key=self._numbering.key(values["text"]), number="number")

    def _aliases(self) -> Iterator[pl.DataFrame]:
        numbering = self._numbering
        yield from spellings.without_marks(numbering.keys["text"])
        synonyms = [*self._blueprint.synonyms.items(), *self._synonyms.items()]
        texts_of_keys = dict(numbering.keys.select("key", "text").iter_rows()) if synonyms else {}
        pairs = [(texts_of_keys.get(key_of(value)), alias) for value, aliases in synonyms for alias in aliases]
        for place, texts in numbering.typed.items():
            column = self._blueprint.columns[place]
            forms = [form for name, form in self._blueprint.typed_forms if name == column.name]
            pairs += [(text, slots.spell(text, [form])) for form in forms for text in texts]
            if column.can_be_avoided and len(texts) <= MAX_INFLECTED:
                pairs += [(text, form) for text in texts for form in spellings.other_forms(text)]
            if column.kind == "amount" and len(texts) <= MAX_INFLECTED:
                pairs += zip(texts, texts.str.extract(r"([\d.,]*\d)").fill_null(""), strict=True)
        yield pl.DataFrame(pairs, {"text": pl.String, "alias": pl.String}, orient="row")
