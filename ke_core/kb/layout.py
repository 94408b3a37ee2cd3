"""Sheets as people lay them out: with headings between the rows, turned on their side, or without a header."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import islice, pairwise

import polars as pl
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
COLUMN_NAME = regex.compile(
    r"(?i)(name|title|item|product|dish|description|details|category|type|brand|sku|price|cost|margin|supplier|stock"
    r"|quantity|qty|value|weight|calories|allergens|ingredients|role|phone|e-?mail|address|town|city|website|notes"
    r"|size|width|height|length|capacity|duration|rating)( ?\(.*\))?:?"
)
"""A cell that is no more than one of these is a header, wherever it stands."""
GROUPS = ("category", "section", "group", "course", "department")
MAX_TURNED_ROWS, MAX_TITLE_ROWS, MAX_ACRONYM = 200, 10, 4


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


def _is_words(shape: str) -> bool:
    return shape in (WORDS, "sentence")


def _column_names(cells: Sequence[str | None]) -> int:
    return sum(bool(cell and COLUMN_NAME.fullmatch(cell)) for cell in cells)


def header_number(grid: Grid) -> int:
    """A title fills one cell, and the header more. A letterhead may too, but is narrower and names no columns."""
    widths = [sum(map(bool, cells)) for _, cells in grid]
    filled = [number for number, width in enumerate(widths) if width]
    first = next((number for number in filled if widths[number] > 1), filled[0] if filled else 0)
    for number in range(first + 1, min(len(grid), first + MAX_TITLE_ROWS)):
        above = [cell for _, cells in grid[first:number] for cell in cells]
        if widths[number] > max(widths[first:number]) and _column_names(grid[number][1]) > max(1, _column_names(above)):
            return number
    return first


def refuse_missing_header(header: Line, rows: Grid, origin: object) -> None:
    """A header differs from the cells below it, as a word does from prices. A first row does not."""
    place, titles = header
    digits = [int(title) for title in titles if title and len(title) == 1 and title.isdecimal()]
    are_numbered = len(digits) > 1 and all(after == before + 1 for before, after in pairwise(digits))
    alike, differing = [], 0
    for title, cells in zip(titles, _columns([row for _, row in rows[:SAMPLE]], len(titles)), strict=True):
        if not title or not cells:
            continue
        own, usual = shape_of(title), _usual_shape(cells)[0]
        is_a_tick = set(cells) == {title} and len(cells) < len(rows[:SAMPLE])  # As "Vegan" is below "Vegan".
        is_a_value = title in cells and len(set(cells)) < len(cells) and not is_a_tick
        is_a_label = YEAR.fullmatch(title) or (len(title) == 1 and (are_numbered or title.isalpha()))
        if COLUMN_NAME.fullmatch(title) or (own == WORDS and not _is_words(usual) and not is_a_value):
            differing += 1
        elif is_a_value or (own == usual != WORDS and not is_a_label):
            alike.append(title)
    if alike and (differing == 0 or (differing == 1 and not _column_names(titles))):
        raise InputError(
            f"{origin}, {place}: there seems to be no header, since {alike[0]!r} looks like the cells below it. "
            "Add a first row that names each column in words."
        )


def upright(header: Line, rows: Grid, origin: str, known: Collection[str] = ()) -> tuple[Line, Grid]:
    """A comparison of plans has a column for each plan. It is turned. `known` are the names of a model's rows."""
    titles, cells = header[1], [row for _, row in rows]
    if not (1 < len(rows) <= MAX_TURNED_ROWS and len(titles) > 1 and all(titles[1:])):
        return header, rows
    if not all(len(row) == len(titles) and row[0] for row in cells):
        return header, rows
    labels = [str(row[0]) for row in cells]
    was_upright, was_turned = (2 * sum(text in known for text in texts) > len(texts) for texts in (labels, titles[1:]))
    if was_upright or not (was_turned or _is_on_its_side(titles, cells, origin)):
        return header, rows
    notes.warn("odd", f"{origin} is read on its side: each of {notes.some_of(labels)} is a column.")
    first, *others = zip(titles, *cells, strict=True)
    lines = [(f"column {number}", list(column)) for number, column in enumerate(others, start=2)]
    corner = "name" if "name" not in map(identifier, labels) else titles[0] or "item"
    return ("column 1", [corner, *first[1:]]), lines


