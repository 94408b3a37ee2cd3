"""A model's tokens and chat template, as llama.cpp takes them."""

import json
import re
import string
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gguf import TokenType

from ke_core.base.errors import InputError
from ke_core.models.export import ollama
from ke_core.models.imprint.english.alphabet import MAX_CHARACTERS, SPECIAL, TAG, WORD_END, key_of
from ke_core.models.imprint.english.chat_template import MAX_OF_A_SEARCH
from ke_core.models.imprint.english.letters import BYTE_OF_SIGN

SIGN_OF_BYTE = {byte: sign for sign, byte in BYTE_OF_SIGN.items()}
SPLITTINGS = {("ByteLevel",): "gpt-2", ("Digits", "ByteLevel"): "smollm"}
UPPER_CASE = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
END_LETTER = "z"
SELECTORS = [chr(point) for point in range(0xE0100, 0xE01F0)]
"""Unicode's variation selectors, which show nothing."""


class Token(NamedTuple):
    text: str
    kind: TokenType
    row: int
    """Of the model's embeddings."""
    is_only_read: bool = False


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[Token]
    merges: list[str]
    splitting: str
    chat_template: str
    ollama_template: str


def of_finetuned(model: Path, config: dict[str, Any]) -> Vocabulary:
    stored = json.loads((model / "tokenizer.json").read_bytes())
    steps = stored["pre_tokenizer"].get("pretokenizers", [stored["pre_tokenizer"]])
    if not (splitting := SPLITTINGS.get(tuple(step["type"] for step in steps))):
        raise InputError("llama.cpp cannot split text as this model does, as with model.spell_out. Use --format hf.")
    tokens = [Token(f"<|unused-{row}|>", TokenType.UNUSED, row) for row in range(config["vocab_size"])]
    for text, row in stored["model"]["vocab"].items():
        tokens[row] = Token(text, TokenType.NORMAL, row)
    for added in stored["added_tokens"]:
        kind = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
        tokens[added["id"]] = Token(added["content"], kind, added["id"])
    merges = [" ".join(pair) for pair in stored["model"]["merges"]]
    template = (model / "chat_template.jinja").read_text(encoding="utf-8")
    for_ollama = ollama.finetuned_template(tokens[config["eos_token_id"]].text, "| lower + eos_token" in template)
    return Vocabulary(tokens, merges, splitting, template, for_ollama)


def of_imprinted(model: Path, config: dict[str, Any]) -> Vocabulary:
    """llama.cpp has no normaliser, so the chat template spells the text as the tokens are spelt.

    What is read is in capitals, with a small letter for the end of each word.
    """
    stored, template = json.loads((model / "tokenizer.json").read_bytes()), (model / "chat_template.jinja").read_text()
    # A compiled model writes its pieces too, where a reply repeats the request's words.
    is_compiled = "reply_openings" in config
    first_written = config["written_tokens"][is_compiled]
    texts = sorted(stored["model"]["vocab"], key=stored["model"]["vocab"].get)
    tokens = [Token(text, TokenType.CONTROL, row or config["eos_token_id"]) for row, text in enumerate(SPECIAL)]
    merges = [" ".join(pair).translate(UPPER_CASE) for pair in stored["model"]["merges"]]
    for row, text in enumerate(texts[len(SPECIAL) : first_written], len(SPECIAL)):
        if text not in string.ascii_uppercase:
            piece = text.translate(UPPER_CASE)
            tokens += [Token(piece, TokenType.NORMAL, row), Token(piece + END_LETTER, TokenType.NORMAL, row)]
            merges.append(f"{piece} {END_LETTER}")
    digits = {digit + END_LETTER for digit in string.digits}  # It splits a letter from a digit before it merges.
    tokens = [token._replace(kind=TokenType.USER_DEFINED) if token.text in digits else token for token in tokens]
    tokens.append(Token(END_LETTER, TokenType.NORMAL, texts.index("Ġ")))
    for added in (added for added in stored["added_tokens"] if added["content"] not in SPECIAL):
        text = added["content"]
        spelt = key_of(text[1:]).translate(UPPER_CASE).replace(WORD_END, END_LETTER) if added["normalized"] else text
        tokens.append(Token(spelt, TokenType.USER_DEFINED, added["id"]))
    tokens = list({token.text: token for token in tokens}.values())
    tokens = [token._replace(is_only_read=is_compiled and token.kind != TokenType.CONTROL) for token in tokens]
    spelt = [text.partition(TAG)[0] for text in texts]
    spelt[first_written:] = map(_as_bytes, spelt[first_written:])
    written = _written(spelt, config["written_tokens"][0], {token.text for token in tokens})
    respellings = _respellings(stored["added_tokens"])
    macro = Path(__file__).with_name("spelling.jinja").read_text(encoding="utf-8")
    longer = {small: sign for sign, small in ollama.LONGER_SIGNS.items()}
    for name, value in {"RESPELLINGS": [*respellings.items()], "SELECTORS": SELECTORS, "LONGER": longer}.items():
        macro = macro.replace(name, json.dumps(value, ensure_ascii=False))
    template = re.sub(r" {{ ([\w.]+(?:\[-\d+:])?)\.split\(\).*?}}", r"{{ spelt(\1) }}", template)
    respellings |= dict.fromkeys(SELECTORS, "")
    if is_compiled:
        for_ollama = ollama.compiled_template(
            respellings, config["reply_openings"], MAX_OF_A_SEARCH, config["earlier_turns"]
        )
    else:
        for_ollama = ollama.imprinted_template(
            respellings, int(re.findall(r"turns\[-(\d+):", template)[0]), MAX_CHARACTERS
        )
    return Vocabulary(tokens + written, merges, "gpt-2", macro + template, for_ollama)


def _respellings(added: list[dict[str, Any]]) -> dict[str, str]:
    """Signs that the normaliser changes, and the names' letters beyond ASCII, of whose case llama.cpp knows nothing."""
    pairs = dict.fromkeys("’‘`´", "'") | dict.fromkeys("‐–", "-") | {"—": " - ", "…": "..."}
    signs = {sign for token in added if token["normalized"] for sign in token["content"]}
    for letter in sorted({form for sign in signs for form in (sign, sign.upper(), sign.lower())}):
        if letter.isalpha() and not letter.isascii():
            spelt = key_of(letter).strip(f" {WORD_END}").translate(UPPER_CASE)
            is_a_word = key_of(letter * 2).count(WORD_END) > 1
            pairs[letter] = f" {spelt} " if is_a_word else spelt
    return {sign: spelt for sign, spelt in pairs.items() if sign != spelt}


def _written(texts: list[str], first: int, taken: set[str]) -> list[Token]:
    """No two tokens may have the same text, so all but the first end in selectors. Steps come last, as they repeat."""
    tokens, uses = [], Counter(taken)
    for row in reversed(range(first, len(texts))):
        if not (text := texts[row]):
            tokens.append(Token(f"<|silent-{row}|>", TokenType.UNUSED, row))  # Ollama would show a control token.
            continue
        number, suffix = uses[text], ""
        uses[text] += 1
        while number:
            number, place = divmod(number - 1, len(SELECTORS))
            suffix += SELECTORS[place]
        tokens.append(Token(text + _as_bytes(suffix), TokenType.NORMAL, row))
    return tokens[::-1]


def _as_bytes(text: str) -> str:
    return text.encode().decode("latin-1").translate(SIGN_OF_BYTE)
