"""Whether a reply gives a fact: the one part of the audit that differs between a table and a graph."""

from collections import Counter
from functools import cache
from typing import Protocol

import polars as pl

from ke_core.base.english import MAX_LISTED
from ke_core.base.mentions import MentionFinder, Value, normalise, words
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.table import TABLE, Fact, Table
from ke_core.templates import wordings

FRAME_WORDS = {"the", "of", "for", "is", "it", "its"}


class Judge(Protocol):
    def is_right(self, fact: Fact, reply: str) -> bool:
        """The reply gives the fact, and no wrong value beside it."""

    def gives(self, fact: Fact, reply: str) -> bool: ...

    def is_about_another(self, fact: Fact, reply: str) -> bool:
        """As when a removed name is taken for a misspelling of another, or for a search."""


def judges_for(kb: KB, newer: KB | None = None) -> dict[str, Judge]:
    """A judge for each table. With the `newer` values too, "Mill Road East" does not pass for the old "Mill Road"."""
    if isinstance(kb, Graph):
        return {TABLE: GraphJudge(kb, *([newer] if isinstance(newer, Graph) else []))}
    further = {table.name: table.frame for table in newer or []}
    return {table.name: TableJudge(table, further.get(table.name)) for table in kb}


class TableJudge:
    def __init__(self, kb: Table, newer: pl.DataFrame | None = None) -> None:
        self._kb = kb
        # All columns at once, so that the "chinese" in a name or the "centre" in an address is no answer.
        rows = kb.frame if newer is None else pl.concat([kb.frame, newer], how="diagonal")
        values = (Value(column, text) for column in kb.spoken_columns for text in rows[column].drop_nulls())
        self._finder = MentionFinder(values, adverbs=True)

    def is_right(self, fact: Fact, reply: str) -> bool:
        """The reply gives the value, case and spacing aside, and no wrong value of that column."""
        if self._is_verdict(fact) or self._is_merged(fact):
            return self.gives(fact, reply)
        return self.gives(fact, reply) and self._true(fact).issuperset(self._said(fact, reply))

    def _is_verdict(self, fact: Fact) -> bool:
        return self._kb.kind(fact.column) == "yes_no" and fact.value in ("yes", "no")

    def _is_merged(self, fact: Fact) -> bool:
        """Whether its value is a whole text to look for, as an FAQ's answer is too."""
        is_shared = fact.name in self._kb.shared_names
        return self._kb.is_faq or (is_shared and normalise(fact.value) not in self._true(fact))

    def gives(self, fact: Fact, reply: str) -> bool:
        if self._is_verdict(fact):
            return words(reply)[:1] == [fact.value]
        if self._is_merged(fact):
            return normalise(fact.value) in normalise(reply)
        if not normalise(fact.value):  # Only punctuation, such as a rating of ***.
            return fact.value in reply.rstrip(".").split()
        return normalise(fact.value) in self._said(fact, reply)

    def is_about_another(self, fact: Fact, reply: str) -> bool:
        said = (value for mention in self._finder.find(reply) for value in mention.values)
        names = {normalise(value.text) for value in said if value.column == self._kb.name_column}
        is_a_search = reply.startswith(wordings.NONE_FOUND)  # It repeats the value that was asked for.
        return normalise(fact.name) not in names and (bool(names - {normalise(fact.value)}) or is_a_search)

    def _true(self, fact: Fact) -> set[str]:
        namesakes = self._kb.rows_with({self._kb.name_column: fact.name})
        return {normalise(text) for row in namesakes if (text := row[fact.column])}

    def _said(self, fact: Fact, reply: str) -> list[str]:
        given = [
            normalise(value.text)
            for mention in self._finder.find(reply)
            for value in mention.values
            if value.column == fact.column
        ]
        # An answer repeats the question's name and label, which may also hold values. So may its plainest words.
        label = self._kb.labels[fact.column]
        echoes = [normalise(fact.name), *(normalise(mention.values[0].text) for mention in self._finder.find(label))]
        for echo in [*echoes, *(FRAME_WORDS - self._true(fact))]:
            if echo in given:
                given.remove(echo)
        return given


class GraphJudge:
    def __init__(self, *graphs: Graph) -> None:
        """It judges by the first graph. It knows the others' names too, so that none passes for a part of itself."""
        self._graph = graphs[0]
        values = (
            Value(normalise(node), text)
            for graph in graphs
            for node in graph.degrees
            for text in {node, graph.spoken.get(node, node)}
        )
        self._finder = MentionFinder(values)
        self._range = cache(lambda role: set(map(normalise, self._graph.arcs.filter(role=role)["other"].unique())))

    def is_right(self, fact: Fact, reply: str) -> bool:
        """It names all the neighbours, or as many as an answer lists, and no other node that the role leads to."""
        true = set(map(normalise, self._graph.neighbours(fact.name, fact.column)))
        given = self.named(fact, reply) & self._range(fact.column)
        return given <= true and len(given) >= min(len(true), MAX_LISTED)

    def gives(self, fact: Fact, reply: str) -> bool:
        return normalise(fact.value) in self.named(fact, reply)

    def is_about_another(self, fact: Fact, reply: str) -> bool:
        return False

    def named(self, fact: Fact, reply: str) -> set[str]:
        """Apart from what an answer repeats of the question."""
        sheet, column = self._graph.sheet_of(TABLE, fact.column)
        echo = wordings.word_for(wordings.answers(sheet)[0], sheet.labels[column], fact.name, "and others")
        given, echoed = (
            Counter(mention.values[0].column for mention in self._finder.find(text)) for text in (reply, echo)
        )
        true = set(map(normalise, self._graph.neighbours(fact.name, fact.column))) - {normalise(fact.name)}
        return set(given - echoed) | (true & given.keys())
