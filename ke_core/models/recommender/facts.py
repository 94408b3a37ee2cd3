"""What a recommendation says about its entity, held to the catalogue. This is not in the paper."""

import re
from collections import Counter
from collections.abc import Sequence

from ke_core.base.english import COMMON_WORDS, is_plural, listed, plural
from ke_core.base.mentions import MentionFinder, Value, normalise, short_name

SEPARATOR = " | "
"""Between an entity's name and each `label: value` of its text."""
MAX_VALUE_CHARACTERS, MIN_CLAIM_CHARACTERS, MAX_SAID = 40, 4, 3
SENTENCE_GAP = re.compile(r"(?<=[.!?]) ")
NOT_ATTRIBUTES = ("type", "kind", "category")


class Facts:
    def __init__(self, names: Sequence[str], texts: Sequence[str]) -> None:
        pairs = [
            [part.partition(": ")[::2] for part in text.removeprefix(name).split(SEPARATOR)[1:]]
            for name, text in zip(names, texts, strict=True)
        ]
        uses = Counter(label for attributes in pairs for label, value in attributes if value)
        self._names = names
        self._cells = [
            # A label that stands alone may be the rest of a value that holds the separator.
            {label: value.split(", ") for label, value in attributes if uses[label] > 1 and _is_short(value)}
            for attributes in pairs
        ]
        self._texts = list(map(normalise, texts))
        self._finder = MentionFinder(
            Value(label, value)
            for cells in self._cells
            for label, values in cells.items()
            for value in values
            if label not in NOT_ATTRIBUTES and len(value) >= MIN_CLAIM_CHARACTERS and value.lower() not in COMMON_WORDS
        )
        self._types = [{kind for label in NOT_ATTRIBUTES for kind in cells.get(label, [])} for cells in self._cells]
        self._type_finder = MentionFinder(Value("", kind) for kinds in self._types for kind in sorted(kinds))

    def claims(self, text: str, entity: int) -> list[bool]:
        """For each of the catalogue's values in the text, whether the entity has it. A film is no song, either."""
        for name in (self._names[entity], short_name(self._names[entity])):
            text = text.replace(name, "·")
        values = [normalise(mention.values[0].text) in self._texts[entity] for mention in self._finder.find(text)]
        types = {mention.values[0].text for mention in self._type_finder.find(text)}
        return values + [False] * bool(types and types.isdisjoint(self._types[entity]))

    def grounded(self, reply: str, entity: int, conversation: str) -> str:
        """The reply without its sentences that give another entity's values, and with a fact if it then has none."""
        name = self._names[entity]
        sentences = [text.replace("\0", name) for text in SENTENCE_GAP.split(reply.replace(name, "\0"))]
        kept = " ".join(sentence for sentence in sentences if all(self.claims(sentence, entity)))
        kept = kept if name in kept else f"How about {name}?"
        fact = "" if self.claims(kept, entity) else self._fact(entity, conversation)
        return f"{kept}{'.' * (kept[-1] not in '.!?')} {fact}" if fact else kept

    def _fact(self, entity: int, conversation: str) -> str:
        """One that the conversation has touched on, or else the first."""
        spoken = {mention.values[0].text for mention in self._finder.find(conversation)}
        cells = {label: values for label, values in self._cells[entity].items() if label not in NOT_ATTRIBUTES}
        if not cells:
            return ""
        label = min(cells, key=lambda label: spoken.isdisjoint(cells[label]))
        values = sorted(cells[label], key=lambda value: value not in spoken)
        if label.endswith(" of"):  # A graph's edge, from its other end.
            return f"It is the {label} {listed(values[:MAX_SAID])}."
        verb = "include" if values[MAX_SAID:] else "are" if values[1:] or is_plural(label) else "is"
        return f"Its {plural(label) if values[1:] else label} {verb} {listed(values[:MAX_SAID])}."


def _is_short(value: str) -> bool:
    return all(0 < len(part) <= MAX_VALUE_CHARACTERS and part[-1] not in ".!?" for part in value.split(", "))
