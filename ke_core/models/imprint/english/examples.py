"""What example dialogues teach: the wording of facts and of small talk, and more words for columns and rows.

A reply's own words are said of every row, so they are kept only where they claim nothing beyond their slots.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import polars as pl
import sqlglot
from sqlglot import exp

from ke_core.base.dialogue import Turn
from ke_core.base.english import COMMON_WORDS, singular
from ke_core.kb.table import TABLE
from ke_core.kb.tables import Tables
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.column_words import STOCK_WORDS
from ke_core.models.imprint.english.meanings import meanings, unit
from ke_core.models.imprint.english.words import telling_words
from ke_core.models.imprint.program.catalogue import NAME, Catalogue
from ke_core.models.imprint.program.voice import MAX_INPUTS, Derived, Slot, Voice
from ke_core.templates import cues, slots, user_sql
from ke_core.templates.template import Template
from ke_core.templates.traits import trait_of
from ke_core.templates.user_file import written_results

logger = logging.getLogger(__name__)

VERDICT = re.compile(r"^(?:yes|no|sure|certainly|of course)\b[,.!]? *", re.IGNORECASE)
CLAIMS = [cues.NEGATION, cues.RANKING, cues.UNIVERSAL, cues.NUMBER, cues.PAIR, cues.EXACTLY_ONE, *cues.VAGUE_COUNTS]
RELATES_ROWS = re.compile(r"\b(?:also|too|as well|same|another|other|else|just)\b", re.IGNORECASE)
SAID_FORMS = ("a", "and", "plural", "ly", "words")
NO_NOUNS = set(
    """kb name title item product row record entry datum data list table sheet export menu catalogue catalog stock
    inventory price id""".split()
)
"""Words for a table or its name column that do not say what a row is."""
LIKE_IN_MEANING = 0.5
MAX_NEW_WORDS = 2
"""A longer request does not show which of its words asks for the column."""


def voice_of(
    catalogue: Catalogue, templates: Sequence[Template], kb: Tables, declines: Mapping[str, str], title: str
) -> Voice:
    """`title` is what the owner calls the KB, such as its file's name."""
    voice = plain_voice(
        phrases.handing_over(catalogue.faq) | dict(declines),
        phrases.labels(catalogue.facts),
        phrases.question(catalogue),
    )
    voice.templates = [one for own in templates if own.kind == "written" for one in _derived(own, catalogue, kb)]
    examples = [template for template in templates if template.kind == "example"]
    for template in examples:
        _learn(template, catalogue, kb, voice)
    columns = Counter(word for word, _ in set(voice.column_words))
    voice.column_words = [pair for pair in dict.fromkeys(voice.column_words) if columns[pair[0]] == 1]
    learn_talk(examples, voice)
    if len(catalogue.tables) == 1:
        voice.nouns = _nouns(catalogue, examples, title)
        voice.column_words = [pair for pair in voice.column_words if singular(pair[0]) not in voice.nouns]
    return voice


def plain_voice(declines: Mapping[str, str], labels: str, question: str) -> Voice:
    def filled(text: str) -> str:
        return text.replace("{labels}", labels).replace("{question}", question)

    return Voice(
        {kind: filled(text) for kind, text in (phrases.DECLINES | dict(declines)).items()},
        {plan: filled(text) for plan, text in phrases.SMALL_TALK.items()},
    )


def learn_talk(templates: Sequence[Template], voice: Voice) -> None:
    """From the exchanges that name nothing of the KB."""
    for template in (template for template in templates if template.kind == "example"):
        for number, request, reply in _plain_exchanges(template):
            if not slots.slots_in_turns([request, reply]):
                _learn_talk(request["content"], slots.literal_text(reply["content"]), voice, is_opening=number == 1)
    voice.answers = list(dict(voice.answers).items())


def _plain_exchanges(template: Template) -> Iterator[tuple[int, Turn, Turn]]:
    for number, (request, reply) in enumerate(pairwise(template.messages), 1):
        is_free = (request["role"], reply["role"]) == ("user", "assistant") and not {number - 1, number} & set(
            template.fixed_turns
        )
        if is_free and is_plain(slots.literal_text(reply["content"]), bool(slots.slots_in_turns([reply]))):
            yield number, request, reply


def _derived(template: Template, catalogue: Catalogue, kb: Tables) -> Iterator[Derived]:
    """Each exchange stands alone, so a later one must give the values that its reply depends on."""
    results = written_results(template, kb).sort(pl.all())
    typed = {
        *catalogue.rows[NAME],
        *(text for one in catalogue.columns if one.is_typed for text in catalogue.values(one)),
    }
    earlier: set[str] = set()
    for request, reply in pairwise(template.messages):
        if (request["role"], reply["role"]) != ("user", "assistant"):
            continue
        inputs, words = (
            sorted(slots.slots_in_turns([request])),
            " ".join(own for own, _, _ in slots.parse(request["content"])),
        )
        rows = results.select(
            *(pl.col(one).cast(pl.String) for one in inputs), _reply=slots.fill(reply["content"], results)
        )
        replies = {tuple(values): text for *values, text in rows.reverse().iter_rows() if typed.issuperset(values)}
        if replies and telling_words(words) and earlier <= set(inputs) and len(inputs) <= MAX_INPUTS:
            yield Derived(words, replies, bool(cues.NEGATION.search(words) or re.search(r"\d", words)))
        elif len(results):
            logger.warning(
                "Template %s cannot be imprinted: %r needs words of its own, and up to %d slots for all the names "
                "and values that its reply depends on, but none for a number.",
                template.template_id,
                request["content"],
                MAX_INPUTS,
            )
        earlier |= set(inputs)


