"""A recommender's data files, read with no more than the trainer and a server have installed."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow.parquet

from ke_core.models.recommender.linking import Linked, Utterance

ENTITIES, FEATURES = "entities.parquet", "features.safetensors"
"""The catalogue. It can be replaced without retraining."""
WEIGHTS, SHAPE = "recommender.safetensors", "recommender.json"
PRECEDENTS, RERANKER = "precedents.parquet", "reranker.safetensors"


@dataclass(frozen=True)
class RecommenderConfig:
    """What training fixed, besides the weights."""

    width: int
    feature_width: int
    has_shortcut: bool
    backward_history_tokens: int
    types: list[str]
    vocabulary: list[int]
    """The tokens that the decoders can write."""
    mentions: list[list[str]]
    """The names in each training dialogue."""

    @property
    def trained_names(self) -> list[str]:
        return sorted({name for names in self.mentions for name in names})

    def save(self, folder: Path) -> None:
        (folder / SHAPE).write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "RecommenderConfig":
        return cls(**json.loads((folder / SHAPE).read_text()))


def read_entities(folder: Path, column: str) -> list[str]:
    return pyarrow.parquet.ParquetFile(folder / ENTITIES).read([column])[0].to_pylist()


def read_linked(path: Path, split: str) -> list[Linked]:
    rows = pyarrow.parquet.ParquetFile(path).read().to_pylist()
    return [[Utterance(**turn) for turn in row["turns"]] for row in rows if row["split"] == split]
