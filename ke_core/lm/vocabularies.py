"""The tokenizers of models that start untrained."""

from collections.abc import Iterable

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import GPT2Tokenizer, PreTrainedTokenizerBase, PreTrainedTokenizerFast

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
