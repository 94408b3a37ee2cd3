"""KE-DELEX: example dialogues become templates."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, Protocol

from sqlglot import exp

from ke_core.base.dialogue import Dialogue, Turn, assistant
from ke_core.base.english import COMMON_WORDS, listed, plural, singular
from ke_core.base.mentions import Value
from ke_core.delex.rejections import Rejection, UnsupportedClaim
from ke_core.delex.table.claim_tracker import ClaimTracker
from ke_core.delex.table.claims import Claims, Count, Search, Span
from ke_core.delex.table.loose_words import LooseWords
from ke_core.delex.table.mentions import DialogueReader, ReadTurn, names_label, stems
from ke_core.delex.table.ordering import Order, order_of_offers, place_of
from ke_core.delex.table.to_sql import GoalQuery
from ke_core.kb.table import PART, Table
from ke_core.templates import cues, slots, wordings
from ke_core.templates.sql import cell, source
from ke_core.templates.template import FactSlots, Template
from ke_core.templates.vocabulary import Synonyms

BOUNDS = {"=": exp.EQ, ">=": exp.GTE, "<=": exp.LTE}
THERE_ARE = re.compile(r"(?<=\b[Tt]here )(?:is|are) $")
NEXT_WORD = re.compile(r" ([^\W\d_]+)\b( *(?:[.,!?]|$|and\b))?")


class Tracker(Protocol):
    """Follows a dialogue's claims turn by turn, and raises `UnsupportedClaim` at one that it cannot keep true."""

    claims: Claims

    def read(self, index: int, turn: ReadTurn) -> None: ...


TrackerMaker = Callable[[Table, set[str], Table], Tracker | None]
"""A corpus's own tracker for a dialogue's table, its stray words and the whole table. None leaves it to ours."""


def delex(
    dialogues: Sequence[Dialogue],
    kb: Table,
    absent_values: Mapping[str, list[str]] | None = None,
    synonyms: Synonyms | None = None,
    other_tables: Sequence[Table] = (),
    both_outcomes: bool = False,
    make_tracker: TrackerMaker = lambda *_: None,
    teaches_wordings: bool = False,
) -> tuple[list[Template], list[Rejection]]:
    """With `both_outcomes`, each template is followed by its searches with the other outcome."""
    reader = DialogueReader(kb, dialogues, absent_values or {}, synonyms or {}, other_tables)
    tables = [_within_bounds(_own_table(kb, dialogue), dialogue) for dialogue in dialogues]
    loose_words = LooseWords(kb, reader.turns)
    trackers = [
        make_tracker(table, stray_words, kb)
        or ClaimTracker(
            table, stray_words, None if {"spans", "rows"} & dialogue.hints.keys() else loose_words, teaches_wordings
        )
        for dialogue, table, stray_words in zip(dialogues, tables, reader.stray_words(), strict=True)
    ]
    explained = list(map(_explain, reader.turns, trackers))
    shared = (outcome for outcome, dialogue in zip(explained, dialogues, strict=True) if "rows" not in dialogue.hints)
    order = order_of_offers([claims.offers for claims, _, _ in shared], kb)
    templates, rejections = [], []
    for dialogue, table, turns, tracker, outcome in zip(
        dialogues, tables, reader.turns, trackers, explained, strict=True
    ):
        claims, length, obstacle = outcome
        template = _template(dialogue.id, turns[:length], claims, table, order)
        if template:
            templates.append(template)
        if template and both_outcomes and isinstance(tracker, ClaimTracker):
            for search in (search for search in tracker.searches if search.reply < length):
                templates += _other_outcomes(template, search, turns, table)
        if obstacle or not template:
            cause = obstacle or ("no reply mentions the KB", turns[-1].text, None)
            rejections.append(Rejection(dialogue.id, template is None, *cause))
    return templates, rejections


def _own_table(kb: Table, dialogue: Dialogue) -> Table:
    return kb.with_rows(dialogue.hints["rows"]) if "rows" in dialogue.hints else kb


def _within_bounds(kb: Table, dialogue: Dialogue) -> Table:
    tests = [
        BOUNDS[sign](this=cell(kb.name, column), expression=exp.Literal.string(text))
        for column, sign, text in dialogue.hints.get("bounds", ())
    ]
    return kb.view("bounded", exp.select("*").from_(source(kb.name)).where(*tests), kb.frames) if tests else kb


def _explain(turns: list[ReadTurn], tracker: Tracker) -> tuple[Claims, int, tuple[str, str, str | None] | None]:
    """The claims up to the last reply that can be explained, that many turns, and what stood in the way of more."""
    claims, length = Claims(), 0
    for index, turn in enumerate(turns):
        try:
            if turn.role == "assistant" and (conclusion := cues.CONCLUSION.search(turn.blanked)):
                raise UnsupportedClaim("a conclusion may not hold for other rows", conclusion["word"])
            tracker.read(index, turn)
        except UnsupportedClaim as reason:
            return claims, length, (str(reason), turn.text, reason.word)
        if turn.role == "assistant":
            claims, length = copy.deepcopy(tracker.claims), index + 1
    return claims, length, None


