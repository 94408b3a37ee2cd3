"""The entities' embeddings, and the three heads: whether to recommend, which type, and which entity."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import nn
from torch.nn.functional import dropout, embedding, gelu

from ke_core.models.recommender.files import RecommenderConfig
from ke_core.models.recommender.history import Cue

CUE_DROPOUT = 0.5
FEATURE_SCALE = 0.2
"""It slows the layer on the text, which could otherwise learn each training dialogue by heart."""
LIKENESS = 6
"""The shortcut starts out offering what is like the mentions, this strongly."""
STRANGER_SHARE = 0.2
"""Of the entities in each training step. They go without their own offsets, as one that is added later must."""
WHITENING_FLOOR = 0.1
"""Of the mean variance. Directions with less fade out, or they would be noise in a new entity."""


class Embedded(NamedTuple):
    vectors: torch.Tensor
    biases: torch.Tensor


class EntityEncoder(nn.Module):
    """One feed-forward layer on the text encoder's output, plus an offset for each entity that training met."""

    def __init__(self, shape: RecommenderConfig) -> None:
        super().__init__()
        self._rows = {name: row for row, name in enumerate(shape.trained_names, 1)}
        self.centre = nn.Buffer(torch.zeros(shape.feature_width))
        self.whitening = nn.Buffer(torch.eye(shape.feature_width))
        self.layer = nn.Linear(shape.feature_width, shape.width + 1, bias=False)
        nn.init.normal_(self.layer.weight, std=0.1 / FEATURE_SCALE / shape.feature_width**0.5)
        self.offsets = nn.Parameter(torch.zeros(len(self._rows) + 1, shape.width + 1))

    def calibrate(self, features: torch.Tensor) -> None:
        """Pooled outputs all point nearly the same way. Whitened, their differences are quick to learn from."""
        self.centre.copy_(features.mean(0))
        centred = (features - self.centre).double()
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(features))
        floor = WHITENING_FLOOR * variances.sum() / min(centred.shape) + 1e-9
        self.whitening.copy_(FEATURE_SCALE * axes * variances.clamp(min=0).sqrt() / (variances + floor))

    def stock(self, names: Sequence[str], features: torch.Tensor) -> None:
        """Take a catalogue, which need not be the one of training."""
        self.features = nn.Buffer((features - self.centre) @ self.whitening, persistent=False)
        self.offset_rows = nn.Buffer(torch.tensor([self._rows.get(name, 0) for name in names]), persistent=False)

    def forward(self) -> Embedded:
        rows: torch.Tensor = self.offset_rows
        if self.training:
            rows = rows * (torch.rand(len(rows), device=rows.device) >= STRANGER_SHARE)
        both = self.layer(self.features) + embedding(rows, self.offsets, padding_idx=0)
        return Embedded(both[:, :-1].contiguous(), both[:, -1].contiguous())


class Verdicts(NamedTuple):
    """Logits, with a row for each reply."""

    trigger: torch.Tensor
    types: torch.Tensor
    entities: torch.Tensor


class Heads(nn.Module):
    def __init__(self, shape: RecommenderConfig, state_width: int) -> None:
        super().__init__()
        self._sizes = [1, len(shape.types), 1, shape.width]
        self.of_summary = nn.Linear(state_width, sum(self._sizes))
        nn.init.zeros_(self.of_summary.weight)
        self.shortcut = Shortcut(shape.width, state_width) if shape.has_shortcut else None

    def forward(
        self, summaries: torch.Tensor, cues: Sequence[Cue], entities: Embedded, word_vectors: torch.Tensor
    ) -> Verdicts:
        # A few of GPT-2's outputs are hundreds of times the others, and would drown them.
        trigger, types, repeat, query = self.of_summary(summaries.asinh()).split(self._sizes, -1)
        if self.shortcut:
            query = query + self.shortcut(cues, entities.vectors, word_vectors)
        scores = (query @ entities.vectors.T + entities.biases).float()
        # Saying a name again has its own term, so that it does not pass for likeness.
        pairs = [(row, entity) for row, cue in enumerate(cues) for entity in cue.mentioned]
        rows, mentioned = torch.tensor(pairs, dtype=torch.long, device=scores.device).view(-1, 2).T
        scores = scores.index_put((rows, mentioned), repeat[rows, 0].float(), accumulate=True)
        return Verdicts(trigger[:, 0].float(), types.float(), scores)


class Shortcut(nn.Module):
    """From the history's words and mentions straight to the entity head. It learns many passes in seconds."""

    def __init__(self, width: int, word_width: int) -> None:
        super().__init__()
        self.of_word, self.mixing = nn.Linear(word_width, width), nn.Linear(3 * width, width)
        self.mixing.weight.detach()[:, width:] += LIKENESS * torch.eye(width).repeat(1, 2)

    def forward(self, cues: Sequence[Cue], entities: torch.Tensor, word_vectors: torch.Tensor) -> torch.Tensor:
        tokens, weights = _pooling([cue.words for cue in cues], entities.device)
        words = nn.functional.layer_norm(word_vectors.detach()[tokens], word_vectors.shape[1:])
        parts = [weights @ gelu(self.of_word(words)) * 0.1]
        for bags in ([cue.by_user for cue in cues], [cue.by_assistant for cue in cues]):
            rows, weights = _pooling(bags, entities.device)
            parts.append(weights @ entities[rows])
        return self.mixing(dropout(torch.cat(parts, -1), CUE_DROPOUT, self.training))


def _pooling(bags: Sequence[Mapping[int, float]], device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """All the bags' items, and for each bag their weights, of unit length."""
    columns = {item: column for column, item in enumerate(sorted({item for bag in bags for item in bag}))}
    weights = torch.zeros(len(bags), len(columns))
    for row, bag in zip(weights, bags, strict=True):
        row[[columns[item] for item in bag]] = torch.tensor(list(bag.values()))
    return torch.tensor(list(columns), dtype=torch.long, device=device), nn.functional.normalize(weights).to(device)
