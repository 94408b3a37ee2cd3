"""The cells that the owner should check, because they differ from the rest of their column."""

from collections.abc import Mapping

import polars as pl

from ke_core.base.errors import InputError
from ke_core.kb import notes
from ke_core.kb.amounts import Amounts
from ke_core.kb.ordering import numbers_of
from ke_core.kb.table import TABLE, Table


def check_cells(table: Table, as_typed: pl.DataFrame, amounts: Mapping[str, Amounts], origin: object) -> None:
    """`as_typed` has the table's rows as they stand in the file, and `amounts` its columns of that kind."""
    if shared := table.shared_names:
        notes.warn(
            "odd",
            f"Some rows share a name, such as {min(shared)!r}. Answers about it give the values of all its rows. "
            "If another column names the rows, set kb.name_column.",
        )
    for column in table.labels:
        title = column if table.name == TABLE else f"{table.name}.{column}"
        if column in amounts and amounts[column].is_in_doubt:
            _refuse_two_readings(table, column, str(amounts[column].two_readings), origin)
        for fate, cells in _odd_cells(table, column, amounts.get(column)).items():
            if cells:
                rows = table.frame.filter(pl.col(column).is_in(list(cells))).select(table.name_column, column)
                named = [f"{cell!r} ({name}{cells[cell]})" for name, cell in rows.iter_rows()]
                notes.warn("odd", f"In {title}, {notes.some_of(named)} {fate}.", table.name, column)
        if table.kind(column) == "category":
            pairs = pl.DataFrame({"typed": as_typed[column], "stored": table.frame[column]}).unique(maintain_order=True)
            pairs = pairs.filter(pl.col("typed").str.to_lowercase() != pl.col("stored").str.to_lowercase())
            if respelt := [f"{typed!r} is read as {stored!r}" for typed, stored in pairs.iter_rows()]:
                notes.warn("odd", f"In {title}, {notes.some_of(respelt)}.", table.name, column)
        if "NA" in table.frame[column]:
            notes.warn("odd", f"NA is taught as a value of {title}. If it means none, empty those cells.")
    own = [column for column in table.fact_columns if column not in ("category", "section")]  # Headings give these.
    if len(own) < 2:
        return
    if len(factless := table.frame.filter(pl.all_horizontal(pl.col(own).is_null()))[table.name_column]):
        names = notes.some_of(list(map(repr, factless)))
        notes.warn("odd", f"Nothing is on record for {names}. If a row is a heading, put an empty row above it.")


def _odd_cells(table: Table, column: str, amounts: Amounts | None) -> dict[str, dict[str, str]]:
    """By what becomes of them, the cells, each with what to add to its row's name."""
    unranked = "will be said as it stands, and meets no bound"
    if amounts:
        odd = [cell for cell in amounts.odd if cell.lower() != "free"]
        guessed = [cell for cell in [amounts.two_readings or ""] if "." in cell and amounts.numbers[cell] >= 1000]
        read = {cell: f", read as {amounts.numbers[cell]:g}" for cell in odd + guessed if cell in amounts.numbers}
        return {"differs from the other cells": read, unranked: {cell: "" for cell in odd if cell not in read}}
    values = table.values(column)
    if table.kind(column) == "yes_no":
        return {"is neither yes nor no": dict.fromkeys(values.filter(~values.is_in(["yes", "no"])), "")}
    if table.kind(column) == "date" and (order := numbers_of(table, column)) is not None:
        return {unranked: dict.fromkeys(values.filter(~values.is_in(order["text"].implode())), "")}
    return {}


def _refuse_two_readings(table: Table, column: str, cell: str, origin: object) -> None:
    name = table.frame.filter(pl.col(column) == cell)[table.name_column][0]
    whole = cell.replace(".", "").replace(",", "")
    raise InputError(
        f"{origin}: the {column} of {name} is {cell!r}, whose mark may be a decimal one or stand for thousands. "
        f"Write it as {whole!r}, or give one cell of that column fewer or more than three decimals."
    )
