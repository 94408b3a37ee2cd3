"""Entity F1 as the KE authors computed it, and its pooled variant."""

import re
from collections.abc import Set

import numpy as np

from ke_core.metrics.score import Score, bootstrap

SIGNATURE = "ke-paper|match:{}|skip:replies-without-gold|average:{}"


def respace(text: str) -> str:
    """The authors' tokeniser."""
    return re.sub(r"([.?,!'])", r" \1", text).replace("  ", " ")


def entity_f1(predictions: list[list[str]], gold: list[list[list[str]]], entities: Set[str]) -> list[Score]:
    """`gold` lists each reply's entities; one that is listed twice counts twice."""
    counts = [
        [_counts(reply, items, entities) for reply, items in zip(replies, wanted, strict=True) if items]
        for replies, wanted in zip(predictions, gold, strict=True)
    ]
    return f1_scores(counts, "whole-token")


def f1_scores(counts: list[list[tuple[int, int]]], match: str, part: str = "") -> list[Score]:
    """From the numerator and denominator of each reply's F1, by dialogue."""
    means = [[sum(hits / size for hits, size in dialogue), len(dialogue)] for dialogue in counts]
    pooled = [np.reshape(dialogue, (-1, 2)).sum(0) for dialogue in counts]
    return [
        bootstrap(f"entity_f1{part}", means, SIGNATURE.format(match, "replies")),
        bootstrap(f"entity_f1_micro{part}", pooled, SIGNATURE.format(match, "pooled")),
    ]


def _counts(reply: str, gold: list[str], entities: Set[str]) -> tuple[int, int]:
    """The numerator and denominator of F1 = 2 TP / (2 TP + FP + FN)."""
    said = set(reply.split())
    found = sum(item in said for item in gold)
    wrong = sum(token in entities for token in said - set(gold))
    return 2 * found, found + len(gold) + wrong
