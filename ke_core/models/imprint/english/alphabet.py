"""The tokenizer of an imprinted model. What it reads and what it writes are separate tokens.

It reads every name and value as one token, whatever its case or spacing. It writes them as the KB spells them, with
tokens that no text is ever split into.
"""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, normalizers, pre_tokenizers

from ke_core.base.english import FUNCTION_WORDS

SPECIAL = ["<|end|>", "<|start|>", "<|user|>", "<|reply|>", "<|last|>", "<|prompt|>"]
END, START, USER, REPLY, LAST, PROMPT = range(len(SPECIAL))
"""`USER` and `LAST` open the two readings of the request, and `REPLY` an earlier reply."""
MAX_CHARACTERS = 1000
KEPT_PIECES = 22_000
WORD_END = "\ue000"
"""Follows every word, as a space precedes it. So "Ferry" is never found inside "Ferryman"."""
TAG = "\ue001"
"""Encloses the number that keeps two tokens of the same text apart."""
POSSESSIVE = "`"
"""Stands for 's, which is no part of a name's letters."""
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_WORD_ENDS = (
    r"(?<=[\p{L}\p{M}])(?![\p{L}\p{M}])|(?<=\p{N})(?![.,:/]?\p{N})"
    rf"|(?<={_UNSPACED})|(?<=\p{{L}})(?={_UNSPACED})"
)
NORMALISER = normalizers.Sequence(
    [
        normalizers.NFKC(),
        normalizers.Lowercase(),
        normalizers.Replace("ς", "σ"),
        normalizers.Replace(Regex("[’‘`´]"), "'"),
        normalizers.Replace(Regex(r"(?<=\S)'s(?![\p{L}\p{N}])"), POSSESSIVE),
        normalizers.Replace(Regex(r"(?<=\p{L})'(?=\p{L})"), "’"),  # The t of "can't" is no word of its own.
        normalizers.Replace(Regex(r"(?<=\p{L})[-‐–_](?=\p{L})"), " "),  # A dash between spaces ends a name, and stays.
        normalizers.Replace(Regex("[‐–—]"), "-"),
        normalizers.Replace(Regex(_WORD_ENDS), WORD_END),
        normalizers.Replace(Regex(r" +(?![\p{L}\p{N}])"), ""),
        normalizers.Replace(Regex(r"(?<=[^\p{L}\p{M}\p{N} ’])(?<!\p{N}[.,:/])(?=[\p{L}\p{N}])"), " "),
    ]
)
AS_WRITTEN = decoders.Sequence([decoders.ByteLevel(), decoders.Replace(Regex(rf"{TAG}\d+{TAG}|{WORD_END}"), "")])
ONCE = decoders.Replace(Regex(r"(?<=\p{L}\.)\.(?= |$)|(?<='s)'s\b"), "")
"""A name may already end as its sentence goes on, as "Lenny's" and "Ash & Co." do."""


@lru_cache(maxsize=2**20)
def key_of(text: str) -> str:
    """Texts with one key are read as the same token."""
    return NORMALISER.normalize_str(f" {text}")


def can_mark_a_name(piece: str) -> bool:
    """Punctuation and the plainest words are in names too, but say nothing of where one stands."""
    return piece.removeprefix("Ġ").isalpha() and not (piece.startswith("Ġ") and piece[1:] in FUNCTION_WORDS)


def for_reading(base: Tokenizer, end_of_text: str) -> tuple[Tokenizer, list[int]]:
    """Return the base model's tokenizer with only its commonest lower-case pieces, and what each stands for in it."""
    stored = json.loads(base.to_str())
    vocabulary: dict[str, int] = stored["model"]["vocab"]
    special = {token["content"] for token in stored["added_tokens"]}
    pieces = [
        piece
        for piece in sorted(vocabulary, key=vocabulary.__getitem__)
        if piece not in special and (len(piece) == 1 or not any("A" <= letter <= "Z" for letter in piece))
    ][:KEPT_PIECES]
    numbers = {piece: number for number, piece in enumerate(SPECIAL + pieces)}
    merges = [pair for pair in stored["model"]["merges"] if {*pair, "".join(pair)} <= numbers.keys()]
    stored["model"] |= {"vocab": numbers, "merges": merges}
    tokenizer = Tokenizer.from_str(json.dumps(stored | {"added_tokens": [], "post_processor": None}))
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.normalizer = NORMALISER
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(WORD_END, "removed"), base.pre_tokenizer])
    tokenizer.decoder = AS_WRITTEN
    stand_ins = dict.fromkeys(SPECIAL, "Ċ") | {SPECIAL[START]: end_of_text, POSSESSIVE: "'s"}
    return tokenizer, [vocabulary.get(stand_ins.get(piece, piece), vocabulary.get(piece, 0)) for piece in numbers]


def with_tokens(
    stored: dict[str, Any], written: Sequence[str], read: Sequence[str], marks: Sequence[str]
) -> dict[str, Any]:
    """A stored tokenizer, with these tokens to write after its own, then these to read, then the chat template's."""
    vocabulary = stored["model"]["vocab"]
    tagged = {f"{text}{TAG}{number}{TAG}": number for number, text in enumerate(written, len(vocabulary))}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "special"], False) | {"normalized": True}
    added = [
        {"id": number, "content": f" {text}", **flags}
        for number, text in enumerate(read, len(vocabulary) + len(written))
    ]
    added += [
        {"id": number, "content": text, **flags, "normalized": False}
        for number, text in enumerate(marks, len(vocabulary) + len(written) + len(read))
    ]
    return stored | {
        "normalizer": json.loads(NORMALISER.__getstate__()),  # The keys were made with it, whenever the reader was.
        "model": stored["model"] | {"vocab": vocabulary | tagged},
        "decoder": stored["decoder"] | {"decoders": [*stored["decoder"]["decoders"], json.loads(ONCE.__getstate__())]},
        "added_tokens": stored["added_tokens"] + added,
    }
