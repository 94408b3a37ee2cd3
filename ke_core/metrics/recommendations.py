"""A recommender's replies, scored as text: their overlap with the real ones, their variety and their entities."""

from collections.abc import Sequence
from itertools import chain

from ke_core.dialogue import Dialogue
from ke_core.kb.mentions import words
from ke_core.metrics.bleu import bleu
from ke_core.metrics.score import Score, bootstrap
from ke_core.recommend.linking import Linker

DISTINCT_ORDERS = (1, 2, 3, 4)
F1_SIGNATURE = "match:whole-name|average:{}"


def reply_scores(replies: list[list[str]], dialogues: Sequence[Dialogue], names: Sequence[str]) -> list[Score]:
    said, wanted = (
        [[" ".join(words(text)) for text in one] for one in group]
        for group in (replies, map(Dialogue.replies, dialogues))
    )
    return [
        *_entity_f1(replies, dialogues, names),
        *(bleu(said, wanted, order).renamed(f"bleu_{order}") for order in (1, 2)),
        *(_distinct(list(chain.from_iterable(said)), order) for order in DISTINCT_ORDERS),
    ]


def _entity_f1(replies: list[list[str]], dialogues: Sequence[Dialogue], names: Sequence[str]) -> list[Score]:
    """The mean is over the replies whose reference has an entity. The pooled one also counts those said out of turn."""
    linker, means, pooled = Linker(names), [], []
    for said, dialogue in zip(replies, dialogues, strict=True):
        gold = [{names[row] for row in turn.entities} for turn in linker.link(dialogue) if turn.is_reply]
        pairs = list(zip(gold, map(set, map(linker.find_whole, said)), strict=True))
        marks = [2 * len(wanted & found) / (len(wanted) + len(found)) for wanted, found in pairs if wanted]
        means.append((sum(marks), len(marks)))
        pooled.append((sum(2 * len(one & other) for one, other in pairs), sum(map(len, chain.from_iterable(pairs)))))
    return [
        bootstrap("entity_f1", means, F1_SIGNATURE.format("replies-with-gold")),
        bootstrap("entity_f1_micro", pooled, F1_SIGNATURE.format("pooled-over-all-replies")),
    ]


def _distinct(texts: Sequence[str], order: int) -> Score:
    """It has no interval: a resample repeats dialogues, and so is always less varied."""
    grams = [gram for text in texts for gram in zip(*(text.split()[start:] for start in range(order)), strict=False)]
    value = round(100 * len(set(grams)) / max(1, len(grams)), 2)
    return Score(f"distinct_{order}", value, value, value, "distinct-over-all-n-grams|interval:none")
