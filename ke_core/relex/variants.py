"""Variants of the example templates: the same goal query, with replies in other examples' words.

A template filled many times teaches its own wording by heart. Variants leave only the facts to be learned.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import sqlglot
from sqlglot import exp

from ke_core.base.dialogue import Turn, assistant, user
from ke_core.base.mentions import normalise
from ke_core.templates import cues, slots
from ke_core.templates.template import Template

SEARCH_ONLY_SHARE = 0.6
"""Finding a row by its values is the hard direction, and drills teach what comes after it."""


@dataclass(frozen=True)
class _Statement:
    """The part of a reply that gives values of one row and claims nothing else."""

    turn: int
    text: str
    rest: str
    slot_by_column: dict[str, str]
    is_offer: bool

    @property
    def meaning(self) -> tuple[bool, frozenset[str]]:
        return self.is_offer, frozenset(self.slot_by_column)


def variant_templates(
    examples: Sequence[Template], count: int, absent_values: Mapping[str, list[str]] | None = None
) -> list[Template]:
    statements = [list(_statements(template)) for template in examples]
    by_meaning = defaultdict(list)
    for found in statements:
        for statement in found:
            by_meaning[statement.meaning].append(statement)
    rng = random.Random(0)
    variants = []
    for template, its_statements in zip(examples, statements, strict=True):
        for number in range(1, count + 1):
            messages = list(template.messages)
            for statement in its_statements:
                other = rng.choice(by_meaning[statement.meaning])
                renamed = {slot: statement.slot_by_column[column] for column, slot in other.slot_by_column.items()}
                text = slots.rename(other.text, renamed)
                stop = "." if statement.rest and not cues.SENTENCE_END.search(text[-1]) else ""
                messages[statement.turn] = assistant(text + stop + statement.rest)
            offers = _offers(template)
            if template.ordered_search:
                messages = _search_and_offers(messages, template.ordered_search, offers, rng)
            elif offers and rng.random() < SEARCH_ONLY_SHARE:
                messages = messages[: offers[0] + 1]
            variant = _variant(template, number, messages)
            for values in (absent_values or {}).values():
                variant = _with_other_absent_values(variant, values, rng)
            if variant.messages != template.messages:
                variants.append(variant)
    return variants


def _search_and_offers(messages: list[Turn], search: list[str], offers: list[int], rng: random.Random) -> list[Turn]:
    """The search in as few words as may be, then every offer: it is their order that takes the most teaching."""
    last = [turn for turn in messages[: offers[0]][-1:] if turn["role"] == "user"]
    last = last if slots.slots_in_turns(last) <= set(search) else []
    unsaid = [f"{{{slot}}}" for slot in rng.sample(search, len(search)) if slot not in slots.slots_in_turns(last)]
    return [user(" ".join([*unsaid, *(turn["content"] for turn in last)])), *messages[offers[0] : offers[-1] + 1]]


def _with_other_absent_values(template: Template, absent: list[str], rng: random.Random) -> Template:
    """What is said of one value that no row has is as true of any other. The goal query holds each as a literal."""
    if len(denied := _texts_in(template.query).intersection(absent)) != 1:
        return template
    (old,), new = denied, rng.choice(absent)
    phrase = re.compile(rf"\b(an? )?{re.escape(slots.escape(old))}\b(?![^{{]*}})", re.IGNORECASE)
    if any(
        normalise(old) in normalise(phrase.sub("", turn["content"])) for turn in template.messages
    ):  # Spelt another way.
        return template

    def reworded(found: re.Match[str]) -> str:
        return slots.escape(slots.spell(new, ["a"] if found[1] else []))

    messages: list[Turn] = [{**turn, "content": phrase.sub(reworded, turn["content"])} for turn in template.messages]
    query = sqlglot.parse_one(template.query)
    query = query.transform(lambda node: exp.Literal.string(new) if node == exp.Literal.string(old) else node)
    return replace(template, messages=messages, query=query.sql(pretty=True))


@lru_cache(maxsize=1)
def _texts_in(query: str) -> set[str]:
    return {literal.name for literal in sqlglot.parse_one(query).find_all(exp.Literal) if literal.is_string}


def _variant(template: Template, number: int, messages: list[Turn]) -> Template:
    used = slots.slots_in_turns(messages)
    stated = slots.slots_in_turns(turn for turn in messages if turn["role"] == "assistant")
    return replace(
        template,
        template_id=f"{template.template_id}-variant-{number}",
        kind="variant",
        messages=messages,
        facts=[fact for fact in template.facts if fact["name"] in used and fact["value"] in stated],
        source_id=None,
        variant_of=template.template_id,
        fixed_turns=[],
    )


def _offers(template: Template) -> list[int]:
    """The replies that are the first to name a row."""
    return [
        index
        for index, turn in enumerate(template.messages)
        if turn["role"] == "assistant"
        and (slots.slots_in_turns([turn]) & set(template.name_slots)) - slots.slots_in_turns(template.messages[:index])
    ]


def _statements(template: Template) -> Iterator[_Statement]:
    for index, turn in enumerate(template.messages):
        used = slots.slots_in_turns([turn])
        if turn["role"] != "assistant" or not used or index in template.fixed_turns:
            continue
        # A closing question stays, because the user's next turn answers it.
        gap = cues.SENTENCE_END.search(turn["content"], turn["content"].rindex("}"))
        end = gap.end() if gap else len(turn["content"])
        text, rest = turn["content"][:end], turn["content"][end:]
        if any(cue.search(slots.literal_text(text)) for cue in cues.BEYOND_ONE_ROW) or "plural" in slots.forms_in(text):
            continue
        for name in template.name_slots:
            row = {"": name} | {fact["column"]: fact["value"] for fact in template.facts if fact["name"] == name}
            if used <= set(row.values()):
                by_column = {column: slot for column, slot in row.items() if slot in used}
                yield _Statement(index, text, rest, by_column, index in _offers(template))
                break
