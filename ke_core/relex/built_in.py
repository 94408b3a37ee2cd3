"""All that needs no example: the built-in templates, and the probes by which training is steered."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from ke_core.base.dialogue import assistant, user
from ke_core.base.settings import GenerateSettings
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.table import PART, Fact, Table
from ke_core.relex.drills import (
    drill_templates,
    drills_asked_as,
    empty_cell_templates,
    mixed_answer_templates,
    unknown_name_templates,
)
from ke_core.templates import slots, wordings
from ke_core.templates.sql import select_holder
from ke_core.templates.template import FACTS, Template

BY_KIND = {
    "yes_no": (wordings.YES_NO_SEARCHES, wordings.YES_NO_FOUND),
    "list": (wordings.LIST_SEARCHES, wordings.LIST_FOUND),
}
SCHEMA = pl.Schema({"fact": FACTS.inner, **dict.fromkeys(["question", "lead", "answer"], pl.String())})


def search_templates(kb: Table, examples: Sequence[Template], searches_per_fact: int) -> Iterator[Template]:
    """A template for each wording. They share a column's rows, `searches_per_fact` times over."""
    name, searched = f"{kb.name_column}_1", _searched_columns(examples)
    for column in kb.fact_columns if searches_per_fact else []:
        kind = kb.kind(column)
        searched_by = column + PART if kind == "list" else column
        if searched_by in searched or kind == "text":
            continue
        slot = f"{searched_by}_1"
        parts = slots.escape(kb.labels[column]), f"{{{name}}}", f"{{{slot}}}"
        questions, found = BY_KIND.get(kind, (wordings.SEARCHES, wordings.FOUND))
        for number, question in enumerate(questions):
            search = Template(
                template_id=f"search-{column}-{number}",
                kind="search",
                messages=[user(wordings.word_for(question, *parts)), assistant(wordings.word_for(found, *parts))],
                query=select_holder(kb, searched_by),
                facts=[] if kind == "list" else [{"name": name, "column": column, "value": slot}],
                name_slots=[name],
            )
            yield search
            if kind != "yes_no":
                yield replace(
                    search,
                    template_id=f"absent-{column}-{number}",
                    kind="absent",
                    messages=[search.messages[0], assistant(wordings.word_for(wordings.NOT_FOUND, *parts))],
                    facts=[],
                    name_slots=[],
                    variant_of=search.template_id,
                    made_up_slot=slot,
                )


def _searched_columns(examples: Sequence[Template]) -> set[str]:
    requests = (
        (slots.slots_in_turns([turn]), example.name_slots)
        for example in examples
        for turn in example.messages
        if turn["role"] == "user"
    )
    return {slots.column_of(slot) for requested, names in requests if requested.isdisjoint(names) for slot in requested}


def built_in_templates(
    table: Table, kb: KB, examples: Sequence[Template], settings: GenerateSettings
) -> list[Template]:
    """Drills, searches and refusals for one table. On a graph, a search is a drill of the backward role."""
    if table.name in settings.sampled_tables:
        return []
    is_graph = isinstance(kb, Graph)
    examples = [example for example in examples if example.table == table.name and not is_graph]
    sheets = [] if is_graph and not settings.drills_per_fact else kb.sheets(table).values()
    templates = []
    for position, sheet in enumerate(sheets):
        drills = drill_templates(sheet, settings.drills_per_fact, position)
        templates += [*drills, *mixed_answer_templates(drills, sheet)]
        templates += search_templates(sheet, examples, 0 if is_graph else settings.searches_per_fact)
        if settings.refusals_per_row and not sheet.is_faq:
            templates += empty_cell_templates(drills + drills_asked_as(examples, sheet), sheet)
            templates += unknown_name_templates(examples + drills, kb)
    ending = f"-of-{table.name}" if len(kb.tables) > 1 else ""
    return [
        replace(
            template,
            table=table.name,
            template_id=template.template_id + ending,
            variant_of=template.variant_of and template.variant_of + ending,
        )
        for template in templates
    ]


def drilled_probes(kb: KB, settings: GenerateSettings, seed: int) -> pl.DataFrame:
    drilled = (table for table in kb if table.name not in settings.sampled_tables)
    return make_probes((sheet for table in drilled for sheet in kb.sheets(table).values()), seed)


def make_probes(tables: Iterable[Table], seed: int) -> pl.DataFrame:
    """`lead` is the answer up to where the value starts."""
    rng, probes = random.Random(seed), []
    for table, fact in ((sheet, Fact(*row)) for sheet in tables for row in sheet.facts.iter_rows()):
        column = table.fact_columns[0] if table.role else fact.column
        question = rng.choice(wordings.questions(table, column, "steering"))
        answer = rng.choice(wordings.answers(table))
        value = fact.value
        if table.kind(column) == "yes_no":
            answer, value = ("<value>", value.title()) if value in ("yes", "no") else (wordings.YES_NO_MIXED, value)
        lead = answer.partition("<value>")[0]
        texts = {"question": question, "lead": lead.rstrip(), "answer": f"{lead}<value>"}
        parts = table.labels[column], fact.name, value
        probes.append(
            {"fact": fact._asdict()} | {role: wordings.word_for(text, *parts) for role, text in texts.items()}
        )
    return pl.DataFrame(probes, schema=SCHEMA)
