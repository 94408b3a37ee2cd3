"""What the sources of a recommender have in common."""

from collections.abc import Iterable
from typing import Any

from ke_core.corpora.corpus import Corpus, Replies
from ke_core.errors import InputError
from ke_core.metrics.recommendations import reply_scores
from ke_core.metrics.score import Score
from ke_core.recommend.catalogue import entities_of
from ke_core.recommend.linking import Linked

HEADLINE = ["new_recall_at_1", "new_recall_at_10", "new_recall_at_50", "trigger_f1", "entity_f1", "bleu_2"]


def score_replies(corpus: Corpus[Any], split: str, replies: Replies) -> list[Score]:
    return reply_scores(replies, corpus.splits[split], entities_of(corpus.kb, None)["name"].to_list())


def check_recommends(dialogues: Iterable[Linked]) -> None:
    if not any(turn.is_reply and turn.entities for dialogue in dialogues for turn in dialogue):
        raise InputError("A recommender learns from --dialogues whose replies name the KB's rows, and there is none.")
