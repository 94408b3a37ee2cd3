"""Drills teach every fact equally often, in the built-in wordings. Refusals ask in the same words.

A wording of their own would tell the model when to refuse.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from sqlglot import exp

from ke_core.base.dialogue import Turn, assistant, user
from ke_core.kb.kb import KB
from ke_core.kb.made_up import NameMaker
from ke_core.kb.table import Table
from ke_core.templates import slots, wordings
from ke_core.templates.graph_wordings import NO_NEIGHBOUR
from ke_core.templates.sql import cell, select_mixed_row, select_row, select_row_without, source
from ke_core.templates.template import FactSlots, Template
from ke_core.templates.traits import trait_of

MADE_UP = "made_up_names"
MAX_DISTINCT_NAMES = 10_000
"""Of each kind. More dialogues than that repeat them."""


def drill_templates(kb: Table, drills_per_fact: int, first_position: int = 0) -> list[Template]:
    """Rounds that each ask for every fact. Every other round adds a second fact, and so counts twice."""
    templates, turn, asked = [], 0, 0
    columns = kb.fact_columns
    while asked < drills_per_fact:
        paired = turn % 2 == 1 and len(columns) > 1 and asked + 2 <= drills_per_fact
        for position, column in enumerate(columns):
            second = [columns[(position + 1 + turn // 2 % (len(columns) - 1)) % len(columns)]] if paired else []
            # Each column starts elsewhere in the list, so that even a few rounds meet every wording.
            templates.append(
                _drill(
                    kb, f"drill-{kb.role or column}-{turn}", [column, *second], turn + 7 * (first_position + position)
                )
            )
        turn, asked = turn + 1, asked + 1 + paired
    return templates


def drills_asked_as(examples: Sequence[Template], kb: Table) -> list[Template]:
    """For each example that opens with a name and is answered with one fact, its question with the built-in answers."""
    drills = []
    for example in examples:
        opening, name = example.opening, example.name_asked_about
        stated = slots.slots_in_turns(example.messages[len(opening) :][:1]) - {name}
        facts = [fact for fact in example.facts if fact["name"] == name and {fact["value"]} == stated]
        if name and facts and (column := facts[0]["column"]) in kb.fact_columns:
            for number in range(2 * len(wordings.ANSWERS)):
                drill = _drill(kb, f"drill-{example.template_id}-{number}", [column], number)
                asked = slots.rename_in_turns(opening, {name: drill.name_slots[0]})
                drills.append(replace(drill, messages=[*asked, drill.messages[-1]]))
    return drills


def mixed_answer_templates(drills: Sequence[Template], kb: Table) -> Iterator[Template]:
    """Each drill of a yes/no column, for the names whose rows differ in it, or whose cell is neither yes nor no."""
    answers = [column for column in kb.labels if kb.kind(column) == "yes_no"]
    mixed = [column for column in answers if kb.shared_names or not kb.values(column).is_in(["yes", "no"]).all()]
    for drill in drills:
        for fact in (fact for fact in drill.facts if fact["column"] in mixed):
            others = [other["column"] for other in drill.facts if other != fact]
            yield replace(
                drill,
                template_id=f"{drill.template_id}-mixed-{fact['column']}",
                messages=with_reply(drill, fact, wordings.YES_NO_MIXED, kb),
                query=select_mixed_row(kb, fact["column"], others),
                variant_of=drill.template_id,
            )


def with_reply(drill: Template, fact: FactSlots, wording: str, kb: Table) -> list[Turn]:
    """The drill's turns, with this wording in place of the reply that gives the fact."""
    label, slot = slots.escape(kb.labels[fact["column"]]), fact["value"]
    reply = assistant(wordings.word_for(wording, label, f"{{{fact['name']}}}", f"{{{slot}}}"))
    return [reply if slot in slots.slots_in_turns([turn]) else turn for turn in drill.messages]


