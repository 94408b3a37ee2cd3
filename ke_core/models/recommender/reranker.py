"""A small network that weighs the signals for each entity. It is not in the paper, and needs no decoder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_model, save_model
from torch import nn

from ke_core.base.errors import InputError
from ke_core.models.recommender.features import load_features
from ke_core.models.recommender.files import PRECEDENTS, RERANKER, read_entities
from ke_core.models.recommender.linking import Linked
from ke_core.models.recommender.precedents import Moments, Precedents, moments
from ke_core.models.recommender.signals import SIGNALS, Signals

HIDDEN, STEPS, DECAY = 32, 60, 1e-4
MAX_LESSONS, RIVALS = 4000, 400
"""The most replies that it learns from, and about how many entities stand beside each one's own."""
BATCH_PAIRS = 2**21


class Weighing(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.centre, self.spread = nn.Buffer(torch.zeros(SIGNALS)), nn.Buffer(torch.ones(SIGNALS))
        self.direct = nn.Linear(SIGNALS, 1, bias=False)
        self.through = nn.Sequential(nn.Linear(SIGNALS, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1, bias=False))
        nn.init.zeros_(self.direct.weight)

    def forward(self, signals: torch.Tensor) -> torch.Tensor:
        even = (signals - self.centre) / self.spread
        return (self.direct(even) + self.through(even))[..., 0]


class Reranker:
    def __init__(self, folder: Path) -> None:
        if not (folder / PRECEDENTS).exists():
            raise InputError("respond.ranker=reranker: this model was made without one. Make it again with ke run.")
        names, self._weighing = read_entities(folder, "name"), Weighing().requires_grad_(False)
        self._entities, precedents = len(names), Precedents.load(folder, names)
        self.knows_people = 2 * np.count_nonzero(precedents.votes) > len(precedents.votes)
        """Whether it learnt mostly from real dialogues."""
        self._signals = Signals(precedents, read_entities(folder, "text"), load_features(folder))
        load_model(self._weighing, folder / RERANKER)

    def scores(self, turns: Sequence[tuple[Linked, int]]) -> torch.Tensor:
        now = [moment for dialogue, turn in turns for moment in moments(dialogue, [turn])]
        return self._weighing(self._signals(Moments.of(now, self._entities)))


def fit_reranker(out: Path, real: Sequence[Linked], generated: Sequence[Linked], catalogue: Path, seed: int) -> None:
    names = read_entities(catalogue, "name")
    precedents = Precedents.of(real, generated, len(names))
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        weighing = Weighing()
        if precedents.is_reply.any():
            signals = Signals(precedents, read_entities(catalogue, "text"), load_features(catalogue))
            _descend(weighing, *_lessons(precedents, signals))
    precedents.save(out, names)
    save_model(weighing, str(out / RERANKER))


def _lessons(precedents: Precedents, signals: Signals) -> list[torch.Tensor]:
    """For a sample of pairs: the reply's number, the entity's signals, its weight as a target, and its odds."""
    replies = np.flatnonzero(precedents.is_reply)
    replies = replies[torch.randperm(len(replies))[:MAX_LESSONS].numpy()]
    size, parts = max(1, BATCH_PAIRS // max(precedents.moments.named.shape)), []
    for start in range(0, len(replies), size):
        rows = replies[start : start + size]
        now = precedents.moments[rows]
        found, wanted = signals(now, precedents.dialogues[rows]), torch.from_numpy(now.named.toarray())
        # The likelier an entity looks, the more there is to learn from it.
        odds = RIVALS * (2 * (found.sum(-1) / 5).softmax(-1) + 1 / found.shape[1]) / 3
        odds = torch.where(wanted > 0, 1, odds.clamp(max=1))
        is_new = torch.from_numpy((now.by_user + now.by_assistant).toarray() == 0)
        kept = (torch.rand_like(odds) < odds) & is_new
        parts.append((start + kept.nonzero()[:, 0], found[kept], wanted[kept], odds[kept]))
    return [torch.cat(part) for part in zip(*parts, strict=True)]


def _descend(weighing: Weighing, *lessons: torch.Tensor) -> None:
    """On a softmax over the catalogue, in which each entity of the sample stands for those that it left out."""
    replies, signals, wanted, odds = lessons
    weighing.centre.copy_(signals.mean(0))
    weighing.spread.copy_(signals.std(0, correction=0).clamp(min=0.1))
    optimiser = torch.optim.LBFGS(weighing.parameters(), max_iter=STEPS, line_search_fn="strong_wolfe")
    blank = torch.zeros(int(replies.max()) + 1)

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        scores = weighing(signals)
        scores = scores - blank.scatter_reduce(0, replies, scores.detach(), "amax", include_self=False)[replies]
        totals = blank.index_add(0, replies, scores.exp() / odds).log()
        penalty = DECAY * sum(weight.square().sum() for weight in weighing.parameters())
        (value := (wanted * (totals[replies] - scores)).sum() / wanted.sum() + penalty).backward()
        return value.detach()

    optimiser.step(loss)
