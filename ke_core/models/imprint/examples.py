"""The user's templates as scripts. Each reply is kept, derived from the KB, or put in the built-in words.

A reply's own words are said of every row, so they are kept only where they claim nothing beyond their blanks.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import sqlglot
from sqlglot import exp

from ke_core.kb.table import PART
from ke_core.kb.tables import Tables
from ke_core.models.imprint.blueprint import NAME, Answer, Blank, Blueprint, Derivation, Piece, Script
from ke_core.models.imprint.scripts import NONE_FOUND, NOT_ON_RECORD, Phrases
from ke_core.templates import cues, slots, user_sql, wordings
from ke_core.templates.template import Template

SHARE = 40
"""Beside the shares of the built-in scripts. A single template gets at most `MAX_SHARE`."""
MAX_SHARE = 3
VERDICT = re.compile(r"^(?:yes|no|sure|certainly|of course)\b[,.!]? *", re.IGNORECASE)
CLAIMS = [cues.NEGATION, cues.RANKING, cues.UNIVERSAL, cues.NUMBER, cues.PAIR, cues.EXACTLY_ONE, *cues.VAGUE_COUNTS]
RELATES_ROWS = re.compile(r"\b(?:also|too|as well|same|another|other|else|just)\b", re.IGNORECASE)
TYPED_FORMS = ("plural", "ly", "words")
SAID_FORMS = ("a", "and", *TYPED_FORMS)


class LeftOut(Exception):
    """The weights cannot compute this reply. The message says why."""


def example_scripts(templates: Sequence[Template], kb: Tables, blueprint: Blueprint) -> tuple[list[Script], list[str]]:
    """Return the scripts, and a line for each template that was cut short or left out."""
    scripts, notices = [], []
    results: dict[str, int] = {}
    for template in (template for template in templates if template.kind in ("example", "written")):
        converter = _Converter(template, kb, blueprint, results)
        try:
            converter.convert()
        except LeftOut as reason:
            fate = "ends early" if converter.turns else "is left out"
            notices.append(f"The template {template.template_id} {fate} in an imprinted model: {reason}.")
        scripts += [Script(converter.turns)] if converter.turns else []
    return [replace(script, weight=min(MAX_SHARE, SHARE / len(scripts))) for script in scripts], notices


class _Converter:
    def __init__(self, template: Template, kb: Tables, blueprint: Blueprint, results: dict[str, int]) -> None:
        """`results` holds the kind of derived answer for each request, which templates of one wording share."""
        self.turns: list[list[Piece]] = []
        self._template, self._blueprint, self._results = template, blueprint, results
        self._phrases = Phrases(blueprint, template.table)
        table = kb[template.table]
        places = {blueprint.columns[place].name: place for place in blueprint.tables[table.name]}
        self._places = places | {table.name_column: NAME}
        self._rows = _rows_of(template, kb)
        self._columns = {
            slot: self._places[column.removesuffix(PART)]
            for row in self._rows
            for column, slot in row.items()
            if slot and column.removesuffix(PART) in self._places
        }
        self._name_column = table.name_column
        self._named: list[str] = []
        self._wanted: dict[int, str] = {}

    def convert(self) -> None:
        request: list[str] = []
        is_fixed = False
        for index, turn in enumerate(self._template.messages):
            is_fixed |= index in self._template.fixed_turns
            if turn["role"] != "assistant":
                request.append(turn["content"])
            elif request:
                text = " ".join(request)
                self.turns += [self._request(text), self._reply(text, turn["content"], is_fixed)]
                request, is_fixed = [], False

    def _request(self, text: str) -> list[Piece]:
        pieces: list[Piece] = []
        typed = [slot for _, slot, _ in slots.parse(text) if slot]
        if unknown := [slot for slot in typed if slot not in self._columns]:
            raise LeftOut(f"its request has {{{unknown[0]}}}, which is no name or fact of its table")
        names = [slot for slot in typed if self._columns[slot] == NAME]
        self._named += names
        if not names:
            self._wanted |= {self._columns[slot]: slot for slot in typed}
        for literal, slot, forms in slots.parse(text):
            pieces.append(literal + "".join(f"{form} " for form in forms if form in ("a", "the")))
            if slot:
                column = self._columns[slot]
                pieces.append(
                    self._phrases.typed_name(slot) if column == NAME else self._phrases.typed_value(slot, column)
                )
                new = ((column, form) for form in forms if form in TYPED_FORMS)
                self._blueprint.typed_forms += [form for form in new if form not in self._blueprint.typed_forms]
            if agreeing := [form for form in forms if "|" in form]:  # A word that follows the number, not the number.
                pieces[-1] = agreeing[0].split("|")[1]
        return pieces

    def _reply(self, request: str, reply: str, is_fixed: bool) -> list[Piece]:
        used = list(dict.fromkeys(slot for _, slot, _ in slots.parse(reply) if slot))
        asked = [slot for _, slot, _ in slots.parse(request) if slot]
        new = [slot for slot in used if self._columns.get(slot) == NAME and slot not in self._named]
        is_computed = any(slot not in self._columns for slot in used) or (new and self._template.is_ranked)
        if self._template.kind == "written" or is_computed or cues.RANKING.search(slots.literal_text(request)):
            return self._derived(request, reply, is_fixed)
        if new and self._named and not asked:
            raise LeftOut("it asks for another row than the one before")
        is_search = bool(new) or (asked and not set(asked) & set(self._named) and not is_fixed)
        words = slots.literal_text(reply)
        claims_more = any(cue.search(cues.IDIOM.sub("", VERDICT.sub("", words))) for cue in CLAIMS)
        is_plain = not (is_fixed or claims_more or (used and RELATES_ROWS.search(words)) or len(new) > 1)
        has_verdict = VERDICT.match(words) or cues.AFFIRMS.match(words) or cues.REGRET.search(words)
        if is_plain and not used and not (asked and has_verdict):
            return [slots.literal_text(reply)]
        if is_plain and used and (kept := self._kept(VERDICT.sub("", reply), new)):
            return kept
        if is_search and (wants := self._wants(new[0] if new else None)):
            self._named += new[:1]
            return self._phrases.offer(new[0] if new else f"found-{len(self.turns)}", wants)
        if self._named and (columns := self._asked_columns(asked + used, is_fixed)):
            return [piece for column in columns for piece in [*self._phrases.fact(column, self._named[-1]), " "]]
        raise LeftOut(f"no cell gives its reply {reply!r}")

    def _kept(self, reply: str, new: list[str]) -> list[Piece] | None:
        """The reply in its own words, if each value follows the name of its row."""
        pieces: list[Piece] = []
        named = list(self._named)
        for literal, slot, forms in slots.parse(reply):
            pieces.append(literal + "the " * ("the" in forms and self._columns.get(str(slot)) != NAME))
            if slot is None:
                continue
            column = self._columns[slot]
            if slot in new and slot not in named:
                if not (wants := self._wants(slot)) or not all(isinstance(piece, str) for piece in pieces):
                    return None
                # "Try" would be said before it is known that there is something to try.
                lead = "".join(map(str, pieces)).strip()
                pieces = [*["I found "] * bool(lead), self._phrases.found(slot, wants, "none." if lead else NONE_FOUND)]
                named.append(slot)
            elif column == NAME:
                pieces.append(self._phrases.echo(slot))
            elif owner := next((name for name in reversed(named) if slot in self._row_of(name).values()), None):
                if PART in slot:
                    return None
                said_forms = [form for form in forms if form in SAID_FORMS or "|" in form]
                otherwise = f"({self._blueprint.columns[column].label} {wordings.NO_VALUE})"
                pieces.append(self._phrases.value(f"{owner}-{column}", column, owner, said_forms, otherwise))
            else:
                return None
        self._named = named
        opening = pieces[0]
        return [opening[:1].upper() + opening[1:] if isinstance(opening, str) else opening, *pieces[1:]]

    def _derived(self, request: str, reply: str, is_fixed: bool) -> list[Piece]:
        """The whole reply is one token, of which there is one for each set of values that the request may hold."""
        inputs = {slot: self._columns[slot] for slot in [*self._wanted.values(), *self._named]}
        if self._template.kind == "written":
            inputs = {slot: self._columns[slot] for slot in sorted(slots.slots_in_turns(self._template.requests))}
        has_yes_no = any(self._blueprint.columns[column].kind == "yes_no" for column in inputs.values())
        if len(set(inputs.values())) < len(inputs) or has_yes_no or (self.turns and self._template.kind == "written"):
            raise LeftOut("its reply depends on two values of one column, on a yes or no, or on an earlier reply")
        wording = re.sub(r"{[^}]*}", "{}", request.lower()) + str(sorted(inputs.values()))
        if wording not in self._results:
            self._results[wording] = len(self._blueprint.answers)
            self._blueprint.answers.append(Answer("result", self._template.table))
        derivation = Derivation(self._template.template_id, reply, inputs)
        self._blueprint.answers[self._results[wording]].derivations.append(derivation)
        history: list[Piece] = []
        for literal, slot, _ in slots.parse(reply):
            column = self._columns.get(str(slot))
            blank = (
                self._phrases.typed_name(str(slot))
                if column == NAME
                else self._phrases.typed_value(str(slot), column or 0)
            )
            history += [literal, *([] if slot is None else ["two"] if column is None else [blank])]
            self._named += [slot] if slot and column == NAME else []
        wants: list[tuple[int, str | None]] = [(column, slot) for slot, column in inputs.items()]
        return [Blank("", self._blueprint.reply_features, self._results[wording], None, wants, NOT_ON_RECORD, history)]

    def _wants(self, name: str | None) -> list[tuple[int, str | None]]:
        """The wishes so far that this offer meets. A denial, which has no name, speaks of them all."""
        if name is None:
            return list(self._wanted.items())
        row = self._row_of(name)
        wishes: list[tuple[int, str | None]] = [wish for wish in self._wanted.items() if wish[1] in row.values()]
        is_asked_for = any(self._template.messages[index]["role"] == "user" for index in self._template.fixed_turns)
        return wishes + [(self._places[column], None) for column, slot in row.items() if slot is None and is_asked_for]

    def _asked_columns(self, mentioned: list[str], is_fixed: bool) -> list[int]:
        columns = [self._columns[slot] for slot in mentioned]
        if is_fixed:
            row = self._row_of(self._named[-1])
            columns += [self._places[column] for column, slot in row.items() if not slot and column in self._places]
        columns = [column for column in dict.fromkeys(columns) if column != NAME]
        has_verdict = any(self._blueprint.columns[column].kind == "yes_no" for column in columns)
        return [] if has_verdict and len(columns) > 1 else columns

    def _row_of(self, name: str) -> dict[str, str | None]:
        return next((row for row in self._rows if row.get(self._name_column) == name), {})


def _rows_of(template: Template, kb: Tables) -> list[dict[str, str | None]]:
    """For each row of the goal query, the slot of each of its columns. A yes has None, and a no has the empty text."""
    if template.kind == "written":
        cells = user_sql.WrittenQuery(user_sql.parse(template.query, kb), kb).cells
        return [{cell.column: slot} for slot, cell in cells.items() if cell.table.name == template.table]
    select = sqlglot.parse_one(template.query, into=exp.Select)
    slot_of = {(one.this.table, one.this.name): one.alias for one in select.selects if isinstance(one.this, exp.Column)}
    cells_of_rows: dict[tuple[str, str], str | None] = dict(slot_of)
    for test in select.args["where"].find_all(exp.EQ):
        if test.parent_select is select and isinstance(test.left, exp.Column):
            cell, other = (test.left.table, test.left.name), test.right
            if isinstance(other, exp.Column) and (other.table, other.name) in slot_of:
                cells_of_rows[cell] = slot_of[other.table, other.name]
            elif other.is_string and kb[template.table].kind(cell[1]) == "yes_no":
                cells_of_rows[cell] = None if other.name == "yes" else ""
    aliases = dict.fromkeys(alias for alias, _ in cells_of_rows)
    return [{column: slot for (owner, column), slot in cells_of_rows.items() if owner == alias} for alias in aliases]
