"""The query that a compiled model made of a request, read off the tokens that it wrote."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl

from ke_core.base.dialogue import Turn
from ke_core.base.errors import InputError
from ke_core.lm.prompt_limit import TOO_LONG
from ke_core.lm.sparse_decoding import SparseResponder
from ke_core.models import model_folder
from ke_core.models.imprint.compile.read_back import Stored
from ke_core.models.imprint.compile.writer import NOTES_FILE
from ke_core.models.imprint.program.query import Bound, Condition, Order, Query, Relative, Value, Word, as_sql
from ke_core.models.imprint.program.roles import Plan
from ke_core.models.loading import responder_for

ARGUMENTS = {"number": 0, "name": 0, "after": 0, "term": 2, "bound": 2, "relative": 2, "order": 2}
"""How many words follow each kind of note, where that is not one."""
NO_QUERY = "-- no query"


class Explainer:
    def __init__(self, model: Path) -> None:
        manifest = model_folder.read_manifest(model)
        if not (model / NOTES_FILE).exists():
            raise InputError(
                f"{model}: only a compiled model has queries to show. See docs/queries.md for which those are."
            )
        self._responder, self._stored = responder_for(model, manifest.recipe.evaluate.max_reply_tokens), Stored(model)
        self._notes: dict[int, list[str]] = dict(pl.read_parquet(model / NOTES_FILE).iter_rows())
        self._rows, self._lists = (
            range(*self._stored.layout["tokens"].get("rows", [0])),
            frozenset(self._stored.layout["lists"]),
        )

    def explain(self, history: Sequence[Turn]) -> tuple[str, str]:
        """The reply, and its query as SQL."""
        decoder, fitted = self._responder.decoder, self._responder.fit(history)
        assert isinstance(decoder, SparseResponder)
        if not fitted:
            return TOO_LONG, NO_QUERY
        (tokens,) = decoder.generate(decoder.prompts([fitted]))
        query = self.query_of(tokens)
        is_asked = query.plan < Plan.HELLO and (
            query.names or query.conditions or query.order or query.plan in (Plan.LIST, Plan.COUNT) or query.asked
        )
        return decoder.text_of(tokens), as_sql(query, self._lists) if is_asked else NO_QUERY

    def query_of(self, tokens: Sequence[int]) -> Query:
        query, conditions, figures, unit, sign = Query(Plan.OTHER), list[Condition](), "", "", ""
        for note in self._events(tokens):
            match note:
                case ["plan", plan]:
                    query = replace(query, plan=Plan[plan])
                case ["number"]:
                    figures, unit = "", ""
                case ["figures", more]:
                    figures += more
                case ["unit", word]:
                    unit = word if word.isalpha() else ""
                case ["bound", column, relation]:
                    conditions.append(Bound(column, relation, Decimal(figures), unit))  # type: ignore[arg-type]
                case ["relative", column, relation]:
                    conditions.append(Relative(column, relation))  # type: ignore[arg-type]
                case ["commit", relation]:
                    sign = relation
                case ["term", column, text] if sign:
                    conditions.append(Value(column, text, sign == "=") if column else Word(text))
                    sign = ""
                case ["order", column, way]:
                    query = replace(query, order=Order(column, bool(way)))
                case ["ask", column] if column not in query.asked:
                    query = replace(query, asked=(*query.asked, column))
                case ["top", size]:
                    query = replace(query, top=int(size))
                case ["nth", place]:
                    query = replace(query, nth=int(place))
                case ["name", name] if name not in query.names:
                    query = replace(query, names=(*query.names, name))
                case ["after", name]:
                    query = replace(query, after=name)
        return replace(query, conditions=tuple(conditions))

    def _events(self, tokens: Sequence[int]) -> Iterator[list[str]]:
        """Each note with its words. One that is about the latest row has that row's name."""
        row = 0
        for token in tokens:
            row, words = token if token in self._rows else row, self._notes.get(token, [])
            while words:
                size = 1 + ARGUMENTS.get(words[0], 1)
                yield [*words[:size], *([self._name_of(row)] if words[0] in ("name", "after") else [])]
                words = words[size:]

    def _name_of(self, row: int) -> str:
        stored, names = self._stored, self._stored.table("names")
        is_its = stored.number("key, tested", names, 2) == stored.number("row: name", np.array([row]))[0]
        return stored.texts(names[is_its.to_numpy()])[0]
