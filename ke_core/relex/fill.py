"""Filling a template with result rows."""

import polars as pl

from ke_core.base.dialogue import Turn
from ke_core.base.storage import MESSAGES
from ke_core.templates import slots
from ke_core.templates.template import FACTS, Template

DIALOGUES, PROBES = "dialogues.parquet", "probes.parquet"
SCHEMA = pl.Schema(
    {
        "messages": MESSAGES,
        "template_id": pl.String(),
        "facts": FACTS,
        "self_contained": pl.Boolean(),
        "kind": pl.String(),
    }
)


def fill(template: Template, results: pl.DataFrame, turns: list[Turn] | None = None) -> pl.DataFrame:
    """One KE dialogue for each result row."""
    messages = [
        pl.struct(role=pl.lit(turn["role"]), content=slots.fill(turn["content"], results))
        for turn in turns or template.messages
    ]
    facts = [
        pl.struct(
            name=pl.col(fact["name"]), column=pl.lit(template.role or fact["column"]), value=pl.col(fact["value"])
        )
        for fact in template.facts
    ]
    return results.select(
        messages=pl.concat_list(messages),
        template_id=pl.lit(template.template_id),
        facts=pl.concat_list(facts) if facts else pl.lit([], dtype=FACTS),
        # A dialogue that opens by naming its row means the same whatever was said before it.
        self_contained=pl.lit(not set(template.name_slots).isdisjoint(slots.slots_in_turns(template.messages[:1]))),
        kind=pl.lit(template.kind),
    )


def without_closing(template: Template) -> list[Turn]:
    messages = template.messages
    replies = [index for index, turn in enumerate(messages) if turn["role"] == "assistant"]
    stating = [index for index in replies if slots.slots_in_turns([messages[index]])]
    return messages[: max(stating or replies) + 1]
