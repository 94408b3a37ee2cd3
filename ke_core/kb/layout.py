"""Sheets as people lay them out: with headings between the rows, turned on their side, or without a header."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import regex

from ke_core.base.errors import InputError
from ke_core.kb import notes
from ke_core.kb.amounts import AMOUNT
from ke_core.kb.asides import Cells
from ke_core.kb.columns import NO, YES
from ke_core.kb.table import identifier
from ke_core.kb.units import unit_of

Line = tuple[str, Cells]
"""A row of cells, after its place in the file."""
Grid = list[Line]

SAMPLE = 200
WORDS, NUMBER = "words", "number"
YEAR = regex.compile(r"(19|20)\d\d")
TRAITS = regex.compile(
    r"(?i)\b(price|cost|fee|weight|size|colou?r|width|height|length|depth|capacity|storage|rating|material|warranty"
    r"|duration|sleeps|bedrooms|power|speed|users)\b"
)
"""What columns are called, and rows seldom are."""
MAX_TURNED_ROWS = 200


def shape_of(cell: str) -> str:
    """What a cell looks like. Those of one column mostly look alike."""
    if cell.lower() in YES + NO and not cell[0].isdigit():
        return "answer"
    if regex.fullmatch(r"https?://\S+|\S+@\S+\.\w+", cell):
        return "address"
    if regex.fullmatch(r"\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{2,4}", cell):
        return "date"
    if parts := AMOUNT.fullmatch(cell):
        unit = unit_of(parts[1], parts[3])
        if unit.is_money or (len(parts[3]) <= 8 and not parts[1]):
            return unit.dimension or NUMBER
    return "sentence" if regex.search(r"\S+ \S+ \S+ .*[.!]$", cell) else WORDS


def _columns(rows: Sequence[Cells], width: int) -> list[list[str]]:
    return [[cell for row in rows for cell in row[column : column + 1] if cell] for column in range(width)]


def _usual_shape(cells: Sequence[str]) -> tuple[str, int]:
    """With the number of cells that have it."""
    return Counter(map(shape_of, cells)).most_common(1)[0] if cells else (WORDS, 0)


def refuse_missing_header(header: Line, rows: Grid, origin: object) -> None:
    """A header differs from the cells below it, as a word does from prices. A first row does not."""
    place, titles = header
    alike = []
    for title, cells in zip(titles, _columns([row for _, row in rows[:SAMPLE]], len(titles)), strict=True):
        if not title or not cells:
            continue
        shape = _usual_shape(cells)[0]
        if shape_of(title) == WORDS and shape not in (WORDS, "sentence"):
            return
        is_a_value = title in cells and len(set(cells)) < len(cells)
        if is_a_value or (shape_of(title) == shape != WORDS and not YEAR.fullmatch(title) and len(title) > 1):
            alike.append(title)
    if alike:
        raise InputError(
            f"{origin}, {place}: there seems to be no header, since {alike[0]!r} looks like the cells below it. "
            "Add a first row that names each column in words."
        )


def upright(header: Line, rows: Grid, origin: str) -> tuple[Line, Grid]:
    """A comparison of plans has a column for each plan, and rows of one kind each. It is turned."""
    width = len(header[1])
    if not (1 < len(rows) <= MAX_TURNED_ROWS and all(header[1][1:]) and all(len(row) == width for _, row in rows)):
        return header, rows
    across = [_usual_shape([cell for cell in row[1:] if cell]) for _, row in rows]
    down = [_usual_shape(cells) for cells in _columns([row for _, row in rows], width)[1:]]
    count = sum(bool(cell) for _, row in rows for cell in row[1:])
    agreement, of_columns = (sum(size for _, size in shapes) / max(1, count) for shapes in (across, down))
    labels = [row[0] or "" for _, row in rows]
    if agreement < 0.8 or agreement - of_columns < 0.1 or not all(labels):
        return header, rows
    traits = sum(bool(TRAITS.search(label)) for label in labels)
    is_varied = width > 2 and len({shape for shape, _ in across}) > 3 and of_columns <= 0.5
    # A price list is mostly of one shape, and may well have a row called Colour.
    is_a_list = 2 * max(Counter(shape for shape, _ in across if shape != WORDS).values(), default=0) > len(rows)
    if is_varied or (traits > (width == 2) and traits >= len(labels) / (2 if is_a_list else 5) and of_columns <= 0.8):
        notes.warn("odd", f"{origin} is read on its side: each of {notes.some_of(labels)} is a column.")
        first, *others = zip(header[1], *(row for _, row in rows), strict=True)
        lines = [(f"column {number}", list(cells)) for number, cells in enumerate(others, start=2)]
        return ("column 1", ["name", *first[1:]]), lines
    if width > 2 and of_columns <= 0.5:
        notes.warn("odd", f"{origin}: each row, and no column, is of one kind. If its columns are the things, turn it.")
    return header, rows


def with_sections(title: Cells, header: Line, lines: Grid, origin: str) -> tuple[Line, Grid]:
    """Headings between the rows become a column. `lines` holds blank ones too, and `title` is that above the header."""
    rows = [line for line in lines if any(line[1])]
    headings = _headings(title, lines, len(header[1])) if sum(map(bool, header[1])) > 1 else {}
    if not headings:
        return header, rows
    taken = {identifier(text) for text in header[1] if text}
    column = next(name for name in ("category", "section", "heading", "section heading") if name not in taken)
    notes.warn(
        "odd", f"{origin}: {notes.some_of(list(map(repr, headings.values())))} are headings, and now a {column}."
    )
    section, grouped, width = headings.get(-1), Grid(), len(header[1])
    for number, (place, cells) in enumerate(lines):
        if number in headings:
            section = headings[number]
        elif any(cells):
            grouped.append((place, [*cells[:width], section, *cells[width:]] if len(cells) >= width else cells))
    return (header[0], [*header[1], column]), grouped


def _headings(title: Cells, lines: Grid, width: int) -> dict[int, str]:
    """By the number of each line. A product with empty cells looks like one, so a heading must stand out too."""
    filled = [number for number, (_, cells) in enumerate(lines) if any(cells)]
    columns = _columns([lines[number][1] for number in filled[:SAMPLE]], width)
    numeric = {place for place, cells in enumerate(columns) if _usual_shape(cells)[0] not in (WORDS, "sentence")}
    named_in = max(
        (place for place in range(width) if place not in numeric), key=lambda at: len(set(columns[at])), default=0
    )
    are_capitals = sum(map(str.isupper, columns[named_in])) > 0.6 * len(columns[named_in])

    def lone_text(cells: Cells) -> str | None:
        """Words may stand beside it where rows have numbers, as "same day" does above prices."""
        if len(cells) >= width and all(cells):
            return None
        (_, text), *others = ((place, cell) for place, cell in enumerate(cells) if cell)
        has_facts = any(place not in numeric or shape_of(cell) != WORDS for place, cell in others)
        return None if has_facts or shape_of(text) != WORDS else text

    lone = {number: text for number in filled if (text := lone_text(lines[number][1]))}
    followed = {number for number, after in pairwise(filled) if after not in lone}
    if not (candidates := [number for number in lone if number in followed]):
        return {}

    def is_set_apart(number: int) -> bool:
        cells = lines[number][1]
        is_marked = regex.search(r":$|^[-=*#~]", lone[number])
        is_after_a_gap = number > 0 and not any(lines[number - 1][1])
        return bool(is_marked or is_after_a_gap or not any(cells[named_in : named_in + 1]))

    marked = [n for n in candidates if is_set_apart(n) or (lone[n].isupper() and not are_capitals)]
    bare = [number for number in candidates if sum(map(bool, lines[number][1])) == 1]
    opens = filled[0] in candidates
    if len(marked) > 1 or (marked and (is_set_apart(marked[0]) or (marked == filled[:1] and width > 2))):
        chosen = sorted({*marked, *([filled[0]] if filled[0] in bare else [])})
    else:
        chosen = bare if opens and len(bare) > 1 and filled[0] in bare else []
    above = [cell for cell in title if cell] if chosen and not opens else []
    texts = ({-1: above[0]} if len(above) == 1 else {}) | {number: lone[number] for number in chosen}
    return {number: text.strip("-=*#~: ") or text for number, text in texts.items()}
