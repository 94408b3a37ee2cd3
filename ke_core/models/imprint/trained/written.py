"""The tokens that fill a reply's slots: rows, values, numbers, counts and the results of templates."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from ke_core.kb.tables import Tables
from ke_core.models.imprint.english import letters
from ke_core.models.imprint.trained import quoting
from ke_core.models.imprint.trained.blueprint import NAME, WHOLE, Slot
from ke_core.models.imprint.trained.numbering import Numbering, distinct
from ke_core.models.imprint.trained.tokens import NO_CODE, Tokens, one_hot, split, veto_of
from ke_core.relex.examples import example_results
from ke_core.templates import slots
from ke_core.templates.template import Template
from ke_core.templates.user_file import written_results

MAX_COUNTS, MAX_RECORDED_COUNTS, MAX_COUNTED_SETS = 30_000, 1200, 120
"""Counts are written for the sets of columns with the fewest values. Other searches are listed, and not counted."""
MAX_UNCROWDED_NAMES = 500
NO_RANK = -64
ROW_MARKS = 53
"""A row is told from the one before by its number modulo this."""


class Filler:
    def __init__(self, kb: Tables, numbering: Numbering, templates: Sequence[Template]) -> None:
        self._kb, self._numbering, self._blueprint, self._templates = kb, numbering, numbering.blueprint, templates
        rows = numbering.rows.with_row_index("row")
        for place in numbering.typed_columns:
            rows = rows.with_columns(numbering.parts(rows, place).alias(f"part{place}")).explode(f"part{place}")
        self._searchable = rows.with_columns(
            numbering.first_spelling(place, numbering.key(rows[f"part{place}"])).alias(f"part{place}")
            for place in numbering.typed_columns
        )

    def tokens(self, slot: Slot) -> Tokens:
        if slot.what == "letter":
            return quoting.letter_tokens()
        if slot.what == "answer":
            table = self._kb[slot.table]
            return Tokens(table.facts.filter(name=slot.forms[0])["value"].to_list())
        makers = {
            "row": self._rows,
            "probe": self._rows,
            "value": self._values,
            "number": self._numbers,
            "count": self._counts,
        }
        return makers.get(slot.what, self._results)(slot)

    def _rows(self, slot: Slot) -> Tokens:
        unnoticed = dict.fromkeys(["row", "named", "last named"] if slot.what == "probe" else [], 0)
        return Tokens(self._every_row.texts, self._every_row.content | unnoticed)

    @cached_property
    def _every_row(self) -> Tokens:
        """A search finds a row of a table. A name finds all rows of that name, and so may a short form of it."""
        numbering, name = self._numbering, f"c{NAME}"
        is_alone = pl.col("row").n_unique().over("key") == 1
        searchable = self._searchable.with_columns(is_whole=is_alone & pl.col("row").is_first_distinct())
        merged = numbering.by_name.join(searchable.filter("is_whole"), "key", "anti", maintain_order="left")
        shorts = numbering.shorts.join(numbering.by_name, "key", maintain_order="left")
        shorts = shorts.with_columns(pl.coalesce("several", name).alias(name), is_whole=False)
        rows = pl.concat([searchable, merged.with_columns(is_whole=True), shorts], how="diagonal")
        is_whole, keys = rows["is_whole"].to_numpy(), rows["short"].fill_null(rows["key"])
        spelt = letters.codes_of(letters.bytes_of_keys(keys))
        is_crowded = len(numbering.by_name) > MAX_UNCROWDED_NAMES
        content: dict[str, np.ndarray | float] = {
            "row": 1,
            "named": 1,
            "last named": 1,
            **dict.fromkeys([f"own {NAME}", "leads to"], numbering.own_code(NAME, rows["key"])),
            "said": numbering.said_marks(rows["key"]),
            "letters": -spelt,
            "letters anchor": split(-np.square(spelt, dtype=np.int32).sum(1)),
            "tolerance": letters.tolerances(keys, spelt, is_whole, is_crowded),
            "row several": rows["several"].is_not_null().to_numpy(),
            "on by name": _unless(is_whole),
            "on by long name": _unless(letters.are_long(spelt, is_whole, is_crowded)),
            "on by letters": _unless(is_whole | rows["short"].is_not_null().to_numpy()),
            "on search": _unless(rows["table"].is_not_null()),
            **{f"on table {table}": _unless(rows["table"] == table) for table in self._blueprint.tables},
        }
        for place in range(len(self._blueprint.columns)):
            content[f"cell {place}"] = numbering.cell_code(place, rows[f"c{place}"])
            content |= self._conditions_met(place, rows) if place != NAME else {}
        if self._blueprint.recordings:
            content["which"] = -one_hot(
                (rows["row"] % ROW_MARKS).cast(pl.Int32).fill_null(NO_CODE).to_numpy(), ROW_MARKS
            )
        return Tokens([""] * len(rows), content)

    def _conditions_met(self, place: int, rows: pl.DataFrame) -> dict[str, np.ndarray]:
        numbering, column, cells = self._numbering, self._blueprint.columns[place], rows[f"c{place}"]
        content = {f"row empty {place}": cells.is_null().to_numpy()}
        if column.is_typed:
            content[f"own {place}"] = numbering.own_code(place, rows[f"part{place}"])
        if column.kind == "yes_no":
            content[f"row is as typed {place}"] = (
                cells.is_in(numbering.rows[f"c{place}"].implode()).fill_null(False).to_numpy()
            )
            for answer in ("yes", "no"):
                content[f"row is {answer} {place}"] = (cells == answer).fill_null(False).to_numpy()
                content[f"searched {answer} {place}"] = _unless(cells == answer)
        if column.can_be_avoided and not self._blueprint.recordings:
            parts = numbering.parts(rows, place)
            buckets = numbering.avoid_buckets(place, numbering.key(parts.explode()))
            starts = (parts.list.len().cum_sum() - parts.list.len()).to_numpy().astype(np.int64)
            buckets = np.maximum.reduceat(buckets, starts) if column.kind == "list" else buckets
            # An empty list has nothing to avoid. An empty category may be the very one.
            content[f"avoid {place}"] = -(buckets | (cells.is_null().to_numpy() & (column.kind != "list"))[:, None])
        if scale := numbering.scales.get(place):
            values = cells.to_frame("text").join(scale.values, "text", "left", maintain_order="left")
            size = len(scale.lowest)
            content[f"row unranked {place}"] = values["bucket"].is_null().to_numpy()
            content[f"range {place}"] = -one_hot(values["bucket"].fill_null(size).to_numpy(), size + 1)
            for end in ("lowest", "highest"):
                content[f"rank {end} {place}"] = split((-values[end]).fill_null(NO_RANK).to_numpy())
        return content

    def _values(self, slot: Slot) -> Tokens:
        """One may be read from the row's cell, or repeat a value of the request."""
        numbering, place, column = self._numbering, slot.column, self._blueprint.columns[slot.column]
        values = distinct(pl.concat([numbering.cells[place], numbering.typed.get(place, numbering.cells[place])]))
        content: dict[str, np.ndarray | float] = {f"cell {place}": numbering.cell_code(place, values)}
        if column.is_typed and (place != NAME or self._blueprint.recordings):
            content[f"own {place}"] = numbering.own_code(place, numbering.key(values))
        if column.link:
            content |= {"last named": 1, "leads to": numbering.own_code(NAME, numbering.key(values))}
        if slot.forms == [WHOLE]:
            return Tokens(values.to_list(), content)
        texts = (values.str.strip_suffix(".") if column.kind == "text" else values).to_list()
        return Tokens([slots.spell(text, slot.forms) for text in texts] if slot.forms else texts, content)

    def _numbers(self, slot: Slot) -> Tokens:
        numbers = self._numbering.round_numbers.unique("number", keep="first", maintain_order=True)
        return Tokens(
            numbers["text"].to_list(), dict.fromkeys(["lo", "hi"], self._numbering.number_code(numbers["number"]))
        )

    def _counts(self, slot: Slot) -> Tokens:
        rows, columns = self._searchable.filter(table=slot.table), self._blueprint.columns
        places = [place for place in self._blueprint.tables[slot.table] if columns[place].kind != "text"]
        sources = {place: f"part{place}" if columns[place].is_typed else f"c{place}" for place in places}
        sizes = {place: rows[source].n_unique() for place, source in sources.items()}
        sets = [chosen for count in (1, 2, 3) for chosen in combinations(places, count)]
        sets.sort(
            key=lambda chosen: (
                len(chosen) > 1 or bool(self._blueprint.recordings),
                math.prod(sizes[place] for place in chosen),
            )
        )
        parts = [
            rows.select(
                *(pl.lit(None, pl.String).alias(name) for name in sources.values()), count=pl.col("row").n_unique()
            )
        ]
        room = MAX_COUNTS if not self._blueprint.recordings else MAX_RECORDED_COUNTS
        for chosen in sets[:MAX_COUNTED_SETS]:
            if max(sizes[place] for place in chosen) <= room:
                counts = rows.group_by([sources[place] for place in chosen], maintain_order=True).agg(
                    count=pl.col("row").n_unique()
                )
                if len(counts := counts.drop_nulls()) <= room:
                    parts.append(counts)
                    room -= len(counts)
        counts = pl.concat(parts, how="diagonal")
        content: dict[str, np.ndarray | float] = {}
        for place, source in sources.items():
            is_used = counts[source].is_not_null().to_numpy()
            if columns[place].is_typed:
                content[f"own {place}"] = self._numbering.own_code(place, counts[source])
                content[veto_of(f"want {place}", True)] = _unless(~is_used)
            for answer in ("yes", "no") if columns[place].kind == "yes_no" else ():
                is_counted = (counts[source] == answer).fill_null(False)
                content |= {
                    veto_of(f"{answer} {place}", truth): _unless(is_counted != truth) for truth in (True, False)
                }
        texts = [f"There {'is' if count == 1 else 'are'} {count:,}" for count in counts["count"]]
        return Tokens(counts["count"].cast(pl.String).to_list() if "bare" in slot.forms else texts, content)

    def _results(self, slot: Slot) -> Tokens:
        parts = []
        for derivation in slot.derivations:
            template = next(template for template in self._templates if template.template_id == derivation.template_id)
            if template.kind == "written":
                results = written_results(template, self._kb)
            else:
                results = example_results(template, self._kb, np.random.default_rng(0))
            results = results.sort(pl.all()).with_columns(pl.col(list(derivation.inputs)).cast(pl.String))
            inputs = [self._numbering.key(results[name]).alias(str(place)) for name, place in derivation.inputs.items()]
            parts.append(results.select(*inputs, text=slots.fill(derivation.reply, results)))
        replies = pl.concat(parts, how="diagonal")
        places = [column for column in replies.columns if column != "text"]
        replies = replies.unique(places, keep="first", maintain_order=True) if places else replies.head(1)
        codes = {f"own {place}": self._numbering.own_code(int(place), replies[place]) for place in places}
        return Tokens(replies["text"].to_list(), {**codes})


def _unless(truths: np.ndarray | pl.Series) -> np.ndarray:
    """A veto for each token of which this is not true."""
    return (truths.fill_null(False).to_numpy() if isinstance(truths, pl.Series) else truths).astype(np.int8) - 1
