"""The first step of KE-DELEX: which words of a dialogue are KB values, and which only resemble them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz, process

from ke_core.dialogue import Dialogue, Role
from ke_core.kb.mentions import Mention, MentionFinder, Value, squash, words
from ke_core.kb.table import Table
from ke_core.templates import cues

BLANK = "·"
NEAR_MISS = 82  # Percent alike: "center" is near "centre", "worth" is not near "north".


@dataclass(frozen=True)
class ReadTurn:
    role: Role
    text: str
    mentions: list[Mention]
    blanked: str
    """The text with each character of a mention blanked out."""


def kb_finder(kb: Table, extra: Iterable[Value] = ()) -> MentionFinder:
    """Finds names and facts, except for values such as "yes", which plain talk is full of."""
    values = [
        Value(column, text)
        for column in kb.spoken_columns
        for text in kb.frame[column].drop_nulls().unique(maintain_order=True)
        if column == kb.name_column or squash(text) not in cues.COMMON_WORDS
    ]
    return MentionFinder([*values, *extra], adverbs=True)


class DialogueReader:
    def __init__(self, kb: Table, dialogues: Sequence[Dialogue], absent_values: Mapping[str, list[str]]) -> None:
        self._kb = kb
        finder = kb_finder(kb, (Value(column, text) for column, texts in absent_values.items() for text in texts))
        self.turns = [[_read(turn["role"], turn["content"], finder) for turn in one.messages] for one in dialogues]
        self._ordinary = cues.COMMON_WORDS | {word for label in kb.labels.values() for word in words(label)}
        self._ordinary |= set(words(kb.name_column)) | self._words_in_many_names()

    def stray_words(self) -> list[set[str]]:
        """For each dialogue, the words that would be wrong for another row, although no mention covers them.

        They are misspelt or shortened values, or columns such as "wifi" whose values cannot be found in text.
        """
        kinds = [column for column in self._kb.fact_columns if column not in self._kb.identifying_columns]
        kind_words = {word for column in kinds for word in self._column_words(column)}
        unmatched = [{word for turn in turns for word in words(turn.blanked)} - self._ordinary for turns in self.turns]
        row_words = [self._row_words(turns) for turns in self.turns]
        # "Restaurant" is part of some names, but is mostly said where no such name is in play.
        balance: dict[str, int] = defaultdict(int)
        for found, own in zip(unmatched, row_words, strict=True):
            suspects = _near(found, own)
            for word in found:
                balance[word] += 1 if word in suspects else -1
        generic = self._ordinary | {word for word, surplus in balance.items() if surplus <= 0}
        always = _near(set(balance), kind_words - self._ordinary) | self._unmatchable_labels()
        return [always | _near(found - generic, own - generic) for found, own in zip(unmatched, row_words, strict=True)]

    def _column_words(self, column: str) -> list[str]:
        return [word for text in self._kb.frame[column].drop_nulls().unique() for word in set(words(text))]

    def _words_in_many_names(self) -> set[str]:
        counts = Counter(self._column_words(self._kb.name_column))
        return {word for word, count in counts.items() if count > max(3, len(self._kb.frame) / 5)}

    def _row_words(self, turns: list[ReadTurn]) -> set[str]:
        """The words of the names, addresses and such of the rows that a dialogue points at."""
        columns = self._kb.identifying_columns
        values = {value for turn in turns for mention in turn.mentions for value in mention.values}
        rows = [row for value in values if value.column in columns for row in self._kb.rows_with(dict([value]))]
        return {word for row in rows for column in columns for word in words(row[column] or "")}

    def _unmatchable_labels(self) -> set[str]:
        return {
            word
            for column, label in self._kb.labels.items()
            if any(squash(text) in cues.COMMON_WORDS for text in self._kb.frame[column].drop_nulls().unique())
            for word in set(words(label)) - cues.COMMON_WORDS
        }


def _read(role: Role, text: str, finder: MentionFinder) -> ReadTurn:
    mentions = [
        mention
        for mention in finder.find(text)
        if squash(mention.values[0].text) not in cues.COMMON_WORDS
        # "May I ask" does not name the place called Ask.
        or not (cues.BEFORE_VERB.search(text, 0, mention.start) or cues.AFTER_VERB.match(text, mention.end))
    ]
    blanked = text
    for mention in mentions:
        blanked = blanked[: mention.start] + BLANK * (mention.end - mention.start) + blanked[mention.end :]
    return ReadTurn(role, text, mentions, blanked)


def _near(candidates: set[str], targets: set[str]) -> set[str]:
    """The candidates that are a target, misspell one, or add an ending to one, as "eastern" does."""
    long_targets = tuple(target for target in targets if len(target) > 3)
    return {
        word
        for word in candidates
        if not word.isdigit()
        and (
            word in targets
            or word.startswith(long_targets)
            or process.extractOne(word, long_targets, scorer=fuzz.ratio, score_cutoff=NEAR_MISS)
        )
    }
