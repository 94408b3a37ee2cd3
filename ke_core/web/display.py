"""What the chat page shows beside a reply: cards, the wishes in force, and what to ask next. No reply depends on it."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.audit.visitors import price_column
from ke_core.base.settings import ModelKindName
from ke_core.kb import pictures
from ke_core.kb.table import Table
from ke_core.models import model_folder
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.column_words import topic_of
from ke_core.models.imprint.explaining import Explained
from ke_core.models.imprint.program.query import Value
from ke_core.web import suggestions

MAX_CARDS, MAX_NEXT = 5, 3
ADDRESS = re.compile(r"https?://[^\s,]+", re.IGNORECASE)
AGAIN, EVERYTHING = "Show me those", "Show me everything"


class Display:
    def __init__(self, folder: Path, kind: ModelKindName) -> None:
        kb = model_folder.read_kb(folder) if (folder / model_folder.KB_SNAPSHOT).exists() else None
        self.first_questions = suggestions.first_questions(kb, kind) if kb is not None else []
        self._tables = [table for table in kb or [] if not table.is_faq]
        self._shown = {table.name: _shown_columns(table) for table in self._tables}
        self._asked = {
            table.name: [one for one in table.labels if suggestions.is_worth_asking(table, one)]
            for table in self._tables
        }

    def beside(self, explained: Explained) -> dict[str, Any]:
        """A reply that is no search has no `wishes`, and leaves the earlier ones in force."""
        rows = [row for name in explained.names[:MAX_CARDS] if (row := self._row_of(name))]
        is_a_search = explained.reply.startswith(tuple(phrases.REPLY_OPENINGS["search"]))
        return {
            "cards": [card for table, row in rows if len(card := self._card(table, row)) > 1],
            "wishes": _droppable(explained.wishes) if is_a_search else None,
            "suggestions": self._next(explained, rows)[:MAX_NEXT],
        }

    def _row_of(self, name: str) -> tuple[Table, dict[str, str]] | None:
        """Of several rows with this name, only what they agree on."""
        for table in self._tables:
            if len(rows := table.frame.filter(pl.col(table.name_column) == name)):
                return table, {cells.name: cells[0] for cells in rows if cells.n_unique() == 1 and cells[0]}
        return None

    def _card(self, table: Table, row: dict[str, str]) -> dict[str, str]:
        cells = {part: row[column] for part, column in self._shown[table.name].items() if column in row}
        addresses = {part: found[0] for part in ("picture", "link") if (found := ADDRESS.match(cells.get(part, "")))}
        price = {}
        if "price" in cells:
            price["price"] = cells["price"] + "".join(
                re.findall(r" per \w+$", table.labels[self._shown[table.name]["price"]])
            )
        return {"name": row[table.name_column], **price, **addresses}

    def _next(self, explained: Explained, rows: list[tuple[Table, dict[str, str]]]) -> list[str]:
        query = explained.query
        if not rows:
            choices = re.search(r"would you like: (.*?)(?: or another)?\?$|do you mean: (.*)\?$", explained.reply)
            proposed = re.split(", | or ", choices[1] or choices[2]) if choices else []
            return proposed or (self.first_questions if explained.outcome in ("declined", "unknown name") else [])
        (table, row), *others = rows
        name, has_a_price = row[table.name_column], "price" in self._shown[table.name]
        if explained.reply.startswith(tuple(phrases.REPLY_OPENINGS["search"])):
            more = ["Show me more"] * (phrases.THERE_ARE_MORE in explained.reply)
            return [
                *more,
                f"Tell me about {name}",
                *["Which of those is the cheapest?"] * bool(others and has_a_price and not query.order),
            ]
        said = {*query.asked, *(one.column for one in query.conditions if isinstance(one, Value))}
        fresh = [
            one for one in self._asked[table.name] if one in row and one not in said and row[one] not in explained.reply
        ]
        about = [f"Tell me about {name}"] if said else []
        return [
            *about,
            *(suggestions.asking(table, column, name) for column in fresh[:1]),
            *["Anything cheaper?"] * has_a_price,
        ]


def _shown_columns(table: Table) -> dict[str, str]:
    link = next((column for column, label in table.labels.items() if topic_of(label) == "website"), None)
    columns = {"price": price_column(table), "picture": pictures.column_of(table), "link": link}
    return {part: column for part, column in columns.items() if column}


def _droppable(wishes: tuple[str, ...]) -> list[dict[str, str]]:
    """Each with the `search` that stands in for the last one once it is dropped, and the `request` that follows."""
    results = []
    for wish in wishes:
        others = phrases.NEXT_WISH.join(other for other in wishes if other != wish)
        search = f"{phrases.first_wish([])}{others}." if others else f"{phrases.NO_WISH}."
        results.append({"text": wish.partition(" ")[2], "search": search, "request": AGAIN if others else EVERYTHING})
    return results
