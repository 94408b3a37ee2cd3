"""A sample of what a compiled model will say, worked out without compiling it."""

import random
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from ke_core.base import storage
from ke_core.base.dialogue import assistant, user
from ke_core.base.settings import GenerateSettings, OwnWords
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.read import load_kb
from ke_core.models.imprint.compiling import catalogue_of, voice_for
from ke_core.models.imprint.english import relations
from ke_core.models.imprint.program.catalogue import Catalogue
from ke_core.models.imprint.program.interpreter import Interpreter
from ke_core.models.imprint.program.query import Order, Query, Value
from ke_core.models.imprint.program.roles import Plan
from ke_core.relex.fill import DIALOGUES, SCHEMA
from ke_core.relex.relex import relex
from ke_core.templates import wordings
from ke_core.templates.template import read_templates

MAX_FACTS, SEARCHED_VALUES = 2000, 3
OF_WRITTEN_TEMPLATES = GenerateSettings(dialogues=500)


def write_sample(out: Path, templates: Path, kb_file: Path, title: str, words: OwnWords, seed: int) -> None:
    """Write some searches and facts with their replies, and some replies of the owner's templates."""
    kb, examples = load_kb(kb_file), read_templates(templates)
    catalogue, places = catalogue_of(kb, words.phrases), range(len(kb.facts))
    facts = kb.facts[sorted(random.Random(seed).sample(places, min(MAX_FACTS, len(places))))]
    interpreter = Interpreter(catalogue, voice_for(kb, catalogue, examples, title, words))
    exchanges = chain(_searches(catalogue, interpreter), _facts(kb, catalogue, interpreter, facts))
    rows = [([user(request), assistant(reply)], kind, own, True, "sample") for kind, request, reply, own in exchanges]
    written = relex([one for one in examples if one.kind == "written"], kb, OF_WRITTEN_TEMPLATES, seed)
    storage.stream_parquet(chain(written, [pl.DataFrame(rows, SCHEMA, orient="row")]), SCHEMA, out / DIALOGUES)


Exchange = tuple[str, str, str, list[dict[str, str]]]
"""Its kind, its request, its reply, and the facts that it is about."""


def _searches(catalogue: Catalogue, interpreter: Interpreter) -> Iterator[Exchange]:
    for column in catalogue.facts:
        if column.is_ordered:
            reply = interpreter.reply(Query(Plan.OFFER, order=Order(column.name)))
            yield f"order {column.name}", f"Which has the lowest {column.label}?", reply, []
        for value in catalogue.values(column).head(SEARCHED_VALUES * (column.kind in ("category", "list"))):
            reply = interpreter.reply(Query(Plan.OFFER, (Value(column.name, value),)))
            yield f"search {column.name}", f"Find one with the {column.label} {value}.", reply, []


def _facts(kb: KB, catalogue: Catalogue, interpreter: Interpreter, facts: pl.DataFrame) -> Iterator[Exchange]:
    if isinstance(kb, Graph):
        sentences = relations.sentences(kb).select("name", "column", "text")
        facts = facts.join(sentences, ["name", "column"], maintain_order="left")
    for fact in facts.iter_rows(named=True):
        table, name, column = kb[fact.pop("table")], fact["name"], fact["column"]
        sheet, own = kb.sheet_of(table.name, column)
        request = wordings.word_for(wordings.questions(sheet, own, "training")[0], sheet.labels[own], name)
        if table.is_faq:
            request, reply = name, fact["value"]
        elif not (reply := fact.pop("text", "")):
            asked = catalogue.sources[table.name, column]
            claim = Query(Plan.CLAIM, (Value(asked, "yes"),), names=(name,))
            reply = interpreter.reply(
                claim if table.kind(column) == "yes_no" else Query(Plan.FACT, asked=(asked,), names=(name,))
            )
        yield f"fact {column}", request, reply, [fact]
