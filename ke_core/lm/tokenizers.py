"""Tokenizers for models that start untrained, and one that spells codes out."""

from collections.abc import Iterable

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import GPT2Tokenizer, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from ke_core.base.errors import InputError
from ke_core.lm.encoding import REPLY_MARK

PIECES, MAX_WORDS = 2000, 50_000
END, UNKNOWN = "<|endoftext|>", "<|unknown|>"


def of_pieces(texts: Iterable[str]) -> PreTrainedTokenizerBase:
    return GPT2Tokenizer().train_new_from_iterator(texts, PIECES, show_progress=False)


def of_words(texts: Iterable[str]) -> PreTrainedTokenizerBase:
    backend = Tokenizer(models.WordLevel(unk_token=UNKNOWN))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Split(Regex(r" ?\S+|\s"), "isolated"), decoders.Fuse()
    trainer = trainers.WordLevelTrainer(vocab_size=MAX_WORDS, special_tokens=[END, UNKNOWN], show_progress=False)
    backend.train_from_iterator((text + REPLY_MARK for text in texts), trainer)
    return PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=END, unk_token=UNKNOWN)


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
