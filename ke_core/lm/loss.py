"""The loss on replies, for several dialogues in one forward pass."""

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from ke_core.lm.encoding import Encoded
from ke_core.lm.packing import packed_logits, padded_logits


class ReplyLoss:
    def __init__(self, data: Encoded, head_tokens: np.ndarray | None, packed: bool) -> None:
        """`head_tokens` are the sorted tokens of a trimmed output layer."""
        self._data, self._packed = data, packed
        self._starts = np.cumsum(data.lengths) - data.lengths
        self._head_tokens = head_tokens

    def reply_tokens(self, dialogues: np.ndarray) -> int:
        return int(self._data.is_reply[np.concatenate(self._places(dialogues))].sum())

    def __call__(self, model: torch.nn.Module, dialogues: np.ndarray) -> torch.Tensor:
        """Cross-entropy, summed over the dialogues' reply tokens."""
        places = self._places(dialogues)
        flat = np.concatenate(places)
        labelled = np.flatnonzero(self._data.is_reply[flat])
        targets = self._data.ids[flat[labelled]]
        if self._head_tokens is not None:
            targets = np.searchsorted(self._head_tokens, targets)
        sequences = [torch.from_numpy(self._data.ids[place]).long() for place in places]
        forward = packed_logits if self._packed else padded_logits
        logits = forward(model, sequences, torch.from_numpy(labelled - 1))
        return cross_entropy(logits.float(), torch.from_numpy(targets).long().to(logits.device), reduction="sum")

    def _places(self, dialogues: np.ndarray) -> list[np.ndarray]:
        return [self._starts[index] + np.arange(self._data.lengths[index]) for index in dialogues]
