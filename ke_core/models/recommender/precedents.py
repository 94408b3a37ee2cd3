"""The turns of training that named something new, each with the words and the mentions that led up to it."""

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from scipy.sparse import csr_array

from ke_core.base.english import singular
from ke_core.base.mentions import words
from ke_core.models.recommender.files import PRECEDENTS
from ke_core.models.recommender.history import FADING, MIN_WEIGHT
from ke_core.models.recommender.linking import Linked

TERMS = 2**20
"""Words and pairs of words are hashed to so many, which spares a vocabulary."""
MIN_TERM_WEIGHT, ASSISTANT_WEIGHT, USERS_VOTE = 0.1, 0.5, 0.5
UNWANTED = re.compile(
    r"(?i)(?:\b(?:no|not|never|nothing|none|hates?|dislikes?|without|except|anything but|other than|tired of|dont)\b"
    r"|n['’]t\b)(.*?)(?=[.,;!?]|\b(?:but|though|instead)\b|$)"
)
BY_TERM, BY_ENTITY = ("wanted", "unwanted"), ("by_user", "by_assistant", "named")
Bag = dict[int, float]


@dataclass
class Moment:
    """What a turn follows. Each term and mention has a weight, which fades with every utterance."""

    wanted: Bag = field(default_factory=dict)
    unwanted: Bag = field(default_factory=dict)
    by_user: Bag = field(default_factory=dict)
    by_assistant: Bag = field(default_factory=dict)
    named: Bag = field(default_factory=dict)
    """The new entities of the turn itself. Those that come later fit it too, and share the weight of one."""


def terms(text: str) -> list[int]:
    own = list(map(singular, words(text)))
    return [zlib.crc32(term.encode()) % TERMS for term in [*own, *map(" ".join, pairwise(own))]]


def moments(dialogue: Linked, turns: Iterable[int]) -> Iterator[Moment]:
    parts = [UNWANTED.split(" ".join(utterance.pieces)) for utterance in dialogue]
    said = [(terms(" ".join(own[::2])), terms(" ".join(own[1::2]))) for own in parts]
    for turn in turns:
        moment = Moment()
        for earlier, utterance in enumerate(dialogue[:turn]):
            weight = FADING ** (turn - 1 - earlier)
            of_term = max(weight, MIN_TERM_WEIGHT) * (ASSISTANT_WEIGHT if utterance.is_reply else 1)
            for bag, own in zip((moment.wanted, moment.unwanted), said[earlier], strict=True):
                bag |= {term: max(of_term, bag.get(term, 0)) for term in own}
            mentions = moment.by_assistant if utterance.is_reply else moment.by_user
            mentions |= dict.fromkeys(utterance.entities, max(weight, MIN_WEIGHT))
        yield moment


@dataclass(frozen=True)
class Moments:
    """Several, with a row for each in a matrix for each of their bags."""

    wanted: csr_array
    unwanted: csr_array
    by_user: csr_array
    by_assistant: csr_array
    named: csr_array

    @classmethod
    def of(cls, several: Sequence[Moment], entities: int) -> "Moments":
        widths = dict.fromkeys(BY_TERM, TERMS) | dict.fromkeys(BY_ENTITY, entities)
        return cls(*(matrix([getattr(moment, bag) for moment in several], width) for bag, width in widths.items()))

    def __getitem__(self, rows: np.ndarray) -> "Moments":
        return Moments(*(bags[rows] for bags in vars(self).values()))


def matrix(bags: Sequence[Mapping[int, float]], width: int) -> csr_array:
    weights = np.fromiter((weight for bag in bags for weight in bag.values()), np.float32)
    columns = np.fromiter((column for bag in bags for column in bag), np.int32)
    return csr_array((weights, columns, np.cumsum([0, *map(len, bags)])), (len(bags), width))


@dataclass(frozen=True)
class Precedents:
    moments: Moments
    dialogues: np.ndarray
    is_reply: np.ndarray
    votes: np.ndarray

    @classmethod
    def of(cls, real: Sequence[Linked], generated: Sequence[Linked], entities: int) -> "Precedents":
        """A user's own mentions show what goes with what too. KE dialogues chose by chance, and so have no vote."""
        found, origins = [], []
        for number, dialogue in enumerate([*real, *generated]):
            firsts = {row: turn for turn in reversed(range(len(dialogue))) for row in dialogue[turn].entities}
            turns = sorted(set(firsts.values()))
            for turn, moment in zip(turns, moments(dialogue, turns), strict=True):
                later = [row for row, first in firsts.items() if first > turn]
                moment.named = {row: 1 / len(later) for row in later}
                moment.named |= {row: 1.0 for row, first in firsts.items() if first == turn}
                found.append(moment)
                origins.append((number, dialogue[turn].is_reply))
        numbers, is_reply = np.array(origins, int).reshape(-1, 2).T
        votes = np.where(is_reply, 1, USERS_VOTE) * (numbers < len(real))
        return cls(Moments.of(found, entities), numbers, is_reply > 0, votes.astype(np.float32))

    def save(self, folder: Path, names: Sequence[str]) -> None:
        """Entities go by their names, since an update brings another catalogue."""
        columns = {"dialogue": self.dialogues, "is_reply": self.is_reply, "votes": self.votes}
        for bag, rows in vars(self.moments).items():
            keys = pa.array(names).take(rows.indices) if bag in BY_ENTITY else rows.indices
            columns[bag], columns[f"{bag}_weights"] = (
                pa.ListArray.from_arrays(rows.indptr, values) for values in (keys, rows.data)
            )
        pyarrow.parquet.write_table(pa.table(columns), folder / PRECEDENTS, compression="zstd")

    @classmethod
    def load(cls, folder: Path, names: Sequence[str]) -> "Precedents":
        """Without the entities that the catalogue has lost."""
        table = pyarrow.parquet.ParquetFile(folder / PRECEDENTS).read()

        def rows_of(bag: str) -> csr_array:
            keys, owners = pc.list_flatten(table[bag]), pc.list_parent_indices(table[bag]).to_numpy()
            columns = (pc.index_in(keys, pa.array(names)).fill_null(-1) if bag in BY_ENTITY else keys).to_numpy()
            weights, kept = pc.list_flatten(table[f"{bag}_weights"]).to_numpy(), columns >= 0
            shape = len(table), len(names) if bag in BY_ENTITY else TERMS
            return csr_array((weights[kept], (owners[kept], columns[kept])), shape)

        bags = Moments(*map(rows_of, BY_TERM + BY_ENTITY))
        return cls(bags, *(table[name].to_numpy() for name in ("dialogue", "is_reply", "votes")))
