"""MultiWOZ's writers often confirm a booking without saying of what, and a model picks that up."""

import random
import re
from collections import defaultdict

import polars as pl

from ke_core.base.dialogue import Turn
from ke_core.base.mentions import MentionFinder
from ke_core.models.finetuned.last_pass import code_pattern


def with_named_confirmations(
    drawn: pl.DataFrame, pool: pl.DataFrame, names: MentionFinder, codes: str, rng: random.Random
) -> pl.DataFrame:
    """A dialogue that confirms a booking without its row's name gives way to one of the same table that has it."""
    pattern, stand_ins = code_pattern(codes), defaultdict(list)
    for place, talk in enumerate(pool["messages"].to_list(), len(drawn)):
        stand_ins[_confirmation(talk, names, pattern)].append(place)
    places = []
    for place, talk in enumerate(drawn["messages"].to_list()):
        table, is_named = _confirmation(talk, names, pattern)
        places.append(place if is_named else rng.choice(stand_ins[table, True] or [place]))
    return pl.concat([drawn, pool])[places]


def _confirmation(messages: list[Turn], names: MentionFinder, code: re.Pattern[str]) -> tuple[str | None, bool]:
    """The table of the first row that is booked, and whether the reply to the call's result names that row."""
    for call, result, reply in zip(messages, messages[1:], messages[2:], strict=False):
        if result["role"] == "system" and code.search(result["content"]):
            asked, confirmed = (
                {mention.values[0] for mention in names.find(turn["content"])} for turn in (call, reply)
            )
            for row in sorted(asked):
                if call["content"].startswith(row.column):  # A taxi to a hotel does not book the hotel.
                    return row.column, row in confirmed
    return None, False
