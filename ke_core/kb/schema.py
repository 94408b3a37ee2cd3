"""Making a table of a file's cells: which column names the rows, which hold facts, and of what kinds."""

import logging
from pathlib import Path

import polars as pl
import regex

from ke_core.base.errors import InputError
from ke_core.base.settings import ColumnKind, KBSettings
from ke_core.kb.columns import UNKNOWN, fits, guess_kind, in_standard_form, unit_of
from ke_core.kb.table import TABLE, Table, identifier

logger = logging.getLogger(__name__)

NAME_HEADERS = ("name", "title")
NOT_ASKED = regex.compile(r"(.*_)?(id|uuid|guid|lat|latitude|lon|lng|longitude)|index|unnamed_\d+")
OF_A_PERSON = ("contact", "first", "last", "manager", "owner")
COORDINATES = r"^-?\d+\.\d{3,}, ?-?\d+\.\d{3,}$"
JOINING_HYPHEN = regex.compile(r"(?<=\p{L}{3})-(?=\p{L}{3})")
"""Not that of "check-in" or "e-mail"."""


def make_table(
    frame: pl.DataFrame, settings: KBSettings, origin: Path, table_name: str = TABLE, earlier: Table | None = None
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
    if settings.fact_columns is None:
        facts = [
            *(column for column in known if column in frame),
            *(cells.name for cells in frame if _is_asked_about(cells)),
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
    spaced = JOINING_HYPHEN.sub(" ", regex.sub(r"(?<=\p{Ll}{2})(?=\p{Lu}\p{Ll})|_", " ", header)).strip(" ?:*")
    label = " ".join(word.lower() if word.istitle() or spaced.isupper() else word for word in spaced.split())
    # Beside "name of wine", the "country of wine" is just the country.
    subject = regex.sub(r"^name_of_(the_)?|_name$", "", identifier(name_header)).replace("_", " ")
    return regex.sub(rf" of (the )?{regex.escape(subject)}$", "", label)


def guess_name_column(frame: pl.DataFrame, origin: Path, earlier: Table | None = None) -> str:
    if earlier and earlier.name_column in frame:
        return earlier.name_column
    if "name" in frame:
        return "name"
    distinct_text = [
        cells.name
        for cells in frame
        if cells.n_unique() > 0.8 * len(cells) and cells.str.contains(r"\p{L}").sum() > len(cells) / 2
    ]
    # A job's title or a Mrs names no row.
    if "title" in frame and (frame["title"].n_unique() > len(frame) / 2 or not distinct_text):
        return "title"
    if not distinct_text:
        raise InputError(f"{origin}: no column seems to name the rows. Choose one with --set kb.name_column=HEADER.")
    return min(
        distinct_text,
        key=lambda name: (
            not (name.endswith(NAME_HEADERS) or name.startswith("name_of_")),
            bool(NOT_ASKED.fullmatch(name)),
            name.startswith(OF_A_PERSON),
        ),
    )


def _kind(cells: pl.Series, label: str, earlier: Table | None) -> ColumnKind:
    if earlier and cells.name in earlier.kinds and fits(earlier.kinds[cells.name], cells):
        return earlier.kinds[cells.name]
    guess = guess_kind(cells, label)
    # A model of format 1 learnt such cells as they stand in the file.
    was_plain = earlier and cells.name in earlier.labels and cells.name not in earlier.kinds
    return "category" if was_plain and guess in ("yes_no", "list") else guess


def _is_asked_about(cells: pl.Series) -> bool:
    return not (NOT_ASKED.fullmatch(cells.name) or cells.str.contains(COORDINATES).all())


def _warn_of_odd_cells(table: Table, origin: Path) -> None:
    if shared := table.shared_names:
        logger.warning(
            "%s: some rows share a name, such as %r. Answers about it give the values of all its rows.",
            *(origin, min(shared)),
        )
    for column in table.labels:
        if "NA" in table.frame[column]:
            logger.warning("%s: NA is taught as a value of %s. If it means none, empty those cells.", origin, column)
