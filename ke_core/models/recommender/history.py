"""A dialogue as tokens: its history, the branches that share it, and the two sides of a reply around an entity."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, groupby

import numpy as np
from transformers import PreTrainedTokenizerBase

from ke_core.base.english import SENTENCE_GAP
from ke_core.lm.encoding import REPLY_MARK
from ke_core.models.recommender.linking import Linked, Utterance

ROOT = -1
ENT, SUM, FIRST_ENTITY = -1, -2, -3
"""Ids below the tokenizer's, so no text can spell them. The catalogue's rows count down from the last."""
MAX_SIDE = 40
"""Tokens on either side of the entity in a HopSkip reply, its end included."""
RESERVE = 2 * MAX_SIDE + 3
"""The positions that a reply needs after its history."""
FADING = 0.75
"""What is left of a word's or a mention's weight after each further utterance."""
MIN_WEIGHT = 0.05
RIGHT, LEFT = 1, -1
LIST_GAP = re.compile(r"(?i)[\s,]*(?:(?:and|or|&)\s+(?:maybe\s+|also\s+)?)?")
SPEAKS_OF_SEVERAL = re.compile(r"(?i)\b(?:are|were|both|either|they|them|those|these|two|some|few|ones|movies)\b")


class Tree:
    def __init__(self) -> None:
        self.ids: list[int] = []
        self.positions: list[int] = []
        self._seen: list[int] = []
        """For each node, a bit for every node that it attends to."""

    def __len__(self) -> int:
        return len(self.ids)

    def grow(self, parent: int, ids: Sequence[int], positions: Sequence[int] | None = None) -> int:
        """Add a chain, and return its last node. By default its positions count on from the parent's."""
        start, seen = (0, 0) if parent == ROOT else (self.positions[parent] + 1, self._seen[parent])
        self.positions += range(start, start + len(ids)) if positions is None else positions
        for token in ids:
            seen |= 1 << len(self.ids)
            self._seen.append(seen)
            self.ids.append(token)
        return len(self.ids) - 1 if ids else parent

    def cut(self, size: int) -> None:
        del self.ids[size:], self.positions[size:], self._seen[size:]

    def visibility(self, start: int = 0) -> np.ndarray:
        """A row for each node from `start` on, and a column for every node."""
        width = len(self) // 8 + 1
        packed = np.frombuffer(b"".join(seen.to_bytes(width, "little") for seen in self._seen[start:]), np.uint8)
        return np.unpackbits(packed.reshape(-1, width), axis=1, count=len(self), bitorder="little").astype(bool)


def entity_id(row: int) -> int:
    return FIRST_ENTITY - row


@dataclass(frozen=True)
class Cue:
    """What a reply follows, in the form that the entity head reads it."""

    words: dict[int, float]
    by_user: dict[int, float]
    by_assistant: dict[int, float]

    @property
    def mentioned(self) -> set[int]:
        return self.by_user.keys() | self.by_assistant.keys()


