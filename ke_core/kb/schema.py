"""Making a table of a file's cells: which column names the rows, which hold facts, and of what kinds."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl
import regex

from ke_core.base.errors import InputError
from ke_core.base.settings import ColumnKind, KBSettings
from ke_core.kb import notes
from ke_core.kb.amounts import parse_amounts
from ke_core.kb.columns import LOOKS_LIKE_CODE, MIN_WORDS_IN_TEXT, UNKNOWN, fits, guess_kind, in_standard_form
from ke_core.kb.odd_cells import check_cells
from ke_core.kb.table import FAQ_ANSWERS, FAQ_QUESTIONS, TABLE, Table, identifier

NAME_HEADERS = ("name", "title")
NOT_ASKED = regex.compile(r"(.*_)?(id|uuid|guid|lat|latitude|lon|lng|longitude)|index|unnamed_\d+|(url_)?handle")
HOLDS_IDS = "it holds ids or coordinates"
COUNTS_ROWS = regex.compile(r"((s|sr|sl|ser|serial|row|line|seq)_?)?(no|nr|num|number)|row|line|seq|serial|sn|n")
IMAGE = r"(?i)^(data:image/|\S+\.(png|jpe?g|gif|webp|avif|svg)(\?\S*)?(, |$))"
UNITS = regex.compile(r"(?<=\p{L}) (kg|g|mg|lbs?|oz|cm|mm|km|ml|l|kcal|usd|eur|gbp|mins?)$")
CODE = rf"{LOOKS_LIKE_CODE}|^\S*\d\S*$"
OF_A_PERSON = ("contact", "first", "last", "manager", "owner")
WEEKDAY = regex.compile(r"(mon|tues|wednes|thurs|fri|satur|sun)days?")
HOURS = r"(?i)\d ?([ap]m)? ?(-|–|to) ?\d"
COORDINATES = r"^-?\d+\.\d{3,}, ?-?\d+\.\d{3,}$"
JOINING_HYPHEN = regex.compile(r"(?<=\p{L}{3})-(?=\p{L}{3})")
"""Not that of "check-in" or "e-mail"."""


def make_table(
    frame: pl.DataFrame,
    settings: KBSettings,
    origin: object,
    table_name: str = TABLE,
    earlier: Table | None = None,
    withheld: Mapping[str, str] | None = None,
) -> Table:
    """What was guessed of an `earlier` version of the table stands, although the new rows might suggest otherwise.

    `withheld` gives the reason for each column that is taught only if the settings name it.
    """

    def column_of(header: str) -> str:
        if identifier(header) not in marked.columns:
            raise InputError(f"{origin}: no column {header!r}. Its columns are {', '.join(marked.columns)}.")
        return identifier(header)

    headers = {identifier(header): header for header in frame.columns}
    marked = frame.rename(identifier).unique(maintain_order=True)
    frame = without_marks(marked)
    chosen_kinds = {column_of(header): kind for header, kind in settings.kinds.items()}
    chosen_name = settings.name_column or next((column for column, kind in chosen_kinds.items() if kind == "name"), "")
    withheld = withheld or {}
    private = f" These seem private: {', '.join(withheld)}." * bool(withheld)
    name = column_of(chosen_name) if chosen_name else guess_name_column(frame.drop(withheld), origin, earlier, private)
    # A private note may run on into a row of its own.
    is_a_row = frame.select(pl.any_horizontal(pl.exclude(withheld.keys() - {name}).is_not_null())).to_series()
    frame, marked = frame.filter(is_a_row), marked.filter(is_a_row)
    if frame[name].has_nulls():
        cells = ", ".join(filter(None, frame.drop(withheld.keys() - {name}).filter(frame[name].is_null()).row(0)))
        raise InputError(f"{origin}: the row that holds {cells!r} has no {name}. Name it or remove it.")

    known = earlier.labels if earlier else {}
    reasons = {cells.name: why for cells in frame if cells.name not in known and (why := why_not_asked(cells))}
    reasons |= withheld
    answer = next((column for column in FAQ_ANSWERS if column in frame and name in FAQ_QUESTIONS), None)
    if settings.fact_columns is not None:
        facts, otherwise = [column_of(header) for header in settings.fact_columns], "kb.fact_columns lacks it"
    elif answer and (not earlier or earlier.is_faq):
        facts, chosen_kinds, otherwise = [answer], {answer: "text"}, "an FAQ has only answers"
    else:
        facts = [column for column in (known or frame.columns) if column in frame and column not in reasons]
        otherwise = "it is new since the model was made"
    spoken = known | {column_of(header): label for header, label in settings.labels.items()}
    labels = {
        column: spoken.get(column) or _label(frame[column], headers[column], headers[name])
        for column in facts
        if column != name and (frame[column].count() or column in known)
    }
    if not labels:
        raise InputError(f"{origin}: no column besides {name!r} holds facts.{private} Add one, or set kb.fact_columns.")
    for column in (column for column in frame.columns if column not in (name, *labels) and frame[column].count()):
        _note_left_out(table_name, column, reasons.get(column, otherwise), column in known and column in withheld)

    kinds = {column: chosen_kinds.get(column) or _kind(marked[column], labels[column], earlier) for column in labels}
    for column, kind in kinds.items():
        if kind == "name" or not fits(kind, marked[column]):
            example = frame[column].drop_nulls().first()
            raise InputError(f"{origin}: kb.kinds calls {column} {kind!r}, which fits few cells, such as {example!r}.")
    standard = frame.with_columns(in_standard_form(marked[column], kind) for column, kind in kinds.items())
    amounts = {column: parse_amounts(standard[column].drop_nulls()) for column in kinds if kinds[column] == "amount"}
    units = {column: read.unit_text for column, read in amounts.items() if read.unit_text}
    table = Table(standard, name, labels, table_name, kinds=kinds, units=units)
    check_cells(table, frame, amounts, origin)
    return replace(table, frame=standard.unique(maintain_order=True))


def _note_left_out(table: str, column: str, reason: str, was_taught: bool) -> None:
    title = f"The column {column}" + f" of {table}" * (table != TABLE)
    if was_taught:
        notes.warn("withdrawn", f"{title} was in the model, and is now left out: {reason}.", table, column)
    else:
        notes.record(notes.Note("left out", f"{title} is left out: {reason}.", table, column))


def _label(cells: pl.Series, header: str, name_header: str) -> str:
    label = default_label(header, name_header)
    has_hours = WEEKDAY.fullmatch(label) and cells.str.contains(HOURS).any()
    return f"{label.title()} hours" if has_hours else label


def without_marks(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(pl.all().cast(pl.String).replace(UNKNOWN, None))


def default_label(header: str, name_header: str = "") -> str:
    """A header as a sentence has it: "Unit Price" is "unit price", but "pH" and "Weight (kg)" lose nothing."""
    gaps = r"(?<=\p{Ll}{2}|\p{Ll}\p{Lu}\p{Ll})(?=\p{Lu})|(?<=\b(?:[Ii][sn]|[Oo][nf]))(?=\p{Lu}\p{Ll})|"
    gaps += r"(?<=\p{Lu}{2})(?=\p{Lu}\p{Ll}{2})|_|(?<=\p{L}{2})\.(?=\p{L}{2})"
    spaced = JOINING_HYPHEN.sub(" ", regex.sub(gaps, " ", header)).strip(" ?:*")
    words = (word.replace("İ", "i").lower() if word.istitle() or spaced.isupper() else word for word in spaced.split())
    label = " ".join(words)
    if not regex.search(r"\b(?:in|per|of) \w+$", label):
        label = UNITS.sub(r" in \1", label)
    # Beside "name of wine", the "country of wine" is just the country.
    subject = regex.sub(r"^name_of_(the_)?|_name$", "", identifier(name_header)).replace("_", " ")
    return regex.sub(rf" of (the )?{regex.escape(subject)}$", "", label)


def guess_name_column(frame: pl.DataFrame, origin: object, earlier: Table | None = None, hint: str = "") -> str:
    if earlier and earlier.name_column in frame:
        return earlier.name_column
    question = next((column for column in FAQ_QUESTIONS if column in frame), None)
    if question and any(column in frame for column in FAQ_ANSWERS):
        return question
    distinct_text = [
        cells.name
        for cells in frame
        if cells.n_unique() > 0.8 * len(cells) and cells.str.contains(r"\p{L}").sum() > len(cells) / 2
        if not cells.str.contains(IMAGE).all()
    ]
    is_code = {name: frame[name].str.contains(CODE).sum() > len(frame) / 2 for name in distinct_text}
    wordy = [
        name for name in distinct_text if not is_code[name] and not NOT_ASKED.fullmatch(name) and _is_short(frame[name])
    ]
    for column in (column for column in NAME_HEADERS if column in frame):
        # A job's title or a Mrs names no row. A product's name does, however many variants share it.
        if frame[column].n_unique() > len(frame) / 2 or not wordy or "handle" in frame or "url_handle" in frame:
            return column
    if not distinct_text:
        raise InputError(
            f"{origin}: no column seems to name the rows.{hint} Choose one with --set kb.name_column=HEADER."
        )
    return min(
        distinct_text,
        key=lambda name: (
            not (name.endswith(NAME_HEADERS) or name.startswith("name_of_")),
            name not in wordy,
            bool(NOT_ASKED.fullmatch(name)),
            name.startswith(OF_A_PERSON),
        ),
    )


def _is_short(cells: pl.Series) -> bool:
    """Neither prose nor a street's address."""
    is_long = (cells.str.count_matches(r"\S+") >= MIN_WORDS_IN_TEXT).sum() > len(cells) / 2
    return not (is_long or regex.search("address|street", cells.name))


