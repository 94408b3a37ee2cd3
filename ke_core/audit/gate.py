"""The promotion gate's rules. Each gives the reason to refuse, or None."""

from collections.abc import Iterable, Iterator

import polars as pl

from ke_core.base.settings import GateSettings
from ke_core.kb.columns import DATE_OR_TIME, guess_kind, in_standard_form
from ke_core.kb.graph import REVERSE, Graph
from ke_core.kb.kb import KB
from ke_core.kb.notes import Note
from ke_core.kb.table import TABLE, Table, identifier
from ke_core.kb.tables import Tables
from ke_core.metrics.score import Score

COMPARED = {
    "kb_recall": (1, "tolerance"),
    "written_facts": (1, "tolerance"),
    "invented_rate": (-1, "invention_tolerance"),
    "answer_accuracy": (1, "answer_tolerance"),
    "answer_accuracy.own": (1, "answer_tolerance"),
    "wrong_rate": (-1, "answer_tolerance"),
    "false_rate": (-1, "answer_tolerance"),
    "held_out_f1": (1, "dialogue_tolerance"),
    "held_out_recall": (1, "dialogue_tolerance"),
}
"""Each score's better direction, and the setting that says how far it may go the other way."""
NOT_LEARNT = "The update did not take"
MIN_CHANGED_ROWS = 3
"""Fewer changes than this are edits, however small the table."""


def truncation(champion: KB, arrived: KB, settings: GateSettings) -> str | None:
    """Sizes are compared and not names, so rows that are renamed or replaced are no loss. Nor is any one row."""
    advice = "If that is right, set gate.max_lost_share=1."
    for what, before, after in _sizes(champion, arrived):
        if before - after > max(1, settings.max_lost_share * before):
            return f"The KB looks truncated: it has {after} {what}, and the champion's has {before}. {advice}"
    if isinstance(champion, Tables) and isinstance(arrived, Tables) and settings.max_lost_share < 1:
        for old, new in _same_tables(champion, arrived):
            if (ending := _ending_of(new, arrived)) and (cut := _cut(old, new, ending.kind == "ends in a line")):
                return f"The KB looks truncated, as if {ending.text} were half written: {cut}. {advice}"
    return None


def _ending_of(table: Table, kb: KB) -> Note | None:
    """How its file ends, if that is one of text."""
    endings = [note for note in kb.notes if note.kind in ("ends at a line", "ends in a line")]
    return next((note for note in endings if note.table == table.name or len(endings) == len(kb.tables) == 1), None)


def _cut(old: Table, new: Table, ends_in_a_line: bool) -> str | None:
    """What shows that a file stops short: it lacks the rows that came last, or the end of its last row."""
    if old.name_column != new.name_column:
        return None
    names, last = old.frame[old.name_column], new.frame.row(-1, named=True)
    name, column = last[new.name_column], new.frame.columns[-1]
    places = (names == name).arg_true()
    following = names.slice(places[-1] + 1) if len(places) else names.clear()
    is_tail_lost = not following.is_in(new.frame[new.name_column].implode()).any()
    if is_tail_lost and len(following) >= MIN_CHANGED_ROWS:
        return f"it ends at {name!r}, and the {len(following)} rows that came after it are gone"
    if not ends_in_a_line or column not in old.labels:
        return None
    cell, before = last[column] or "", old.frame[column][places[-1]] if len(places) else None
    is_shortened = before and before != cell and before.startswith(cell)
    if is_shortened or (not (cell or len(places)) and not old.frame[column].has_nulls()):
        return f"it has no line end, and the {column} of {name!r} is {repr(cell) if cell else 'empty'}"
    return None


def _withdrawn(kb: KB) -> set[tuple[str, str]]:
    """The tables and columns that are left out on purpose. A whole table has no column."""
    return {(note.table, note.column) for note in kb.notes if note.kind == "withdrawn"}


def _sizes(old: KB, new: KB) -> Iterator[tuple[str, int, int]]:
    if isinstance(old, Graph) and isinstance(new, Graph):
        sizes = (size for name, size in old.relation_sizes.items() if (TABLE, identifier(name)) not in _withdrawn(new))
        yield "triples", sum(sizes), len(new.triples)
    if not (isinstance(old, Tables) and isinstance(new, Tables)):
        return
    kept = (table for table in old if (table.name, "") not in _withdrawn(new))
    yield "rows", sum(len(table.frame) for table in kept), sum(map(len, new.frames.values()))
    for before, after in _same_tables(old, new):
        place = f" in {before.name}" if len(old.tables) > 1 else ""
        yield f"rows{place}", len(before.frame), len(after.frame)
        for column in before.fact_columns:  # A sparse one, such as an offer, may well be emptied.
            if column in after.frame and before.frame[column].count() > len(before.frame) / 2:
                yield f"values of {column}{place}", before.frame[column].count(), after.frame[column].count()


def _same_tables(old: Tables, new: Tables) -> list[tuple[Table, Table]]:
    if len(old.tables) == len(new.tables) == 1:
        return [(old.only, new.only)]
    return [(table, new[table.name]) for table in old if table.name in new.frames]


