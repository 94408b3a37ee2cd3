"""Exact replies, as bAbI is scored."""

from collections.abc import Sequence

from ke_core.metrics.score import Score, bootstrap

SIGNATURE = "ke-paper|match:exact|skip:api-calls-and-waiting"


def accuracies(replies: Sequence[Sequence[str]], references: Sequence[Sequence[str]], prefix: str = "") -> list[Score]:
    """The share of replies that are right, and of dialogues in which all are."""
    marks = [
        [reply.strip() == reference.strip() for reply, reference in zip(*pair, strict=True)]
        for pair in zip(replies, references, strict=True)
    ]
    return [
        bootstrap(f"{prefix}response_accuracy", [(sum(right), len(right)) for right in marks], SIGNATURE),
        bootstrap(f"{prefix}dialogue_accuracy", [(all(right), 1) for right in marks], SIGNATURE),
    ]