def _drill(kb: Table, template_id: str, columns: list[str], variant: int) -> Template:
    name = f"{kb.name_column}_1"
    return Template(
        template_id=template_id,
        kind="drill",
        messages=_messages(kb, name, columns, variant),
        query=select_row(kb, columns),
        facts=[{"name": name, "column": column, "value": f"{column}_1"} for column in columns],
        name_slots=[name],
        role=kb.role,
    )


def _messages(kb: Table, name: str, columns: list[str], variant: int) -> list[Turn]:
    def say(choices: list[str], *about: str, subject: str = f"{{{name}}}") -> str:
        label = " and ".join(slots.escape(kb.labels[column]) for column in about)
        return wordings.word_for(choices[variant % len(choices)], label, subject, f"{{{about[0]}_1}}")

    def answer(choices: list[str], column: str, subject: str) -> Turn:
        if kb.kind(column) != "yes_no":
            return assistant(say(choices, column))
        trait, slot = trait_of(slots.escape(kb.labels[column])), f"{column}_1"
        verdict, verb = slots.agreeing(slot, "Yes", "No"), slots.agreeing(slot, trait.verb, trait.denial)
        return assistant(f"{verdict}, {subject} {verb} {trait.rest}.")

    first, *others = columns
    exchange = [
        user(say(wordings.questions(kb, first, "training"), first)),
        answer(wordings.answers(kb), first, f"{{{name}}}"),
    ]
    if not others:
        return exchange
    if variant // 2 % 2 and all(kb.kind(column) not in ("yes_no", "text") for column in columns):
        both = exchange[1]["content"].removesuffix(".") + say([wordings.SECOND_ANSWER], *others)
        return [user(say(wordings.TRAINING, *columns)), assistant(both)]
    follow_ups = wordings.YES_NO_FOLLOW_UPS if kb.kind(*others) == "yes_no" else wordings.FOLLOW_UPS
    return [
        *exchange,
        user(say(follow_ups, *others, subject="it")),
        answer(wordings.FOLLOW_UP_ANSWERS, others[0], "it"),
    ]


def empty_cell_templates(drills: Sequence[Template], kb: Table) -> Iterator[Template]:
    """Each drill, for the rows that lack one of its columns."""
    for drill in drills:
        for missing in (fact for fact in drill.facts if kb.frame[fact["column"]].has_nulls()):
            others = [fact for fact in drill.facts if fact != missing]
            yield replace(
                drill,
                template_id=f"empty-{missing['column']}-{drill.template_id.removeprefix('drill-')}",
                kind="empty",
                messages=_without_value(drill, missing, kb),
                query=select_row_without(kb, missing["column"], [fact["column"] for fact in others]),
                facts=others,
            )


def _without_value(drill: Template, missing: FactSlots, kb: Table) -> list[Turn]:
    if kb.role:
        return with_reply(drill, missing, NO_NEIGHBOUR, kb)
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
    seen = set()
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
        if repr(messages) not in seen:
            seen.add(repr(messages))
            yield Template(
                f"unknown-{template.template_id}",
                "unknown",
                messages,
                query,
                [],
                name_slots=["name"],
                role=template.role,
            )


def unknown_name_results(template: Template, kb: KB, count: int, seed: int) -> pl.DataFrame:
    """Near and far names, half and half where there are enough near ones."""
    maker, distinct = NameMaker(kb[template.table], kb, "training", seed), min(MAX_DISTINCT_NAMES, count // 2 + 1)
    kinds = [names for names in (maker.near(distinct), maker.far(distinct)) if names]
    mixed = [names[place % len(names)] for place in range(distinct) for names in kinds]
    tables = {table.name: table.frame for table in kb} | {MADE_UP: pl.DataFrame({"name": mixed}, {"name": pl.String})}
    results = pl.SQLContext(tables).execute(template.query, eager=True).sort("name")
    return results[np.resize(np.random.default_rng(seed).permutation(len(results)), count if kinds else 0)]
