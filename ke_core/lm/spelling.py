"""Codes as a token for each character, so that a model can copy any code, whatever pieces it has learnt to write."""

from tokenizers import Regex, pre_tokenizers
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast

from ke_core.errors import InputError


def spelling_out(tokenizer: PreTrainedTokenizerBase, pattern: str) -> PreTrainedTokenizerBase:
    """A model's own tokenizer class would drop the rule when loaded, so this returns the generic one."""
    try:
        # A word's first character, and then each that follows the match before it.
        characters = Regex(rf"(?i) (?=(?:{pattern})\b)\w|\G(?<=\w)\w")
    except Exception as error:  # tokenizers raises nothing narrower.
        raise InputError(f"model.spell_out={pattern!r} is not a regular expression: {error}") from error
    backend = tokenizer.backend_tokenizer
    steps = [pre_tokenizers.Split(characters, "isolated"), backend.pre_tokenizer]
    backend.pre_tokenizer = pre_tokenizers.Sequence(list(filter(None, steps)))
    return PreTrainedTokenizerFast(tokenizer_object=backend, **tokenizer.special_tokens_map)
