"""The loss on replies, for several dialogues in one forward pass."""

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from ke_core.lm.encoding import Encoded
from ke_core.lm.packing import packed_logits, padded_logits, to_device


class ReplyLoss:
    def __init__(self, head_tokens: np.ndarray | None, packed: bool) -> None:
        """`head_tokens` are the sorted tokens of a trimmed output layer."""
        self._head_tokens = head_tokens
        self._logits = packed_logits if packed else padded_logits

    def __call__(self, model: torch.nn.Module, batch: Encoded) -> torch.Tensor:
        """The cross-entropy of each reply token."""
        labelled = np.flatnonzero(batch.is_reply)
        targets = batch.ids[labelled]
        if self._head_tokens is not None:
            targets = np.searchsorted(self._head_tokens, targets).clip(max=len(self._head_tokens) - 1)
        logits = self._logits(model, batch.ids, batch.lengths, labelled - 1)
        return cross_entropy(logits.float(), to_device(targets, logits.device), reduction="none")
