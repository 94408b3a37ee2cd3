"""What a compiled model made of a request, read off the tokens that it wrote."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Literal

import polars as pl

from ke_core.base.dialogue import Turn
from ke_core.lm.prompt_limit import TOO_LONG, Limited
from ke_core.lm.sparse_decoding import SparseResponder
from ke_core.models import model_folder
from ke_core.models.imprint.compile.writer import NOTES_FILE
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.program.query import Bound, Condition, Order, Query, Relative, Value, Word, as_sql
from ke_core.models.imprint.program.roles import Plan
from ke_core.templates import wordings

ARGUMENTS = dict.fromkeys(["number", "name", "after", "wish", "without words"], 0)
ARGUMENTS |= dict.fromkeys(["term", "bound", "relative", "order"], 2)
"""How many words follow each kind of note, where that is not one."""
Outcome = Literal[
    "answered", "partly", "guessed", "empty", "vague", "unknown name", "not on record", "declined", "person"
]
OF_DECLINES: dict[str, Outcome] = {
    "name": "unknown name",
    "fact": "not on record",
    "search": "vague",
    "subject": "declined",
    "person": "person",
    "booking": "person",
}
OF_WORDS: dict[Outcome, str] = {
    "unknown name": re.escape(wordings.UNKNOWN_NAME),
    "vague": f"^{phrases.WHICH_ONE}",
    "guessed": phrases.guessed("", "").partition("“")[0] + "“",
    "empty": f"{re.escape(phrases.FOUND_NONE)}|^{wordings.NONE_FOUND}",
    "declined": "^Sorry, (I can't|please give|that is more|that message)",
    "partly": f"{phrases.CANNOT_CHECK}|{phrases.PASSED_OVER}",
    "not on record": rf"{wordings.NO_VALUE}\.$",
}
NO_QUERY = Query(Plan.OTHER)
UNUSABLE = re.compile(r"(?:^Sorry,|\.) I can't check (?!the rest |everything |one of the )(.+?)\.(?: |$)")


@dataclass(frozen=True)
class Explained:
    reply: str
    outcome: Outcome
    query: Query = NO_QUERY
    sql: str = ""
    unusable: str = ""
    """The words that it could not use."""
    names: tuple[str, ...] = ()
    """Those of the rows in the reply."""
    wishes: tuple[str, ...] = ()
    """Of a search, each as a clause such as "that takes dogs"."""


class Explainer:
    """Of a model that is not compiled, it knows only what the words of a reply show."""

    def __init__(self, model: Path, responder: Limited) -> None:
        self._responder, self.is_compiled = responder, (model / NOTES_FILE).exists()
        self._layout = json.loads((model / model_folder.LAYOUT).read_bytes()) if self.is_compiled else {}
        self._notes: dict[int, list[str]] = (
            dict(pl.read_parquet(model / NOTES_FILE).iter_rows()) if self.is_compiled else {}
        )
        kinds = self._layout.get("declines_by_kind", {})
        self._declines: dict[str, Outcome] = dict.fromkeys(model_folder.declines_of(model), "declined")
        self._declines = {text: OF_DECLINES[kind] for kind, text in kinds.items()} or self._declines

    def explain(self, histories: Sequence[Sequence[Turn]]) -> list[Explained]:
        if not isinstance(decoder := self._responder.decoder, SparseResponder) or not self.is_compiled:
            return [Explained(reply, self._outcome_of(reply)) for reply in self._responder.reply(histories)]
        fitted = list(map(self._responder.fit, histories))
        replies = iter(decoder.generate(decoder.prompts(list(filter(None, fitted)))))
        return [self._explained(next(replies), decoder) if one else Explained(TOO_LONG, "declined") for one in fitted]

    def _explained(self, tokens: list[int], decoder: SparseResponder) -> Explained:
        reply, query, names = (
            decoder.text_of(tokens),
            self.query_of(tokens),
            range(*self._layout["tokens"].get("names", [0])),
        )
        is_asked = (
            query.names or query.conditions or query.order or query.asked or query.plan in (Plan.LIST, Plan.COUNT)
        )
        is_of_rows = query.plan < Plan.HELLO and is_asked and "roles" not in self._layout
        return Explained(
            reply,
            self._outcome_of(reply),
            query,
            as_sql(query, frozenset(self._layout["lists"])) if is_of_rows else "",
            found[1] if (found := UNUSABLE.search(reply)) else "",
            tuple(dict.fromkeys(decoder.text_of([token]) for token in tokens if token in names)),
            self._wishes(tokens, decoder),
        )

    def _outcome_of(self, reply: str) -> Outcome:
        declined = (outcome for text, outcome in self._declines.items() if reply.startswith(text))
        return next(declined, None) or next((own for own, cue in OF_WORDS.items() if re.search(cue, reply)), "answered")

    def _wishes(self, tokens: list[int], decoder: SparseResponder) -> tuple[str, ...]:
        """They end at the first step that begins with a comma or a full stop, and goes on with words."""
        parts, steps = list[list[int]](), range(*self._layout["tokens"]["steps"])
        for token in tokens:
            if parts and token in steps and re.match(r"[,.] \w", decoder.text_of([token])):
                break
            parts += [[]] if "wish" in self._notes.get(token, []) and token in steps else []
            parts[-1:] = [[*own, token] for own in parts[-1:]]
        leads = f"^({phrases.FIRST_WISH}.*? (?=that |whose )|{phrases.NEXT_WISH.lstrip()})"
        clauses = (re.sub(leads, "", decoder.text_of(part)) for part in parts)
        return tuple(one if one.startswith(("that ", "whose ")) else f"that {one}" for one in clauses)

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
                case ["without words"]:
                    conditions = [one for one in conditions if not isinstance(one, Word)]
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
        row = ""
        for token in tokens:
            words = self._notes.get(token, [])
            row = words[1] if words[:1] == ["row"] else row
            while words:
                size = 1 + ARGUMENTS.get(words[0], 1)
                yield [*words[:size], *([row] if words[0] in ("name", "after") else [])]
                words = words[size:]
