"""For each real reply, the wishes and the lookups that lead to the rows that it speaks of."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ke_core.base.dialogue import Dialogue
from ke_core.kb.corpus import Corpus
from ke_core.kb.table import Table
from ke_core.models.imprint.recorded.lookups import Found, Rows, Wishes, lookups_of
from ke_core.models.imprint.recorded.mentions import Cells, DialogueReader, Utterance
from ke_core.models.imprint.recorded.script import NAME, NEARLY, NO_TABLE, NONE, Lookup, Pointer
from ke_core.models.imprint.recorded.senses import Sense

MAX_TRIED_NAMES, MIN_LOOKUP_SHARE, SECOND_ROW_WEIGHT = 3, 0.015, 0.6


@dataclass
class Turn:
    """A reply, with what is known before it."""

    talk: "Talk"
    place: int
    """Among the talk's utterances."""
    wishes: Wishes
    fresh: set[int]
    """The columns that the last request gave a value of."""
    is_telling: bool
    """Whether it says anything of a row beyond what the user said."""
    finds: dict[Lookup, Found] = field(default_factory=dict)
    """The lookups that explain it best. The first is taken for the one that was made."""

    @property
    def reply(self) -> Utterance:
        return self.talk.utterances[self.place]

    @property
    def lookup(self) -> Lookup:
        return next(iter(self.finds))

    @property
    def found(self) -> Found:
        return next(iter(self.finds.values()))

    @property
    def situation(self) -> tuple:
        bound = self.wishes.bound and self.wishes.bound[0]
        return self.talk.table, self.wishes.name is None, NAME in self.fresh, bool(self.fresh - {NAME}), bound


@dataclass
class Talk:
    table: str
    utterances: list[Utterance]
    rows: Rows
    bounds: dict[Sense, Pointer]
    traits: dict[int, re.Pattern[str]]
    """The words that ask for a yes in each column of yes and no."""

    def rows_meant(self, reply: Utterance) -> list[Cells]:
        """Those that fit the reply best, if it says more of them than the user did."""
        earlier = self.utterances[: self.utterances.index(reply)]
        asked = {mention.sense for turn in earlier if turn.role == "user" for mention in turn.mentions}
        said = {mention.sense for mention in reply.mentions if mention.columns}
        return self.rows.holding(said) if said - asked else []


def read_talks(corpus: Corpus, reader: DialogueReader) -> list[Talk]:
    shared: dict[str, Rows] = {}

    def count_mentions(table: Table, dialogue: Dialogue) -> int:
        read = reader.utterances(dialogue, reader.places(table))
        return sum(bool(mention.columns) for utterance in read for mention in utterance.mentions)

    def talk_of(dialogue: Dialogue) -> Talk:
        name = dialogue.hints.get("table") or max(corpus.kb, key=lambda one: count_mentions(one, dialogue)).name
        if all(table.name != name for table in corpus.kb):
            return Talk(NO_TABLE, reader.utterances(dialogue, {}), Rows([]), {}, {})
        table = corpus.kb[name]
        places, own_rows = reader.places(table), dialogue.hints.get("rows")
        if own_rows is None and name not in shared:
            shared[name] = Rows([reader.cells(row, places) for row in table.frame.to_dicts()])
        rows = shared[name] if own_rows is None else Rows([reader.cells(row, places) for row in own_rows])
        bounds = {
            reader.sense(text): Pointer(places[column], ">=" if sign == ">=" else "<=")
            for column, sign, text in dialogue.hints.get("bounds", [])
            if sign in (">=", "<=")
        }
        traits = {
            place: re.compile("|".join(map(re.escape, [table.label(column), *corpus.synonyms.get(column, {})])), re.I)
            for column, place in places.items()
            if table.kind(column) == "yes_no"
        }
        return Talk(name, reader.utterances(dialogue, places), rows, bounds, traits)

    return list(map(talk_of, corpus.splits["train"]))


