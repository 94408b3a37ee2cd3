"""The tokens that text is read as: the reader's pieces, and an entry for each name, value and word of the table."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import polars as pl

from ke_core.base.english import singular
from ke_core.models.imprint.english import numbers, phrases, spellings
from ke_core.models.imprint.english.alphabet import key_of
from ke_core.models.imprint.english.column_words import (
    STOCK_WORDS,
    opposites_of,
    words_by_meaning,
    words_by_values,
    words_for,
)
from ke_core.models.imprint.english.meanings import meanings
from ke_core.models.imprint.english.names import other_names
from ke_core.models.imprint.english.thesaurus import alike, broader, implying, inflected, of_the_verb
from ke_core.models.imprint.english.words import words_of_rows
from ke_core.models.imprint.program.catalogue import KEY, NAME, Catalogue, Column
from ke_core.models.imprint.program.query import FEW_ROWS
from ke_core.models.imprint.program.roles import Feature

IDENTIFIES = re.compile(
    r"(?:^|_)(?:sku|isbn|ean|upc|barcode|id|ref|model)(?:_|$)|^(?:(?:product|item|part)_)?(?:code|number|no)$"
)
MAX_INFLECTED = 300
"""Columns with more values are of places or people, whose plurals nobody types."""
MAX_MISSPELT = 100
MAX_WORDS = 10_000
NO_ENTRY = 0


def keys_of(texts: Iterable[str]) -> pl.Series:
    return pl.Series("key", [key_of(text) for text in texts], pl.String)


def looked_up(items: pl.Series, among: pl.Series, results: pl.Series) -> pl.Series:
    table = pl.DataFrame({"item": among, "result": results}).unique("item", keep="first")
    return items.to_frame("item").join(table, "item", "left", maintain_order="left")["result"]


@dataclass(frozen=True)
class Extras:
    """What can be typed besides the catalogue's own names and values."""

    synonyms: Mapping[str, list[str]]
    nouns: Sequence[str] = ()
    fact_words: Sequence[tuple[str, Column]] = ()
    """The verbs of the owner's own replies, such as "costs"."""
    relation_words: Sequence[str] = ()
    topic_words: Sequence[str] = ()
    """Those of the FAQ, and its whole questions."""
    absent_values: Sequence[str] = ()
    """Those that people ask for, and that no row has."""
    numbers: Mapping[str, Decimal] = field(default_factory=dict)
    """Figures that are read as one token."""