def _kind(cells: pl.Series, label: str, earlier: Table | None) -> ColumnKind:
    guess = guess_kind(cells, label)
    if not earlier or cells.name not in earlier.labels:
        return guess
    if cells.name not in earlier.kinds:  # A model of format 1 learnt such cells as they stand in the file.
        return "category" if guess in ("yes_no", "list") else guess
    kind, before = earlier.kinds[cells.name], earlier.frame[cells.name]
    if not fits(kind, cells):
        return guess
    if kind in ("category", "code") and guess in ("amount", "date", "yes_no"):
        # The owner has mended the cells that stood in the way. One edit alone decides nothing.
        new_cells = cells.filter(~cells.is_in(before.implode()) & (cells != UNKNOWN))
        if len(new_cells) > 1 or guess_kind(before, label) == guess:
            return guess
        notes.warn("odd", f"{cells.name} stays a {kind}. A new run would make it of the kind {guess}.")
    return kind


def why_not_asked(cells: pl.Series) -> str | None:
    """The reason why a column holds no facts, unless kb.fact_columns lists it."""
    if not cells.count():
        return "it is empty"
    if NOT_ASKED.fullmatch(cells.name) or cells.str.contains(COORDINATES).all():
        return HOLDS_IDS
    if COUNTS_ROWS.fullmatch(cells.name) and _is_running(cells):
        return "it only numbers the rows"
    return "it holds the addresses of images" if cells.str.contains(IMAGE).sum() > cells.count() / 2 else None


def _is_running(cells: pl.Series) -> bool:
    """Rows may have been taken out since they were numbered, and sections may each start anew."""
    numbers = cells.str.strip_suffix(".").cast(pl.Int64, strict=False)
    return numbers.min() in (0, 1) and (numbers.diff() == 1).sum() >= len(numbers) / 2
