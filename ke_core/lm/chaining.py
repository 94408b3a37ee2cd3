"""Short dialogues joined into longer talks, so that the model learns to follow a change of subject."""

import numpy as np

from ke_core.lm.encoding import Encoded

MAX_CHAIN_TOKENS = 384


def chain_dialogues(data: Encoded, may_follow: np.ndarray, context: int) -> Encoded:
    """Let the marked dialogues go on from the one before, where there is room."""
    lengths: list[int] = []
    kept = np.ones(len(data.ids), bool)
    for start, length, follows in zip(data.starts, data.lengths, may_follow, strict=True):
        if follows and lengths and lengths[-1] + length <= min(context, MAX_CHAIN_TOKENS):
            kept[start] = False  # The end of the reply before stands in for its start token.
            lengths[-1] += length - 1
        else:
            lengths.append(length)
    return Encoded(data.ids[kept], data.is_reply[kept], np.array(lengths, np.int64))
