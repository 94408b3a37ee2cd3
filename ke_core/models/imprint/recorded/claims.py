"""Whether a real reply's own words would say something of other rows that no cell confirms."""

import re
from collections import Counter
from collections.abc import Sequence

from ke_core.models.imprint.recorded.composing import asks, sentences_of
from ke_core.models.imprint.recorded.explaining import Turn
from ke_core.models.imprint.recorded.script import NAME, ONE, SEVERAL, Blank, Wording
from ke_core.templates import cues

RANKS = re.compile(rf"{cues.RANKING.pattern}|\b(?:next|first|last)\b", re.I)
UNCHECKED = re.compile(
    r"\b(?:another route|sent|minutes|soon|shortly|both|the rest|fits|popular|famous|delicious|excellent|favou?rite"
    r"|(?:great|good|nice|lovely|wonderful) (?!day|night|evening|time|trip|stay|one\b|bye|let)\w+)\b",
    re.I,
)
STATES = re.compile(r"\b(?:is|are|has|have|serves?)\b", re.I)
CAPITAL = re.compile(r"[a-z,] (?!I\b)[A-Z](?![A-Z])")
"""Within a sentence, it begins a name."""
MIN_USES, REPLIES_PER_USE = 5, 300
"""A word that fewer replies have is likely a misspelt name. A small corpus needs fewer."""


class Claims:
    def __init__(self, turns: Sequence[Turn]) -> None:
        uses = Counter(word for turn in turns for word in set(re.findall(r"\w+", turn.reply.text.lower())))
        in_names = Counter(word for turn in turns for word in _words_of_names(turn))
        fewest = min(MIN_USES, len(turns) // REPLIES_PER_USE)
        self._likely_names = {word for word in uses if uses[word] < fewest or 2 * in_names[word] > uses[word]}

    def are_confirmed(self, wording: Wording, turn: Turn) -> bool:
        blanks = wording.blanks
        if Blank("second") in blanks and Blank("first") not in blanks:
            return False
        for first, gap, second in zip(wording.pieces, wording.pieces[1:], wording.pieces[2:], strict=False):
            if (
                gap == " or "
                and isinstance(first, Blank)
                and first.column
                and second == first._replace(source="second")
            ):
                return False  # The two may be the same.
        return all(self._is_confirmed(sentence, turn) for sentence in sentences_of(wording))

    def _is_confirmed(self, sentence: Wording, turn: Turn) -> bool:
        words, is_found = own_words(sentence), turn.found.outcome in (ONE, SEVERAL)
        if CAPITAL.search(words) or not self._likely_names.isdisjoint(re.findall(r"\w+", words.lower())):
            return False
        if asks(sentence):
            return True
        if UNCHECKED.search(words) or any(trait.search(words) for trait in turn.talk.traits.values()):
            return False
        if not is_found:
            return not cues.AFFIRMS.match(words) and not any(cue.search(words) for cue in cues.VAGUE_COUNTS)
        sources = {blank.source for blank in sentence.blanks if blank.column != NAME or blank.source == "count"}
        # A row that was found by its name need not meet the wishes, and the rows of a count need not be like the first.
        is_a_count = "count" in sources or any(cue.search(words) for cue in cues.VAGUE_COUNTS)
        is_assumed = "first" in sources if is_a_count else "wish" in sources and STATES.search(words)
        return not is_assumed and not (cues.NEGATION.search(words) and sentence.blanks)


def _words_of_names(turn: Turn) -> set[str]:
    names = (turn.reply.text[one.start : one.end] for one in turn.reply.mentions if NAME in one.columns)
    return set(re.findall(r"\w+", " ".join(names).lower()))


def own_words(wording: Wording) -> str:
    return " · ".join(piece for piece in wording.pieces if isinstance(piece, str))


def ranks(wording: Wording) -> bool:
    """As "the nearest" does. That holds only if the rows were looked through in order."""
    statements = (sentence for sentence in sentences_of(wording) if sentence.blanks and not asks(sentence))
    return any(RANKS.search(own_words(sentence)) for sentence in statements)
