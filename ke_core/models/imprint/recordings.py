"""A corpus's real dialogues as lessons. The reader learns to choose among a few dozen of their replies.

Those are the replies that, between them, come nearest to all the others. Their names and values are read from the
rows, but their other words are the corpus's, and no cell confirms them.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ke_core.base.dialogue import Dialogue
from ke_core.base.mentions import Mention, MentionFinder, Spelling, Value
from ke_core.kb.corpus import Corpus
from ke_core.kb.table import Table
from ke_core.models.imprint.blueprint import ABSENT, NAME, Blueprint, Exchange, Meaning, Slot
from ke_core.models.imprint.grammar import as_text
from ke_core.models.imprint.replies import Replies, Steps, Voice, say, when
from ke_core.templates import cues

KEPT_REPLIES, EARLIER_EXCHANGES = 40, 12
SLOT_WEIGHT = 1.0
"""What a reply's names and values count in its likeness to another, beside its words."""


@dataclass(frozen=True)
class Reply:
    pieces: tuple[str | tuple[int, bool], ...]
    """Text, and the columns of values, each with whether it ends in "ly"."""
    finds: str
    """`named` if its values are of a row that was named before, `search` if of a new row, and else `nothing`."""


def add_recordings(corpus: Corpus, blueprint: Blueprint) -> list[Reply]:
    """Return the replies that are kept. The plan `recorded 0` gives the first."""
    binder = _Binder(corpus, blueprint)
    talks = [binder.exchanges(dialogue) for dialogue in corpus.splits["train"]]
    replies = [(reply, is_whole) for talk in talks for _, reply, is_whole in talk]
    likeness = _likeness([reply for reply, _ in replies])[:, [is_whole for _, is_whole in replies]]
    candidates, nearest = [reply for reply, is_whole in replies if is_whole], np.zeros(len(replies))
    chosen: list[int] = []
    while len(chosen) < KEPT_REPLIES and (gains := np.maximum(likeness - nearest[:, None], 0).sum(0)).any():
        chosen.append(int(gains.argmax()))
        nearest = np.maximum(nearest, likeness[:, chosen[-1]])
    plans = iter(likeness[:, chosen].argmax(1))
    blueprint.examples = [
        [replace(turn, meaning=replace(turn.meaning, plan=f"recorded {next(plans)}")) for turn, _, _ in talk]
        for talk in talks
        if talk
    ]
    blueprint.earlier_exchanges = EARLIER_EXCHANGES
    return [candidates[number] for number in chosen]


def _likeness(replies: Sequence[Reply]) -> np.ndarray:
    """For each pair, the F1 of their runs of up to four words, and that of their slots."""
    tokens = [
        [
            token
            for piece in reply.pieces
            for token in (re.findall(r"\w+|\S", piece.lower()) if isinstance(piece, str) else [f"<{piece[0]}>"])
        ]
        for reply in replies
    ]
    runs = [
        {tuple(words[start : start + size]) for size in range(1, 5) for start in range(len(words) - size + 1)}
        for words in tokens
    ]
    slots = [{piece[0] for piece in reply.pieces if not isinstance(piece, str)} or {ABSENT} for reply in replies]
    return _f1(runs) + SLOT_WEIGHT * _f1(slots)


def _f1(sets: Sequence[set]) -> np.ndarray:
    shared = {
        item: place
        for place, (item, count) in enumerate(Counter(item for items in sets for item in items).most_common())
        if count > 1
    }
    holds, sizes = np.zeros((len(sets), len(shared)), np.float32), np.array([len(items) for items in sets])
    for row, items in zip(holds, sets, strict=True):
        row[[shared[item] for item in items if item in shared]] = 1
    return 2 * (holds @ holds.T) / np.maximum(1, sizes[:, None] + sizes)


