"""What a model's folder may keep of a KB: the part that it was taught."""

from collections.abc import Sequence
from dataclasses import replace

from ke_core.graph.graph import Graph
from ke_core.kb.kinds import AnyKB
from ke_core.kb.table import identifier
from ke_core.kb.tables import KB
from ke_core.recipes import Recipe
from ke_core.recommend.catalogue import TYPE_HEADERS
from ke_core.templates.template import Template
from ke_core.templates.written import columns_read


def taught_part(kb: AnyKB, templates: Sequence[Template], recipe: Recipe) -> AnyKB:
    """The names, the facts, and whatever else a template or a recommender reads."""
    if isinstance(kb, Graph):
        queries = "\n".join(template.query for template in templates)
        return kb.with_only(relation for relation in kb.relation_sizes if relation in queries)
    read = columns_read(templates, kb)
    if recipe.kind == "recommend":
        chosen = recipe.recommend.type_column
        read |= {(table.name, column) for table in kb for column in ([identifier(chosen)] if chosen else TYPE_HEADERS)}
    tables = []
    for table in kb:
        kept = [
            column for column in table.frame.columns if column in table.spoken_columns or (table.name, column) in read
        ]
        tables.append(replace(table, frame=table.frame[kept]))
    return KB(tables)
