"""A KB as tokens with codes.

For each column, a token that is read holds `own`, the number of the value that it is, and if it names a row, `cell`,
the number of that row's value. A token that is written holds the same numbers as conditions: it can be said only where
the reader's pointers have copied just those.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ke_core.base.errors import InputError
from ke_core.kb.table import LIST_GAP, Table
from ke_core.kb.tables import Tables
from ke_core.models.imprint.alphabet import key_of
from ke_core.models.imprint.blueprint import NAME, Answer, Blueprint
from ke_core.relex.examples import example_results
from ke_core.templates import slots, wordings
from ke_core.templates.template import Template
from ke_core.templates.user_file import written_results

logger = logging.getLogger(__name__)

MAX_ROWS, MAX_COLUMNS, MAX_TOKENS = 500_000, 60, 2_500_000
MATCHES_NOTHING = -1
YES = 1


@dataclass(frozen=True)
class Codes:
    entries: pl.DataFrame
    """How tokens are read: `features`, `own<column>` and `cell<column>`. One with a `text` can be typed."""
    written: pl.DataFrame
    """The tokens that replies hold: `text`, `answer`, the `entry` that each is read as, and its conditions."""
    sizes: dict[str, int]
    """How many numbers each `own` and `cell` column has."""


def check_size(kb: Tables, blueprint: Blueprint) -> None:
    """Refuse before anything is trained. A name or a value takes one token to be read and one to be written."""
    values = sum(table.frame[column].n_unique() for table in kb for column in table.spoken_columns)
    values += sum(_count_searchable_rows(table) for table in kb if table.list_columns) // 2
    sizes = {"rows": (kb.sizes()["rows"], MAX_ROWS), "fact columns": (len(blueprint.columns) - 1, MAX_COLUMNS)}
    for what, (size, limit) in (sizes | {"distinct names and values": (values, MAX_TOKENS // 2)}).items():
        if size > limit:
            raise InputError(
                f"The KB has {size:,} {what}, and at most {limit:,} can be imprinted. See kb.fact_columns."
            )


def _count_searchable_rows(table: Table) -> int:
    """A row is written once for each way to pick a part of each of its lists."""
    parts = [
        pl.col(column).str.count_matches(LIST_GAP, literal=True).fill_null(0).cast(pl.Float64) + 1
        for column in table.list_columns
    ]
    return int(table.frame.select(pl.reduce(lambda left, right: left * right, parts).sum()).item())


class Coder:
    def __init__(self, kb: Tables, blueprint: Blueprint) -> None:
        self._kb, self._blueprint = kb, blueprint
        self._facts = range(1, len(blueprint.columns))
        self._searched = [NAME, *(place for place in self._facts if self._kind(place) not in ("yes_no", "text"))]
        self._rows = pl.concat(map(self._in_common_columns, kb), how="diagonal")
        self._typed = {place: self._distinct(self._parts(place).explode()) for place in self._searched}
        texts = self._distinct(pl.concat(self._typed.values()))
        self._keys = pl.DataFrame({"text": texts, "key": pl.Series(map(key_of, texts), dtype=pl.String)})
        self._own = {place: self._distinct(self._key(texts)) for place, texts in self._typed.items()}
        # Names that are typed alike are one name, and its answers give the values of all its rows.
        named = self._rows.with_columns(self._key(self._rows[f"c{NAME}"]).alias("key"))
        kinds = {f"c{place}": self._kind(place) for place in self._facts}
        self._by_name = Table(named, "key", dict.fromkeys(kinds, ""), kinds=kinds).by_name  # type: ignore[arg-type]
        self._cells = {place: self._distinct(self._by_name[f"c{place}"]) for place in self._facts}

    def codes(self, templates: Sequence[Template]) -> Codes:
        entries = self._entries()
        written = pl.concat(
            [
                self._written(answer, templates).with_columns(answer=pl.lit(number))
                for number, answer in enumerate(self._blueprint.answers)
            ],
            how="diagonal",
        )
        # A written token that cannot be typed, such as a whole list, is read as no more than its kind.
        kinds = [
            self._blueprint.reply_features if answer.what in ("verdict", "result") else [answer.column]
            for answer in self._blueprint.answers
        ]
        entry = _numbers(written["key"], entries["key"]).fill_null(written["answer"] + len(entries))
        entries = pl.concat([entries, pl.DataFrame({"features": kinds})], how="diagonal_relaxed")
        sizes = {
            f"own{place}": len(self._own.get(place, ["no", "yes"])) for place in range(len(self._blueprint.columns))
        }
        sizes |= {f"cell{place}": len(cells) for place, cells in self._cells.items()}
        return Codes(entries, written.with_columns(entry=entry).drop("key"), sizes)

    def _entries(self) -> pl.DataFrame:
        roles = [pl.DataFrame({"key": keys}).with_columns(features=pl.lit(place)) for place, keys in self._own.items()]
        tables = self._rows.select(
            key=self._key(self._rows[f"c{NAME}"]), features=pl.col("table_feature").cast(pl.Int32)
        )
        features = (
            pl.concat([*roles, tables]).unique(maintain_order=True).group_by("key", maintain_order=True).agg("features")
        )
        entries = features.join(self._keys.unique("key", keep="first"), "key", maintain_order="left")
        rows = entries.select("key").join(self._by_name, "key", "left", maintain_order="left")
        entries = entries.with_columns(
            *(_numbers(entries["key"], keys).alias(f"own{place}") for place, keys in self._own.items()),
            *(_numbers(rows[f"c{place}"], cells).alias(f"cell{place}") for place, cells in self._cells.items()),
        )
        # Bare punctuation would be found in any text.
        entries = entries.filter(pl.col("key").str.contains(r"[\p{L}\p{N}]") | pl.col(f"own{NAME}").is_not_null())
        aliases = pl.concat(self._aliases()).unique(maintain_order=True)
        aliases = aliases.with_columns(alias_key=pl.Series(map(key_of, aliases["alias"]), dtype=pl.String))
        aliases = aliases.unique(["key", "alias_key"], maintain_order=True).filter(
            pl.col("alias_key").is_unique(), ~pl.col("alias_key").is_in(entries["key"].implode())
        )
        copies = aliases.join(entries, "key", maintain_order="left").with_columns(key="alias_key", text="alias")
        return pl.concat([entries, copies.select(entries.columns)]).filter(pl.col("key") != "")

    def _aliases(self) -> Iterator[pl.DataFrame]:
        """Other ways to type a name or a value: without punctuation or accents, or as an example shows."""
        worded = self._keys.filter(pl.col("text").str.contains(r"\p{L}{2}"))
        bare = pl.col("text").str.replace_all(r"['’.]", "").str.replace_all(r"[^\p{L}\p{M}\p{N}&+#$€£% ]", " ")
        unaccented = pl.col("text").str.normalize("NFD").str.replace_all(r"(\p{Latin})\p{M}+", "$1")
        for spelling in (bare, unaccented, pl.col("text").str.replace_all(" & ", " and ", literal=True)):
            tidy = spelling.str.replace_all(" +", " ").str.strip_chars()
            # "7.5 kg" is not "75 kg".
            yield worded.filter(tidy != pl.col("text"), ~pl.col("text").str.contains(r"\d[.,:/-]\d")).select(
                "key", alias=tidy
            )
        for place, form in self._blueprint.typed_forms:
            texts = self._typed.get(place, pl.Series(dtype=pl.String))
            yield pl.DataFrame(
                {
                    "key": self._key(texts),
                    "alias": pl.Series([slots.spell(text, [form]) for text in texts], dtype=pl.String),
                }
            )

    def _written(self, answer: Answer, templates: Sequence[Template]) -> pl.DataFrame:
        if answer.what == "name":
            return self._names(answer.table)
        if answer.what == "result":
            return self._results(answer, templates)
        values = self._cells[answer.column]
        keys = self._key(values)
        if answer.what == "verdict":
            label = self._blueprint.columns[answer.column].label
            texts = pl.Series([wordings.verdict(label, value) for value in values], dtype=pl.String)
        else:
            texts = (
                pl.Series([slots.spell(value, answer.forms) for value in values], dtype=pl.String)
                if answer.forms
                else values
            )
            texts = texts.str.strip_suffix(".") if self._kind(answer.column) == "text" else texts
        is_itself = answer.what == "value" and not any("|" in form for form in answer.forms)
        codes = pl.int_range(len(values), dtype=pl.Int32, eager=True)
        return pl.DataFrame(
            {"text": texts, "key": keys if is_itself else keys.clear(len(keys)), f"cell{answer.column}": codes}
        )

    def _names(self, table: str) -> pl.DataFrame:
        rows = self._rows.with_columns(map(self._parts, self._searched)).filter(table=table)
        for place in self._searched:
            rows = rows.with_columns(pl.col(f"c{place}").fill_null([None])).explode(f"c{place}")
        conditions = [self._own_numbers(place, rows[f"c{place}"]) for place in range(len(self._blueprint.columns))]
        return pl.DataFrame({"text": rows[f"c{NAME}"], "key": self._key(rows[f"c{NAME}"])}).with_columns(conditions)

    def _results(self, answer: Answer, templates: Sequence[Template]) -> pl.DataFrame:
        parts = []
        for derivation in answer.derivations:
            template = next(template for template in templates if template.template_id == derivation.template_id)
            if template.kind == "written":
                results = written_results(template, self._kb)
            else:
                results = example_results(template, self._kb, np.random.default_rng(0))
            results = results.sort(pl.all()).with_columns(pl.col(list(derivation.inputs)).cast(pl.String))
            conditions = [self._own_numbers(place, results[slot]) for slot, place in derivation.inputs.items()]
            parts.append(results.select(*conditions, text=slots.fill(derivation.reply, results)))
        replies = pl.concat(parts, how="diagonal").with_columns(key=pl.lit(None, pl.String))
        inputs = [column for column in replies.columns if column.startswith("own")]
        return replies.unique(inputs, keep="first", maintain_order=True) if inputs else replies.head(1)

    def _own_numbers(self, place: int, values: pl.Series) -> pl.Series:
        if self._kind(place) == "yes_no":
            numbers = values.replace_strict({"no": 0, "yes": YES}, default=None, return_dtype=pl.Int32)
        else:
            numbers = _numbers(self._key(values), self._own.get(place, values.clear()))
        return numbers.fill_null(MATCHES_NOTHING).alias(f"own{place}")

    def _in_common_columns(self, table: Table) -> pl.DataFrame:
        cells = {f"c{place}": self._blueprint.columns[place].name for place in self._blueprint.tables[table.name]}
        marks = {"table": pl.lit(table.name), "table_feature": pl.lit(self._blueprint.name_features(table.name)[1])}
        return table.frame.select(**{f"c{NAME}": table.name_column}, **cells, **marks)

    def _parts(self, place: int) -> pl.Series:
        """Each cell as the list of the values that a search finds it by."""
        cells = self._rows[f"c{place}"]
        return cells.str.split(LIST_GAP) if self._kind(place) == "list" else cells.reshape((-1, 1)).arr.to_list()

    def _key(self, texts: pl.Series) -> pl.Series:
        return texts.replace_strict(self._keys["text"], self._keys["key"], default=None, return_dtype=pl.String)

    def _kind(self, place: int) -> str:
        return self._blueprint.columns[place].kind

    @staticmethod
    def _distinct(texts: pl.Series) -> pl.Series:
        return texts.drop_nulls().unique(maintain_order=True).alias("text")


def _numbers(texts: pl.Series, among: pl.Series) -> pl.Series:
    places = pl.int_range(len(among), dtype=pl.Int32, eager=True)
    return texts.replace_strict(among, places, default=None, return_dtype=pl.Int32)
