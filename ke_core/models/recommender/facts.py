"""The catalogue's cells, as what a text claims of an entity and as sentences about it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile

from ke_core.base.english import COMMON_WORDS, is_plural, listed, plural, singular, with_article
from ke_core.base.mentions import MentionFinder, Value, normalise, short_name, words
from ke_core.base.predicates import predicate_of

SEPARATOR = " | "
"""Between an entity's name and each `label: value` of its text."""
MAX_VALUE_CHARACTERS, MIN_CLAIM_CHARACTERS, MAX_SAID = 60, 4, 3
MAX_QUOTED_CHARACTERS, MAX_REASON_CHARACTERS, SHORT_SHARE = 300, 120, 0.8
TYPE_HEADERS = ("type", "kind", "category")
ENDS_A_SENTENCE = re.compile(r"(?:[!?]|\b[a-z]+\.)$")
ASKS_FOR_PROSE = re.compile(
    r"(?i)\bwhat.*\b(?:it|that|this|one) about\b|\bwhat.*\babout\W*$|\b(?:more|describe|plot|story)\b"
)


class Facts:
    def __init__(self, names: Sequence[str], texts: Sequence[str]) -> None:
        pairs = [
            [part.partition(": ")[::2] for part in text.removeprefix(name).split(SEPARATOR)[1:]]
            for name, text in zip(names, texts, strict=True)
        ]
        shortness = defaultdict(list)
        for label, value in (pair for attributes in pairs for pair in attributes if pair[1]):
            shortness[label].append(_is_short(value))
        # A label that stands alone may be the rest of a value that holds the separator.
        is_short = {label: sum(own) >= SHORT_SHARE * len(own) for label, own in shortness.items() if own[1:]}
        self.names, self.labels = names, list(is_short)
        self.cells = [
            {label: _parts(value) for label, value in own if is_short.get(label) and _is_short(value)} for own in pairs
        ]
        """Each entity's short values, by their labels."""
        self._prose = [
            {label: value for label, value in own if label in is_short and value and label not in cells}
            for own, cells in zip(pairs, self.cells, strict=True)
        ]
        self._texts = list(map(normalise, texts))
        self._uses = Counter(Value(label, value) for own in self.cells for label in own for value in own[label])
        self._finder = MentionFinder(
            value
            for value in self._uses
            if value.column not in TYPE_HEADERS
            and len(value.text) >= MIN_CLAIM_CHARACTERS
            and value.text.lower() not in COMMON_WORDS
        )
        self._types = [{kind for label in TYPE_HEADERS for kind in cells.get(label, [])} for cells in self.cells]
        self._type_finder = MentionFinder(Value("", kind) for kinds in self._types for kind in sorted(kinds))

    def claims(self, text: str, entity: int) -> list[bool]:
        """For each of the catalogue's values in the text, whether the entity has it. A film is no song, either."""
        for name in (self.names[entity], short_name(self.names[entity]), *self._prose[entity].values()):
            text = text.replace(name, "·")
        mentions = self._finder.find(text)
        values = [normalise(mention.values[0].text) in self._texts[entity] for mention in mentions]
        for mention in reversed(mentions):  # "Hot Dishes" and "Hunan Restaurant" give no type.
            text = f"{text[: mention.start]}·{text[mention.end :]}"
        types = {mention.values[0].text for mention in self._type_finder.find(text)}
        return values + [False] * bool(types and types.isdisjoint(self._types[entity]))

    def reason(self, entity: int, conversation: str) -> str:
        """The cell that the conversation has touched on, or else the one whose values are commonest."""
        spoken = {mention.values[0].text for mention in self._finder.find(conversation)}
        if not (cells := self._attributes(entity)):
            types = sorted(self._types[entity])
            kinds = [f"It is {with_article(singular(kind))}." for kind in types]
            return next((text for text in [*self._quotes(entity), *kinds] if len(text) <= MAX_REASON_CHARACTERS), "")

        def interest(label: str) -> tuple[bool, int]:
            uses = [self._uses[Value(label, value)] for value in cells[label] if value in spoken]
            return (True, -min(uses)) if uses else (False, self._uses[Value(label, cells[label][0])])

        label = max(cells, key=interest)
        return _sentence(label, sorted(cells[label], key=lambda value: value not in spoken))

    def answer(self, entity: int, question: str) -> str:
        """The cells that the question names. Else it says that these few are all that is known."""
        asked, quotes = set(map(singular, words(question))), self._quotes(entity)
        said = {label: _sentence(label, values) for label, values in self._attributes(entity).items()}
        named = [
            text
            for label, text in (said | dict(zip(self._prose[entity], quotes, strict=False))).items()
            if asked.issuperset(map(singular, words(label)))
        ]
        chosen = named or (quotes if ASKS_FOR_PROSE.search(question) else []) or [*said.values()] or quotes
        name = self.names[entity]
        if not chosen:
            return f"The catalogue says no more of {name}."
        return " ".join([f"Here is what the catalogue says of {name}.", *chosen[:MAX_SAID]])

    def _attributes(self, entity: int) -> dict[str, list[str]]:
        return {label: values for label, values in self.cells[entity].items() if label not in TYPE_HEADERS}

    def _quotes(self, entity: int) -> list[str]:
        """The longest cells come last, and so are those left out."""
        fitting = takewhile(lambda cell: len(cell[1]) <= MAX_QUOTED_CHARACTERS, self._prose[entity].items())
        return [f"{label[:1].upper()}{label[1:]}: “{value}”" for label, value in fitting]


def _sentence(label: str, values: list[str]) -> str:
    said = listed(values[:MAX_SAID])
    if label.endswith(" of"):  # A graph's edge, from its other end.
        return f"It is the {label} {said}."
    if predicate := predicate_of(label.lower(), is_number=bool(re.match(r"\W?\d", said))):
        return f"It {predicate.replace('{}', said)}{', among others' * bool(values[MAX_SAID:])}."
    verb = "include" if values[MAX_SAID:] else "are" if values[1:] or is_plural(label) else "is"
    return f"Its {plural(label) if values[1:] else label} {verb} {said}."


def _parts(value: str) -> list[str]:
    """The commas of an address or a date make no list."""
    return [value] if re.search(r"\d", value) else value.split(", ")


def _is_short(value: str) -> bool:
    return all(0 < len(part) <= MAX_VALUE_CHARACTERS and not ENDS_A_SENTENCE.search(part) for part in _parts(value))
