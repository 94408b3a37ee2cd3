"""Searches in the built-in wordings, for columns that no example searches by. Each is taught with both outcomes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ke_core.base.dialogue import assistant, user
from ke_core.kb.table import PART, Table
from ke_core.templates import slots, wordings
from ke_core.templates.sql import select_holder
from ke_core.templates.template import Template

BY_KIND = {
    "yes_no": (wordings.YES_NO_SEARCHES, wordings.YES_NO_FOUND),
    "list": (wordings.LIST_SEARCHES, wordings.LIST_FOUND),
}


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
    return {column_of(slot) for requested, names in requests if requested.isdisjoint(names) for slot in requested}


def column_of(slot: str) -> str:
    return re.sub(r"_\d+$", "", slot)
