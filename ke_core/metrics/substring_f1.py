"""Entity F1 as the KE authors computed it for MultiWOZ, where a value counts wherever it is a substring."""

from collections.abc import Sequence

from ke_core.metrics.entity_f1 import f1_scores
from ke_core.metrics.score import Score

MATCH = "substring"


def substring_f1(
    predictions: list[list[str]], gold: list[list[list[str]]], domains: Sequence[str], entities: Sequence[str]
) -> list[Score]:
    """`entity_f1`, `entity_f1_micro`, then `entity_f1.<domain>`."""
    wordy = [entity for entity in entities if not any(map(str.isdigit, entity))]
    counts = [
        [_counts(reply, items, wordy) for reply, items in zip(replies, wanted, strict=True) if items]
        for replies, wanted in zip(predictions, gold, strict=True)
    ]
    scores = f1_scores(counts, MATCH)
    for domain in sorted(set(domains)):
        own = [dialogue for dialogue, about in zip(counts, domains, strict=True) if about == domain]
        scores += f1_scores(own, MATCH, f".{domain}")[:1]
    return scores


def _counts(reply: str, gold: list[str], entities: Sequence[str]) -> tuple[int, int]:
    found = sum(item in reply for item in gold)
    extra = [entity for entity in entities if entity in reply and not any(entity in item for item in gold)]
    wrong = sum(not any(entity in other for other in extra if other != entity) for entity in extra)
    return 2 * found, found + len(gold) + wrong
