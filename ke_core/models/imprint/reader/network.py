"""The reader: a few narrow Llama layers over a language model's word vectors. It gives each token a role.

The word vectors stay frozen, so a word that no lesson had is still near its synonyms.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch.nn.functional import cross_entropy, embedding_bag

from ke_core.models.imprint.english.alphabet import PROMPT, SPECIAL, START
from ke_core.models.imprint.lessons.lesson import NO_LABEL, Lesson
from ke_core.models.imprint.program.roles import Feature, Plan, Role
from ke_core.models.imprint.reader.layer import Layer, normal, random_weights
from ke_core.models.imprint.reader.weights import HEAD_SIZE, MAX_PIECES, ROPE_THETA, ReaderWeights

FEATURE_GAIN, READOUT_GAIN = 6, 2
"""These weights learn so many times faster than the others."""
WORD_NOISE = 0.5
"""Added to the word vectors while it learns, so that it treats near ones alike."""
NO_ROLE_WEIGHT = 0.5
"""To pass over a wish is worse than to say that a stray word cannot be checked."""
ROW_STEP = 64
"""Rows are multiples of this, since a processor's kernels are compiled anew for each shape."""


class Reader(torch.nn.Module):
    words: torch.Tensor
    turns: torch.Tensor

    def __init__(self, words: torch.Tensor, width: int, layers: int, features: int = len(Feature)) -> None:
        super().__init__()
        self._feature_count = features
        words[: len(SPECIAL)] = 0
        self.register_buffer("words", torch.cat([words, torch.zeros_like(words[:1])]))  # The last is for no piece.
        self.projection = torch.nn.Parameter(torch.eye(words.shape[1], width) * 0.15)
        # After the features come one row for each special token, and one that every token has.
        self.features = random_weights(features + len(SPECIAL) + 1, width, size=0.15 / FEATURE_GAIN)
        self.layers = torch.nn.ModuleList(Layer(width) for _ in range(layers))
        self.roles, self.plans = (random_weights(count, width, size=0) for count in (len(Role), len(Plan) + 2))
        self.register_buffer("turns", ROPE_THETA ** -torch.arange(0, 1, 2 / HEAD_SIZE))

    @staticmethod
    def shape_of(stored: ReaderWeights) -> tuple[torch.Tensor, int, int]:
        """Its word vectors at the size that the noise is made for, its width and its number of layers."""
        words = torch.from_numpy(stored.readouts("words"))
        return words / words.square().mean().sqrt(), stored.width, stored.layers

    @torch.no_grad()
    def take_over(self, stored: ReaderWeights) -> None:
        """The inverse of `as_stored`, for a reader of that shape. Further features begin without any effect."""
        tensors = {name: torch.from_numpy(stored.readouts(name)) for name in stored.tensors}
        self.projection.copy_(torch.eye(stored.width) * tensors["words"].square().mean().sqrt())
        further = torch.zeros(self._feature_count - len(tensors["features"]), stored.width)
        rows = [tensors["features"], further, tensors["words"][: len(SPECIAL)], tensors["common"][None]]
        self.features.copy_(torch.cat(rows) / FEATURE_GAIN)
        self.roles.copy_(tensors["roles"])
        self.plans.copy_(tensors["plans"])
        for number, layer in enumerate(self.layers):
            cast(Layer, layer).take_over({name.removeprefix(f"layers.{number}."): own for name, own in tensors.items()})

    def forward(self, lessons: Sequence[Lesson], noise: torch.Generator | None = None) -> torch.Tensor:
        return self.loss_of(lessons, self.states(lessons, noise)[0])

    def loss_of(self, lessons: Sequence[Lesson], states: torch.Tensor) -> torch.Tensor:
        """It is summed."""
        roles, plans, keeps = self.logits(lessons, states)
        truths: list[np.ndarray | list[int]] = [
            np.concatenate([one.roles for one in lessons]),
            [one.plan for one in lessons],
            [one.keeps for one in lessons],
        ]
        weights = torch.where(self._tensor(range(len(Role))) == Role.NONE, NO_ROLE_WEIGHT, 1.0)
        losses = (
            cross_entropy(logits.float(), self._tensor(truth), weight, reduction="sum", ignore_index=NO_LABEL)
            for logits, truth, weight in zip((roles, plans, keeps), truths, (weights, None, None), strict=True)
        )
        return torch.stack(list(losses)).sum()

    def logits(self, lessons: Sequence[Lesson], states: torch.Tensor) -> list[torch.Tensor]:
        """Those of all tokens' roles, those of each lesson's plan, and those of whether it keeps the wishes."""
        states, ends = normal(states) * READOUT_GAIN, np.cumsum([len(lesson.roles) for lesson in lessons]) - 1
        return [states @ self.roles.T, *(states[self._tensor(ends)] @ self.plans.T).split(len(Plan), 1)]

    def states(self, lessons: Sequence[Lesson], noise: torch.Generator | None = None) -> list[torch.Tensor]:
        """The last states of all tokens, and the turns of their positions."""
        lengths = np.array([len(lesson.roles) for lesson in lessons])
        starts, shape = _packed(lengths)
        places = np.concatenate([np.arange(length) for length in lengths])
        taken = self._tensor(np.repeat(starts, lengths) + places)
        states = self._looks(lessons, taken, shape[0] * shape[1], noise).float().unflatten(0, shape)
        positions = (
            torch.zeros_like(taken[:1]).repeat(states.shape[0] * shape[1]).index_copy(0, taken, self._tensor(places))
        )
        positions, offsets = positions.view(shape), torch.arange(shape[1], device=taken.device)
        distances = offsets[:, None] - offsets
        mask = torch.where((distances >= 0) & (distances <= positions[:, :, None]), 0, -torch.inf)[:, None]
        angles = positions[:, :, None, None] * self.turns
        turns = torch.polar(torch.ones_like(angles), angles)
        for layer in self.layers:
            states = layer(states, turns, mask)
        return [states.flatten(0, 1).float()[taken], turns.flatten(0, 1)[taken]]

    def _looks(
        self, lessons: Sequence[Lesson], taken: torch.Tensor, size: int, noise: torch.Generator | None
    ) -> torch.Tensor:
        pieces, bits = taken.new_full((size, MAX_PIECES), -1), taken.new_zeros(size)
        pieces[taken] = self._tensor(np.concatenate([lesson.pieces for lesson in lessons])).view(-1, MAX_PIECES)
        bits[taken], first = self._tensor(np.concatenate([lesson.features for lesson in lessons])), pieces[:, :1]
        vectors = embedding_bag(pieces % len(self.words), self.words, mode="mean", padding_idx=len(self.words) - 1)
        if self.training:
            reach = WORD_NOISE * 3**0.5
            vectors = vectors.addcmul_(
                torch.empty_like(vectors).uniform_(-reach, reach, generator=noise), first > PROMPT
            )
        marks = [
            bits[:, None] >> self._tensor(range(self._feature_count)) & 1,
            first == self._tensor(range(len(SPECIAL))),
        ]
        features = torch.cat([*marks, torch.ones_like(first)], 1).float() * FEATURE_GAIN
        # The first token is all zeros, which the compiled program relies on.
        return (vectors @ self.projection + features @ self.features) * (first != START)

    def as_stored(self) -> dict[str, torch.Tensor]:
        features, special, common = (self.features * FEATURE_GAIN).split([self._feature_count, len(SPECIAL), 1])
        words = self.words[:-1] @ self.projection
        words[: len(SPECIAL)] = special
        layers = {
            f"layers.{number}.{name}": weights
            for number, layer in enumerate(self.layers)
            for name, weights in cast(Layer, layer).as_llama().items()
        }
        return {
            "words": words,
            "features": features,
            "common": common[0],
            "roles": self.roles,
            "plans": self.plans,
        } | layers

    def _tensor(self, numbers: np.ndarray | Sequence[int]) -> torch.Tensor:
        return torch.as_tensor(np.asarray(numbers, np.int64), device=self.words.device)


def _packed(lengths: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """Where each lesson begins in rows of equal length, and the shape of those."""
    size, used, starts = -(-int(lengths.max()) // ROW_STEP) * ROW_STEP, [0], np.zeros(len(lengths), int)
    for number in np.argsort(lengths)[::-1]:
        row = next(row for row, count in enumerate(used) if count + lengths[number] <= size)
        used += [] if used[row] else [0]
        starts[number] = row * size + used[row]
        used[row] += lengths[number]
    return starts, (len(used) - 1, size)
