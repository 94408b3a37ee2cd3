"""The shipped reader's lines, with a corpus's own names, values and columns in them."""

import random

from ke_core.base.english import plural, singular
from ke_core.kb.kb import KB
from ke_core.kb.made_up import NameMaker
from ke_core.kb.table import TABLE, Table
from ke_core.models.imprint.english.column_words import topic_of
from ke_core.models.imprint.lessons import lines
from ke_core.models.imprint.lessons.lines import ANSWERS, COMPARISONS, RELATIONS, VALUES, Line, Span
from ke_core.models.imprint.lessons.refilling import IS_HIGH, made_uniform
from ke_core.models.imprint.lessons.tagging import OF_A_GRAPH
from ke_core.models.imprint.program.catalogue import Catalogue
from ke_core.models.imprint.program.roles import Plan
from ke_core.templates import wordings

OF_A_PLAIN_FACT, UNKNOWN, UNKNOWN_NAMES = 0.15, 0.3, 200
"""The shares of the built-in wordings and of made-up names, and how many such names there are of each kind."""
OF_A_COLUMN = ("ask", "any", "same", "col>", "col<")


class Strangers:
    def __init__(self, catalogue: Catalogue, kb: KB, seed: int) -> None:
        self._catalogue, self._rng = catalogue, random.Random(seed)
        self._lines = [
            made_uniform(line, domain)
            for domain in lines.taught_domains()
            for line in domain.lines
            if line.plan <= Plan.CLAIM and line.marks.isdisjoint(OF_A_GRAPH)
        ]
        makers = {table.name: NameMaker(table, kb, "training", seed) for table in kb}
        self._unknown = {
            name: [*maker.near(UNKNOWN_NAMES), *maker.far(UNKNOWN_NAMES)] for name, maker in makers.items()
        }

    def line(self) -> Line:
        rng = self._rng
        while True:
            table, line = rng.choice(self._catalogue.tables), rng.choice(self._lines)
            if rng.random() < OF_A_PLAIN_FACT:
                text = wordings.word_for(rng.choice(wordings.TRAINING), "[label|ask]", "[name|name]")
                line = lines.parse(f"fact {text}")
            spans = [self._own(span, line, table) for span in line.spans]
            if all(span.text for span in spans):
                return line._replace(spans=tuple(spans))

    def _own(self, span: Span, line: Line, table: Table) -> Span:
        """It has no text if the table has nothing of its kind."""
        (text, mark), rng = span, self._rng
        if mark == "name":
            if rng.random() < UNKNOWN and self._unknown[table.name]:
                return Span(rng.choice(self._unknown[table.name]), "unknown name")
            return Span(rng.choice(table.frame[table.name_column]), mark)
        if mark == "noun":
            noun = "one" if table.name == TABLE else singular(table.name.replace("_", " "))
            return Span(noun if singular(text) == text else plural(noun), "is" if self._catalogue.tables[1:] else mark)
        columns = {own: self._catalogue[self._catalogue.sources[table.name, own]] for own in table.labels}
        is_a_measure = mark in COMPARISONS or (mark.startswith("col") and bool(line.marks & {*RELATIONS}))
        if mark in VALUES:
            cells = [table.frame[own] for own, one in columns.items() if one.is_typed and one.kind == "category"]
            choices = [cell for own in cells if (cell := rng.choice(own))]
        elif mark in RELATIONS:
            cells = [table.frame[own] for own, one in columns.items() if one.is_ordered]
            choices = [text, *(cell for own in cells if (cell := rng.choice(own)) and cell[0].isdigit())]
        elif mark in ANSWERS:
            choices = [one.label for one in columns.values() if one.kind == "yes_no"]
        elif mark in COMPARISONS and (text.lower() in IS_HIGH or topic_of(text)):
            choices = [text]
        elif mark in OF_A_COLUMN or is_a_measure:
            choices = [table.label(own) for own, one in columns.items() if one.is_ordered or not is_a_measure]
        else:
            return span
        return Span(rng.choice(choices or [""]), mark)
