"""One layout of a dialogue as tokens, for training, for decoding and for the saved chat template.

    <eos> what the user said\\n the reply<eos> what the user said next\\n the reply<eos>

It spends two tokens an exchange on structure, and a word is the same token at the start of a turn as inside one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from transformers import PreTrainedTokenizerBase

from ke_core.base.dialogue import Turn, assistant

REPLY_MARK = "\n"
LOWERS_REPLIES = " | lower + eos_token"
MAX_CHAIN_TOKENS = 384


def chat_template(lowercase: bool) -> str:
    return (
        "{{ eos_token }}{% for message in messages %}"
        "{% set text = (message.content if message.role == 'assistant' else message.content | lower).split() "
        "| join(' ') | replace('<|', '< |') "
        "| replace(eos_token, eos_token[0] + ' ' + eos_token[1:]) %}"
        "{% if message.role == 'assistant' %}"
        "{{ '\\n ' + text" + (LOWERS_REPLIES if lowercase else " + eos_token") + " }}"
        "{% else %}{{ ' ' + text }}{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}{{ '\\n' }}{% endif %}"
    )


@dataclass(frozen=True)
class Encoded:
    """Dialogues laid end to end."""

    ids: np.ndarray
    is_reply: np.ndarray
    lengths: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def take(self, dialogues: np.ndarray) -> "Encoded":
        lengths = self.lengths[dialogues]
        places = np.repeat(self.starts[dialogues] - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        return Encoded(self.ids[places], self.is_reply[places], lengths)


class Encoder:
    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self._tokenizer = tokenizer
        self._lowercase = LOWERS_REPLIES in (tokenizer.chat_template or "")

    def encode(self, dialogues: Sequence[Sequence[Turn]], max_tokens: int) -> Encoded:
        """A whole dialogue to a sequence, cut off at the model's context."""
        split = [self._exchanges(messages) for messages in dialogues]
        tokenized = iter(self._tokenize([request + reply for request, reply in chain.from_iterable(split)]))
        eos = self._tokenizer.eos_token_id
        all_ids, all_marks, lengths = [], [], []
        for exchanges in split:
            ids, marks = [eos], [False]
            for (request, _), (tokens, offsets) in zip(exchanges, tokenized, strict=False):
                ids += [*tokens, eos]
                marks += [*(end > len(request) for _, end in offsets), True]
            all_ids += ids[:max_tokens]
            all_marks += marks[:max_tokens]
            lengths.append(min(len(ids), max_tokens))
        return Encoded(np.array(all_ids, np.int32), np.array(all_marks, bool), np.array(lengths, np.int64))

    def prompt(self, history: Sequence[Turn], max_tokens: int) -> list[int]:
        """The tokens before the next reply. An overlong history loses its oldest exchanges."""
        *past, (request, _) = self._exchanges([*history, assistant("")])
        texts = [*(earlier_request + reply for earlier_request, reply in past), request]
        *earlier, last = ([self._tokenizer.eos_token_id, *tokens] for tokens, _ in self._tokenize(texts))
        while earlier and len(earlier[-1]) + len(last) <= max_tokens:
            last = earlier.pop() + last
        return last[-max_tokens:]

    def _exchanges(self, messages: Sequence[Turn]) -> list[tuple[str, str]]:
        exchanges, request = [], ""
        for turn in messages:
            text = " " + self._as_text(turn["content"] if turn["role"] == "assistant" else turn["content"].lower())
            if turn["role"] == "assistant":
                exchanges.append((request + REPLY_MARK, text.lower() if self._lowercase else text))
                request = ""
            else:
                request += text
        return exchanges

    def _as_text(self, content: str) -> str:
        """With single spaces, and with a gap in whatever a plain tokenizer would read as a special token."""
        end = self._tokenizer.eos_token
        return " ".join(content.split()).replace("<|", "< |").replace(end, f"{end[0]} {end[1:]}")

    def _tokenize(self, texts: list[str]) -> Iterable[tuple[list[int], list[tuple[int, int]]]]:
        if not texts:
            return []
        # Splitting special tokens keeps an "<|endoftext|>" in a KB or a question as text.
        batch = self._tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True, verbose=False
        )
        return zip(batch["input_ids"], batch["offset_mapping"], strict=True)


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
