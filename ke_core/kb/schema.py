"""Making a table of a file's cells: which column names the rows, which hold facts, and of what kinds."""

import logging

import polars as pl
import regex

from ke_core.base.errors import InputError
from ke_core.base.settings import ColumnKind, KBSettings
from ke_core.kb.columns import LOOKS_LIKE_CODE, MIN_WORDS_IN_TEXT, UNKNOWN, fits, guess_kind, in_standard_form, unit_of
from ke_core.kb.table import FAQ_ANSWERS, FAQ_QUESTIONS, TABLE, Table, identifier

logger = logging.getLogger(__name__)

NAME_HEADERS = ("name", "title")
NOT_ASKED = regex.compile(r"(.*_)?(id|uuid|guid|lat|latitude|lon|lng|longitude)|index|unnamed_\d+|(url_)?handle")
SECRET = regex.compile(r"(.*_)?(passw(or)?d|secret|token|hash|salt|api_key|private_key)(_digest)?")
IMAGE = r"(?i)^(data:image/|\S+\.(png|jpe?g|gif|webp|avif|svg)(\?\S*)?(, |$))"
UNITS = regex.compile(r"(?<=\w) (kg|g|mg|lbs?|oz|cm|mm|km|ml|l|kcal|usd|eur|gbp|mins?)$")
CODE = rf"{LOOKS_LIKE_CODE}|^\S*\d\S*$"
OF_A_PERSON = ("contact", "first", "last", "manager", "owner")
COORDINATES = r"^-?\d+\.\d{3,}, ?-?\d+\.\d{3,}$"
JOINING_HYPHEN = regex.compile(r"(?<=\p{L}{3})-(?=\p{L}{3})")
"""Not that of "check-in" or "e-mail"."""


def make_table(
    frame: pl.DataFrame, settings: KBSettings, origin: object, table_name: str = TABLE, earlier: Table | None = None
) -> Table:
    """What was guessed of an `earlier` version of the table stands, although the new rows might suggest otherwise."""

    def column_of(header: str) -> str:
        if identifier(header) not in marked.columns:
            raise InputError(f"{origin}: no column {header!r}. Its columns are {', '.join(marked.columns)}.")
        return identifier(header)

    headers = {identifier(header): header for header in frame.columns}
    marked = frame.rename(identifier).unique(maintain_order=True)
    frame = without_marks(marked)
    chosen_kinds = {column_of(header): kind for header, kind in settings.kinds.items()}
    chosen_name = settings.name_column or next((column for column, kind in chosen_kinds.items() if kind == "name"), "")
    name = column_of(chosen_name) if chosen_name else guess_name_column(frame, origin, earlier)
    if frame[name].has_nulls():
        cells = ", ".join(filter(None, frame.filter(frame[name].is_null()).row(0)))
        raise InputError(f"{origin}: the row that holds {cells!r} has no {name}. Name it or remove it.")

    known = earlier.labels if earlier else {}
    answer = next((column for column in FAQ_ANSWERS if column in frame and name in FAQ_QUESTIONS), None)
    if settings.fact_columns is None and answer and (not earlier or earlier.is_faq):
        facts, chosen_kinds = [answer], {answer: "text"}
    elif settings.fact_columns is None:
        facts = [
            *(column for column in known if column in frame),
            *(cells.name for cells in frame if not why_not_asked(cells)),
        ]
    else:
        facts = [column_of(header) for header in settings.fact_columns]
    spoken = known | {column_of(header): label for header, label in settings.labels.items()}
    labels = {
        column: spoken.get(column) or default_label(headers[column], headers[name])
        for column in facts
        if column != name and (frame[column].count() or column in known)
    }
    if not labels:
        raise InputError(f"{origin}: no column besides {name!r} holds facts. Add one, or set kb.fact_columns.")

    kinds = {column: chosen_kinds.get(column) or _kind(marked[column], labels[column], earlier) for column in labels}
    for column, kind in kinds.items():
        if kind == "name" or not fits(kind, marked[column]):
            raise InputError(f"{origin}: kb.kinds calls {column} {kind!r}, which does not fit its cells.")
    frame = frame.with_columns(in_standard_form(marked[column], kind) for column, kind in kinds.items())
    amounts = (frame[column].drop_nulls().unique(maintain_order=True) for column in kinds if kinds[column] == "amount")
    units = {texts.name: unit for texts in amounts if (unit := unit_of(texts))}
    table = Table(frame.unique(maintain_order=True), name, labels, table_name, kinds=kinds, units=units)
    _warn_of_odd_cells(table, origin)
    return table


