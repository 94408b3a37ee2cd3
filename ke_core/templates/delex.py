"""KE-DELEX: example dialogues become templates."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from ke_core.dialogue import Dialogue, Turn
from ke_core.english import plural, singular
from ke_core.kb.mentions import Value
from ke_core.kb.table import Table
from ke_core.templates import cues, slots
from ke_core.templates.claim_tracker import ClaimTracker
from ke_core.templates.claims import Claims, Span, Unexplained
from ke_core.templates.goal_query import GoalQuery
from ke_core.templates.namesake_tracker import NamesakeTracker
from ke_core.templates.ordering import Order, amount_columns, order_of_offers, place_of
from ke_core.templates.reading import DialogueReader
from ke_core.templates.row_query import cell, source
from ke_core.templates.template import FactSlots, Template
from ke_core.templates.turn_reader import ReadTurn, stems
from ke_core.templates.vocabulary import Synonyms

BOUNDS = {"=": exp.EQ, ">=": exp.GTE, "<=": exp.LTE}
THERE_ARE = re.compile(r"(?<=\b[Tt]here )(?:is|are) $")
NEXT_WORD = re.compile(r" ([^\W\d_]+)\b( *(?:[.,!?]|$|and\b))?")

Tracker = ClaimTracker | NamesakeTracker


@dataclass(frozen=True)
class Shortfall:
    """Why a dialogue gave a shortened template, or none."""

    source_id: str
    rejected: bool
    reason: str
    turn: str
    word: str | None = None


def delex(
    dialogues: Sequence[Dialogue],
    kb: Table,
    absent_values: Mapping[str, list[str]] | None = None,
    synonyms: Synonyms | None = None,
    other_tables: Sequence[Table] = (),
) -> tuple[list[Template], list[Shortfall]]:
    reader = DialogueReader(kb, dialogues, absent_values or {}, synonyms or {}, other_tables)
    tables = [_within_bounds(_own_table(kb, dialogue), dialogue) for dialogue in dialogues]
    explained = [
        _explain(turns, _tracker(table, stray_words, kb))
        for turns, table, stray_words in zip(reader.turns, tables, reader.stray_words(), strict=True)
    ]
    shared = (outcome for outcome, dialogue in zip(explained, dialogues, strict=True) if "rows" not in dialogue.hints)
    order = order_of_offers([claims.offers for claims, _, _ in shared], kb)
    templates, shortfalls = [], []
    for dialogue, table, turns, outcome in zip(dialogues, tables, reader.turns, explained, strict=True):
        claims, length, obstacle = outcome
        template = _template(dialogue.id, turns[:length], claims, table, order)
        if template:
            templates.append(template)
        if obstacle or not template:
            cause = obstacle or ("no reply mentions the KB", turns[-1].text, None)
            shortfalls.append(Shortfall(dialogue.id, template is None, *cause))
    return templates, shortfalls


def _own_table(kb: Table, dialogue: Dialogue) -> Table:
    return kb.with_rows(dialogue.hints["rows"]) if "rows" in dialogue.hints else kb


def _tracker(table: Table, stray_words: set[str], whole: Table) -> Tracker:
    if table.key_columns:
        return NamesakeTracker(table, stray_words, amount_columns(whole))
    return ClaimTracker(table, stray_words)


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
            tracker.read(index, turn)
            if turn.role == "assistant" and (conclusion := cues.CONCLUSION.search(turn.blanked)):
                raise Unexplained("a conclusion may not hold for other rows", conclusion["word"])
        except Unexplained as reason:
            return claims, length, (str(reason), turn.text, reason.word)
        if turn.role == "assistant":
            claims, length = copy.deepcopy(tracker.claims), index + 1
    return claims, length, None


def _template(source_id: str, turns: list[ReadTurn], claims: Claims, kb: Table, order: Order | None) -> Template | None:
    habitual = [place for offer in claims.offers if order and (place := place_of(offer, order, kb))]
    searches = {frozenset(place.offer.where.items()) for place in habitual}
    only_search = sorted(searches.pop()) if len(searches) == 1 and not claims.places else []
    query = GoalQuery(replace(claims, places=claims.places + habitual), kb)
    messages: list[Turn] = [
        {"role": turn.role, "content": _delex_turn(turn.text, [s for s in claims.spans if s.turn == index], query, kb)}
        for index, turn in enumerate(turns)
    ]
    stated = slots.slots_in_turns(turn for turn in messages if turn["role"] == "assistant")
    has_yes_or_no = any(column in kb.yes_no_columns for row in query.rows for column in row)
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
            if slot in stated and (owner := by_column.get(link) if link else name):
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
        fixed_turns=[index for index, turn in enumerate(turns) if turn.is_fixed],
    )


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
        return noun if ends_phrase and stems(noun) <= stems(kb.labels.get(value.column, "")) else None
    return noun if singular(noun) != noun and noun.lower() not in cues.COMMON_WORDS else None
