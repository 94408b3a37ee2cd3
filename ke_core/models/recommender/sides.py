"""The two sides of a HopSkip reply: what each decoder reads of them, and which part of a real reply they learn."""

import re
from collections.abc import Sequence

from ke_core.models.recommender.history import ENT, MAX_SIDE, TextCodec, entity_id
from ke_core.models.recommender.tree import Tree

RIGHT, LEFT = 1, -1
SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+")
LIST_GAP = re.compile(r"(?i)[\s,]*(?:(?:and|or|&)\s+(?:maybe\s+|also\s+)?)?")
SPEAKS_OF_SEVERAL = re.compile(r"(?i)\b(?:are|were|both|either|they|them|those|these|two|some|few|ones|movies)\b")


class Side:
    """One decoder's branch. It reads both sides' tokens in the order in which they are written, each at its true
    distance from the entity. So nothing is read twice, and training sees just what decoding does."""

    def __init__(self, tree: Tree, history_end: int, entity: int, direction: int) -> None:
        self._tree, self._direction = tree, direction
        self._node = tree.grow(history_end, [entity_id(entity)])
        self._anchor = tree.positions[self._node] + 1 + MAX_SIDE

    def advance(self, side: Sequence[int], other: Sequence[int]) -> int:
        """The node that predicts the token after `own`. Both sides are counted outward, and the right goes first."""
        written = len(side)
        latest = written - (self._direction == RIGHT)
        heard = [(other[latest], -1 - latest)] if 0 <= latest < len(other) else []
        news = [*heard, (side[-1] if side else ENT, written)]
        self._node = self._tree.grow(self._node, [token for token, _ in news], [self._anchor + at for _, at in news])
        return self._node


def sides_of(pieces: Sequence[str], mention: int, wording: TextCodec) -> dict[int, list[int]] | None:
    """The sentences around a mention, as far as they name no other entity. "A or B" stands for either one alone."""
    before, after = mention, mention + 1
    while before > 0 and LIST_GAP.fullmatch(pieces[before]):
        before -= 1
    while after < len(pieces) - 1 and LIST_GAP.fullmatch(pieces[after]):
        after += 1
    left = SENTENCE_BREAK.split(pieces[before])[before > 0 :]
    right = SENTENCE_BREAK.split(pieces[after])[: None if after == len(pieces) - 1 else -1]
    while left and right:
        texts = " ".join(left), " ".join(right)
        if after - before > 1 and SPEAKS_OF_SEVERAL.search(" ".join(texts)):
            return None
        tokens = wording.tokens(texts)
        place = tokens.index(ENT)
        sides = {LEFT: [*tokens[:place][::-1], wording.end], RIGHT: [*tokens[place + 1 :], wording.end]}
        if max(map(len, sides.values())) <= MAX_SIDE:
            return sides
        left, right = (left[1:], right) if len(sides[LEFT]) > MAX_SIDE else (left, right[:-1])
    return None
