"""The reader of a corpus: any table's reader, which also chooses a lookup, what it is for, and a reply's wording."""

from collections.abc import Sequence

import numpy as np
import torch

from ke_core.models.imprint.english.alphabet import LAST, SPECIAL
from ke_core.models.imprint.lessons.lesson import NO_LABEL, Lesson
from ke_core.models.imprint.program.roles import Feature
from ke_core.models.imprint.reader.layer import random_weights, rotated
from ke_core.models.imprint.reader.network import Reader
from ke_core.models.imprint.reader.weights import HEAD_SIZE, ReaderWeights
from ke_core.models.imprint.recorded.lesson import Decision, Talk

WORD_DROPOUT, VALUE_DROPOUT = 0.08, 0.4
"""The shares of a real dialogue's tokens that look like another word, so that a new value is known by its features."""
MERIT_SPREAD, MERIT_WEIGHT = 0.25, 2
"""Wordings this near the best are nearly as right. Alone, that would favour the commonest, and not the safest."""
STATE_GAIN = 0.02
"""The compiled layers have no norm, so these choices are made from the last states as they are, times this."""
PART_GAIN = 0.5
NEVER = -1e9


class RecordedReader(Reader):
    def __init__(
        self, start: ReaderWeights, features: int, routes: int, wordings: Sequence[list[int]], pointed: Sequence[int]
    ) -> None:
        """`features` are the further ones. Each pointer takes tokens that have its feature, or with -1 a decision's."""
        super().__init__(*Reader.shape_of(start), len(Feature) + features)
        self.take_over(start)
        self._pointed, self._is_a_mention = np.array(pointed), (1 << features) - 1 << len(Feature)
        # A wording's readout is the sum of its parts', so that it learns from every reply which shares one.
        parts = torch.zeros(len(wordings), 1 + max((part for own in wordings for part in own), default=0))
        for row, own in zip(parts, wordings, strict=True):
            row[own] = PART_GAIN
        self._parts = torch.nn.Buffer(torch.cat([torch.eye(len(wordings)), parts], 1), persistent=False)
        self.routes, self.parts = (random_weights(n, start.width, size=0) for n in (routes, self._parts.shape[1]))
        # The last weights are shared, so that what one pointer learns helps all.
        self.queries, self.keys = (
            random_weights(len(pointed) + 1, HEAD_SIZE, start.width, size=0.15 / start.width**0.5) for _ in range(2)
        )

    @property
    def wordings(self) -> torch.Tensor:
        return self._parts @ self.parts

    def forward(self, talks: Sequence[Talk], noise: torch.Generator | None = None) -> torch.Tensor:  # type: ignore[override]
        """The summed loss."""
        rng = np.random.default_rng(noise.initial_seed() if noise else 0)
        lessons = [self._blurred(talk.lesson, rng) for talk in talks]
        states, turns, lengths = *self.states(lessons, noise), np.array([len(lesson.roles) for lesson in lessons])
        placed = [(n, decision) for n, talk in enumerate(talks) for decision in talk.decisions]
        starts = (np.cumsum(lengths) - lengths)[[n for n, _ in placed]]
        decisions, scaled = [decision for _, decision in placed], states * STATE_GAIN
        ends = self._tensor(starts + [decision.position for decision in decisions])
        loss = self.loss_of(lessons, states) + self._choosing_loss(scaled[ends], decisions)
        return loss + self._pointing_loss(scaled, turns, self._may_be_taken(lessons), starts, decisions)

    def _blurred(self, lesson: Lesson, rng: np.random.Generator) -> Lesson:
        if not self.training or lesson.plan != NO_LABEL:
            return lesson
        chances = np.where(lesson.features & self._is_a_mention, VALUE_DROPOUT, WORD_DROPOUT)
        is_hidden = (rng.random(len(chances)) < chances) & (lesson.pieces[:, 0] >= len(SPECIAL))
        others = rng.integers(len(SPECIAL), len(self.words) - 1, lesson.pieces.shape)
        pieces = np.where(is_hidden[:, None] & (lesson.pieces >= 0), others, lesson.pieces)
        # Whether a word is in a name goes by its pieces, so that is hidden with them.
        flipped = (is_hidden & (rng.random(len(chances)) < 0.5)) << Feature.IN_A_NAME
        return lesson._replace(pieces=pieces, features=lesson.features ^ flipped)

    def _may_be_taken(self, lessons: Sequence[Lesson]) -> np.ndarray:
        """By each pointer, of all tokens."""
        features = np.concatenate([lesson.features for lesson in lessons])
        opens_a_reply = np.concatenate([lesson.pieces[:, 0] == LAST for lesson in lessons])
        return np.where(
            self._pointed[:, None] < 0, opens_a_reply, features >> len(Feature) + self._pointed[:, None] & 1
        )

    def _choosing_loss(self, states: torch.Tensor, decisions: list[Decision]) -> torch.Tensor:
        """A wording is worth its merit, as an average."""
        routes, logits = ((states @ weights.T).float() for weights in (self.routes, self.wordings))
        is_right, merits = np.zeros(routes.shape, bool), np.full(logits.shape, -1, np.float32)
        for row, decision in enumerate(decisions):
            is_right[row, decision.routes], merits[row, : len(decision.merits)] = True, decision.merits
        worth = torch.from_numpy(np.where(merits < 0, NEVER, merits)).float().to(logits.device)
        loss = (routes.logsumexp(1) - routes.masked_fill(self._tensor(is_right) == 0, NEVER).logsumexp(1)).sum()
        chosen, best = logits.masked_fill(worth < 0, NEVER).log_softmax(1), worth.amax(1, keepdim=True)
        shortfall = (best - worth.clamp(min=0)) * chosen.exp()
        # Every merit that is known teaches something, and not only the best.
        weights = (worth >= 0) / (worth >= 0).sum(1, keepdim=True).clamp(min=1)
        errors = logits - worth.clamp(min=0) / MERIT_SPREAD
        loss = loss + (weights * (errors - (weights * errors).sum(1, keepdim=True)).square()).sum()
        return loss + ((MERIT_WEIGHT * shortfall - (worth / MERIT_SPREAD).softmax(1) * chosen) * (best >= 0)).sum()

    def _pointing_loss(
        self,
        states: torch.Tensor,
        turns: torch.Tensor,
        may_be_taken: np.ndarray,
        starts: np.ndarray,
        decisions: list[Decision],
    ) -> torch.Tensor:
        positions = np.array([decision.position for decision in decisions])
        offsets, ends = np.arange(positions.max() + 1), self._tensor(starts + positions)
        own_tokens = np.minimum(starts[:, None] + offsets, len(states) - 1)
        is_open = (may_be_taken[:, own_tokens] | (offsets == 0)) & (offsets <= positions[:, None])
        is_right = np.zeros(is_open.shape, bool)
        for row, decision in enumerate(decisions):
            for pointer, places in enumerate(decision.pointers):
                is_right[pointer, row, places] = True
        queries, keys = (
            rotated((chosen @ weights.flatten(0, 1).T).unflatten(1, (-1, HEAD_SIZE)), turn)
            for chosen, turn, weights in zip(
                (states[ends], states), (turns[ends], turns), self._pointer_weights(), strict=True
            )
        )
        scores = torch.einsum("lph,tph->plt", queries, keys).float() / HEAD_SIZE**0.5
        scores = scores.gather(2, self._tensor(own_tokens).expand(len(is_open), -1, -1))
        every, right = (
            scores.masked_fill(self._tensor(mask) == 0, NEVER).logsumexp(2) for mask in (is_open, is_open & is_right)
        )
        return ((every - right) * self._tensor((is_open & is_right).any(2))).sum()

    def _pointer_weights(self) -> list[torch.Tensor]:
        """The slowest pair of dimensions is kept free, to rule out the tokens that a pointer may not take."""
        is_used = torch.arange(HEAD_SIZE, device=self.words.device)[:, None] < HEAD_SIZE - 2
        return [(weights[:-1] + weights[-1]) * is_used for weights in (self.queries, self.keys)]

    def as_stored(self) -> dict[str, torch.Tensor]:
        names, weights = (
            ("routes", "wordings", "queries", "keys"),
            (self.routes, self.wordings, *self._pointer_weights()),
        )
        return super().as_stored() | {name: own * STATE_GAIN for name, own in zip(names, weights, strict=True)}
