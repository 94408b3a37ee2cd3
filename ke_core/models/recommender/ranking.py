"""From a score for every entity to candidates and ranks, and the baselines that score without a model."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TypedDict

import numpy as np

from ke_core.models.recommender.linking import Linked

CANDIDATES = 10
RECENT = 3
RANKERS = ("popularity", "cooccurrence", "recent")


class Target(TypedDict):
    """An entity of the real reply, with its place among all the entities and among those not yet mentioned."""

    entity: int
    rank: int
    new_rank: int | None


def mentioned_before(dialogue: Linked, turn: int) -> list[int]:
    """The latest first."""
    return list(dict.fromkeys(row for utterance in dialogue[:turn][::-1] for row in utterance.entities[::-1]))


def candidates(scores: np.ndarray, mentioned: Collection[int]) -> list[int]:
    """The best that are not yet mentioned. Those that are come only when the catalogue has no others."""
    count = min(len(scores), CANDIDATES + len(mentioned))
    best = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    ranked = best[np.argsort(-scores[best], kind="stable")][:count].tolist()
    return ([row for row in ranked if row not in mentioned] or ranked)[:CANDIDATES]


def targets(scores: np.ndarray, dialogue: Linked, turn: int) -> list[Target]:
    """A tie goes to the earlier row."""
    mentioned, found = mentioned_before(dialogue, turn), []
    for entity in dict.fromkeys(dialogue[turn].entities):
        is_ahead = (scores > scores[entity]) | ((scores == scores[entity]) & (np.arange(len(scores)) < entity))
        rank = 1 + int(is_ahead.sum())
        new_rank = None if entity in mentioned else rank - int(is_ahead[mentioned].sum())
        found.append(Target(entity=entity, rank=rank, new_rank=new_rank))
    return found


class Baseline:
    """Each ranker breaks its ties by the one before it in RANKERS."""

    def __init__(self, ranker: str, names: Sequence[str], mentions: Sequence[Sequence[str]]) -> None:
        rows = {name: row for row, name in enumerate(names)}
        self._ranker, self._popularity = ranker, np.zeros(len(names))
        self._dialogues_with: dict[int, list[list[int]]] = defaultdict(list)
        for dialogue in ([rows[name] for name in named if name in rows] for named in mentions):
            self._popularity[dialogue] += 1 / (len(mentions) + 1)
            for row in dialogue:
                self._dialogues_with[row].append(dialogue)

    def scores(self, mentioned: Sequence[int]) -> np.ndarray:
        scores = self._popularity.copy()
        for row in mentioned if self._ranker != "popularity" else []:
            together = [other for dialogue in self._dialogues_with.get(row, []) for other in dialogue if other != row]
            scores += np.bincount(np.array(together, int), minlength=len(scores))
        for row in reversed(mentioned[:RECENT]) if self._ranker == "recent" else []:
            scores[row] = scores.max() + 1
        return scores