class Entries:
    """Each has the id of what it means. Texts that are typed alike are one entry, which may mean several things."""

    def __init__(self, catalogue: Catalogue, extras: Extras, first_id: int) -> None:
        self._catalogue, self._first_id = catalogue, first_id
        typed = (one for one in catalogue.columns if one.is_typed and not _identifies(one, catalogue.rows))
        self.values = {column: catalogue.values(column) for column in typed}
        nouns = [form for noun in extras.nouns for form in [*alike(noun), *broader(noun)]]
        ordered = [column for column in catalogue.columns if column.is_ordered]
        self.column_words, self._relation_words = self._column_words(extras, nouns), extras.relation_words
        self.numbers = numbers.number_words() | (numbers.clock_words() if any(map(numbers.is_time, ordered)) else {})
        self.numbers |= extras.numbers
        self.units = [word for column in ordered for scale in numbers.scales_of(column) for word in scale.words]
        names = catalogue.by_name[NAME]
        self._frame = pl.DataFrame({"text": names, "key": catalogue.by_name[KEY]}).with_columns(id=self._numbered(0))
        self._ids: dict[str, int] = dict(self._frame.select("key", "id").iter_rows())
        self._keys: dict[str, str] = dict(self._frame.select("text", "key").iter_rows())
        self._add(text for values in self.values.values() for text in values)
        self._add([*extras.absent_values, *extras.numbers])
        self._add_aliases(pl.concat(self._aliases(extras.synonyms)))
        values = set(self.ids_of(text for values in self.values.values() for text in values).tolist())
        # Where only some rows have the value "curry", to ask for a curry is a wish.
        self.nouns = [form for form in nouns if self.id_of(form) not in values]
        labels = {
            word for column in catalogue.facts if column.kind != "yes_no" for word in column.label.lower().split()
        }
        general = [word for word, _ in self.column_words if word in STOCK_WORDS or singular(word) in labels]
        traits = (one.label.lower() for one in catalogue.facts if one.kind == "yes_no" and " " not in one.label)
        general += [form for label in traits for form in of_the_verb(label)]
        taken = {*self._ids, *keys_of([*general, *self.nouns, *extras.relation_words])}
        self.words = self._words(taken)
        """Each `row`, with the `stem` of each of its words that is an entry."""
        self._add(self.words["stem"].unique(maintain_order=True))
        spelt = self.words.select(text="stem", alias="word").unique(maintain_order=True)
        forms = [(stem, form) for stem in self.words["stem"].unique(maintain_order=True) for form in inflected(stem)]
        self._add_aliases(
            pl.concat([spelt, pl.DataFrame(forms, spelt.schema, orient="row")]), keep_apart=self._plain(extras)
        )
        self._add_aliases(self._by_thesaurus(), keep_apart=[*self._plain(extras), *self.nouns])
        self._add([*self._plain(extras), *self.nouns, *extras.topic_words])
        self._add_aliases(self._misspelt())
        self.last_id = first_id + len(self._frame)
        self.texts, self.keys = self._frame["text"], self._frame["key"]
        self.ids = self._frame["id"].to_numpy()

    def id_of(self, text: str) -> int:
        if text not in self._keys:
            self._keys[text] = key_of(text)
        return self._ids.get(self._keys[text], NO_ENTRY)

    def ids_of(self, texts: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self.id_of, texts), np.int64)

    def as_seen(self) -> list[str]:
        """The texts that the reader takes the entries for. It sees "sold out" as "in stock", which is turned later."""
        facts = self._catalogue.facts
        labels = {word: column.label for column in facts for word in opposites_of(column)}
        return self.texts.replace(labels).to_list()

    def features(self) -> np.ndarray:
        """For each entry, whether it has each of the reader's features."""
        lists = [column for column in self.values if column.kind == "list"]
        texts: dict[Feature, Iterable[str]] = {
            Feature.NAME: self._catalogue.by_name[NAME],
            Feature.VALUE: (text for one, values in self.values.items() if one not in lists for text in values),
            Feature.PART: (text for column in lists for text in self.values[column]),
            Feature.WORD: self.words["stem"].unique(),
            Feature.COLUMN: [*(word for word, _ in self.column_words), *self._relation_words],
            Feature.RELATION: self._relation_words,
            Feature.ORDERED: (word for word, column in self.column_words if column.is_ordered),
            Feature.YES_NO: (word for word, column in self.column_words if column.kind == "yes_no"),
            Feature.NUMBER: [*self.numbers, *numbers.MULTIPLES, *self.numeric_texts],
            Feature.UNIT: self.units,
            Feature.NOUN: self.nouns,
        }
        has_feature = np.zeros((len(self.ids), len(Feature)), bool)
        for feature, own in texts.items():
            has_feature[:, feature] = np.isin(self.ids, self.ids_of(own))
        return has_feature

    @property
    def numeric_texts(self) -> list[str]:
        """Names and values that are also numbers, such as the film 300."""
        return self.texts.filter(self.texts.str.contains(r"^[0-9]{1,11}(\.[0-9]{1,4})?$")).to_list()

    def _plain(self, extras: Extras) -> list[str]:
        words = [*(word for word, _ in self.column_words), *extras.relation_words]
        return [*words, *self.numbers, *numbers.MULTIPLES, *numbers.ORDINAL_ENDINGS, *self.units]

    def _numbered(self, known: int) -> pl.Expr:
        return pl.int_range(pl.len(), dtype=pl.Int64) + self._first_id + known

    def _add(self, texts: Iterable[str]) -> None:
        new: dict[str, str] = {}
        for text in texts:
            # Bare punctuation would be found in any text.
            if self.id_of(text) == NO_ENTRY and re.search(r"[\w%$£€¥₹¢°]", self._keys[text]):
                new.setdefault(self._keys[text], text)
        added = pl.DataFrame({"text": list(new.values()), "key": list(new)}, dict.fromkeys(["text", "key"], pl.String))
        self._extend(added.with_columns(id=self._numbered(len(self._frame))))

    def _add_aliases(self, aliases: pl.DataFrame, keep_apart: Iterable[str] = ()) -> None:
        """One that fits two meanings, or that is an entry already, is left out."""
        added = pl.DataFrame(
            {"text": aliases["alias"], "key": keys_of(aliases["alias"]), "id": self.ids_of(aliases["text"])}
        )
        added = added.filter(pl.col("id") != NO_ENTRY).unique(["key", "id"], keep="first", maintain_order=True)
        is_free = ~pl.col("key").is_in(pl.concat([self._frame["key"], keys_of(keep_apart)]).implode())
        self._extend(added.filter(pl.col("key").is_unique() & is_free & pl.col("key").str.contains(r"\w")))

    def _extend(self, entries: pl.DataFrame) -> None:
        self._frame = pl.concat([self._frame, entries])
        self._ids |= dict(entries.select("key", "id").iter_rows())

    def _column_words(self, extras: Extras, nouns: list[str]) -> list[tuple[str, Column]]:
        """Where the rows are chairs, that word does not stand for "chair weight"."""
        facts = self._catalogue.facts
        kept = {form for column in facts for form in inflected(column.label.lower())}
        found = [*words_for(facts), *extras.fact_words, *words_by_values(self.values), *words_by_meaning(facts)]
        found += [
            (word, column)
            for column in facts
            if column.is_ordered and not phrases.price_of([column])
            for word in numbers.scales_of(column)[0].words
            if word.isalpha() and len(word) > 3
        ]
        found += [(slip, column) for word, column in found[: len(facts)] for slip in _slips_of(word)]
        found = [(word, column) for word, column in found if word not in nouns or word in kept]
        return [*self._other_column_words(extras.synonyms), *found]

    def _other_column_words(self, synonyms: Mapping[str, list[str]]) -> Iterator[tuple[str, Column]]:
        for column in self._catalogue.facts:
            yield from ((word, column) for name in column.names for word in synonyms.get(name, []))

    def _aliases(self, synonyms: Mapping[str, list[str]]) -> Iterator[pl.DataFrame]:
        names, rows = self._catalogue.by_name[NAME], self._catalogue.rows
        yield from spellings.without_marks(self._frame["text"])
        yield other_names(names)
        pairs = [(text, alias) for text, aliases in synonyms.items() for alias in aliases]
        for column, values in self.values.items():
            if column.kind != "code" and len(values) <= MAX_INFLECTED:
                pairs += [(text, form) for text in values for form in spellings.other_forms(text)]
        yield pl.DataFrame(pairs, {"text": pl.String, "alias": pl.String}, orient="row")
        for column in (column for column in self._catalogue.facts if _identifies(column, rows)):
            yield rows.select(text=NAME, alias=column.name).drop_nulls()

    def _by_thesaurus(self) -> pl.DataFrame:
        """Whatever the table has itself comes first. A text's words are not found by those that only imply them."""
        few = (own for column, own in self.values.items() if column.kind != "code" and len(own) <= MAX_INFLECTED)
        values = [text for own in few for text in own]
        pairs = [(text, form) for text in values for form in alike(text.lower())]
        taken = {form for _, form in pairs}
        pairs += [(text, form) for text in values for form in implying(text.lower()) if form not in taken]
        # A rogan josh is a curry, but Lamb Rogan Josh is one row.
        names = f" {' | '.join(self._catalogue.by_name[NAME].head(FEW_ROWS)).lower()} "
        pairs = [(text, form) for text, form in pairs if f" {form} " not in names or form in inflected(text.lower())]
        taken = {form for _, form in pairs}
        stems = self.words["stem"].unique(maintain_order=True)
        pairs += [(stem, form) for stem in stems for form in alike(stem) if form not in taken]
        return pl.DataFrame(pairs, {"text": pl.String, "alias": pl.String}, orient="row")

    def _misspelt(self) -> pl.DataFrame:
        """A slip in a value, unless that makes another word. Short columns come first."""
        columns = sorted((own for column, own in self.values.items() if column.kind != "code"), key=len)
        texts = [text for own in columns for text in own][:MAX_MISSPELT]
        pairs = [(text, slip) for text in texts for slip in _slips_of(text)]
        return pl.DataFrame(pairs, {"text": pl.String, "alias": pl.String}, orient="row")

    def _words(self, taken: set[str]) -> pl.DataFrame:
        """A value or a column says more than a word does. In a large table, a word of one row is only its name's."""
        words = words_of_rows(self._catalogue.worded)
        uses = words.group_by("stem", maintain_order=True).agg(rows=pl.col("row").n_unique())
        uses = uses.filter(pl.col("rows") > (len(self._catalogue.rows) > FEW_ROWS))
        uses = uses.sort("rows", descending=True, maintain_order=True).head(MAX_WORDS)
        free = [stem for stem in uses["stem"] if key_of(stem) not in taken and stem not in self.numbers]
        return words.filter(pl.col("stem").is_in(free))


def _slips_of(text: str) -> list[str]:
    """Two swapped letters seldom make another word."""
    own = text.lower()
    return [slip for slip in spellings.slips(own) if len(slip) == len(own) or slip not in meanings()]


def _identifies(column: Column, rows: pl.DataFrame) -> bool:
    """A SKU is another name for its row. A short number could be an amount."""
    codes = rows[column.name].drop_nulls()
    is_a_code = column.kind == "code" and bool(IDENTIFIES.search(column.name))
    return is_a_code and codes.is_unique().all() and codes.str.contains(r"\p{L}|\d{6}").all()