def _is_on_its_side(titles: Cells, rows: Sequence[Cells], origin: str) -> bool:
    """Its rows are called what columns are, or each of them is of one shape while no column is."""
    labels, width = [str(row[0]) for row in rows], len(titles)
    if _column_names(titles[1:]):
        return False
    if width > 2 and (_column_names(labels) > len(labels) / 2 or "price" in map(identifier, labels)):
        return True
    across = [_usual_shape([cell for cell in row[1:] if cell]) for row in rows]
    down = [_usual_shape(cells) for cells in _columns(rows, width)[1:]]
    count = sum(bool(cell) for row in rows for cell in row[1:])
    of_rows, of_columns = (sum(size for _, size in shapes) / max(1, count) for shapes in (across, down))
    if of_rows < 0.8 or of_rows - of_columns < 0.1:
        return False
    shapes = Counter(shape for shape, _ in across)
    # A price list is mostly of one shape, and may well have a row called Colour.
    is_a_list = any(2 * size > len(rows) for shape, size in shapes.items() if shape != WORDS)
    traits = sum(bool(TRAITS.search(label)) for label in labels)
    if traits > (width == 2) and traits >= len(labels) / (2 if is_a_list else 5) and of_columns <= 0.8:
        return True
    is_mixed = width > 2 and of_columns <= 0.5
    if is_mixed and len(shapes) <= 3:
        notes.warn("odd", f"{origin}: each row, and no column, is of one kind. If its columns are the things, turn it.")
    return is_mixed and len(shapes) > 3


def with_sections(
    title: Cells, header: Line, lines: Grid, origin: str, known: Collection[str] = ()
) -> tuple[Line, Grid]:
    """Headings between the rows become a column. `lines` holds blank ones too, and `title` is that above the header.

    `known` are the names of a model's rows whose cells were emptied. They stay rows.
    """
    titles, width = list(header[1]), len(header[1])
    headings = _headings(title, titles, lines, known) if sum(map(bool, titles)) > 1 else {}
    rows = [line for number, line in enumerate(lines) if any(line[1]) and number not in headings]
    if not headings:
        return header, _filled_down(titles, rows, origin)
    # A column that holds only headings keeps its header, which may say that they are private.
    has_own_column = bool(titles[0]) and all(lines[number][1][0] for number in headings if number >= 0)
    has_own_column &= not any(cells[0] for _, cells in rows)
    if titles[0] and headings.get(-1) == titles[0]:
        titles[0] = "name"
    taken = {identifier(text) for text in titles if text}
    column = next(name for name in ("category", "section", "heading", "section heading") if name not in taken)
    said = notes.some_of(list(map(repr, headings.values())))
    if not has_own_column:
        notes.warn("odd", f"{origin}: the rows below {said} have that heading as their {column}.")
    section, grouped = headings.get(-1), Grid()
    for number, (place, cells) in enumerate(lines):
        if number in headings:
            section = headings[number]
        elif any(cells) and has_own_column:
            grouped.append((place, [section, *cells[1:]]))
        elif any(cells):
            grouped.append((place, [*cells[:width], section, *cells[width:]] if len(cells) >= width else cells))
    return (header[0], titles if has_own_column else [*titles, column]), grouped


def _filled_down(titles: Cells, rows: Grid, origin: str) -> Grid:
    """A first column may name each group once, beside its first row."""
    if not (rows and titles and identifier(titles[0] or "") in GROUPS and rows[0][1][0]):
        return rows
    groups = [cells[0] for _, cells in rows if cells[0]]
    if not (1 < len(groups) == len(set(groups)) <= len(rows) / 2):
        return rows
    notes.warn("odd", f"{origin}: an empty {titles[0]} is read as the one above it.")
    above = pl.Series([cells[0] or None for _, cells in rows], dtype=pl.String).forward_fill().fill_null("")
    return [(place, [group, *cells[1:]]) for group, (place, cells) in zip(above, rows, strict=True)]


