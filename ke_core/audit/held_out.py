"""Held-out dialogues, scored in one way for any KB: by the KB values that the replies share with the references."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence

from ke_core.audit.recall import Reply
from ke_core.base.dialogue import Dialogue
from ke_core.base.mentions import normalise
from ke_core.kb.kb import KB
from ke_core.metrics.score import Score, bootstrap
from ke_core.templates.vocabulary import kb_finder

SIGNATURE = "ke-held-out|match:mentions|skip:replies-without-gold|average:replies"


def held_out_f1(dialogues: Sequence[Dialogue], kb: KB, reply: Reply, max_replies: int) -> list[Score]:
    """No score, if no reference gives a KB value. Dialogues are taken whole, so their turns share their history."""
    values_in = _value_reader(kb)
    asked = [
        (dialogue.id, history, gold)
        for dialogue in random.Random(0).sample(dialogues, len(dialogues))
        for history, reference in zip(dialogue.histories(), dialogue.replies(), strict=True)
        if history and (gold := values_in(reference))
    ][:max_replies]
    if not asked:
        return []
    by_dialogue = defaultdict(list)
    for (owner, _, gold), text in zip(
        asked, reply([question[1] for question in asked], "Answering held-out turns"), strict=True
    ):
        given = values_in(text)
        by_dialogue[owner].append(2 * len(given & gold) / (len(given) + len(gold)))
    return [bootstrap("held_out_f1", [(sum(marks), len(marks)) for marks in by_dialogue.values()], SIGNATURE)]


def _value_reader(kb: KB) -> Callable[[str], set[str]]:
    finders = [kb_finder(table) for table in kb]
    return lambda text: {normalise(mention.values[0].text) for finder in finders for mention in finder.find(text)}
