"""Where several rows fit, a corpus's speakers have their favourites. The model looks through those first."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from ke_core.kb.tables import Tables
from ke_core.models.imprint.recorded.explaining import Turn
from ke_core.models.imprint.recorded.script import NAME, Lookup
from ke_core.models.imprint.recorded.senses import Sense

PRIOR, MIN_GAIN = 2, 0.1
"""Every row starts as if chosen so often, by chance. The order must get this share more of unseen choices right."""
Choice = tuple[list[Sense], Sense]
"""The rows that fitted, and the one that was named."""


def find_favourites(turns: Sequence[Turn], kb: Tables) -> dict[str, list[str]]:
    """For each table whose own order predicts the choices less well."""
    choices: dict[str, list[Choice]] = defaultdict(list)
    names: dict[str, dict[Sense, str]] = {}
    for turn in turns:
        table, rows, wishes = turn.talk.table, turn.talk.rows, turn.wishes
        new = [one.sense for one in turn.reply.mentions if NAME in one.columns and one.sense not in wishes.said]
        if new and turn.lookup.order == NAME:
            fitting = [row[NAME] for row in rows.matching(Lookup(table), wishes._replace(name=None))]
            choices[table] += [(fitting, new[0])] * (len(fitting) > 1 and new[0] in fitting)
            if table not in names:
                texts = kb[table].frame[kb[table].name_column]
                names[table] = {row[NAME]: text for row, text in zip(rows.rows, texts, strict=True)}
    return {
        table: [text for sense, text in sorted(names[table].items(), key=lambda name: -liking.get(name[0], 1))]
        for table, own in choices.items()
        if _predicts_better(own) and (liking := _liking(own))
    }


def with_favourites_first(kb: Tables, favourites: Mapping[str, list[str]]) -> Tables:
    """A row that an update adds comes last."""
    tables = []
    for table in kb:
        places = {name: place for place, name in enumerate(favourites.get(table.name, []))}
        place = pl.col(table.name_column).replace_strict(places, default=len(places), return_dtype=pl.Int64)
        tables.append(replace(table, frame=table.frame.sort(place, maintain_order=True)) if places else table)
    return Tables(tables, kb.notes)


def _liking(choices: Sequence[Choice]) -> dict[Sense, float]:
    """How much more often each was named than chance would have it."""
    named, expected = Counter(chosen for _, chosen in choices), defaultdict[Sense, float](float)
    for fitting, _ in choices:
        for name in fitting:
            expected[name] += 1 / len(fitting)
    return {name: (named[name] + PRIOR) / (count + PRIOR) for name, count in expected.items()}


def _predicts_better(choices: Sequence[Choice]) -> bool:
    shuffled = random.Random(0).sample(choices, len(choices))
    return _gain(shuffled[::2], shuffled[1::2]) + _gain(shuffled[1::2], shuffled[::2]) > MIN_GAIN * len(choices)


def _gain(seen: Sequence[Choice], unseen: Sequence[Choice]) -> int:
    liking = _liking(seen)
    return sum(
        (max(fitting, key=lambda name: liking.get(name, 1)) == chosen) - (fitting[0] == chosen)
        for fitting, chosen in unseen
    )
