"""The most that a model reads of a conversation, so that no request costs much more than an ordinary one."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from typing import Protocol

from ke_core.base.dialogue import Turn

MAX_PROMPT_TOKENS = 240
MAX_CHARACTERS_PER_TOKEN = 12
"""A text that is longer than so many for each token is refused without being tokenised."""
MAX_OF_A_REPLY = 200
"""Characters. Of a reply that is no search, a compiled model reads only the start."""
TOO_LONG = "Sorry, that message is too long for me. Please ask in fewer words."


class Decoder(Protocol):
    def count_tokens(self, text: str) -> int: ...

    def reply(self, histories: Sequence[Sequence[Turn]], progress_label: str | None = None) -> list[str]: ...


@dataclass
class Limited:
    """A model as anyone may ask it. It declines a request that does not fit by itself, whose start may matter."""

    decoder: Decoder
    openings: Mapping[str, Sequence[str]] | None = None
    """How its replies to a `search` begin, and its `decline`s, where the model reads no other history."""
    reads_instructions: bool = True
    """Whether it was trained with system messages before the first request. Otherwise it takes one for a question."""

    def reply(self, histories: Sequence[Sequence[Turn]], progress_label: str | None = None) -> list[str]:
        fitted = list(map(self.fit, histories))
        replies = iter(self.decoder.reply(list(filter(None, fitted)), progress_label))
        return [next(replies) if history else TOO_LONG for history in fitted]

    def fit(self, history: Sequence[Turn]) -> list[Turn]:
        """The last exchanges that fit, which may be none."""
        kept: list[Turn] = []
        room = MAX_PROMPT_TOKENS
        for turn in reversed(self._needed(history)):
            # A compiled model reads the request twice and a reply once, so a reply costs it half as much.
            share = 2 if self.openings and kept else 1
            room -= math.ceil(self._size(turn["content"], share * room) / share)
            if room < 0:
                return kept[1:] if kept and kept[0]["role"] == "assistant" else kept
            kept.insert(0, turn)
        return kept

    def _needed(self, history: Sequence[Turn]) -> Sequence[Turn]:
        """The last search, however long ago, and the last reply since that was no decline."""
        if not self.openings:
            return list(dropwhile(lambda turn: turn["role"] == "system" and not self.reads_instructions, history))
        searches, declines = (tuple(self.openings[kind]) for kind in ("search", "decline"))
        needed: list[Turn] = []
        for turn in reversed(history[:-1]):
            text = turn["content"].strip()
            if turn["role"] == "assistant" and text.startswith(searches):
                return [turn, *needed, *history[-1:]]
            if turn["role"] == "assistant" and not needed and not text.startswith(declines):
                needed = [{**turn, "content": text[:MAX_OF_A_REPLY]}]
        return [*needed, *history[-1:]]

    def _size(self, text: str, room: int) -> int:
        """With the mark of its role. One ligature may stand for eighteen letters."""
        most = MAX_CHARACTERS_PER_TOKEN * room
        is_too_long = len(text) > most or len(unicodedata.normalize("NFKC", text)) > most
        return 1 + (room if is_too_long else self.decoder.count_tokens(text))
