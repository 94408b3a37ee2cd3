"""Entity F1 as the KE authors computed it, and its pooled variant."""

import re
from collections.abc import Set

import numpy as np

from ke_core.metrics.score import Score, bootstrap

SIGNATURE = "ke-paper|match:whole-token|skip:replies-without-gold|average:{}"


def respace(text: str) -> str:
    """The authors' tokeniser."""
    return re.sub(r"([.?,!'])", r" \1", text).replace("  ", " ")


def entity_f1(predictions: list[list[str]], gold: list[list[list[str]]], entities: Set[str]) -> list[Score]:
    """`gold` lists each reply's entities; one that is listed twice counts twice."""
    means, pooled = [], []
    for replies, wanted in zip(predictions, gold, strict=True):
        counts = [_counts(reply, items, entities) for reply, items in zip(replies, wanted, strict=True) if items]
        means.append([sum(hits / size for hits, size in counts), len(counts)])
        pooled.append(np.reshape(counts, (-1, 2)).sum(0))
    return [
        bootstrap("entity_f1", means, SIGNATURE.format("replies")),
        bootstrap("entity_f1_micro", pooled, SIGNATURE.format("pooled")),
    ]


def _counts(reply: str, gold: list[str], entities: Set[str]) -> tuple[int, int]:
    """The numerator and denominator of F1 = 2 TP / (2 TP + FP + FN)."""
    said = set(reply.split())
    found = sum(item in said for item in gold)
    wrong = sum(token in entities for token in said - set(gold))
    return 2 * found, found + len(gold) + wrong
