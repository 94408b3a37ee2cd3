"""Which tables, columns and rows of a user's KB are taught: those that the owner meant to publish."""

from collections.abc import Mapping

import polars as pl

from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.kb import notes
from ke_core.kb.graph import REVERSE, Graph
from ke_core.kb.hidden_rows import hidden_rows, only_marks_rows, secret_rows
from ke_core.kb.kb import KB
from ke_core.kb.privacy import private_columns, why_private, why_private_table
from ke_core.kb.schema import without_marks
from ke_core.kb.shops import shop_settings
from ke_core.kb.table import TABLE, Table, identifier

Frames = Mapping[str, pl.DataFrame]
TO_SHOW = "To publish them, set kb.hidden_rows=true."


def shown_rows(frame: pl.DataFrame, settings: KBSettings, table: str, origin: object) -> pl.DataFrame:
    if settings.hidden_rows:
        return frame
    plain = without_marks(frame.rename(identifier))
    if (is_secret := secret_rows(plain)).any():
        names = notes.some_of(plain.to_series().filter(is_secret).to_list())
        notes.warn("left out", f"These rows are left out, since they may hold passwords or keys: {names}. {TO_SHOW}")
        frame, plain = frame.filter(~is_secret), plain.filter(~is_secret)
    marks = hidden_rows(plain)
    if not (marks := {column: marked for column, marked in marks.items() if marked.any()}):
        return frame
    shown = frame.filter(~pl.any_horizontal(*marks.values()))
    cause = f"marked as hidden, a draft or archived in {' or '.join(marks)}. {TO_SHOW}"
    if shown.is_empty():
        raise InputError(f"{origin}: every row is {cause}")
    count, place = len(frame) - len(shown), f" of {table}" * (table != TABLE)
    notes.warn(
        "left out", f"{count:,} row{'s' * (count > 1)}{place} {'are' if count > 1 else 'is'} left out, being {cause}"
    )
    return shown


def withheld_columns(
    frame: pl.DataFrame, settings: KBSettings, earlier: Table | None, origin: object
) -> dict[str, str]:
    """The reason for each column that is taught only if it is named."""
    plain = without_marks(frame.rename(identifier))
    marks = hidden_rows(plain) if not settings.hidden_rows else {}
    reasons = {cells.name: "it only says which rows are shown" for cells in plain if only_marks_rows(cells, marks)}
    private = private_columns(plain)
    if earlier and settings.fact_columns is None:
        for column in (column for column in private if column in earlier.labels):
            _refuse_private_cell(plain, column, private[column], earlier, origin)
    return reasons | private | shop_settings(plain)


def _refuse_private_cell(frame: pl.DataFrame, column: str, reason: str, earlier: Table, origin: object) -> None:
    """An edit that makes a public column look private must neither publish it nor take the whole column away."""
    is_known = pl.col(column).is_in(earlier.frame[column].implode())
    new = frame.filter(~is_known)
    if len(new) and column not in private_columns(frame.with_columns(pl.when(is_known).then(column))):
        if frame.filter(is_known).is_empty() or earlier.name_column not in new:
            return
        raise InputError(
            f"{origin}: the {column} of {notes.some_of(new[earlier.name_column].cast(pl.String).to_list())} is new, "
            f"and {reason}. Remove it, or publish it by listing {column} in kb.fact_columns."
        )


def private_tables(frames: Frames, settings: KBSettings, earlier: KB | None, is_database: bool) -> list[str]:
    """Those to leave out. A file that is given alone is meant to be published."""
    reasons = {
        name: why
        for name, frame in frames.items()
        if not _is_named(name, settings) and (why := why_private_table(name, without_marks(frame.rename(identifier))))
    }
    if len(frames) == 1 and (earlier or not is_database):
        return []
    if len(reasons) == len(frames):
        raise InputError(f"All the tables seem private: {', '.join(frames)}. Name those to publish in kb.tables.")
    taught = [table.name for table in earlier or []]
    for name, reason in reasons.items():
        fate = "was in the model, and is now left out" if name in taught else "is left out"
        text = f"The table {name} {fate}: {reason}. To publish it, list it in kb.tables."
        notes.warn("withdrawn" if name in taught else "left out", text, name)
    return list(reasons)


def new_tables(frames: Frames, settings: KBSettings, earlier: KB | None) -> list[str]:
    """Those that first appear in an update. Whoever added one may not know that a model is made from it."""
    taught = [table.name for table in earlier or []]
    if not any(name in frames for name in taught):
        return []
    new = [name for name in frames if name not in taught and not _is_named(name, settings)]
    for name in new:
        text = f"The table {name} is left out: the model was made without it. To publish it, list it in kb.tables."
        notes.warn("left out", text, name)
    return new


def successor(earlier: Table, frames: Frames) -> str:
    """The table that a model's one table has become, as when its sheet is renamed or gets a second one beside it."""
    return max(frames, key=lambda name: len(set(earlier.spoken_columns) & set(map(identifier, frames[name].columns))))


def _is_named(table: str, settings: KBSettings) -> bool:
    owners = {identifier(entry.partition(".")[0]) for entry in settings.fact_columns or [] if "." in entry}
    return settings.tables is not None or table in owners


def public_triples(triples: pl.DataFrame, settings: KBSettings, earlier: Graph | None = None) -> pl.DataFrame:
    """A graph's relations are judged as a table's columns are, and its nodes as rows."""
    forward = triples.filter(~pl.col("relation").str.starts_with(REVERSE))
    relation = pl.col("relation").str.strip_chars_start(REVERSE + " ")
    relations = triples.select(relation).to_series().unique(maintain_order=True)
    names = {text: identifier(text) for text in relations}
    by_relation = forward.group_by(pl.col("relation").replace(names), maintain_order=True).agg("subject", "object")
    cells = {name: pl.Series(name, [], pl.String) for name in names.values()}
    hidden: set[str] = set()
    for name, subjects, objects in by_relation.iter_rows():
        cells[name] = pl.Series(name, objects, pl.String)
        if not settings.hidden_rows and (marked := hidden_rows(cells[name].to_frame()).get(name)) is not None:
            hidden.update(pl.Series(subjects).filter(marked))
    if hidden:
        notes.warn("left out", f"{len(hidden):,} nodes are left out as hidden, drafts or archived. {TO_SHOW}")
    reasons = why_private([pl.Series("name", [], pl.String), *cells.values()])
    taught = {identifier(name) for name in earlier.relation_sizes} if earlier else set()
    if earlier and settings.fact_columns is None:
        reasons = {name: "it is new since the model was made" for name in cells if name not in taught} | reasons
    named = {identifier(role) for role in settings.fact_columns or []}
    reasons = {name: reason for name, reason in reasons.items() if name not in named}
    for name, reason in reasons.items():
        fate = "was in the model, and is now left out" if name in taught else "is left out"
        notes.warn("withdrawn" if name in taught else "left out", f"The relation {name} {fate}: {reason}.", TABLE, name)
    is_hidden = pl.any_horizontal(pl.col("subject", "object").is_in(list(hidden)))
    return triples.filter(~relation.replace(names).is_in(list(reasons)), ~is_hidden)
