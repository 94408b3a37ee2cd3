"""A KB with its dialogues: what every source is read into."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic

import polars as pl
from typing_extensions import TypeVar

from ke_core.base import storage
from ke_core.base.dialogue import Dialogue
from ke_core.base.storage import MESSAGES
from ke_core.kb.kb import KB
from ke_core.kb.read import load_kb
from ke_core.kb.tables import Tables

SCHEMA = pl.Schema({"id": pl.String(), "split": pl.String(), "messages": MESSAGES, "annotation": pl.String()})

CONTRADICTED = "contradicted"
"""The split of the examples that contradict a cell. Nothing learns from them, and no model keeps them."""

Replies = list[list[str]]
"""For each dialogue of a split, its replies in order."""
Kind = TypeVar("Kind", bound=KB, default=Tables)


@dataclass(frozen=True)
class Corpus(Generic[Kind]):
    kb: Kind
    splits: dict[str, list[Dialogue]]
    absent_values: dict[str, list[str]] = field(default_factory=dict)
    """A hint for KE-DELEX: by column, values that users ask for and no row has."""
    synonyms: dict[str, dict[str, str]] = field(default_factory=dict)
    """Another: by column, other words for values, and the value that each means."""
    scored_entities: list[str] = field(default_factory=list)
    """The entity list of the corpus's scorer."""
    scored_spellings: list[tuple[str, str]] = field(default_factory=list)
    """What the scorer's references have in place of some words."""

    def sampled(self, count: int) -> "Corpus[Kind]":
        """With the same few dialogues of each held-out split every time. Those that bring a KB come first."""

        def some(dialogues: list[Dialogue]) -> list[Dialogue]:
            shuffled = random.Random(0).sample(range(len(dialogues)), len(dialogues))
            kept = sorted(shuffled, key=lambda place: not dialogues[place].hints.get("rows"))[:count]
            return [dialogues[place] for place in sorted(kept)]

        return replace(
            self, splits={name: split if name == "train" else some(split) for name, split in self.splits.items()}
        )

    def save(self, path: Path) -> None:
        """Everything but the KB, which changes more often and has its own file."""
        rows = [
            (dialogue.id, split, dialogue.messages, json.dumps(dialogue.annotation))
            for split, dialogues in self.splits.items()
            for dialogue in dialogues
        ]
        hints = {name: value for name, value in vars(self).items() if name not in ("kb", "splits")}
        storage.write_parquet(pl.DataFrame(rows, schema=SCHEMA, orient="row"), path, ke_hints=json.dumps(hints))

    @staticmethod
    def load(path: Path, kb: Path) -> "Corpus[Any]":
        return Corpus(load_kb(kb), Corpus.load_splits(path), **json.loads(storage.read_metadata(path)["ke_hints"]))

    @staticmethod
    def load_splits(path: Path) -> dict[str, list[Dialogue]]:
        splits: dict[str, list[Dialogue]] = {"train": []}
        for name, split, messages, annotation in storage.read_parquet(path).iter_rows():
            splits.setdefault(split, []).append(Dialogue(name, messages, json.loads(annotation)))
        return splits


def split_by_seed(dialogues: Sequence[Dialogue]) -> dict[str, list[Dialogue]]:
    """80/10/10, the same every time, for a corpus that has no split of its own."""
    shuffled, tenth = list(dialogues), len(dialogues) // 10
    random.Random(0).shuffle(shuffled)
    return {"train": shuffled[2 * tenth :], "dev": shuffled[tenth : 2 * tenth], "test": shuffled[:tenth]}
