"""The first step of KE-DELEX: which words of a dialogue are KB values, and which only resemble them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import regex
from rapidfuzz import fuzz, process

from ke_core.base.dialogue import Dialogue, Role, Turn
from ke_core.base.english import COMMON_WORDS, plural, singular
from ke_core.base.mentions import Mention, MentionFinder, Value, normalise, words
from ke_core.kb.table import Table
from ke_core.templates import cues
from ke_core.templates.vocabulary import ELSEWHERE, Synonyms, kb_finder, values_of, words_for_hidden_values

BLANK = "·"

Marked = tuple[int, int, str | None]
"""Start, end, and the column that a corpus's annotation gives this text. None if it is not about the KB."""
WORD = regex.compile(r"(?<=(?P<opening>^\W*|[.!?]\W*)?)\p{L}{3,}")
NEAR_MISS = 82  # Percent alike: "center" is near "centre", "worth" is not near "north".


@dataclass(frozen=True)
class ReadTurn:
    role: Role
    text: str
    mentions: list[Mention]
    blanked: str
    """The text with each character of a mention, or of what is not about the KB, blanked out."""
    is_fixed: bool
    """It says something that no slot will show: a yes or no, or what is not about the KB."""


def read_turn(turn: Turn, marked: Sequence[Marked], finder: MentionFinder, kb: Table, before: str = "") -> ReadTurn:
    """`before` is the turn before, which may say what a bare number counts."""
    text, asides = turn["content"], [(start, end) for start, end, column in marked if column is None]
    idioms = [idiom.span() for idiom in cues.IDIOM.finditer(text)]
    found = [
        _by_label(_narrowed(mention, marked), text, kb)
        for mention in finder.find(text)
        if not any(start <= mention.start and mention.end <= end for start, end in asides + idioms)
    ]
    mentions = [meant for mention in found if (meant := _as_meant(mention, turn, kb, before))]
    if turn["role"] == "assistant":
        mentions = sorted([*mentions, *_out_of_stock(text, finder, kb)], key=lambda mention: mention.start)
    blanked = text
    for start, end in [*asides, *((mention.start, mention.end) for mention in mentions)]:
        blanked = blanked[:start] + BLANK * (end - start) + blanked[end:]
    has_yes_or_no = any(mention.values[0].column in kb.yes_no_columns for mention in mentions)
    return ReadTurn(turn["role"], text, mentions, blanked, has_yes_or_no or bool(asides))


def stems(text: str) -> set[str]:
    return set(map(singular, words(text)))


def precedes_its_label(mention: Mention, text: str, kb: Table) -> bool:
    """As the 4 of "4 stars" does."""
    following = stems(" ".join(words(text[mention.end :])[:1]))
    return any(names_label(following, kb.label(value.column)) for value in mention.values)


def names_label(spoken: set[str], label: str) -> bool:
    """One of these stems is a word of the label, or the same word with "room", as "bedroom" is for "beds"."""
    own_words = stems(label) - COMMON_WORDS or stems(label)
    return not {word.removesuffix("room") or word for word in spoken}.isdisjoint(
        word.removesuffix("room") or word for word in own_words
    )


def _narrowed(mention: Mention, marked: Sequence[Marked]) -> Mention:
    columns = {column for start, end, column in marked if start < mention.end and mention.start < end}
    annotated = tuple(value for value in mention.values if value.column in columns)
    of_this_table = tuple(value for value in mention.values if value.column != ELSEWHERE)
    return replace(mention, values=annotated or of_this_table or mention.values)


def _by_label(mention: Mention, text: str, kb: Table) -> Mention:
    """The 3 of "3 baths" is no number of beds."""
    labelled = [value for value in mention.values if precedes_its_label(replace(mention, values=(value,)), text, kb)]
    return replace(mention, values=tuple(labelled)) if labelled and labelled[0].text.isdigit() else mention


