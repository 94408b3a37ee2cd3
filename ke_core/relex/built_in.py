"""All the templates that need no example."""

from collections.abc import Sequence
from dataclasses import replace

from ke_core.base.settings import TemplateSettings
from ke_core.kb.table import Table
from ke_core.kb.tables import KB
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
    table: Table, kb: KB, examples: Sequence[Template], settings: TemplateSettings
) -> list[Template]:
    if table.name in settings.sampled_tables:
        return []
    own = [example for example in examples if example.table == table.name]
    drills = drill_templates(table, settings.drills_per_fact)
    templates = [
        *drills,
        *mixed_answer_templates(drills, table),
        *search_templates(table, own, settings.searches_per_fact),
    ]
    if settings.refusals:
        templates += empty_cell_templates(drills + drills_asked_as(own, table), table)
        templates += unknown_name_templates(own + drills, kb)
    ending = f"-of-{table.name}" if len(kb.tables) > 1 else ""
    return [
        replace(
            one,
            table=table.name,
            template_id=one.template_id + ending,
            variant_of=one.variant_of and one.variant_of + ending,
        )
        for one in templates
    ]
