"""Templates that users write themselves: JSON Lines of messages with slots, and a goal query."""

import difflib
import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from sqlglot import exp
from sqlglot.optimizer.pushdown_projections import pushdown_projections

from ke_core.base.dialogue import Turn
from ke_core.base.errors import InputError
from ke_core.base.user_files import read_json_lines, read_turns
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.table import TABLE, identifier
from ke_core.kb.tables import Tables
from ke_core.templates import cypher, slots, user_sql
from ke_core.templates.cypher_run import Sampler, Store
from ke_core.templates.template import FactSlots, Template
from ke_core.templates.user_sql import WrittenQuery

logger = logging.getLogger(__name__)


def read_written_templates(path: Path | None, kb: KB, table_name: str) -> list[Template]:
    """Each query is run once, so that a fault shows before training."""
    if path is None:
        return []
    templates = []
    for number, record in read_json_lines(path):
        place = f"{path}, line {number}"
        turns = read_turns(record, place)
        try:
            template, has_results = _read_line(f"written-{number}", turns, record.get("query"), kb, table_name)
            templates.append(template)
            if not has_results:
                logger.warning("%s: the query has no results, so this template teaches nothing.", place)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
    if not templates:
        raise InputError(f"{path}: holds no templates.")
    return templates


def written_results(template: Template, kb: Tables) -> pl.DataFrame:
    query = WrittenQuery(user_sql.parse(template.query, kb), kb)
    return query.results(sorted(slots.slots_in_turns(template.messages)))


def columns_read(templates: Sequence[Template], kb: KB) -> set[tuple[str, str]]:
    """The tables and the columns or relations that the templates read, beside the facts."""
    if not isinstance(kb, Tables):
        patterns = [cypher.parse(template.query) for template in templates if template.kind in ("example", "written")]
        relations = {relation for pattern in patterns for _, relation, _ in pattern.edges}
        types = [pattern.types.values() for pattern in patterns]
        if isinstance(kb, Graph) and any(types):
            relations |= set(kb.type_arcs["role"])
        return {(TABLE, relation) for relation in relations.union(*types)}
    queries = (user_sql.parse(template.query, kb) for template in templates if template.kind == "written")
    return {column for query in queries for column in WrittenQuery(query, kb).columns_read}


def _read_line(template_id: str, turns: list[Turn], query: Any, kb: KB, table_name: str) -> tuple[Template, bool]:
    """The template, and whether its query has results."""
    if isinstance(kb, Graph):
        return _from_pattern(template_id, turns, query, kb)
    assert isinstance(kb, Tables)
    template = _template(template_id, turns, query, kb, table_name)
    return template, not written_results(template, kb).is_empty()


def _from_pattern(template_id: str, turns: list[Turn], query: Any, graph: Graph) -> tuple[Template, bool]:
    if not isinstance(query, str):
        raise InputError(f'expected a "query" beside the "messages". {cypher.FORM}')
    pattern = cypher.parse(query)
    pattern = replace(
        pattern,
        edges=[(s, _known(relation, graph.relation_sizes, "relation"), o) for s, relation, o in pattern.edges],
        types={node: _known(kind, set(graph.types.values()), "type") for node, kind in pattern.types.items()},
        names={node: _known(name, graph.degrees, "node") for node, name in pattern.names.items()},
    )
    messages, facts = checked_turns(turns, pattern.returned), cypher.pattern_facts(pattern)
    template = Template(template_id, "written", messages, pattern.cypher(), facts, name_slots=pattern.returned)
    store = Store(graph)
    if (results := store.matches(pattern)) is None:
        return template, any(Sampler(graph, store, [pattern], 0).rounds(1))
    return template, not results.is_empty()


def _known(name: str, names: Collection[str], what: str) -> str:
    """In the graph's own case."""
    if name in names:
        return name
    if spelt := [known for known in sorted(names) if known.lower() == name.lower()]:
        return spelt[0]
    close = difflib.get_close_matches(name, sorted(names), n=1)
    raise InputError(f"the graph has no {what} {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))


def _template(template_id: str, turns: list[Turn], query: Any, kb: Tables, table_name: str) -> Template:
    if not isinstance(query, str):
        raise InputError('expected a "query" beside the "messages": a SELECT whose results fill their slots.')
    select = user_sql.parse(query, kb, table_name)
    messages = checked_turns(turns, select.named_selects)
    used = slots.slots_in_turns(messages)
    # What no slot shows is not stored with the model, though SELECT * may have read it.
    select.set("expressions", [column for column in select.selects if column.alias_or_name in used])
    select = pushdown_projections(select)
    cells = {slot: cell for slot, cell in WrittenQuery(select, kb).cells.items() if slot in used}
    names = [slot for slot, cell in cells.items() if cell.column == cell.table.name_column]
    replied = slots.slots_in_turns(turn for turn in messages if turn["role"] == "assistant")
    facts = [
        FactSlots(name=name, column=cell.column, value=slot)
        for name in names
        for slot, cell in cells.items()
        if cell.row == cells[name].row and cell.column in cell.table.labels and slot in replied
    ]
    standard_sql = select.sql(user_sql.DIALECT, pretty=True)
    read = [table.name for table in select.find_all(exp.Table) if table.name in kb.frames]
    first = next(iter(read or kb.frames))
    return Template(template_id, "written", messages, standard_sql, facts, name_slots=names, table=first)


def checked_turns(turns: list[Turn], selected: Sequence[str]) -> list[Turn]:
    messages: list[Turn] = [{**turn, "content": _checked(turn["content"], selected)} for turn in turns]
    if not slots.slots_in_turns(messages):
        raise InputError(f"the messages have no slot. Write one in braces, as in {{{selected[0]}}}.")
    return messages


def _checked(content: str, selected: Sequence[str]) -> str:
    """The text, with its slots spelt as the query's columns are."""
    try:
        used = [(slot, forms) for _, slot, forms in slots.parse(content) if slot is not None]
    except ValueError as error:
        raise InputError(f"{content!r} has a brace without its partner. Double a brace to keep it as text.") from error
    for slot, forms in used:
        if not slot or identifier(slot) not in selected:
            raise InputError(f"the query does not select {{{slot}}}. It selects {', '.join(selected)}.")
        if unknown := [form for form in forms if not slots.is_form(form)]:
            known = ", ".join([*slots.FORMS, "singular|plural"])
            raise InputError(f"{{{slot}}} has no form {unknown[0]!r}. The forms are {known}.")
    return slots.rename(content, {slot: identifier(slot) for slot, _ in used})
