"""The loss on replies, for several dialogues in one forward pass."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from ke_core.lm.encoding import Encoded
from ke_core.lm.packing import packed_logits, padded_logits, to_device


class Emphasis(NamedTuple):
    """The choice among the KB's tokens counts fully, and the rest of the loss by `wording_weight`.

    Weighting those tokens' whole loss would also make them likelier than words, and the model would babble values.
    """

    value_tokens: np.ndarray
    wording_weight: float


class ReplyLoss:
    def __init__(self, head_tokens: np.ndarray | None, packed: bool) -> None:
        """`head_tokens` are the sorted tokens of a trimmed output layer."""
        self._head_tokens = head_tokens
        self._logits = packed_logits if packed else padded_logits

    def __call__(self, model: torch.nn.Module, batch: Encoded, emphasis: Emphasis | None = None) -> torch.Tensor:
        """The cross-entropy of each reply token."""
        labelled = np.flatnonzero(batch.is_reply)
        targets = batch.ids[labelled]
        if self._head_tokens is not None:
            targets = np.searchsorted(self._head_tokens, targets).clip(max=len(self._head_tokens) - 1)
        logits = self._logits(model, batch.ids, batch.lengths, labelled - 1).float()
        labels = to_device(targets, logits.device)
        losses = cross_entropy(logits, labels, reduction="none")
        if emphasis is None:
            return losses
        vocabulary = np.arange(logits.shape[1]) if self._head_tokens is None else self._head_tokens
        is_value = to_device(np.isin(vocabulary, emphasis.value_tokens), logits.device).bool()
        among_values = cross_entropy(logits.masked_fill(~is_value, -1e9), labels, reduction="none") * is_value[labels]
        return torch.lerp(among_values, losses, emphasis.wording_weight)
