"""A user's own template on a graph, with a Cypher pattern as its goal query."""

import difflib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from ke_core.base.dialogue import Turn
from ke_core.base.errors import InputError
from ke_core.kb.graph import Graph
from ke_core.templates.cypher import FORM, parse, pattern_facts
from ke_core.templates.cypher_run import Sampler, Store
from ke_core.templates.template import Template
from ke_core.templates.user_file import checked_turns, read_template_lines


def read_written_templates(path: Path | None, graph: Graph, table_name: str) -> list[Template]:
    def make(template_id: str, turns: list[Turn], query: Any) -> Template:
        if not isinstance(query, str):
            raise InputError(f'expected a "query" beside the "messages". {FORM}')
        pattern = parse(query)
        pattern = replace(
            pattern,
            edges=[(s, _known(relation, graph.relation_sizes, "relation"), o) for s, relation, o in pattern.edges],
            types={one: _known(kind, set(graph.types.values()), "type") for one, kind in pattern.types.items()},
            names={one: _known(name, graph.degrees, "node") for one, name in pattern.names.items()},
        )
        messages = checked_turns(turns, pattern.returned)
        return Template(
            template_id, "written", messages, pattern.cypher(), pattern_facts(pattern), name_slots=pattern.returned
        )

    def has_results(template: Template) -> bool:
        pattern, store = parse(template.query), Store(graph)
        if (results := store.matches(pattern)) is None:
            return any(Sampler(graph, store, [pattern], 0).rounds(1))
        return not results.is_empty()

    return read_template_lines(path, make, has_results)


def _known(name: str, names: Collection[str], what: str) -> str:
    """In the graph's own case."""
    if name in names:
        return name
    if spelt := [one for one in sorted(names) if one.lower() == name.lower()]:
        return spelt[0]
    close = difflib.get_close_matches(name, sorted(names), n=1)
    raise InputError(f"the graph has no {what} {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