class _Binder:
    def __init__(self, corpus: Corpus, blueprint: Blueprint) -> None:
        self._table: Table = corpus.kb.only
        self._blueprint = blueprint
        self._places = {blueprint.columns[place].name: place for place in blueprint.facts} | {
            self._table.name_column: NAME
        }
        self._absent = {Value(column, text) for column, texts in corpus.absent_values.items() for text in texts}
        values = [Value(column, text) for column in self._table.spoken_columns for text in self._table.values(column)]
        short = [Spelling(value.text[4:], value) for value in values if value.text.lower().startswith("the ")]
        self._finder = MentionFinder([*values, *sorted(self._absent)], adverbs=True, spellings=short)

    def exchanges(self, dialogue: Dialogue) -> list[tuple[Exchange, Reply, bool]]:
        """Each with its reply, and whether one row or the wishes give all of that reply's values."""
        slots: dict[Value, str] = {}
        wishes: dict[str, Value] = {}
        names: list[Value] = []
        found = []
        for request, reply in zip(dialogue.messages[::2], dialogue.messages[1::2], strict=False):
            asked, said = (self._finder.find(turn["content"]) for turn in (request, reply))
            wishes |= {value.column: value for value in self._values(asked) if value.column != self._table.name_column}
            names += self._names(asked)
            own_names = list(dict.fromkeys(self._names(said)))
            is_of_a_row = own_names or (names and any(value not in wishes.values() for value in self._values(said)))
            name = (own_names or names[-1:])[0] if is_of_a_row else None
            row = self._table.rows_with({name.column: name.text})[0] if name else {}
            finds = "nothing" if not name else "named" if name in names else "search"
            pieces = [
                self._pieces(turn["content"], mentions, slots) for turn, mentions in [(request, asked), (reply, said)]
            ]
            pointers = {
                f"want {self._places[column]}": slots[value]
                for column, value in wishes.items()
                if not row or row[column] == value.text
            }
            pointers |= {"name": slots[name if name in names else names[-1]]} if names else {}
            columns = {
                slot: ABSENT if value in self._absent else self._places[value.column] for value, slot in slots.items()
            }
            exchange = Exchange(pieces[0], columns, Meaning("", [], pointers), self._table.name, pieces[1])
            is_whole = all(
                row[value.column] == value.text if row else value in wishes.values() for value in self._values(said)
            )
            is_whole &= not cues.NUMBER.search(" ".join(pieces[1][::2]))
            worded = Reply(self._reply_pieces(reply["content"], said), finds)
            # Without a row, a value is true only as the wish that a denial repeats.
            found.append((exchange, worded, is_whole and bool(row or not said or _denies(worded))))
            names += reversed(own_names)
        return found

    def _values(self, mentions: list[Mention]) -> list[Value]:
        return [mention.values[0] for mention in mentions]

    def _names(self, mentions: list[Mention]) -> list[Value]:
        return [value for value in self._values(mentions) if value.column == self._table.name_column]

    def _pieces(self, text: str, mentions: list[Mention], slots: dict[Value, str]) -> list[str]:
        pieces, start = [], 0
        for mention, value in zip(mentions, self._values(mentions), strict=True):
            pieces += [as_text(text[start : mention.start]), slots.setdefault(value, f"slot {len(slots)}")]
            start, forms = mention.end, ([value.column, form] for form in mention.forms)
            self._blueprint.typed_forms += [form for form in forms if form not in self._blueprint.typed_forms]
        return [*pieces, as_text(text[start:])]

    def _reply_pieces(self, text: str, mentions: list[Mention]) -> tuple[str | tuple[int, bool], ...]:
        pieces: list[str | tuple[int, bool]] = []
        start = 0
        for mention in mentions:
            pieces += [text[start : mention.start], (self._places[mention.values[0].column], "ly" in mention.forms)]
            start = mention.end
        return (*pieces, text[start:])


class RecordedReplies(Replies):
    def __init__(self, blueprint: Blueprint, voice: Voice, recorded: Sequence[Reply]) -> None:
        super().__init__(blueprint, voice)
        self._recorded = recorded

    def _about_the_kb(self) -> dict[str, Steps]:
        """The reader cannot know whether a search finds a row, so an offer and a denial each turn into the other."""
        (table,) = self._blueprint.tables
        denials = [reply for reply in self._recorded if _denies(reply)]
        offers = [reply for reply in self._recorded if reply.finds == "search"]
        none = self._said(denials[0]) if denials else self._declined["search"]
        gates, plans = ["search", f"table {table}"], {}
        for number, reply in enumerate(self._recorded):
            said = self._said(reply)
            searched = self._row([*gates, "unsaid", "anywhere"], said, self._row(gates, said, none))
            if reply.finds == "named":
                said = when({"name": True}, self._row(["by name", "first name"], said, searched)) + searched
            elif reply.finds == "search":
                said = searched
            elif reply in denials and offers:
                said = self._row([*gates, "unsaid", "anywhere"], self._said(offers[0]), said)
            plans[f"recorded {number}"] = said
        return self._facts() | plans

    def _said(self, reply: Reply) -> Steps:
        rest = self._end
        for piece in reversed(reply.pieces):
            if isinstance(piece, str):
                rest = say(piece, rest)
                continue
            slot = Slot("value", column=piece[0], forms=["ly"] * piece[1])
            if reply.finds == "nothing":
                lacking = say("such", rest)
                rest = when({f"want {piece[0]}": True}, self._place(slot, ["search"], rest, lacking)) + lacking
            else:
                rest = self._phrase([slot], rest)
        return rest


def _denies(reply: Reply) -> bool:
    words = " ".join(piece for piece in reply.pieces if isinstance(piece, str))
    return reply.finds == "nothing" and bool(cues.NEGATION.search(words) or cues.REGRET.search(words))
