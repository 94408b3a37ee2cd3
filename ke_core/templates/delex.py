"""KE-DELEX: example dialogues become templates."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ke_core.dialogue import Dialogue, Turn
from ke_core.kb.mentions import Value
from ke_core.kb.table import Table
from ke_core.templates import slots
from ke_core.templates.claim_tracker import ClaimTracker
from ke_core.templates.claims import Claims, Span, Unexplained
from ke_core.templates.goal_query import GoalQuery
from ke_core.templates.ordering import Order, order_of_offers, place_of
from ke_core.templates.reading import DialogueReader, ReadTurn
from ke_core.templates.template import FactSlots, Template


@dataclass(frozen=True)
class Shortfall:
    """Why a dialogue gave a shortened template, or none."""

    source_id: str
    rejected: bool
    reason: str
    turn: str


def delex(
    dialogues: Sequence[Dialogue], kb: Table, absent_values: Mapping[str, list[str]] | None = None
) -> tuple[list[Template], list[Shortfall]]:
    reader = DialogueReader(kb, dialogues, absent_values or {})
    explained = [
        _explain(turns, ClaimTracker(kb, stray_words))
        for turns, stray_words in zip(reader.turns, reader.stray_words(), strict=True)
    ]
    order = order_of_offers([claims.offers for claims, _, _ in explained], kb)
    templates, shortfalls = [], []
    for dialogue, turns, (claims, length, obstacle) in zip(dialogues, reader.turns, explained, strict=True):
        template = _template(dialogue.id, turns[:length], claims, kb, order)
        if template:
            templates.append(template)
        if obstacle or not template:
            reason, turn = obstacle or ("no reply mentions the KB", turns[-1].text)
            shortfalls.append(Shortfall(dialogue.id, template is None, reason, turn))
    return templates, shortfalls


def _explain(turns: list[ReadTurn], tracker: ClaimTracker) -> tuple[Claims, int, tuple[str, str] | None]:
    """The claims up to the last reply that can be explained, that many turns, and what stood in the way of more."""
    claims, length = Claims(), 0
    for index, turn in enumerate(turns):
        try:
            tracker.read(index, turn)
        except Unexplained as reason:
            return claims, length, (str(reason), turn.text)
        if turn.role == "assistant":
            claims, length = copy.deepcopy(tracker.claims), index + 1
    return claims, length, None


def _template(source_id: str, turns: list[ReadTurn], claims: Claims, kb: Table, order: Order | None) -> Template | None:
    habitual = [place for offer in claims.offers if order and (place := place_of(offer, order, kb))]
    searches = {frozenset(place.offer.where.items()) for place in habitual}
    only_search = sorted(searches.pop()) if len(searches) == 1 and not claims.places else []
    query = GoalQuery(replace(claims, places=claims.places + habitual), kb)
    messages: list[Turn] = [
        {"role": turn.role, "content": _delex_turn(turn.text, [s for s in claims.spans if s.turn == index], query)}
        for index, turn in enumerate(turns)
    ]
    stated = slots.slots_in_turns(turn for turn in messages if turn["role"] == "assistant")
    if not stated or not query.rows:
        return None
    facts: list[FactSlots] = []
    name_slots = []
    for row in query.rows:
        by_column = {column: slot for column, text in row.items() if (slot := query.slot(Value(column, text)))}
        if name := by_column.pop(kb.name_column, None):
            name_slots.append(name)
            facts += [{"name": name, "column": key, "value": slot} for key, slot in by_column.items() if slot in stated]
    return Template(
        template_id=f"example-{source_id}",
        kind="example",
        messages=messages,
        query=query.sql(),
        facts=facts,
        source_id=source_id,
        binding=[{"slot": slot, "value": value} for slot, value in query.binding.items()],
        name_slots=name_slots,
        ordered_search=[str(query.slot(Value(*wish))) for wish in only_search],
    )


def _delex_turn(text: str, spans: list[Span], query: GoalQuery) -> str:
    content, position = "", 0
    for span in sorted(spans, key=lambda span: span.start):
        if slot := query.slot(span.meaning):
            before, surface = text[position : span.start], text[span.start : span.end]
            content += slots.delex_span(before, surface, slot, query.binding[slot], span.forms)
            position = span.end
    return content + slots.escape(text[position:])
