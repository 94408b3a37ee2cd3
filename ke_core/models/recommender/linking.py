"""A dialogue with its entities set apart from its text. Plain string matching finds them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from ke_core.base.dialogue import Dialogue
from ke_core.base.english import FUNCTION_WORDS, OPENS_SENTENCE
from ke_core.base.mentions import Mention, MentionFinder, Value, short_name, words

Span = tuple[int, int, str]
"""Start, end and name."""


class Utterance(NamedTuple):
    is_reply: bool
    pieces: list[str]
    """The text before, between and after the entities."""
    entities: list[int]
    """Rows of the catalogue."""

    def text(self, names: Sequence[str]) -> str:
        spelt = [*(names[entity] for entity in self.entities), ""]
        return "".join(chain.from_iterable(zip(self.pieces, spelt, strict=True)))


Linked = list[Utterance]


class Linker:
    def __init__(self, names: Sequence[str], mentions: Iterable[Iterable[str]] = ()) -> None:
        """Of names that people say alike, such as a film's and its remake's, the one most often in `mentions` wins."""
        self._rows, self._counts = {name: row for row, name in enumerate(names)}, Counter(chain.from_iterable(mentions))
        self._finder = MentionFinder(Value(name, text) for name in names for text in (name, short_name(name)))

    def link(self, dialogue: Dialogue) -> Linked:
        """A corpus that marks its mentions is taken at its word."""
        marked, linked = dialogue.hints.get("entities"), []
        for number, turn in enumerate(dialogue.messages):
            text = turn["content"]
            spans = self.find(text) if marked is None else [span[1:] for span in marked if span[0] == number]
            starts, ends = [0, *(end for _, end, _ in spans)], [*(start for start, _, _ in spans), len(text)]
            pieces = [text[start:end] for start, end in zip(starts, ends, strict=True)]
            linked.append(Utterance(turn["role"] == "assistant", pieces, [self._rows[name] for *_, name in spans]))
        return linked

    def find(self, text: str) -> list[Span]:
        found = ((mention, self._meant_by(text, mention)) for mention in self._finder.find(text))
        return [(mention.start, mention.end, name) for mention, name in found if name]

    def find_whole(self, text: str) -> list[str]:
        """The names that stand in it just as the catalogue spells them."""
        found = ((text[mention.start : mention.end], mention) for mention in self._finder.find(text))
        return [surface for surface, mention in found if Value(surface, surface) in mention.values]

    def _meant_by(self, text: str, mention: Mention) -> str | None:
        surface = text[mention.start : mention.end]
        is_plain = FUNCTION_WORDS.issuperset(words(surface))
        is_marked = not surface.islower() and not OPENS_SENTENCE.match(text, mention.start)

        def fits(value: Value) -> bool:
            """A large catalogue has a title for almost any word, so doubtful ones need their capitals."""
            is_doubtful = is_plain or (value.text != value.column and len(words(surface)) == 1)
            return not is_doubtful or (is_marked and surface == value.text and surface != "I")

        names = [value.column for value in mention.values if fits(value)]
        return max(names, key=lambda name: (name == surface, self._counts[name]), default=None)
