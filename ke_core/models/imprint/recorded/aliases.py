"""Words that stand for a value in the training dialogues, such as "gas" for a gas station."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ke_core.base.english import FUNCTION_WORDS
from ke_core.models.imprint.recorded.explaining import Talk

MIN_SHARE, MIN_LIFT, DOUBT, STEM = 0.4, 3, 5, 4
"""A word must come with the value in this share of its dialogues, and so many times oftener than by chance. Every word
is taken to be in `DOUBT` more dialogues without it, unless it begins as a word of the value does."""


def learn_aliases(talks: Sequence[Talk]) -> dict[str, str]:
    """Return each word with the key of its value."""
    uses: Counter[str] = Counter()
    tables = Counter(talk.table for talk in talks)
    meant: Counter[tuple[str, str]] = Counter()
    together: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for talk in talks:
        words: set[str] = set()
        asked: set[object] = set()
        for utterance in talk.utterances:
            if utterance.role == "user":
                edges = [0, *(edge for mention in utterance.mentions for edge in mention[:2]), len(utterance.text)]
                rest = " ".join(utterance.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
                words |= set(re.findall(r"\b[a-z]{3,}\b(?!['’]t)", rest.lower())) - FUNCTION_WORDS
                asked |= {part for mention in utterance.mentions for part in (mention.sense, *mention.columns)}
            elif utterance.role == "assistant" and (rows := talk.rows_meant(utterance)):
                shared = set.intersection(*(set(row.items()) for row in rows))
                cells = sorted((column, key) for column, key in shared if isinstance(key, str))
                meant.update({(talk.table, key) for _, key in cells})
                for word in words:
                    together[word].update(
                        {(talk.table, key) for column, key in cells if asked.isdisjoint((column, key))}
                    )
                break
        uses.update(words)
    aliases = {}
    for word, counts in sorted(together.items()):
        shares = {
            value: count / (uses[word] + DOUBT * (f" {word[:STEM]}" not in value[1]))
            for value, count in sorted(counts.items())
        }
        likely = [
            value
            for value, share in shares.items()
            if share >= max(MIN_SHARE, MIN_LIFT * meant[value] / tables[value[0]])
        ]
        if likely:
            aliases[word] = max(likely, key=lambda value: (shares[value], meant[value]))[1]
    return aliases
