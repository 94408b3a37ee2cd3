"""The user's templates as requests to learn from, and as the wording of replies.

A reply's own words are said of every row, so they are kept only where they claim nothing beyond their slots.
"""

import re
from collections.abc import Sequence

from ke_core.kb.table import PART
from ke_core.kb.tables import Tables
from ke_core.models.imprint.english.examples import SAID_FORMS, VERDICT, is_plain, rows_of
from ke_core.models.imprint.lessons.grammar import as_text
from ke_core.models.imprint.trained import stock
from ke_core.models.imprint.trained.blueprint import NAME, Blueprint, Derivation, Exchange, Meaning, Slot
from ke_core.models.imprint.trained.replies import Phrase, Voice, columns_in
from ke_core.templates import cues, slots
from ke_core.templates.template import Template

TYPED_FORMS = ("plural", "ly", "words")
MIN_DESCRIBED = 3


class LeftOut(Exception):
    """The weights cannot compute this reply. The message says why."""


def add_examples(templates: Sequence[Template], kb: Tables, blueprint: Blueprint, voice: Voice) -> list[str]:
    """Return a line for each template that was cut short or left out."""
    notices = []
    for template in (template for template in templates if template.kind in ("example", "written")):
        converter = _Converter(template, kb, blueprint, voice)
        try:
            converter.convert()
        except LeftOut as reason:
            fate = "ends early" if converter.exchanges else "is left out"
            notices.append(f"The template {template.template_id} {fate} in an imprinted model: {reason}.")
        blueprint.examples += [converter.exchanges] if converter.exchanges else []
    return notices