def without_marks(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(pl.all().cast(pl.String).replace(UNKNOWN, None))


def default_label(header: str, name_header: str = "") -> str:
    """A header as a sentence has it: "Unit Price" is "unit price", but "pH" and "Weight (kg)" lose nothing."""
    gaps = r"(?<=\p{Ll}{2})(?=\p{Lu})|(?<=\p{Lu}{2})(?=\p{Lu}\p{Ll}{2})|_|(?<=\p{L}{2})\.(?=\p{L}{2})"
    spaced = JOINING_HYPHEN.sub(" ", regex.sub(gaps, " ", header)).strip(" ?:*")
    words = (word.replace("İ", "i").lower() if word.istitle() or spaced.isupper() else word for word in spaced.split())
    label = " ".join(words)
    if not regex.search(r"\b(?:in|per|of) \w+$", label):
        label = UNITS.sub(r" in \1", label)
    # Beside "name of wine", the "country of wine" is just the country.
    subject = regex.sub(r"^name_of_(the_)?|_name$", "", identifier(name_header)).replace("_", " ")
    return regex.sub(rf" of (the )?{regex.escape(subject)}$", "", label)


def guess_name_column(frame: pl.DataFrame, origin: object, earlier: Table | None = None) -> str:
    if earlier and earlier.name_column in frame:
        return earlier.name_column
    question = next((column for column in FAQ_QUESTIONS if column in frame), None)
    if question and any(column in frame for column in FAQ_ANSWERS):
        return question
    distinct_text = [
        cells.name
        for cells in frame
        if cells.n_unique() > 0.8 * len(cells) and cells.str.contains(r"\p{L}").sum() > len(cells) / 2
        if not SECRET.fullmatch(cells.name) and not cells.str.contains(IMAGE).all()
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
        raise InputError(f"{origin}: no column seems to name the rows. Choose one with --set kb.name_column=HEADER.")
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
    if earlier and cells.name in earlier.kinds and fits(earlier.kinds[cells.name], cells):
        return earlier.kinds[cells.name]
    guess = guess_kind(cells, label)
    # A model of format 1 learnt such cells as they stand in the file.
    was_plain = earlier and cells.name in earlier.labels and cells.name not in earlier.kinds
    return "category" if was_plain and guess in ("yes_no", "list") else guess


def why_not_asked(cells: pl.Series) -> str | None:
    """The reason why a column holds no facts, unless kb.fact_columns lists it."""
    if not cells.count():
        return "it is empty"
    if NOT_ASKED.fullmatch(cells.name) or cells.str.contains(COORDINATES).all():
        return "it holds ids or coordinates"
    if SECRET.fullmatch(cells.name):
        return "it may hold secrets"
    return "it holds the addresses of images" if cells.str.contains(IMAGE).sum() > cells.count() / 2 else None


def _warn_of_odd_cells(table: Table, origin: object) -> None:
    if shared := table.shared_names:
        logger.warning(
            "%s: some rows share a name, such as %r. Answers about it give the values of all its rows. "
            "If another column names the rows, set kb.name_column.",
            *(origin, min(shared)),
        )
    for column in table.labels:
        if "NA" in table.frame[column]:
            logger.warning("%s: NA is taught as a value of %s. If it means none, empty those cells.", origin, column)
