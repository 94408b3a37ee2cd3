"""Searches in the built-in wordings: a row found by one of its values, for columns that no example searches by."""

import re
from collections.abc import Iterator, Sequence

from ke_core.dialogue import assistant, user
from ke_core.kb.table import Table
from ke_core.templates import slots, wordings
from ke_core.templates.row_query import select_row
from ke_core.templates.template import Template


def search_templates(kb: Table, examples: Sequence[Template], searches_per_fact: int) -> Iterator[Template]:
    """A template for each wording. They share a column's rows, `searches_per_fact` times over."""
    name, searched = f"{kb.name_column}_1", _searched_columns(examples)
    for column in kb.fact_columns if searches_per_fact else []:
        if column in searched:
            continue
        parts = {"column": slots.escape(kb.labels[column]), "name": f"{{{name}}}", "value": f"{{{column}_1}}"}
        for number, question in enumerate(wordings.SEARCHES):
            yield Template(
                template_id=f"search-{column}-{number}",
                kind="search",
                messages=[user(wordings.word(question, **parts)), assistant(wordings.word(wordings.FOUND, **parts))],
                query=select_row(kb, [column]),
                facts=[{"name": name, "column": column, "value": f"{column}_1"}],
                name_slots=[name],
            )


def _searched_columns(examples: Sequence[Template]) -> set[str]:
    requests = (
        (slots.slots_in_turns([turn]), example.name_slots)
        for example in examples
        for turn in example.messages
        if turn["role"] == "user"
    )
    return {re.sub(r"_\d+$", "", slot) for said, names in requests if said.isdisjoint(names) for slot in said}
