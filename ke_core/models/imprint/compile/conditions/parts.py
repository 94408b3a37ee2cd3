"""Conditions on the parts of a list and on words: all of several, and none of several parts.

Each dimension rules out some rows, and a term has the dimensions that together rule out exactly the rows that break it.
In a small table a dimension is a row. In a large one it is the rows that lack all of some terms, as in a Bloom filter.
A term that cannot be made exact is left out, so that the reply says that it can't check it.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from ke_core.kb.table import LIST_GAP
from ke_core.models.imprint.compile.automaton import Transitions, do, noting, say, when
from ke_core.models.imprint.compile.conditions.terms import Terms
from ke_core.models.imprint.compile.echo import Echo
from ke_core.models.imprint.compile.input_tokens import NO_ENTRY, looked_up
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import Content
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.thesaurus import ALLERGENS, SAME_ALLERGEN
from ke_core.models.imprint.program.catalogue import Column

MAX_PARTS, MAX_AVOIDED_PARTS = 50_000, 24
"""Of each list. In a small table, all can be avoided."""
MAX_HASHED, MAX_EXTRA, SPARE_BITS = 320, 48, 4


class Term(NamedTuple):
    column: Column | None
    text: str
    rows: np.ndarray


class Parts:
    def __init__(self, machine: Machine, rows: Rows, terms: Terms, echo: Echo) -> None:
        self._machine, self._rows, self._terms, self._echo = machine, rows, terms, echo
        self.columns = [column for column in machine.entries.values if column.kind == "list"]
        parts = {column: self._parts_of(column) for column in self.columns}
        words = machine.entries.words.group_by("stem", maintain_order=True).agg(pl.col("row").unique())
        wanted = [
            *(term for own in parts.values() for term in own),
            *(Term(None, stem, np.array(own)) for stem, own in words.iter_rows()),
        ]
        avoided = [term for own in parts.values() for term in own[:MAX_AVOIDED_PARTS]]
        vetoed, signatures = _hashed(wanted, rows.real)
        if rows.real <= vetoed.shape[1] + len(avoided):
            avoided = [term for own in parts.values() for term in own]
            vetoed, signatures, avoiding = (
                np.eye(rows.real, dtype=bool),
                ~_members(wanted, rows.real),
                _members(avoided, rows.real),
            )
            is_exact = [True] * len(wanted)
        else:
            is_exact = [bool(own.any()) for own in signatures]
            avoiding = np.eye(len(avoided), vetoed.shape[1] + len(avoided), vetoed.shape[1], bool)
            vetoed, signatures = (
                np.hstack([vetoed, _members(avoided, rows.real).T]),
                np.pad(signatures, [(0, 0), (0, len(avoided))]),
            )
        self.field = machine.circuit.field("signature", vetoed.shape[1])
        # Terms hold their signatures below zero, since the same dimensions rule tokens out.
        terms.add_up(self.field, rows.vetoes("signature", vetoed, over=self.field), -1)
        self.wanted = [term for term, is_kept in zip(wanted, is_exact, strict=True) if is_kept]
        self.avoided = avoided
        self._add(self.wanted, signatures[np.array(is_exact, bool)], True)
        self._add(avoided, avoiding, False)

    def clause(self, column: Column | None, is_wanted: bool, then: Transitions) -> Transitions:
        """After a term of this column has been found. Parts add up, so only "any" drops the earlier ones."""
        machine, terms = self._machine, self._terms
        commit = noting(terms.commit(is_wanted, machine.by_item, then), "commit", "=" if is_wanted else "!=")
        number = machine.number_of(column)
        follows_its_like = machine.previous.equals(number) | machine.is_silent.is_down
        if column is None:
            aloud = self._echo.say(machine.by_item, commit)
            mentions = phrases.MENTIONS._replace(text=phrases.MENTIONS.text.rstrip())  # An echo has its own space.
            stated = when(follows_its_like, say(phrases.NEXT_WISH.rstrip(), aloud))
            stated += machine.stating(mentions, aloud, commit)
            return do(machine.has_word.rise | machine.previous.set(number), stated)
        aloud = machine.automaton.look_up(self._rows.said(column, ()), terms.by_text, found=commit, otherwise=commit)
        stated = when(follows_its_like, say(phrases.NEXT_WISH, aloud)) * is_wanted
        stated += machine.stating(phrases.value(column, is_wanted), aloud, commit)
        stated = do(machine.flags[column].is_used.rise | machine.previous.set(number * is_wanted), stated)
        return when(machine.is_old.is_up | machine.flags[column].is_replaced.is_up, then) + stated

    def _parts_of(self, column: Column) -> list[Term]:
        parts = self._machine.catalogue.rows.select(part=pl.col(column.name).str.split(LIST_GAP)).with_row_index("row")
        rows = parts.explode("part").group_by("part").agg("row")
        values = self._machine.entries.values[column].head(MAX_PARTS)
        return [
            Term(column, text, np.array(own))
            for text, own in zip(values, looked_up(values, rows["part"], rows["row"]).to_list(), strict=True)
        ]

    def _add(self, own: list[Term], signatures: np.ndarray, is_wanted: bool) -> None:
        for column in [*self.columns, None]:
            if places := [place for place, term in enumerate(own) if term.column is column]:
                texts, uses = (
                    [own[place].text for place in places],
                    np.array([len(own[place].rows) if column else -1 for place in places]),
                )
                content: Content = {self.field: -signatures[places].astype(np.int8)}
                if column:
                    numbers = {text: number for number, text in enumerate(self._machine.entries.values[column], 1)}
                    content |= self._terms.text.held_by(np.array([numbers[text] for text in texts]))
                if column and not is_wanted and ALLERGENS.search(column.label):
                    self._add_allergens(column, texts, content)
                else:
                    self._terms.add(column, texts, uses, is_wanted, content)

    def _add_allergens(self, column: Column, texts: list[str], content: Content) -> None:
        """To avoid fish is to avoid the allergen, though another column has that value too, or has "dairy" for milk."""
        entries, most = self._machine.entries, self._rows.real + 1
        others = ((n, word) for n, text in enumerate(texts) for word in SAME_ALLERGEN.get(text.lower(), []))
        taken = {NO_ENTRY, *entries.ids_of(texts)}
        places, typed = zip(
            *enumerate(texts), *(pair for pair in others if entries.id_of(pair[1]) not in taken), strict=True
        )
        held: Content = {
            block: own[list(places)] if isinstance(own, np.ndarray) else own for block, own in content.items()
        }
        self._terms.add(column, [texts[n] for n in places], np.full(len(places), most), False, held, typed)


def _members(terms: list[Term], size: int) -> np.ndarray:
    has_it = np.zeros((len(terms), size), bool)
    for own, term in zip(has_it, terms, strict=True):
        own[term.rows] = True
    return has_it


def _hashed(terms: list[Term], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Which dimensions rule out each row, and each term's signature. That of a term that is not exact is empty."""
    if not terms:
        return np.zeros((size, 0), bool), np.zeros((0, 0), bool)
    load = np.quantile(np.bincount(np.concatenate([term.rows for term in terms]), minlength=size), 0.98) + 1
    hashes = math.ceil(math.log2(size + 1)) + SPARE_BITS
    width = min(MAX_HASHED, math.ceil(load * hashes / math.log(2)))
    if len(terms) <= width:
        return ~_members(terms, size).T, np.eye(len(terms), dtype=bool)
    chosen = np.random.default_rng(0).integers(0, width, (len(terms), max(2, round(width * math.log(2) / load))))
    passes, signatures = np.zeros((width, size), bool), np.zeros((len(terms), width + MAX_EXTRA), bool)
    for term, own in zip(terms, chosen, strict=True):
        passes[np.ix_(own, term.rows)] = True
    packed, inexact = np.packbits(passes, 1), []
    for place, (term, own) in enumerate(zip(terms, chosen, strict=True)):
        is_exact = np.bitwise_count(np.bitwise_and.reduce(packed[own])).sum() == len(term.rows)
        signatures[place, own] = is_exact
        inexact += [] if is_exact else [place]
    extra = inexact[:MAX_EXTRA]
    signatures[extra, width + np.arange(len(extra))] = True
    return ~np.vstack([passes, _members([terms[place] for place in extra], size)]).T, signatures[
        :, : width + len(extra)
    ]