class TextCodec:
    """Between text and tokens. A token carries the space before it, and so does [ENT]."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self._tokenizer, self.end = tokenizer, tokenizer.eos_token_id
        self.reply_mark = self._encode([REPLY_MARK])[0]

    def tokens(self, pieces: Sequence[str], lower: bool = False) -> list[int]:
        texts = [(piece.lower() if lower else piece).rstrip() for piece in [" " + pieces[0].lstrip(), *pieces[1:]]]
        return [*chain.from_iterable([*tokens, ENT] for tokens in self._encode(texts))][:-1]

    def text(self, tokens: Sequence[int], names: Sequence[str] = ()) -> str:
        """Each [ENT] takes the next of the names."""
        pieces_so_far, waiting = "", iter(names)
        for is_entity, run in groupby(tokens, ENT.__eq__):
            if not is_entity:
                pieces_so_far += self._tokenizer.decode(list(run), clean_up_tokenization_spaces=False)
                continue
            for _ in run:
                is_opened = pieces_so_far.endswith(("(", "“")) or (
                    pieces_so_far.endswith('"') and pieces_so_far.count('"') % 2
                )
                pieces_so_far += ("" if is_opened else " ") + next(waiting, "")
        return " ".join(pieces_so_far.split())

    def _encode(self, texts: list[str]) -> list[list[int]]:
        return self._tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]


class History:
    def __init__(self, dialogue: Linked, wording: TextCodec, context: int) -> None:
        self.dialogue, self._wording, self._context = dialogue, wording, context
        self.texts = [wording.tokens(utterance.pieces, lower=not utterance.is_reply) for utterance in dialogue]
        self.replies = [turn for turn, utterance in enumerate(dialogue) if utterance.is_reply]
        forward, backward = (
            [self._framed(utterance, text[::step]) for utterance, text in zip(dialogue, self.texts, strict=True)]
            for step in (1, -1)
        )
        self._starts = [0, *accumulate(map(len, forward))]
        self._forward, self._backward = [*chain.from_iterable(forward)], [*chain.from_iterable(backward)]

    def plant(self, tree: Tree, turns: Sequence[int], whole: bool) -> dict[int, int]:
        """For each of these replies, the node that ends its history. Those that lose the same turns share a trunk.

        With `whole`, each reply's own tokens follow that node, as far as the context goes.
        """
        ends: dict[int, int] = {}
        for first, sharing in groupby(turns, self._first_kept):
            group, root = list(sharing), len(tree)
            trunk = [self._wording.end, *self._forward[first : self._starts[group[-1] + whole]]]
            tree.grow(ROOT, trunk[: self._context])
            ends |= {turn: root + self._starts[turn] - first for turn in group}
        return ends

    def trunks(self) -> Iterator[tuple[list[int], int]]:
        """The replies that share each one, and its length."""
        for first, sharing in groupby(self.replies, self._first_kept):
            turns = list(sharing)
            yield turns, self._starts[turns[-1]] - first

    def plant_reversed(self, tree: Tree, turn: int, max_tokens: int) -> int:
        """The end of the history with each utterance reversed, and the utterances in their order."""
        first = self._first(turn, min(max_tokens, self._context - RESERVE))
        return tree.grow(ROOT, [self._wording.end, *self._backward[first : self._starts[turn]]])

    def cue(self, turn: int) -> Cue:
        words: dict[int, float] = defaultdict(float)
        cue = Cue(words, {}, {})
        for earlier, utterance in enumerate(self.dialogue[:turn]):
            weight = FADING ** (turn - 1 - earlier)
            for token in self.texts[earlier] if weight >= MIN_WEIGHT else []:
                words[token] += weight
            mentions = cue.by_assistant if utterance.is_reply else cue.by_user
            mentions |= dict.fromkeys(utterance.entities, max(weight, MIN_WEIGHT))
        words.pop(ENT, None)
        return cue

    def named_later(self, turn: int) -> list[int]:
        """The entities that either speaker first names after this turn."""
        so_far, later = self.dialogue[: turn + 1], self.dialogue[turn + 1 :]
        return sorted(
            {row for utterance in later for row in utterance.entities}
            - {row for utterance in so_far for row in utterance.entities}
        )

    def _first_kept(self, turn: int) -> int:
        return self._first(turn, self._context - RESERVE)

    def _first(self, turn: int, room: int) -> int:
        """The oldest turns go first. Only one that is too long by itself is cut."""
        end = self._starts[turn]
        whole = self._starts[bisect_left(self._starts, end - room)]
        return whole if whole < end else max(0, end - room)

    def _framed(self, utterance: Utterance, text: list[int]) -> list[int]:
        framed = [*self._wording.reply_mark, *text, self._wording.end] if utterance.is_reply else text
        return [*framed, *map(entity_id, dict.fromkeys(utterance.entities))]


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
    left = SENTENCE_GAP.split(pieces[before])[before > 0 :]
    right = SENTENCE_GAP.split(pieces[after])[: None if after == len(pieces) - 1 else -1]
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