def broken_export(champion: KB, arrived: KB, settings: GateSettings) -> str | None:
    accepted = {identifier(column) for column in settings.accept_columns}
    faults = {
        column: fault
        for column, fault in _faults(champion, arrived)
        if "*" not in settings.accept_columns
        and accepted.isdisjoint(map(identifier, [column, column.rpartition(".")[2]]))
    }
    if not faults:
        return None
    return (
        f"The KB looks like a broken export: {'; '.join(f'{column} {fault}' for column, fault in faults.items())}. "
        f"If that is right, set gate.accept_columns={','.join(faults)}."
    )


def _faults(old: KB, new: KB) -> Iterator[tuple[str, str]]:
    if isinstance(old, Graph) and isinstance(new, Graph):
        for relation in dict.fromkeys(role.removeprefix(REVERSE) for role in old.roles):
            is_lost = relation not in new.relation_sizes and (TABLE, identifier(relation)) not in _withdrawn(new)
            if is_lost and old.relation_sizes[relation] >= MIN_CHANGED_ROWS:
                yield relation, "is gone"
    if isinstance(old, Tables) and isinstance(new, Tables):
        for before, after in _same_tables(old, new):
            for column in before.fact_columns:
                if fault := _fault(before, after, column):
                    yield old.qualified(before.name, column), fault


def _fault(before: Table, after: Table, column: str) -> str | None:
    if column not in after.frame:
        return "is gone"
    if column not in after.labels or before.name_column != after.name_column:  # By the user's own settings.
        return None
    old, new = (_comparable(table, column) for table in (before, after))
    if not (old["cell"].count() and new["cell"].count()):
        return None
    sorts = [_sorts_of(rows["cell"].drop_nulls()) for rows in (old, new)]
    usual, now = (str(of_cells.mode().sort().first()) for of_cells in sorts)
    if usual != now and len(sorts[1].filter(sorts[1] != usual)) - len(sorts[0].filter(sorts[0] != usual)) > 1:
        return f"held {usual} and now holds {now}"
    both = old.join(new, "name", maintain_order="right").drop_nulls()
    changed = both.filter(pl.col("cell") != pl.col("cell_right"))
    if (
        len(changed) >= MIN_CHANGED_ROWS
        and old["cell"].drop_nulls().n_unique() > 1 == new["cell"].drop_nulls().n_unique()
    ):
        return f"is {after.values(column)[0]!r} in every row"
    if len(changed) >= MIN_CHANGED_ROWS and len(changed) > len(both) / 2:
        return f"changed in {len(changed)} of {len(both)} rows"
    return None


def _comparable(table: Table, column: str) -> pl.DataFrame:
    """The cells of the rows with a name of their own, as they would be stored today."""
    rows = table.frame.filter(pl.col(table.name_column).is_unique())
    cells = (
        rows[column] if table.kinds else in_standard_form(rows[column], guess_kind(rows[column], table.labels[column]))
    )
    return pl.DataFrame({"name": rows[table.name_column], "cell": cells}).select(pl.all().str.to_lowercase())


def _sorts_of(cells: pl.Series) -> pl.Series:
    """Of each cell. It is coarser than a column's kind."""
    cell = pl.first()
    is_number = cell.str.contains(r"^\P{L}*\d") | (cell.str.count_matches(r"\d") >= cell.str.count_matches(r"\p{L}"))
    answers = pl.when(cell.is_in(["yes", "no"])).then(pl.lit("yes and no"))
    sort = answers.when(cell.str.contains(DATE_OR_TIME)).then(pl.lit("dates or times"))
    return cells.to_frame().select(sort.when(is_number).then(pl.lit("numbers")).otherwise(pl.lit("words"))).to_series()


def facts_lost(scores: Iterable[Score], earlier: float) -> float:
    """The points that updates have lost since the model was last trained from its base."""
    values = {score.name: score.value for score in scores}
    return round(
        max(0, earlier + values.get("untouched_fact_recall_before", 0) - values.get("untouched_fact_recall", 0)), 2
    )


def failed_update(scores: Iterable[Score], lost: float, settings: GateSettings) -> str | None:
    values = {score.name: score.value for score in scores}
    # Its weights are then a fresh model's, so a miss in words is none of the update's.
    if values.get("written_facts") == 100:
        return None
    rejections = {
        "it misses {:g}% of the new facts": 100 - values.get("new_fact_recall", 100),
        "it still gives {:g}% of the old values": values.get("stale_rate", 0),
        "it and the updates before it forgot {:g}% of the other facts": lost,
    }
    reasons = [text.format(round(points, 2)) for text, points in rejections.items() if points > settings.tolerance]
    return f"{NOT_LEARNT}: {'; '.join(reasons)}, and gate.tolerance is {settings.tolerance:g}." if reasons else None


def regression(candidate: Iterable[Score], champion: Iterable[Score], settings: GateSettings) -> str | None:
    ours, theirs = ({score.name: score.value for score in scores} for scores in (candidate, champion))
    reasons = [
        f"{name} is {ours[name]:g}, the champion's is {theirs[name]:g}, and gate.{key} is {getattr(settings, key):g}"
        for name, (better, key) in COMPARED.items()
        if name in ours and name in theirs and round(better * (theirs[name] - ours[name]), 2) > getattr(settings, key)
    ]
    return f"The new model is worse: {'; '.join(reasons)}." if reasons else None
