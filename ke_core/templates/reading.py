"""The first step of KE-DELEX: which words of a dialogue are KB values, and which only resemble them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

import regex
from rapidfuzz import fuzz, process

from ke_core.dialogue import Dialogue
from ke_core.english import plural
from ke_core.kb.mentions import Value, words
from ke_core.kb.table import Table
from ke_core.templates import cues
from ke_core.templates.turn_reader import ReadTurn, names_label, read_turn, stems
from ke_core.templates.vocabulary import ELSEWHERE, Synonyms, kb_finder, values_of, words_for_hidden_values

WORD = regex.compile(r"(?<=(?P<opening>^\W*|[.!?]\W*)?)\p{L}{3,}")
NEAR_MISS = 82  # Percent alike: "center" is near "centre", "worth" is not near "north".


class DialogueReader:
    def __init__(
        self,
        kb: Table,
        dialogues: Sequence[Dialogue],
        absent_values: Mapping[str, list[str]],
        synonyms: Synonyms,
        other_tables: Sequence[Table],
    ) -> None:
        self._kb, self._tables = kb, [kb, *other_tables]
        extra = [Value(column, text) for column in kb.labels for text in absent_values.get(column, ())]
        extra += [Value(ELSEWHERE, value.text) for table in other_tables for value in values_of(table)]
        self._finder = kb_finder(kb, extra, synonyms)
        self.turns = list(map(self._read, dialogues))
        said = {word for turns in self.turns for turn in turns for word in words(turn.blanked)}
        self._ordinary = cues.COMMON_WORDS | {
            word for word in said if names_label(stems(word), " ".join(kb.labels.values()))
        }
        self._ordinary |= set(words(kb.name_column)) | self._words_in_many_names()
        self._never_safe = {word for table in self._tables for word in words_for_hidden_values(table, synonyms)}
        # "Three suppliers" are not three of this table's rows.
        for word in stems(" ".join(table.name for table in other_tables)) - stems(kb.name):
            self._never_safe |= {word, plural(word)} - self._ordinary

    def _read(self, dialogue: Dialogue) -> list[ReadTurn]:
        marked = defaultdict(list)
        for index, start, end, column in dialogue.hints.get("spans", ()):
            marked[index].append((start, end, column))
        before = ["", *(turn["content"] for turn in dialogue.messages)]
        return [
            read_turn(turn, marked[index], self._finder, self._kb, before[index])
            for index, turn in enumerate(dialogue.messages)
        ]

    def stray_words(self) -> list[set[str]]:
        """For each dialogue, the words that would be wrong for another row, although no mention covers them.

        They are misspelt or shortened values, or columns such as "wifi" whose values cannot be found in text.
        """
        kinds = [
            column
            for column in self._kb.fact_columns
            if column not in self._kb.identifying_columns or column in self._kb.list_columns
        ]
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
        always = _near(set(balance), kind_words - self._ordinary) | self._never_safe | self._short_names()
        return [always | _near(found - generic, own - generic) for found, own in zip(unmatched, row_words, strict=True)]

    def _short_names(self) -> set[str]:
        """Words of a single row's name that the dialogues write as a name, as "Acorn" for Acorn Guest House."""
        names = (name for table in self._tables for name in table.frame[table.name_column].unique())
        uses = Counter(word for name in names for word in set(words(name)))
        lower, capital, opening = Counter[str](), Counter[str](), Counter[str]()
        for turn in chain.from_iterable(self.turns):
            for word in WORD.finditer(turn.blanked):
                kind = lower if word[0].islower() else opening if word.captures("opening") else capital
                kind[word[0].casefold()] += 1
        written_as_names = {word for word in capital + opening if capital[word] > lower[word] or not lower[word]}
        return {word for word in written_as_names - self._ordinary if uses[word] == 1}

    def _column_words(self, column: str) -> list[str]:
        return [word for text in self._kb.frame[column].drop_nulls().unique() for word in set(words(text))]

    def _words_in_many_names(self) -> set[str]:
        """In the singular and the plural: "apartment" is a kind of row where many are called "… Apartments"."""
        counts = Counter(stem for name in self._kb.values(self._kb.name_column) for stem in stems(name))
        rows = len(self._kb.frame)
        many = {stem for stem, count in counts.items() if count > min(max(3, rows / 5), max(1, rows / 2))}
        return many | set(map(plural, many))

    def _row_words(self, turns: list[ReadTurn]) -> set[str]:
        """The words of the names, addresses and such of the rows that a dialogue points at."""
        columns = self._kb.identifying_columns
        values = {value for turn in turns for mention in turn.mentions for value in mention.values}
        rows = [row for value in values if value.column in columns for row in self._kb.rows_with(dict([value]))]
        return {word for row in rows for column in columns for word in words(row[column] or "")}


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
