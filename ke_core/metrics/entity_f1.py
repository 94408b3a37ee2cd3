"""Entity F1 as the KE authors computed it, and its pooled variant."""

import re
from collections.abc import Callable, Sequence, Set
from functools import partial

import numpy as np

from ke_core.metrics.score import Score, bootstrap

SIGNATURE = "ke-paper|match:{}|skip:replies-without-gold|average:{}"

Gold = list[list[list[str]]]
"""By dialogue, each reply's entities. One that is listed twice counts twice."""


def respace(text: str) -> str:
    """The authors' tokeniser."""
    return re.sub(r"([.?,!'])", r" \1", text).replace("  ", " ")


def entity_f1(predictions: list[list[str]], gold: Gold, entities: Set[str], domains: Sequence[str] = ()) -> list[Score]:
    return f1_scores(predictions, gold, domains, partial(_counts, entities=entities), "whole-token")


def f1_scores(
    predictions: list[list[str]],
    gold: Gold,
    domains: Sequence[str],
    count: Callable[[str, list[str]], tuple[int, int]],
    match: str,
) -> list[Score]:
    """`entity_f1`, `entity_f1_micro`, then `entity_f1.<domain>`. `count` gives a reply's numerator and denominator."""
    counts = [
        [count(reply, items) for reply, items in zip(replies, wanted, strict=True) if items]
        for replies, wanted in zip(predictions, gold, strict=True)
    ]
    means = np.array([[sum(hits / size for hits, size in dialogue), len(dialogue)] for dialogue in counts])
    pooled = [np.reshape(dialogue, (-1, 2)).sum(0) for dialogue in counts]
    by_reply = SIGNATURE.format(match, "replies")
    return [
        bootstrap("entity_f1", list(means), by_reply),
        bootstrap("entity_f1_micro", pooled, SIGNATURE.format(match, "pooled")),
        *(
            bootstrap(f"entity_f1.{domain}", list(means[np.array(domains) == domain]), by_reply)
            for domain in sorted(set(domains))
        ),
    ]


def _counts(reply: str, gold: list[str], entities: Set[str]) -> tuple[int, int]:
    """The numerator and denominator of F1 = 2 TP / (2 TP + FP + FN)."""
    reply_words = set(reply.split())
    found = sum(item in reply_words for item in gold)
    wrong = sum(token in entities for token in reply_words - set(gold))
    return 2 * found, found + len(gold) + wrong