class _Converter:
    def __init__(self, template: Template, kb: Tables, blueprint: Blueprint, voice: Voice) -> None:
        self.exchanges: list[Exchange] = []
        self._template, self._blueprint, self._voice = template, blueprint, voice
        table = kb[template.table]
        places = {blueprint.columns[place].name: place for place in blueprint.tables[table.name]}
        self._places = places | {table.name_column: NAME}
        self._rows = rows_of(template, kb)
        self._columns = {
            slot: self._places[column.removesuffix(PART)]
            for row in self._rows
            for column, slot in row.items()
            if slot and column.removesuffix(PART) in self._places
        }
        self._name_column = table.name_column
        self._turn = 0
        self._named: list[str] = []
        self._wanted: dict[int, str] = {}

    def convert(self) -> None:
        request: list[str] = []
        is_fixed = False
        for index, turn in enumerate(self._template.messages):
            self._turn, is_fixed = index, is_fixed or index in self._template.fixed_turns
            if turn["role"] != "assistant":
                request.append(turn["content"])
            elif request:
                text = " ".join(request)
                pieces, meaning = self._request(text), self._meaning(text, turn["content"], is_fixed)
                if not set(meaning.pointers) <= set(self._blueprint.pointers):
                    raise LeftOut("it searches by a long text or by a spelt-out yes or no")
                columns = {slot: self._columns[slot] for slot in pieces[1::2]}
                self.exchanges.append(Exchange(pieces, columns, meaning, self._template.table))
                request, is_fixed = [], False

    def _request(self, text: str) -> list[str]:
        typed = [slot for _, slot, _ in slots.parse(text) if slot]
        if unknown := [slot for slot in typed if slot not in self._columns]:
            raise LeftOut(f"its request has {{{unknown[0]}}}, which is no name or fact of its table")
        names = [slot for slot in typed if self._columns[slot] == NAME]
        self._named += names
        if not names:
            self._wanted |= {self._columns[slot]: slot for slot in typed}
        pieces = [""]
        for literal, slot, forms in slots.parse(text):
            pieces[-1] += as_text(literal) + "".join(f"{form} " for form in forms if form in ("a", "the"))
            if agreeing := [form for form in forms if "|" in form]:  # A word that follows the number, not the number.
                pieces[-1] += as_text(agreeing[0].split("|")[1])
            elif slot:
                pieces += [slot, ""]
                new = (
                    [self._blueprint.columns[self._columns[slot]].name, form] for form in forms if form in TYPED_FORMS
                )
                self._blueprint.typed_forms += [form for form in new if form not in self._blueprint.typed_forms]
        return pieces

    def _meaning(self, request: str, reply: str, is_fixed: bool) -> Meaning:
        used = list(dict.fromkeys(slot for _, slot, _ in slots.parse(reply) if slot))
        asked = [slot for _, slot, _ in slots.parse(request) if slot]
        new = [slot for slot in used if self._columns.get(slot) == NAME and slot not in self._named]
        computed = [slot for slot in used if slot not in self._columns]
        words = slots.literal_text(reply)
        is_ranked = (new and cues.RANKING.search(words)) or cues.RANKING.search(slots.literal_text(request))
        if self._template.kind == "written" or is_ranked or any(not slot.startswith("how_many") for slot in computed):
            meaning = self._derived(request, reply)
            self._named += new[:1]
            return meaning
        is_general = not (is_fixed or computed) and is_plain(words, bool(used))
        has_verdict = VERDICT.match(words) or cues.AFFIRMS.match(words) or cues.REGRET.search(words)
        if is_general and not used and not (asked and has_verdict):
            return self._talk(request, words)
        if new or computed or (asked and not set(asked) & set(self._named) and not is_fixed):
            plan = "list" if len(new) > 1 else "count" if not new and computed else "offer"
            meaning = self._search("another" if new and self._named and not asked else plan, new[0] if new else None)
            self._named += new[:1]
            phrase = self._phrase(reply, new[0]) if is_general and len(new) == 1 else None
            if phrase and len(columns_in(phrase)) > len(columns_in(self._voice.offers.get(self._template.table, []))):
                self._voice.offers[self._template.table] = phrase
            return meaning
        if self._named and (columns := self._asked_columns(asked + used, is_fixed)):
            return self._facts(asked, columns, self._phrase(reply, self._named[-1]) if is_general else None)
        raise LeftOut(f"no cell gives its reply {reply!r}")

    def _talk(self, request: str, reply: str) -> Meaning:
        for kind, group in stock.read("talk").items():
            if re.fullmatch(rf"(?:\S+ ){{0,3}}(?:{group['cue']})\W*(?:there\W*)?", request, re.IGNORECASE):
                self._voice.talk[f"talk_{kind}"] = reply
                return Meaning(f"talk_{kind}")
        plans = {text: plan for plan, text in self._voice.talk.items()}
        plan = plans.get(reply, f"talk {len(self._voice.talk)}")
        self._voice.talk[plan] = reply
        return Meaning(plan)

    def _search(self, plan: str, name: str | None) -> Meaning:
        """By the wishes so far that its offer meets. A denial, which has no name, speaks of them all."""
        row = self._row_of(name) if name else {}
        wants = {f"want {column}": slot for column, slot in self._wanted.items() if not name or slot in row.values()}
        is_asked_for = any(
            turn <= self._turn and self._template.messages[turn]["role"] == "user"
            for turn in self._template.fixed_turns
        )
        answers = {None: "yes", "": "no"}
        flags = [f"{answers[slot]} {self._places[column]}" for column, slot in row.items() if not slot and is_asked_for]
        if not wants and not flags:
            raise LeftOut("it offers a row for a reason that no cell gives")
        return Meaning(f"{plan} {self._template.table}", flags, wants)

    def _facts(self, asked: list[str], columns: list[int], phrase: Phrase | None) -> Meaning:
        names = [slot for slot in asked if self._columns[slot] == NAME] or self._named[-1:]
        pointers = dict(zip(["name", "second"], names, strict=False))
        if len(columns) >= MIN_DESCRIBED and len(names) == 1:
            self._voice.descriptions += [phrase] if phrase and phrase not in self._voice.descriptions else []
            return Meaning("about", [], pointers)
        if phrase and len(columns) == 1:
            self._voice.facts.setdefault(columns[0], phrase)
        pointers |= {f"want {self._columns[slot]}": slot for slot in asked if self._columns[slot] != NAME}
        return Meaning(f"fact {min(columns)}", [f"ask {column}" for column in sorted(columns)], pointers)

    def _phrase(self, reply: str, name: str) -> Phrase | None:
        """The reply in its own words, if it names one row and gives only that row's values."""
        reply, phrase = VERDICT.sub("", reply), Phrase()
        for literal, slot, forms in slots.parse(reply[:1].upper() + reply[1:]):
            phrase.append(literal + "the " * ("the" in forms and slot != name))
            if slot and (PART in slot or slot not in self._row_of(name).values()):
                return None
            if slot:
                said = [form for form in forms if form in SAID_FORMS or "|" in form] if slot != name else []
                phrase.append(Slot("value", column=self._columns[slot], forms=said))
        has_yes_no = any(self._blueprint.columns[column].kind == "yes_no" for column in columns_in(phrase))
        return phrase if Slot("value") in phrase and not has_yes_no else None

    def _derived(self, request: str, reply: str) -> Meaning:
        """The whole reply is one token, of which there is one for each set of values that the request may hold."""
        inputs = {slot: self._columns[slot] for slot in [*self._wanted.values(), *self._named]}
        if self._template.kind == "written":
            inputs = {slot: self._columns[slot] for slot in sorted(slots.slots_in_turns(self._template.requests))}
        has_yes_no = any(not self._blueprint.columns[column].is_typed for column in inputs.values())
        is_later = self.exchanges and self._template.kind == "written"
        if len(set(inputs.values())) < len(inputs) or has_yes_no or is_later:
            raise LeftOut("its reply depends on two values of one column, on a yes or no, or on an earlier reply")
        wording = re.sub(r"{[^}]*}", "", request.lower())
        plan = f"result {wording} {sorted(inputs.values())}"
        self._voice.results.setdefault(plan, []).append(Derivation(self._template.template_id, reply, inputs))
        return Meaning(plan, [], {f"want {column}" if column else "name": slot for slot, column in inputs.items()})

    def _asked_columns(self, mentioned: list[str], is_fixed: bool) -> list[int]:
        columns = [self._columns[slot] for slot in mentioned]
        if is_fixed:
            row = self._row_of(self._named[-1])
            columns += [self._places[column] for column, slot in row.items() if not slot and column in self._places]
        return [column for column in dict.fromkeys(columns) if column != NAME]

    def _row_of(self, name: str) -> dict[str, str | None]:
        return next((row for row in self._rows if row.get(self._name_column) == name), {})
