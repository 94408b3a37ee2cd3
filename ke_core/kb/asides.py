"""Lines of a sheet that are no rows of its table: sums, notes, and the header again."""

import math
from collections import Counter
from collections.abc import Collection, Iterator

import regex

Cells = list[str | None]

SUM_WORD = r"(?:(?:grand|sub|running|overall)[ -]?)?(?:totals?|sum)"
EXACT_SUM = regex.compile(rf"(?i)(?:{SUM_WORD}|average|avg|mean)(?: \(.*\))?:?")
LOOSE_SUM = regex.compile(rf"(?i)\b(?:{SUM_WORD}|average|avg|mean)\b")
NUMBER = regex.compile(r"[^\w-]*(?:[A-Z]{3} )?(-?\d[\d,.]*)(?: ?[^\s\d]{1,8})?")
NOTE = regex.compile(
    r"(?i)^(?:[*#†] |\*\p{L}|©|(?:notes?|sources?|nb|n\.b\.|legend|key):|page \d|copyright\b"
    r"|end of (?:report|list|file)"
    r"|(?:report |data |last )?(?:exported|generated|printed|updated|created|downloaded|as of)\b.*\d"
    r"|\(?\d+ (?:rows?|items?|records?|results?)\b|(?:all )?prices\b.* \w+ )"
)
SAMPLE = 50


class _Totals:
    """Running sums by column, so that a long sheet is added up once."""

    def __init__(self) -> None:
        self._sums, self._terms = dict[int, float](), Counter[int]()

    def add(self, numbers: dict[int, float], sign: int = 1) -> None:
        for column, number in numbers.items():
            self._sums[column] = self._sums.get(column, 0) + sign * number
            self._terms[column] += sign * bool(number)

    def comes_to(self, column: int, total: float) -> bool:
        return self._terms[column] > 1 and math.isclose(self._sums[column], total, abs_tol=0.011)


def find_asides(header: Cells, rows: list[Cells]) -> dict[int, str]:
    """The place of each such line, with what it is. `rows` holds blank lines too."""
    filled = [row for row in rows[:SAMPLE] if any(row)]
    named_in = next((place for place in range(len(header)) if _is_mostly_words(filled, place)), None)
    is_wide = sum(map(bool, header)) > 1
    asides: dict[int, str] = {}
    doubtful = set()
    for place, row in enumerate(rows):
        texts = list(filter(None, row))
        if row == header:
            asides[place] = "the header again"
        elif is_wide and len(texts) == 1 and (NOTE.match(texts[0]) or EXACT_SUM.fullmatch(texts[0])):
            asides[place] = "a note"
        elif len(texts) > 1 or (texts and _number(texts[0]) is not None):
            is_unnamed = named_in is not None and not any(row[named_in : named_in + 1])
            if is_unnamed or LOOSE_SUM.search("\n".join(texts)):
                doubtful.add(place)
    if doubtful:
        asides |= dict.fromkeys(_sums(rows, doubtful, asides), "a sum")
    return asides | (_footer(rows, asides) if is_wide else {})


def _sums(rows: list[Cells], doubtful: Collection[int], asides: Collection[int]) -> Iterator[int]:
    """A sum is of the rows since the last one, of all above it, or of all below it."""
    numbers = {
        place: {column: number for column, cell in enumerate(row) if (number := _number(cell)) is not None}
        for place, row in enumerate(rows)
        if place not in asides
    }
    section, above, below = _Totals(), _Totals(), _Totals()
    for own in numbers.values():
        below.add(own)
    for place, own in numbers.items():
        below.add(own, -1)
        if place in doubtful and _is_sum(rows[place], own, [section, above, below]):
            section = _Totals()
            yield place
        else:
            section.add(own)
            above.add(own)


def _is_sum(row: Cells, numbers: dict[int, float], spans: list[_Totals]) -> bool:
    """A bare "Total" beside numbers is one. "Total Recall", or no name at all, is one only if it adds up."""
    words = [cell for column, cell in enumerate(row) if cell and column not in numbers]
    if not numbers or (words and not any(map(LOOSE_SUM.search, words))):
        return False
    if words and all(map(EXACT_SUM.fullmatch, words)):
        return True
    return any(span.comes_to(column, total) for span in spans for column, total in numbers.items())


def _footer(rows: list[Cells], asides: dict[int, str]) -> dict[int, str]:
    """Single cells at the very end, below a gap, a sum or a note."""
    start = len(rows)
    while start and (start - 1 in asides or sum(map(bool, rows[start - 1])) <= 1):
        start -= 1
    gap = next((place for place in range(start, len(rows)) if place in asides or not any(rows[place])), len(rows))
    return {place: "a note" for place in range(gap, len(rows)) if start and any(rows[place]) and place not in asides}


def _is_mostly_words(rows: list[Cells], column: int) -> bool:
    cells = [cell for row in rows for cell in row[column : column + 1] if cell and _number(cell) is None]
    return len(cells) > len(rows) / 2


def _number(cell: str | None) -> float | None:
    if not cell or not (match := NUMBER.fullmatch(cell)):
        return None
    decimals = regex.search(r"[.,](\d{1,2}|\d{4,})$", match[1])  # Three digits are thousands.
    return float(regex.sub(r"[.,]", "", match[1])) / 10.0 ** min(len(decimals[1]) if decimals else 0, 300)
