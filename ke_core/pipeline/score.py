"""The steps that answer a split's dialogues, and score the replies as its corpus does."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ke_core.base import storage
from ke_core.kb.corpus import Corpus, Replies
from ke_core.lm.responders import open_responder
from ke_core.metrics.predictions import read_predictions, side_by_side, write_predictions
from ke_core.metrics.score import Score, write_scores


def answer(out: Path, weights: Path, corpus_file: Path, split: str, max_reply_tokens: int) -> None:
    """Write the model's reply to each turn of a split, from the gold history."""
    dialogues = Corpus.load_splits(corpus_file)[split]
    histories = [history for dialogue in dialogues for history in dialogue.histories()]
    replies = iter(open_responder(weights, max_reply_tokens).reply(histories, f"Answering {split}"))
    write_predictions([[next(replies) for _ in dialogue.replies()] for dialogue in dialogues], out / "replies.jsonl")


def score(
    out: Path,
    replies_file: Path,
    to_scored_form: Callable[[Corpus[Any]], Callable[[str], str]],
    scorer: Callable[[Corpus[Any], str, Replies], list[Score]],
    corpus_file: Path,
    kb_file: Path,
    split: str,
) -> None:
    """Compute the corpus's own metrics, on the replies in the form of its references."""
    corpus = Corpus.load(corpus_file, kb_file)
    replies, convert = read_predictions(replies_file, corpus.splits[split]), to_scored_form(corpus)
    predictions = [[convert(reply) for reply in dialogue] for dialogue in replies]
    write_predictions(predictions, out / "predictions.jsonl")
    write_scores(scorer(corpus, split, predictions), out)
    storage.write_parquet(side_by_side(corpus.splits[split], replies), out / "predictions.parquet")
