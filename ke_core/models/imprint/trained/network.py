"""The reader: a few narrow Llama layers over a language model's word vectors, which find a request's meaning.

Narrow layers from scratch learn more in a minute than the language model's own do. Its word vectors stay frozen, so a
word that no lesson had is still near its synonyms.
"""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from ke_core.models.imprint.english.alphabet import END, LAST, PROMPT, REPLY, USER
from ke_core.models.imprint.reader.layer import Layer, in_halves, normal, random_weights, rotated
from ke_core.models.imprint.reader.weights import HEAD_SIZE
from ke_core.models.imprint.trained.blueprint import Blueprint
from ke_core.models.imprint.trained.lessons import NO_WORD, Label, Lesson

ROPE_THETA = 10_000.0
FEATURE_GAIN, READOUT_GAIN = 6, 2
"""These weights learn so many times faster than the others."""
MARKERS = [USER, REPLY]
WORD_NOISE = 0.5
"""Added to the word vectors while it learns, so that it treats near ones alike."""
MERIT_SPREAD, MERIT_WEIGHT = 0.25, 2
"""Wordings this near the best are nearly as right. Alone, that would favour the commonest, and not the safest."""
MIN_ROW = 64
NEVER = -1e9


class Reader(torch.nn.Module):
    words: torch.Tensor
    turns: torch.Tensor

    def __init__(self, words: torch.Tensor, blueprint: Blueprint, width: int, layers: int) -> None:
        super().__init__()
        self._plans, self._pointers = {plan: number for number, plan in enumerate(blueprint.plans)}, blueprint.pointers
        self.register_buffer("words", torch.cat([words, torch.zeros_like(words[:1])]))  # The last is for no word.
        self.projection = torch.nn.Parameter(torch.eye(words.shape[1], width) * 0.15)
        # The last feature is every token's.
        self.features = random_weights(blueprint.feature_count + len(MARKERS) + 1, width, size=0.15 / FEATURE_GAIN)
        self.layers = torch.nn.ModuleList(Layer(width) for _ in range(layers))
        self.plans, self.flags, self.in_name = (
            random_weights(count, width, size=0)
            for count in (len(self._plans) + blueprint.wordings, len(blueprint.flags), 2)
        )
        # The last weights are shared, so that what one pointer learns helps all.
        self.queries, self.keys = (
            random_weights(len(self._pointers) + 1, HEAD_SIZE, width, size=0.15 / width**0.5) for _ in range(2)
        )
        self.register_buffer("turns", ROPE_THETA ** -torch.arange(0, 1, 2 / HEAD_SIZE))

    def forward(self, lessons: Sequence[Lesson], noise: torch.Generator | None = None) -> torch.Tensor:
        """The summed loss."""
        states, turns, starts = self.read(lessons, noise)
        states, turns = normal(states.float()).flatten(0, 1), turns.flatten(0, 1)
        labels = [(start, label) for start, lesson in zip(starts, lessons, strict=True) for label in lesson.labels]
        ends = self._tensor([start + label.position for start, label in labels])
        tags = {start + place: truth for start, label in labels for place, truth in label.in_name.items()}
        plans, flags, in_name = (READOUT_GAIN * weights for weights in (self.plans, self.flags, self.in_name))
        loss = (
            self._choosing_loss((states[ends] @ plans.T).float(), [label for _, label in labels])
            + _binary_loss(states[ends] @ flags.T, self._tensor([list(label.flags.values()) for _, label in labels]))
            + _binary_loss(states[self._tensor(list(tags))] @ in_name.T, self._tensor(list(tags.values())).view(-1, 2))
        )

        return loss + self._pointing_loss(states, turns, ends, labels)

    def _choosing_loss(self, logits: torch.Tensor, labels: list[Label]) -> torch.Tensor:
        """The logits are of the plans, and then of the wordings. A wording is worth its merit, as an average."""
        count = len(self._plans)
        is_right, merits = np.zeros((len(labels), count), bool), np.full(logits[:, count:].shape, NEVER, np.float32)
        for row, label in enumerate(labels):
            is_right[row, [self._plans[plan] for plan in label.plans]] = True
            merits[row, list(map(int, label.merits or {}))] = list((label.merits or {}).values())
        plans, worth = logits[:, :count], torch.from_numpy(merits).to(logits.device)
        loss = (plans.logsumexp(1) - plans.masked_fill(self._tensor(is_right) == 0, NEVER).logsumexp(1)).sum()
        if not merits.size:
            return loss
        chosen = logits[:, count:].masked_fill(worth == NEVER, NEVER).log_softmax(1)
        is_recorded = worth.amax(1, keepdim=True) > NEVER
        shortfall = (worth.amax(1, keepdim=True) - worth.clamp(min=0)) * chosen.exp()
        return loss + ((MERIT_WEIGHT * shortfall - (worth / MERIT_SPREAD).softmax(1) * chosen) * is_recorded).sum()

    def _pointing_loss(
        self, states: torch.Tensor, turns: torch.Tensor, ends: torch.Tensor, labels: list[tuple[int, Label]]
    ) -> torch.Tensor:
        starts, lengths = np.array([(start, label.position + 1) for start, label in labels]).T
        offsets = np.arange(lengths.max())
        is_right = np.zeros((len(self._pointers), len(labels), len(offsets)), bool)
        for row, (_, label) in enumerate(labels):
            for pointer, places in label.pointers.items():
                for place in places:
                    is_right[self._pointers.index(pointer), row, place] = True
        queries, keys = (
            rotated((chosen @ weights.flatten(0, 1).T).unflatten(1, (-1, HEAD_SIZE)), turn)
            for chosen, turn, weights in zip(
                (states[ends], states), (turns[ends], turns), self._pointer_weights(), strict=True
            )
        )
        own_tokens = self._tensor(np.minimum(starts[:, None] + offsets, len(states) - 1)).expand(len(is_right), -1, -1)
        scores = torch.einsum("lph,tph->plt", queries, keys).float().gather(2, own_tokens) / HEAD_SIZE**0.5
        every, right = (
            scores.masked_fill(self._tensor(mask) == 0, NEVER).logsumexp(2)
            for mask in (offsets < lengths[:, None], is_right)
        )
        return ((every - right) * self._tensor(is_right.any(2))).sum()

    def read(
        self, lessons: Sequence[Lesson], noise: torch.Generator | None = None
    ) -> tuple[torch.Tensor, torch.Tensor, list[int]]:
        """The states and rotations of lessons that are packed into rows, and where each begins among all tokens."""
        lengths = [len(lesson.tokens) for lesson in lessons]
        size, used, starts = max(MIN_ROW, *lengths), [0], [0] * len(lessons)
        for number in np.argsort(lengths)[::-1]:
            row = next(row for row, count in enumerate(used) if count + lengths[number] <= size)
            used += [0] * (used[row] == 0)
            starts[number] = row * size + used[row]
            used[row] += lengths[number]
        count = (len(used) - 1) * size
        words, positions, features = (
            np.full(count, NO_WORD),
            np.zeros(count, int),
            np.zeros((count, len(self.features)), np.float32),
        )
        for start, lesson in zip(starts, lessons, strict=True):
            for place, (word, of_token) in enumerate(lesson.tokens):
                words[start + place], positions[start + place] = word, place
                for feature in of_token:
                    features[start + place, feature] = FEATURE_GAIN
        features[:, -1 - len(MARKERS) :] = FEATURE_GAIN * np.column_stack(
            [*(words == marker for marker in MARKERS), np.ones(count)]
        )
        vectors = self.words[self._tensor(words)]
        if self.training:
            reach = WORD_NOISE * 3**0.5
            shifts = torch.empty_like(vectors).uniform_(-reach, reach, generator=noise)
            vectors = vectors.addcmul_(shifts, (self._tensor(words) > PROMPT)[:, None])
        states = vectors @ self.projection + torch.from_numpy(features).to(vectors.device) @ self.features
        states, places = states.unflatten(0, (-1, size)), self._tensor(positions).view(-1, size)
        distances = torch.arange(size, device=places.device)[:, None] - torch.arange(size, device=places.device)
        mask = torch.where((distances >= 0) & (distances <= places[:, :, None]), 0, -torch.inf)[:, None]
        angles = places[:, :, None, None] * self.turns
        turns = torch.polar(torch.ones_like(angles), angles)
        for layer in self.layers:
            states = layer(states, turns, mask)
        return states, turns, starts

    def _pointer_weights(self) -> list[torch.Tensor]:
        """The slowest pair of dimensions is kept free, to silence the pointers while a reply is written."""
        is_used = torch.arange(HEAD_SIZE, device=self.words.device)[:, None] < HEAD_SIZE - 2
        return [READOUT_GAIN * (weights[:-1] + weights[-1]) * is_used for weights in (self.queries, self.keys)]

    def as_stored(self) -> dict[str, torch.Tensor]:
        *features, for_user, for_reply, common = self.features * FEATURE_GAIN
        words = self.words[:-1] @ self.projection
        words[MARKERS] += torch.stack([for_user, for_reply])
        words[[LAST, PROMPT]], words[END] = words[MARKERS], -common
        queries, keys = map(in_halves, self._pointer_weights())
        return {
            "words": words + common,
            "features": torch.stack(features),
            "common": common,
            "queries": queries,
            "keys": keys,
            **{name: READOUT_GAIN * getattr(self, name) for name in ("plans", "flags", "in_name")},
            **{
                f"layers.{number}.{name}": weights
                for number, layer in enumerate(self.layers)
                for name, weights in cast(Layer, layer).as_llama().items()
            },
        }

    def _tensor(self, numbers: Any) -> torch.Tensor:
        return torch.as_tensor(np.asarray(numbers, np.int64), device=self.words.device)


def _binary_loss(logits: torch.Tensor, truths: torch.Tensor) -> torch.Tensor:
    return binary_cross_entropy_with_logits(logits.float(), truths.float(), reduction="sum")
