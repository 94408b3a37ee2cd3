"""The evidence for each entity at a moment: the votes of like precedents, and how its own text fits."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch.nn.functional import normalize

from ke_core.models.recommender.precedents import TERMS, Moments, Precedents, matrix, terms

SIGNALS = 15
DIRECTIONS = 256
"""Of the text encoder's output, those along which the entities differ most."""
OWN_MENTIONS = 0.7
"""What the assistant's mention counts beside the user's."""
NO_VOTES = 0.3


class Signals:
    def __init__(self, precedents: Precedents, texts: Sequence[str], features: torch.Tensor) -> None:
        past, own = precedents.moments, matrix([dict.fromkeys(terms(text), 1.0) for text in texts], TERMS)
        self._dialogues, self._meanings = precedents.dialogues, _whitened(features)
        self._rarity_said, self._rarity_named = _rarity(past.wanted, 2), _rarity(_mentions(past), 1)
        self._rarity_asked = _rarity(past.wanted, 0) @ _rarity(own, 0)
        weighted = own @ _rarity(own, 1)
        self._texts = _unit(weighted)
        self._by_term, self._holders = self._texts.T.tocsr(), weighted.T.tocsr()
        self._past = [part.T.tocsr() if isinstance(part, csr_array) else part.T for part in self._keys(past)]
        self._votes = (diags_array(precedents.votes) @ past.named).T

    def __call__(self, now: Moments, dialogues: np.ndarray | None = None) -> torch.Tensor:
        """By moment, entity and signal. A moment of training gets no votes from its own `dialogues`."""
        words, mentions, meaning = (_dense(own @ past) for own, past in zip(self._keys(now), self._past, strict=True))
        words, meaning = (10 * words) ** 2, meaning.clamp(min=0)
        likenesses = [words**0, words, 10 * mentions, 10 * meaning**2, 10 * words * (0.1 + meaning + mentions) ** 2]
        is_other = 1 if dialogues is None else torch.from_numpy(dialogues[:, None] != self._dialogues)
        signals = [(_dense(self._votes @ (like * is_other).numpy().T).T + NO_VOTES).log() for like in likenesses]
        spoken = [bag @ self._rarity_asked for bag in (now.wanted, now.unwanted)]
        for bag in (now.by_user, now.by_assistant):
            spoken.append(bag @ self._texts)
            signals.append(3 * self._meaning_of(bag) @ self._meanings.T)
            signals.append(_dense(bag.max(1))[:, None].expand(-1, len(self._meanings)))
        signals += [10 * _dense(_unit(bag) @ self._by_term) for bag in spoken]
        for bag in (now.wanted, now.unwanted):
            # How near it comes to the best match, however much else was said, and however long its own text is.
            covered = _dense(bag.power(2) @ self._holders)
            signals.append(covered / covered.amax(1, keepdim=True).clamp(min=1e-9))
        return torch.stack(signals, -1)

    def _keys(self, moments: Moments) -> list[csr_array | torch.Tensor]:
        """Two moments are as alike as the products of these."""
        mentions = _mentions(moments)
        words = _unit(moments.wanted @ self._rarity_said)
        return [words, _unit(mentions @ self._rarity_named), self._meaning_of(mentions)]

    def _meaning_of(self, mentions: csr_array) -> torch.Tensor:
        return normalize(_dense(mentions @ self._meanings.numpy()))


def _mentions(moments: Moments) -> csr_array:
    return moments.by_user + OWN_MENTIONS * moments.by_assistant


def _rarity(rows: csr_array, fewest: int) -> csr_array:
    """Inverse document frequencies, and 0 for what stands in too few rows."""
    counts = np.bincount(rows.indices, minlength=rows.shape[1])
    return diags_array((np.log((2 + rows.shape[0]) / (1 + counts)) * (counts >= fewest)).astype(np.float32)).tocsr()


def _unit(rows: csr_array) -> csr_array:
    return csr_array(diags_array(1 / np.sqrt(rows.power(2).sum(1)).clip(1e-9)) @ rows)


def _dense(rows: csr_array | np.ndarray | torch.Tensor) -> torch.Tensor:
    return torch.as_tensor(rows.toarray() if hasattr(rows, "toarray") else rows).float()


def _whitened(features: torch.Tensor) -> torch.Tensor:
    """Pooled outputs all point nearly the same way, until they are centred and their spread is evened out."""
    centred = features - features.mean(0)
    variances, axes = torch.linalg.eigh((centred.T @ centred).double() / len(centred))
    scales = variances.clamp(min=0).sqrt() / (variances + variances.mean() + 1e-9)
    return normalize(centred @ (axes * scales)[:, -DIRECTIONS:].float())
