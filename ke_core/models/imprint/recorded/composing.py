"""Replies that nobody gave, composed of sentences that somebody did, and the parts that replies have in common."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ke_core.base.english import SENTENCE_GAP
from ke_core.models.imprint.recorded.script import NAME, Blank, Wording

MAX_SENTENCES, MIN_SHARING = 3, 3


def composed(wordings: Sequence[Wording]) -> Iterator[Wording]:
    """Each one's statements alone, and with one more about the same row. A question stays with its own wording."""
    split = [sentences_of(wording) for wording in wordings if _is_of_one_row(wording)]
    statements = [[sentence for sentence in own if not asks(sentence)] for own in split]
    openings = dict.fromkeys(_joined(*own) for own in statements if 0 < len(own) < MAX_SENTENCES)
    endings = dict.fromkeys(sentence for own in statements for sentence in own if _gives_only_cells(sentence))
    for opening in (opening for opening in openings if any(blank.source == "first" for blank in opening.blanks)):
        yield opening
        for ending in endings:
            is_new = {blank.column for blank in opening.blanks}.isdisjoint(blank.column for blank in ending.blanks)
            if is_new and ending.table == opening.table and set(opening.outcomes) <= set(ending.outcomes):
                yield _joined(opening, ending)


def shared_parts(wordings: Sequence[Wording]) -> list[list[int]]:
    """For each, the numbers of its blanks and of the words that others have too."""
    parts = [
        {
            part
            for piece in wording.pieces
            for part in ([str(piece)] if isinstance(piece, Blank) else re.findall(r"\w+|\?", piece.lower()))
        }
        for wording in wordings
    ]
    uses = Counter(part for own in parts for part in own)
    numbers = {part: number for number, part in enumerate(sorted(part for part in uses if uses[part] >= MIN_SHARING))}
    return [sorted(numbers[part] for part in own if part in numbers) for own in parts]


def _is_of_one_row(wording: Wording) -> bool:
    return all(blank.source not in ("second", "count") for blank in wording.blanks)


def _gives_only_cells(sentence: Wording) -> bool:
    is_plain = sentence.order == NAME and "," not in str(sentence.pieces[0])
    return (
        is_plain
        and bool(sentence.blanks)
        and all(one.source == "first" and one.column != NAME for one in sentence.blanks)
    )


def sentences_of(wording: Wording) -> list[Wording]:
    """Each may follow only what the whole may."""
    sentences: list[list[str | Blank]] = [[]]
    for piece in wording.pieces:
        first, *further = [piece] if isinstance(piece, Blank) else SENTENCE_GAP.split(piece)
        sentences[-1].append(first)
        sentences += [[text] for text in further]
    return [wording._replace(pieces=tuple(own)) for own in sentences if any(own)]


def asks(sentence: Wording) -> bool:
    return str(sentence.pieces[-1]).endswith("?")


def _joined(first: Wording, *further: Wording) -> Wording:
    pieces = list(first.pieces)
    for sentence in further:
        end = str(pieces.pop()).rstrip()
        pieces += [f"{end}{'.' * (end[-1:] not in tuple('.!?'))} {sentence.pieces[0]}", *sentence.pieces[1:]]
    return first._replace(pieces=tuple(pieces))