def _headings(title: Cells, titles: Cells, lines: Grid, known: Collection[str]) -> dict[int, str]:
    """By the number of each line, or -1 above the first. A product with empty cells looks like a heading too."""
    rows = {number: cells for number, (_, cells) in enumerate(lines) if any(cells)}
    columns = _columns([cells for cells in islice(rows.values(), SAMPLE) if sum(map(bool, cells)) > 1], len(titles))
    wordy = [place for place, cells in enumerate(columns) if _is_words(_usual_shape(cells)[0])]
    named_in = max(wordy, key=lambda place: len(set(columns[place])), default=0)
    lone = _lone_texts(rows, len(titles), wordy, named_in)
    after_a_gap = {number for number in rows if number > 0 and number - 1 not in rows}
    # A section may have the header again, with its own name in the corner.
    repeats = {number for number, cells in rows.items() if cells[0] and cells[1:] == titles[1:]}
    repeats &= after_a_gap if len(wordy) == len(titles) else repeats
    lone |= {number: str(rows[number][0]) for number in repeats}
    last_row = max((number for number in rows if number not in lone), default=-1)
    if not (lone := {number: text for number, text in lone.items() if number < last_row and text not in known}):
        return {}

    first = min(rows)
    bare = {number for number in lone if sum(map(bool, rows[number])) == 1}
    set_apart = {
        number
        for number, text in lone.items()
        if number in repeats
        or number in after_a_gap
        or regex.search(r":$|^[-=*#~]", text)
        or not any(rows[number][named_in : named_in + 1])
    }
    capitals = {number for number, text in lone.items() if text.isupper()}
    are_acronyms = first not in capitals and all(len(lone[number]) <= MAX_ACRONYM for number in capitals)
    if (are_acronyms and not set_apart) or sum(map(str.isupper, columns[named_in])) > 0.6 * len(columns[named_in]):
        capitals = set()
    marked = set_apart | capitals
    if set_apart or len(marked) > 1 or (first in marked and len(titles) > 2):
        chosen = marked | (bare & {first})
    else:
        chosen = bare if first in bare and len(bare) > 1 else set()
    is_in_the_corner = chosen & repeats and not _column_names(titles[:1])
    above = [cell for cell in (titles[:1] if is_in_the_corner else title) if cell and chosen and first not in lone]
    texts = ({-1: above[0]} if len(above) == 1 else {}) | {number: lone[number] for number in sorted(chosen)}
    return {number: text.strip("-=*#~: ") or text for number, text in texts.items()}


def _lone_texts(rows: Mapping[int, Cells], width: int, wordy: Collection[int], named_in: int) -> dict[int, str]:
    """What may be headings. Words may stand beside one where rows have numbers, as "same day" does above prices."""
    texts, starts = {}, {}
    for number, cells in rows.items():
        if len(cells) >= width and all(cells):
            continue
        (start, text), *others = ((place, cell) for place, cell in enumerate(cells) if cell)
        has_facts = any(place in wordy or shape_of(cell) != WORDS for place, cell in others)
        if not has_facts and (shape_of(text) == WORDS or (start in wordy and shape_of(text) != "sentence")):
            texts[number], starts[number] = text, start
    # To the right of the names, a cell runs on from the one above, which may be private, unless the table opens so.
    opening = starts.get(min(rows, default=0))
    return {number: text for number, text in texts.items() if starts[number] <= named_in or starts[number] == opening}


def with_units(header: Line, rows: Grid) -> tuple[Line, Grid]:
    """A second row of the header may give the unit of each column of bare numbers."""
    titles, (place, units) = header[1], rows[0] if rows else ("", [])
    columns = _columns([cells for _, cells in rows[1:SAMPLE]], len(titles))
    given = [(unit.strip("()[]"), cells) for unit, cells in zip(units, columns, strict=False) if unit]
    if not given or len(units) != len(titles):
        return header, rows
    for text, cells in given:
        unit = unit_of("", text)
        if not (unit.is_money or unit.is_measure or text in ("%", "kcal")) or regex.search(r"\d", text):
            return header, rows
        if _usual_shape(cells)[0] != NUMBER:
            return header, rows
    joined = [
        f"{title} ({unit.strip('()[]')})" if title and unit else title
        for title, unit in zip(titles, units, strict=True)
    ]
    return (place, joined), rows[1:]