def _as_meant(mention: Mention, turn: Turn, kb: Table, before: str) -> Mention | None:
    text, value = turn["content"], mention.values[0]
    if value.column in kb.yes_no_columns:
        return _yes_or_no(mention, turn, kb)
    if "words" in mention.forms:
        is_asked_for = any(names_label(stems(before), kb.label(value.column)) for value in mention.values)
        is_counted = precedes_its_label(mention, text, kb) or (
            is_asked_for and cues.ENDS_COUNT.match(text, mention.end)
        )
        return mention if is_counted else None
    # "May I ask" does not name the place called Ask.
    is_verb = cues.BEFORE_VERB.search(text, 0, mention.start) or cues.AFTER_VERB.match(text, mention.end)
    return None if is_verb and normalise(value.text) in COMMON_WORDS else mention


def _yes_or_no(mention: Mention, turn: Turn, kb: Table) -> Mention | None:
    """Yes for "has parking", no for "has no parking", and None where a negation leaves it in doubt."""
    text, column = turn["content"], mention.values[0].column
    edges = cues.clause_edges(text)
    start = max(edge for edge in edges if edge <= mention.start)
    end = min(edge for edge in edges if edge >= mention.end)
    no = kb.yes_no_columns[column].get(False)
    if turn["role"] != "assistant":
        return None if cues.NEGATION.search(text, start, end) or cues.LETS_GO.search(text, start, end) else mention
    lack = cues.LACKS.search(text, start, mention.start)
    if lack and cues.ENDS_PHRASE.match(text, mention.end):  # Not so "no vegan brushes", which denies a search.
        is_only_negation = not cues.NEGATION.search(text, start, lack.start())
        return Mention(lack.start(), mention.end, (Value(column, no),)) if no and is_only_negation else None
    return mention


def _out_of_stock(text: str, finder: MentionFinder, kb: Table) -> list[Mention]:
    phrases = list(cues.OUT_OF_STOCK.finditer(text))
    columns = [value.column for stock in finder.find("in stock" if phrases else "") for value in stock.values]
    noes = tuple(Value(column, no) for column in columns if (no := kb.yes_no_columns.get(column, {}).get(False)))
    return [Mention(found.start(), found.end(), noes) for found in phrases if noes]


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
        spoken = {word for turns in self.turns for turn in turns for word in words(turn.blanked)}
        self._ordinary = COMMON_WORDS | {
            word for word in spoken if names_label(stems(word), " ".join(kb.labels.values()))
        }
        self._ordinary |= set(words(kb.name_column)) | self._words_in_many_names()
        self._ordinary |= {word for column in kb.identifying_columns for word in self._words_in_every_cell(column)}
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
            if self._kb.kind(column) != "text"
        ]
        kind_words = {word for column in kinds for word in self._column_words(column)}
        unmatched = [{word for turn in turns for word in words(turn.blanked)} - self._ordinary for turns in self.turns]
        row_words = [self._row_words(turns) for turns in self.turns]
        # "Restaurant" is part of some names, but is mostly said where no such name is in play.
        balance: dict[str, int] = defaultdict(int)
        for found, own_words in zip(unmatched, row_words, strict=True):
            suspects = _near(found, own_words)
            for word in found:
                balance[word] += 1 if word in suspects else -1
        generic = self._ordinary | {word for word, surplus in balance.items() if surplus <= 0}
        always = _near(set(balance), kind_words - self._ordinary) | self._never_safe | self._short_names()
        return [
            always | _near(found - generic, own_words - generic)
            for found, own_words in zip(unmatched, row_words, strict=True)
        ]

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

    def _words_in_every_cell(self, column: str) -> set[str]:
        """The site's name in each link is as right for one row as for another."""
        cells = self._kb.values(column)
        shared = set.intersection(*map(stems, cells)) if len(cells) > 1 else set()
        return shared | set(map(plural, shared))

    def _row_words(self, turns: list[ReadTurn]) -> set[str]:
        """The words of the names, addresses and such of the rows that a dialogue points at."""
        columns = {column for column in self._kb.identifying_columns if self._kb.kind(column) != "text"}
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