def _template(source_id: str, turns: list[ReadTurn], claims: Claims, kb: Table, order: Order | None) -> Template | None:
    habitual = [place for offer in claims.offers if order and (place := place_of(offer, order, kb))]
    searches = {frozenset(place.offer.where.items()) for place in habitual}
    only_search = sorted(searches.pop()) if len(searches) == 1 and not claims.places else []
    query = GoalQuery(replace(claims, places=claims.places + habitual), kb)
    messages = _delex_turns(turns, claims, query, kb)
    stated = slots.slots_in_turns(turn for turn in messages if turn["role"] == "assistant")
    has_yes_or_no = any(column in kb.yes_no_columns or column.endswith(PART) for row in query.rows for column in row)
    if not (query.rows and (stated or (has_yes_or_no and query.binding))):
        return None
    search_slots = [query.slot(Value(*wish)) for wish in only_search]
    facts: list[FactSlots] = []
    name_slots = []
    for by_column in query.slots_by_row():
        if (name := by_column.pop(kb.name_column, None)) and name not in name_slots:
            name_slots.append(name)
        for column, slot in by_column.items():
            link, column = kb.borrowed.get(column, (None, column))
            if slot in stated and not column.endswith(PART) and (owner := by_column.get(link) if link else name):
                facts.append({"name": owner, "column": column, "value": slot})
    return Template(
        template_id=f"example-{source_id}",
        kind="example",
        messages=messages,
        query=query.sql(),
        facts=facts,
        source_id=source_id,
        binding=[{"slot": slot, "value": value} for slot, value in query.binding.items()],
        name_slots=name_slots,
        ordered_search=[] if None in search_slots else list(map(str, search_slots)),
        is_ranked=bool(claims.places + habitual),
        fixed_turns=[index for index, turn in enumerate(turns) if turn.is_fixed],
    )


def _other_outcomes(example: Template, search: Search, turns: list[ReadTurn], kb: Table) -> Iterator[Template]:
    """The dialogue up to a search, answered the other way. Else the wording alone would tell the model its answer."""
    before, wanted = search.before, search.wanted
    if any(not kb.rows_with({column: text}) for column, text in wanted.items()):
        return
    name = Value(kb.name_column, "")  # No row of the example: it only earns the offer its slot.
    was_found = bool(kb.rows_with(wanted))
    fresh = [span.meaning for span in before.spans if isinstance(span.meaning, Value) and span.turn == search.reply - 1]
    earlier = [span.meaning for span in before.spans if span.turn < search.reply - 1]
    slotted = (value for value in fresh if value in wanted.items() and value.column not in kb.yes_no_columns)
    made_up = next((value for value in slotted if value not in earlier), None)
    outcomes: list[tuple[Literal["opposite", "absent"], Claims]] = []
    if not was_found:
        outcomes.append(("opposite", replace(before, rows=[*before.rows, wanted | dict([name])])))
    elif len(wanted) > 1:
        outcomes.append(("opposite", replace(before, counts=[*before.counts, Count(wanted, 0, 0)])))
    if was_found and made_up and made_up.column not in kb.borrowed:
        outcomes.append(("absent", before))
    for kind, claims in outcomes:
        query = GoalQuery(claims, kb)
        messages = _delex_turns(turns[: search.reply], claims, query, kb)
        if was_found:
            wishes = [_wish(Value(*wish), query, kb) for wish in wanted.items()]
            reply = wordings.word(wordings.NOT_FOUND, value=listed(wishes))
        else:
            reply = wordings.word(wordings.OFFER, name=f"{{{query.add_slot(name)}}}")
        yield Template(
            template_id=f"{example.template_id}-{kind}-{search.reply}",
            kind=kind,
            messages=[*messages, assistant(reply)],
            query=query.sql(),
            facts=[],
            name_slots=list(dict.fromkeys(row[name.column] for row in query.slots_by_row() if name.column in row)),
            variant_of=example.template_id,
            is_ranked=bool(claims.places),
            made_up_slot=query.slot(made_up) if made_up and kind == "absent" else None,
        )


def _wish(value: Value, query: GoalQuery, kb: Table) -> str:
    """A yes or a bare number needs its column's name."""
    slot, label = query.slot(value), slots.escape(kb.label(value.column))
    return label if not slot else f"the {label} {{{slot}}}" if value.text.isdigit() else f"{{{slot}}}"


def _delex_turns(turns: list[ReadTurn], claims: Claims, query: GoalQuery, kb: Table) -> list[Turn]:
    return [
        {"role": turn.role, "content": _delex_turn(turn.text, [s for s in claims.spans if s.turn == index], query, kb)}
        for index, turn in enumerate(turns)
    ]


def _delex_turn(text: str, spans: list[Span], query: GoalQuery, kb: Table) -> str:
    content, position = "", 0
    for span in sorted(spans, key=lambda span: span.start):
        if slot := query.slot(span.meaning):
            before, surface = text[position : span.start], text[span.start : span.end]
            noun = _counted_noun(text, span, kb) if all(other.start != span.end + 1 for other in spans) else None
            if noun and (verb := THERE_ARE.search(before)):
                content += slots.escape(before[: verb.start()]) + slots.agreeing(slot, "is", "are")
                before = " "
            content += slots.delex_span(before, surface, slot, query.binding[slot], span.forms)
            position = span.end
            if noun:
                content += " " + slots.agreeing(slot, singular(noun), plural(noun))
                position += 1 + len(noun)
    return content + slots.escape(text[position:])


def _counted_noun(text: str, span: Span, kb: Table) -> str | None:
    """The "bedrooms" of "has 2 bedrooms", which another row's 1 would change. Not so "a 2 bedroom flat"."""
    value, after = span.meaning, NEXT_WORD.match(text, span.end)
    if not (isinstance(value, Value) and after and value.text.isdigit() and kb.rows_with({value.column: "1"})):
        return None
    noun, ends_phrase = after[1], after[2] is not None
    if value.text == "1":
        return noun if ends_phrase and names_label(stems(noun), kb.label(value.column)) else None
    return noun if singular(noun) != noun and noun.lower() not in COMMON_WORDS else None
