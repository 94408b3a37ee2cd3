"""Templates in which the model says that it does not know: of an empty cell, or of a name outside the KB.

They ask just as the other templates do. A wording of their own would tell the model when to refuse.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from sqlglot import exp

from ke_core.dialogue import Turn, assistant
from ke_core.kb.table import Table
from ke_core.kb.tables import KB
from ke_core.lm.job import DRILL_PREFIX
from ke_core.templates import slots, wordings
from ke_core.templates.drills import with_reply
from ke_core.templates.made_up_names import NameMaker
from ke_core.templates.row_query import cell, select_row_without, source
from ke_core.templates.template import FactSlots, Template

MADE_UP = "made_up_names"
MAX_DISTINCT_NAMES = 10_000
"""Of each kind. More dialogues than that repeat them."""


def empty_cell_templates(drills: Sequence[Template], kb: Table) -> Iterator[Template]:
    """Each drill, for the rows that lack one of its columns."""
    for drill in drills:
        for missing in (fact for fact in drill.facts if kb.frame[fact["column"]].has_nulls()):
            others = [fact for fact in drill.facts if fact != missing]
            yield replace(
                drill,
                template_id=f"empty-{missing['column']}-{drill.template_id.removeprefix(DRILL_PREFIX)}",
                kind="empty",
                messages=_without_value(drill, missing, kb),
                query=select_row_without(kb, missing["column"], [fact["column"] for fact in others]),
                facts=others,
            )


def _without_value(drill: Template, missing: FactSlots, kb: Table) -> list[Turn]:
    if kb.kind(missing["column"]) == "yes_no":
        return with_reply(drill, missing, wordings.YES_NO_NO_VALUE, kb)
    return [
        {**turn, "content": slots.pin(turn["content"], missing["value"], wordings.NO_VALUE)} for turn in drill.messages
    ]


def unknown_name_templates(templates: Sequence[Template], kb: KB) -> Iterator[Template]:
    """Each opening that gives a row's name and no other value."""
    known = [exp.select(cell(table.name, table.name_column)).from_(source(table.name)) for table in kb]
    tests = [exp.column("name").isin(query=names).not_() for names in known]
    query = exp.select("name").from_(MADE_UP).where(*tests).sql(pretty=True)
    seen = []
    for template in templates:
        if not (name := template.name_asked_about):
            continue
        asked = template.messages if template.kind == "drill" else [*template.opening, assistant("")]
        messages: list[Turn] = [
            assistant(wordings.UNKNOWN_NAME)
            if turn["role"] == "assistant"
            else {**turn, "content": slots.rename(turn["content"], {name: "name"})}
            for turn in asked
        ]
        if messages not in seen:
            seen.append(messages)
            yield Template(f"unknown-{template.template_id}", "unknown", messages, query, [], name_slots=["name"])


def unknown_name_results(template: Template, kb: KB, count: int, seed: int) -> pl.DataFrame:
    """Near and far names, half and half where there are enough near ones."""
    maker, distinct = NameMaker(kb[template.table], kb, "training", seed), min(MAX_DISTINCT_NAMES, count // 2 + 1)
    kinds = [names for names in (maker.near(distinct), maker.far(distinct)) if names]
    mixed = [names[place % len(names)] for place in range(distinct) for names in kinds]
    tables = {**kb.frames, MADE_UP: pl.DataFrame({"name": mixed}, schema={"name": pl.String})}
    results = pl.SQLContext(tables).execute(template.query, eager=True).sort("name")
    return results[np.resize(np.random.default_rng(seed).permutation(len(results)), count if kinds else 0)]
