"""Entity F1 as the KE authors computed it for MultiWOZ, where a value counts wherever it is a substring."""

from collections.abc import Sequence
from functools import partial

from ke_core.metrics.entity_f1 import Gold, f1_scores
from ke_core.metrics.score import Score


def substring_f1(
    predictions: list[list[str]], gold: Gold, domains: Sequence[str], entities: Sequence[str]
) -> list[Score]:
    wordy = [entity for entity in entities if not any(map(str.isdigit, entity))]
    return f1_scores(predictions, gold, domains, partial(_counts, entities=wordy), "substring")


def _counts(reply: str, gold: list[str], entities: Sequence[str]) -> tuple[int, int]:
    found = sum(item in reply for item in gold)
    extra = [entity for entity in entities if entity in reply and not any(entity in item for item in gold)]
    wrong = sum(not any(entity in other for other in extra if other != entity) for entity in extra)
    return 2 * found, found + len(gold) + wrong
