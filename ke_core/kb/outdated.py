"""Example dialogues that a change of the KB has made untrue."""

from collections import defaultdict

import polars as pl

from ke_core.base.dialogue import Turn
from ke_core.base.english import COMMON_WORDS
from ke_core.base.mentions import MentionFinder, Value, normalise
from ke_core.kb.diff import Diff
from ke_core.kb.kb import KB

NAME = ""


def current_examples(examples: pl.DataFrame, kb: KB, change: Diff) -> pl.DataFrame:
    """Without the dialogues that name a removed row, or give a value that it or the whole KB no longer has."""
    removed = {row.name for row in change.removed}
    old_values = defaultdict(set)
    for _, fact in change.outdated:
        old_values[fact.name].add(fact.value)
    names = MentionFinder(Value(NAME, name) for name in [*removed, *old_values])
    values = MentionFinder((Value(fact.column, fact.value) for _, fact in change.outdated), adverbs=True)

    vanished = {
        fact.value
        for _, fact in change.outdated
        if not fact.value.isdigit() and normalise(fact.value) not in COMMON_WORDS
    }
    vanished -= set(kb.cells["value"].filter(kb.cells["value"].is_in(vanished)))

    def holds(messages: list[Turn]) -> bool:
        named, given = (
            {value.text for turn in messages for mention in finder.find(turn["content"]) for value in mention.values}
            for finder in (names, values)
        )
        return not given & vanished and not any(name in removed or old_values[name] & given for name in named)

    return examples.filter(pl.Series(list(map(holds, examples["messages"].to_list())), dtype=pl.Boolean))
