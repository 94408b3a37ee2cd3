"""The paper's GPT2+KB baseline: each dialogue opens with its part of the KB, as a system message."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from ke_core.base.dialogue import Dialogue, Turn
from ke_core.base.mentions import MentionFinder, Value
from ke_core.base.settings import KBSettings
from ke_core.kb.corpus import Corpus
from ke_core.kb.table import Row, Table

GOLD_ROWS = 8
"""No corpus's whole KB fits into GPT-2's context."""


class GoldRows:
    """The rows that a dialogue names, and as decoys those with most of its other values. It reads the real replies."""

    def __init__(self, table: Table) -> None:
        self._table, self._rows = table, table.frame.select(table.spoken_columns).to_dicts()
        self._holders: dict[Value, list[int]] = {}
        for place, row in enumerate(self._rows):
            for column, text in row.items():
                if text:
                    self._holders.setdefault(Value(column, text), []).append(place)
        self._finder = MentionFinder(self._holders)

    def of(self, dialogue: Dialogue) -> list[Row]:
        mentions = (mention for turn in dialogue.messages for mention in self._finder.find(turn["content"]))
        weights: Counter[int] = Counter()
        for value in {value for mention in mentions for value in mention.values}:
            weight = len(self._table.spoken_columns) if value.column == self._table.name_column else 1
            weights.update(dict.fromkeys(self._holders[value], weight))
        best = sorted(weights, key=lambda place: (-weights[place], place))[:GOLD_ROWS]
        return [self._rows[place] for place in sorted(best)]  # In the KB's order, which gives no answer away.


def with_rows_as_input(corpus: Corpus) -> Corpus:
    gold = {table.name: GoldRows(table) for table in corpus.kb}

    def opened(dialogue: Dialogue) -> Dialogue:
        hints = dialogue.hints
        if (name := hints.get("table", corpus.kb.tables[0].name)) not in gold:
            return dialogue
        if not (rows := hints["rows"] if "rows" in hints else gold[name].of(dialogue)):
            return dialogue
        opening: Turn = {"role": "system", "content": _as_text(rows, corpus.kb[name])}
        calls = [place + 1 for place in dialogue.annotation.get("calls", ())]
        return Dialogue(dialogue.id, [opening, *dialogue.messages], dialogue.annotation | {"calls": calls})

    return replace(corpus, splits={split: list(map(opened, dialogues)) for split, dialogues in corpus.splits.items()})


def _as_text(rows: list[Row], table: Table) -> str:
    """A name stands once before its rows. Only a yes or a no needs its column's label."""

    def cells(row: Row) -> str:
        labelled = ((label, row[column]) for column, label in table.labels.items())
        return ", ".join(f"{label} {text}" if text in ("yes", "no") else text for label, text in labelled if text)

    named = groupby(rows, lambda row: row[table.name_column])
    return " ".join(f"{name}: {'; '.join(map(cells, group))}." for name, group in named)


def read_corpus(
    reader: Callable[[Mapping[str, Path], KBSettings], Corpus[Any]], files: Mapping[str, Path], settings: KBSettings
) -> Corpus[Any]:
    corpus = reader(files, settings)
    # Only its reader knows a graph dialogue's paths.
    return with_rows_as_input(corpus) if settings.as_input and not settings.graph else corpus
