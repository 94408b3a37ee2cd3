"""Short dialogues joined into longer talks, so that the model learns to follow a change of subject."""

import numpy as np

from ke_core.lm.encoding import Encoded

MAX_CHAIN_TOKENS = 384


def chain_dialogues(data: Encoded, self_contained: np.ndarray, share: float, context: int, seed: int) -> Encoded:
    """Shuffle the dialogues, and let a share of the self-contained ones go on from the one before."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(data.lengths))
    follows = self_contained[order] & (random.random(len(order)) < share)
    lengths: list[int] = []
    for place, length in enumerate(data.lengths[order].tolist()):
        follows[place] &= bool(lengths) and lengths[-1] + length <= min(context, MAX_CHAIN_TOKENS)
        if follows[place]:
            lengths[-1] += length - 1  # The end of the reply before stands in for its start token.
        else:
            lengths.append(length)
    starts, sizes = (np.cumsum(data.lengths) - data.lengths)[order] + follows, data.lengths[order] - follows
    places = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    return Encoded(data.ids[places], data.is_reply[places], np.array(lengths, np.int64))