def is_plain(words: str, has_slots: bool) -> bool:
    """Whether a reply's own words would be true of any row."""
    claims_more = any(cue.search(cues.IDIOM.sub("", VERDICT.sub("", words))) for cue in CLAIMS)
    return not (claims_more or (has_slots and RELATES_ROWS.search(words)))


def _learn(template: Template, catalogue: Catalogue, kb: Tables, voice: Voice) -> None:
    table = kb[template.table]
    names = {own: name for (owner, own), name in catalogue.sources.items() if owner == table.name} | {
        table.name_column: NAME
    }
    rows = [
        {slot: names[column] for column, slot in row.items() if slot and column in names}
        for row in rows_of(template, kb)
    ]
    for _, request, reply in _plain_exchanges(template):
        asked, said = (slots.slots_in_turns([turn]) for turn in (request, reply))
        if rows:
            _learn_a_word(template, request["content"], reply["content"], rows[0], catalogue, voice)
        for row in (row for row in rows if said and said | asked <= row.keys()):
            columns = {row[slot] for slot in said} - {NAME}
            if (
                len(columns) == 1
                and {row[slot] for slot in asked} <= {NAME}
                and catalogue[column := columns.pop()].kind != "yes_no"
            ):
                new = [
                    word for word in telling_words(slots.literal_text(request["content"])) if word not in STOCK_WORDS
                ]
                voice.column_words += [(word, column) for word in new] if len(new) <= MAX_NEW_WORDS and asked else []
                if len(said) == 2 and any(row[slot] == NAME for slot in asked):
                    voice.facts.setdefault(column, list(_phrase(reply["content"], row)))


def _learn_a_word(
    template: Template, request: str, reply: str, row: Mapping[str, str], catalogue: Catalogue, voice: Voice
) -> None:
    """A word of the request stands for what only the reply says, if it means much the same or has no other sense."""
    asked, said = ({slot for _, slot, _ in slots.parse(text) if slot} for text in (request, reply))
    bound, words = {one["slot"]: one["value"] for one in template.binding}, slots.literal_text(reply).lower()
    values = [
        bound[slot]
        for slot in said - asked
        if slot in bound and row.get(slot, NAME) != NAME and catalogue[row[slot]].is_typed
    ]
    traits = [
        one
        for one in catalogue.facts
        if one.kind == "yes_no" and re.sub("^an? ", "", trait_of(one.label).rest) in words
    ]
    is_a_search = not any(row.get(slot) == NAME for slot in asked)
    targets = sorted(values) * is_a_search + [one.label for one in traits if not cues.NEGATION.search(words)]
    new = [word for word in telling_words(slots.literal_text(request)) if word not in STOCK_WORDS and word not in words]
    if not (targets and new) or cues.NEGATION.search(slots.literal_text(request)):
        return
    likeness = unit(meanings().of_words(new)) @ meanings().of_texts(targets).T
    rare = [word for word in new if word not in meanings()]
    word, target = np.unravel_index(likeness.argmax(), likeness.shape)
    if likeness.max() > LIKE_IN_MEANING:
        voice.synonyms.setdefault(targets[target], []).append(new[word])
    elif len(rare) == len(targets) == 1:
        voice.synonyms.setdefault(targets[0], []).extend(rare)


def _learn_talk(request: str, reply: str, voice: Voice, is_opening: bool) -> None:
    for plan, cue in phrases.TALK_CUES.items():
        if re.fullmatch(rf"(?:\S+ ){{0,3}}(?:{cue})\W*(?:there\W*)?", request, re.IGNORECASE):
            voice.small_talk[plan] = reply
            return
    # Later in a dialogue, such a reply may be about a row, and one that asks back would stand in a search's way.
    if is_opening and telling_words(request) and not reply.endswith("?"):
        voice.answers.append((slots.literal_text(request), reply))


def _phrase(reply: str, row: Mapping[str, str]) -> Iterator[str | Slot]:
    reply = VERDICT.sub("", reply)
    for literal, slot, forms in slots.parse(reply[:1].upper() + reply[1:]):
        is_name = row.get(slot or "") == NAME
        yield literal + "the " * ("the" in forms and not is_name)
        if slot:
            yield Slot(row[slot], () if is_name else tuple(form for form in forms if form in SAID_FORMS or "|" in form))


def _nouns(catalogue: Catalogue, examples: Sequence[Template], title: str) -> list[str]:
    """By the table's name, its name column, and the word that most often follows a value in the examples."""
    (table,) = catalogue.tables
    requests = (turn["content"] for template in examples for turn in template.messages if turn["role"] == "user")
    following = Counter(singular(word.lower()) for text in requests for word in re.findall(r"} ([^\W\d_]+)", text))
    nouns = [noun for noun, count in following.most_common(1) if count > 1]
    last = re.findall(r"[^\W\d_]{3,}", (title if table.name == TABLE else table.name).lower())[-1:]
    nouns += [singular(word) for word in last if singular(word) != word]
    nouns += re.findall(r"[^\W\d_]{3,}", table.name_column.lower())
    labels = {column.label.lower() for column in catalogue.facts}
    return [noun for noun in dict.fromkeys(nouns) if noun not in NO_NOUNS | COMMON_WORDS | labels]


def rows_of(template: Template, kb: Tables) -> list[dict[str, str | None]]:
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
