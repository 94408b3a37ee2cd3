"""Reading one turn: its mentions of the table's values, and the rest of its words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ke_core.dialogue import Role, Turn
from ke_core.english import singular
from ke_core.kb.mentions import Mention, MentionFinder, Value, squash, words
from ke_core.kb.table import Table
from ke_core.templates import cues
from ke_core.templates.vocabulary import ELSEWHERE

BLANK = "·"

Marked = tuple[int, int, str | None]
"""Start, end, and the column that a corpus's annotation gives this text. None if it is not about the KB."""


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


def names_label(said: set[str], label: str) -> bool:
    """One of these stems is a word of the label, or the same word with "room", as "bedroom" is for "beds"."""
    own = stems(label) - cues.COMMON_WORDS or stems(label)
    return not {word.removesuffix("room") or word for word in said}.isdisjoint(
        word.removesuffix("room") or word for word in own
    )


def _narrowed(mention: Mention, marked: Sequence[Marked]) -> Mention:
    columns = {column for start, end, column in marked if start < mention.end and mention.start < end}
    annotated = tuple(value for value in mention.values if value.column in columns)
    own = tuple(value for value in mention.values if value.column != ELSEWHERE)
    return replace(mention, values=annotated or own or mention.values)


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
    return None if is_verb and squash(value.text) in cues.COMMON_WORDS else mention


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
    said = list(cues.OUT_OF_STOCK.finditer(text))
    columns = [value.column for stock in finder.find("in stock" if said else "") for value in stock.values]
    noes = tuple(Value(column, no) for column in columns if (no := kb.yes_no_columns.get(column, {}).get(False)))
    return [Mention(found.start(), found.end(), noes) for found in said if noes]
