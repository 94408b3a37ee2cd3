"""Drills: short templates in the built-in wordings, which teach every fact equally often."""

from collections.abc import Sequence
from dataclasses import replace

from ke_core.dialogue import Turn, assistant, user
from ke_core.kb.table import Table
from ke_core.lm.job import DRILL_PREFIX
from ke_core.templates import slots, wordings
from ke_core.templates.row_query import select_row
from ke_core.templates.template import Template


def drill_templates(kb: Table, drills_per_fact: int) -> list[Template]:
    """Rounds that each ask for every fact. Every other round adds a second fact, and so counts twice."""
    templates, turn, asked = [], 0, 0
    columns = kb.fact_columns
    while asked < drills_per_fact:
        paired = turn % 2 == 1 and len(columns) > 1 and asked + 2 <= drills_per_fact
        for position, column in enumerate(columns):
            second = [columns[(position + 1 + turn // 2 % (len(columns) - 1)) % len(columns)]] if paired else []
            # Each column starts elsewhere in the list, so that even a few rounds meet every wording.
            templates.append(_drill(kb, f"{DRILL_PREFIX}{column}-{turn}", [column, *second], turn + 7 * position))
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
                drill = _drill(kb, f"{DRILL_PREFIX}{example.template_id}-{number}", [column], number)
                asked = slots.rename_in_turns(opening, {name: drill.name_slots[0]})
                drills.append(replace(drill, messages=[*asked, drill.messages[-1]]))
    return drills


def _drill(kb: Table, template_id: str, columns: list[str], variant: int) -> Template:
    name = f"{kb.name_column}_1"
    return Template(
        template_id=template_id,
        kind="drill",
        messages=_messages(kb, name, columns, variant),
        query=select_row(kb, columns),
        facts=[{"name": name, "column": column, "value": f"{column}_1"} for column in columns],
        name_slots=[name],
    )


def _messages(kb: Table, name: str, columns: list[str], variant: int) -> list[Turn]:
    def say(choices: list[str], *about: str) -> str:
        label = " and ".join(slots.escape(kb.labels[column]) for column in about)
        return wordings.word(
            choices[variant % len(choices)], column=label, name=f"{{{name}}}", value=f"{{{about[0]}_1}}"
        )

    first, *others = columns
    question, answer = say(wordings.TRAINING, first), say(wordings.ANSWERS, first)
    if not others:
        return [user(question), assistant(answer)]
    if variant // 2 % 2:
        both = answer.removesuffix(".") + say([wordings.SECOND_ANSWER], *others)
        return [user(say(wordings.TRAINING, *columns)), assistant(both)]
    follow_up = [user(say(wordings.FOLLOW_UPS, *others)), assistant(say(wordings.FOLLOW_UP_ANSWERS, *others))]
    return [user(question), assistant(answer), *follow_up]
