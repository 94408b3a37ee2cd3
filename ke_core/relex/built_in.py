"""All the templates that need no example."""

from collections.abc import Sequence
from dataclasses import replace

from ke_core.base.settings import GenerateSettings
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.table import Table
from ke_core.relex.drills import (
    drill_templates,
    drills_asked_as,
    empty_cell_templates,
    mixed_answer_templates,
    unknown_name_templates,
)
from ke_core.relex.searches import search_templates
from ke_core.templates.template import Template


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
        if settings.refusals_per_row:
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