class Explainer:
    def __init__(self, talks: Sequence[Talk], reader: DialogueReader) -> None:
        self._yes, senses = reader.sense("yes"), reader.senses
        ordered = {number: column for number, column in senses.columns.items() if column.is_ordered}
        self.lookups = {
            table.name: list(lookups_of(table.name, [n for n, one in ordered.items() if table.name in one.tables]))
            for table in senses.catalogue.tables
        }
        self.spared = self._columns_to_spare(talks)
        self.turns = [turn for talk in talks for turn in self._turns(talk)]
        self._keep_useful_lookups()

    def _columns_to_spare(self, talks: Sequence[Talk]) -> dict[str, int]:
        """For each table, the column in which replies most often give another value than was just asked for."""
        clashes: dict[str, Counter[int]] = defaultdict(Counter)
        for talk in talks:
            for request, reply in zip(talk.utterances, talk.utterances[1:], strict=False):
                if request.role == "user" and reply.role == "assistant" and (rows := talk.rows_meant(reply)):
                    clashes[talk.table].update(
                        mention.columns[0]
                        for mention in request.mentions
                        if mention.columns and all(row.get(mention.columns[0]) != mention.sense for row in rows)
                    )
        for counts in clashes.values():
            del counts[NAME]
        return {table: counts.most_common(1)[0][0] for table, counts in clashes.items() if counts}

    def _turns(self, talk: Talk) -> Iterator[Turn]:
        wants: dict[int, Sense] = {}
        names: list[Sense] = []
        fresh: set[int] = set()
        bound = None
        for place, utterance in enumerate(talk.utterances):
            if utterance.role == "assistant":
                wishes = Wishes(names[-1] if names else None, tuple(wants.items()), bound, frozenset(names))
                turn = Turn(talk, place, wishes, fresh, bool(talk.rows_meant(utterance)))
                self._explain(turn, names)
                yield turn
                wants, fresh = dict(turn.wishes.wants), set()
            own_names = [mention.sense for mention in utterance.mentions if NAME in mention.columns]
            names += own_names if utterance.role == "user" else reversed(own_names)
            for mention in utterance.mentions if utterance.role == "user" else []:
                if isinstance(mention.sense, float) and mention.sense in talk.bounds:
                    bound = talk.bounds[mention.sense], mention.sense
                    fresh.add(bound[0].column)
                elif mention.columns:
                    fresh.add(column := mention.columns[0])
                    wants |= {column: mention.sense} if column != NAME else {}
            for column, words in talk.traits.items() if utterance.role == "user" else []:
                found = words.search(utterance.text)
                if found and not any(start <= found.start() < end for start, end in utterance.asides):
                    wants[column] = self._yes

    def _explain(self, turn: Turn, names: list[Sense]) -> None:
        table, spared = turn.talk.table, self.spared.get(turn.talk.table)
        if table == NO_TABLE:
            turn.finds = {Lookup(NO_TABLE): Found(NONE)}
            return
        said = {mention.sense for mention in turn.reply.mentions}
        best = (-1.0, False)
        for wishes in self._readings(turn, names, said, spared) if turn.is_telling else [turn.wishes]:
            finds = {lookup: turn.talk.rows.find(lookup, wishes, spared) for lookup in self.lookups[table]}
            merits = {lookup: _merit(found, said) if turn.is_telling else (0, False) for lookup, found in finds.items()}
            if (merit := max(merits.values())) > best:
                best, turn.wishes = merit, wishes
                turn.finds = {lookup: found for lookup, found in finds.items() if merits[lookup] == merit}

    def _readings(self, turn: Turn, names: list[Sense], said: set[Sense], spared: int | None) -> list[Wishes]:
        """The reply may be about a row that was named earlier, and the user may have given a wish up."""
        wishes = turn.wishes
        loose = [
            want for want in wishes.wants if want[1] not in said and not (want[0] == spared and spared in turn.fresh)
        ]
        older = [want for want in loose if want[0] not in turn.fresh]
        given_up = [[], *([want] for want in loose), *([older] if older[1:] else [])]
        tried: list[Sense | None] = list(dict.fromkeys(reversed(names)))
        return [
            wishes._replace(name=name, wants=tuple(want for want in wishes.wants if want not in dropped))
            for dropped in given_up
            for name in tried[:MAX_TRIED_NAMES] or [None]
        ]

    def _keep_useful_lookups(self) -> None:
        """Each must explain some replies that the others do not. A reply that any explains gets the usual one."""
        for table, lookups in self.lookups.items():
            left = [set(turn.finds) for turn in self.turns if turn.is_telling and turn.talk.table == table]
            kept: list[Lookup] = []
            fewest = MIN_LOOKUP_SHARE * len(left)
            while True:
                uses = Counter(lookup for good in left for lookup in good)
                best = max(lookups, key=uses.__getitem__)
                if kept and uses[best] <= fewest:
                    break
                kept.append(best)
                left = [good for good in left if best not in good]
            self.lookups[table] = kept
        usual: dict[tuple, Counter[Lookup]] = defaultdict(Counter)
        for turn in (turn for turn in self.turns if turn.talk.table != NO_TABLE):
            self._explain(turn, [] if turn.wishes.name is None else [turn.wishes.name])
            usual[turn.situation].update(turn.finds.keys() if turn.is_telling else [])
        for turn in self.turns:
            order = sorted(turn.finds, key=usual[turn.situation].__getitem__, reverse=True)
            turn.finds = {lookup: turn.finds[lookup] for lookup in (order if turn.is_telling else order[:1])}


def _merit(found: Found, said: set[Sense]) -> tuple[float, bool]:
    first, second = (said.intersection(row.values()) for row in [*found.rows, {}, {}][:2])
    return len(first) + SECOND_ROW_WEIGHT * len(second - first), found.outcome not in (NEARLY, NONE)
