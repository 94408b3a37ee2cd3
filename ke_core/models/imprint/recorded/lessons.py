"""Real dialogues as lessons, among requests in a stranger's words, so that the reader does not forget those."""

import json
import random
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from tokenizers import Tokenizer

from ke_core.kb.kb import KB
from ke_core.kb.made_up import NameMaker
from ke_core.models.imprint.compile.appearance import Appearance
from ke_core.models.imprint.english.alphabet import LAST, PROMPT, REPLY, START, USER, with_tokens
from ke_core.models.imprint.lessons import lines
from ke_core.models.imprint.lessons.lesson import NO_LABEL, Lesson
from ke_core.models.imprint.lessons.teacher import Teacher
from ke_core.models.imprint.program.roles import Feature, Plan, Role
from ke_core.models.imprint.reader.weights import MAX_PIECES
from ke_core.models.imprint.recorded.drafting import Draft
from ke_core.models.imprint.recorded.explaining import Turn
from ke_core.models.imprint.recorded.history import EARLIER_TURNS, RESULT
from ke_core.models.imprint.recorded.lesson import USUAL, Decision, Talk
from ke_core.templates import wordings

OF_STRANGERS, OF_OWN_FACTS, WITH_A_HISTORY = 0.3, 0.25, 0.3
"""Their share of the tokens, and the shares of those lessons that ask for this KB's facts and that follow a turn."""
UNKNOWN, UNKNOWN_NAMES = 0.4, 200
"""The share of those questions that are about a made-up name, and how many such names there are of each kind."""


class Lessons:
    def __init__(self, draft: Draft, kb: KB, tokenizer: Tokenizer, seed: int) -> None:
        self._draft, self._senses, self._rng = draft, draft.senses, random.Random(seed)
        self._own_tokenizer, entries = tokenizer, draft.senses.entries
        self._tokenizer = Tokenizer.from_str(
            json.dumps(with_tokens(json.loads(tokenizer.to_str()), [], entries.texts.to_list(), []))
        )
        appearance = Appearance(draft.senses.catalogue, entries, tokenizer)
        (alone, plain), (pieces, features) = appearance.of_pieces(), appearance.of_entries()
        self._pieces = np.vstack([np.pad(alone, [(0, 0), (0, MAX_PIECES - 1)], constant_values=-1), pieces])
        self._features = np.concatenate([_bits(plain), _bits(np.hstack([features, draft.senses.features]))])
        self._of_tokens = [*[None] * len(alone), *map(draft.senses.of_ids.get, entries.ids.tolist())]
        makers = {table.name: NameMaker(table, kb, "training", seed) for table in kb}
        self._unknown_names = {
            name: [*maker.near(UNKNOWN_NAMES), *maker.far(UNKNOWN_NAMES)] for name, maker in makers.items()
        }

    def drawn(self, tokens: int, with_strangers: bool) -> Iterator[Talk]:
        pairs = zip(self._draft.turns, self._draft.merits, strict=True)
        talks = [self._recorded(list(own)) for _, own in groupby(pairs, lambda pair: id(pair[0].talk))]
        budget = tokens * OF_STRANGERS * with_strangers
        repeats = (tokens - budget) / sum(len(talk.lesson.roles) for talk in talks)
        yield from (talk._replace(repeats=repeats) for talk in talks)
        strangers = self._of_strangers()
        while budget > 0:
            yield (talk := next(strangers))
            budget -= len(talk.lesson.roles)

    def _recorded(self, turns: Sequence[tuple[Turn, np.ndarray]]) -> Talk:
        tokens, openings, role = [START], {}, ""
        for place, utterance in enumerate(turns[0][0].talk.utterances[: EARLIER_TURNS + 2]):
            tokens += [USER] * (utterance.role != "assistant" or role == "assistant")
            if (role := utterance.role) == "assistant":
                openings[place] = len(tokens)
                tokens.append(LAST)
            tokens += self._encoded(RESULT * (role == "system") + utterance.text)
        decisions = [
            self._decision(turn, merits, tokens[: openings[turn.place] + 1])
            for turn, merits in turns
            if turn.place in openings
        ]
        return Talk(self._lesson(tokens[: decisions[-1].position + 1]), decisions)

    def _decision(self, turn: Turn, merits: np.ndarray, tokens: list[int]) -> Decision:
        script, wishes, pointers = self._draft.script, turn.wishes.pointers, []
        for pointer in script.pointers:
            if pointer not in wishes:
                pointers.append([0])
            elif pointer.column in turn.talk.traits:  # No token is a yes, so it points at the decision's own.
                pointers.append([len(tokens) - 1])
            else:
                pointers.append([n for n, token in enumerate(tokens) if self._of_tokens[token] == wishes[pointer]])
        routes = [script.lookups.index(lookup) + 1 for lookup in turn.finds]
        return Decision(len(tokens) - 1, routes, pointers, merits.tolist())

    def _of_strangers(self) -> Iterator[Talk]:
        teacher, rng = Teacher(lines.taught_domains(), self._own_tokenizer, self._rng.randrange(2**32)), self._rng
        frames = [line for domain in lines.taught_domains() for line in domain.lines if _asks_for_one_cell(line)]
        earlier: list[Lesson] = []
        while True:
            lesson = self._own_fact(frames) if rng.random() < OF_OWN_FACTS else self._disguised(teacher.lesson())
            earlier.append(lesson)
            if rng.random() < WITH_A_HISTORY:
                lesson = _after(rng.sample(earlier, min(len(earlier), rng.choice([1, 1, 2]))), lesson)
            yield Talk(lesson, [Decision(int(np.flatnonzero(lesson.pieces[:, 0] == LAST)[-1]), [USUAL], [], [])])

    def _own_fact(self, frames: Sequence[lines.Line]) -> Lesson:
        """Without these, any question about this KB would pass for one of its corpus."""
        rng, catalogue = self._rng, self._senses.catalogue
        table = rng.choice(catalogue.tables)
        label, name = rng.choice(list(table.labels.values())), rng.choice(table.frame[table.name_column])
        is_unknown = rng.random() < UNKNOWN and bool(self._unknown_names[table.name])
        name = rng.choice(self._unknown_names[table.name]) if is_unknown else name
        parts = {"ask": label, "name": name}
        text = "".join(parts.get(span.mark, span.text) for span in rng.choice(frames).spans)
        text = wordings.word_for(rng.choice(wordings.TRAINING), label, name) if rng.random() < 0.5 else text
        request, marks = self._encoded(text), {Role.ASK: self._encoded(label), Role.NAME: self._encoded(name)}
        lesson = self._lesson([START, USER, *request, LAST, *request, PROMPT])
        for role, own in marks.items() if not is_unknown else []:
            lesson.roles[len(request) + 3 : -1][np.isin(request, own)] = role
        return lesson._replace(plan=Plan.FACT)

    def _disguised(self, lesson: Lesson) -> Lesson:
        """Its names and values get the features of this KB's, so that only its words tell it from a real dialogue."""
        features = lesson.features.astype(np.int64)
        for feature in (Feature.NAME, Feature.VALUE):
            if len(alike := self._features[self._features >> feature & 1 == 1]):
                features[features >> feature & 1 == 1] |= self._rng.choice(alike) >> len(Feature) << len(Feature)
        return lesson._replace(features=features)

    def _encoded(self, text: str) -> list[int]:
        return self._tokenizer.encode(" " + " ".join(text.split()).replace("<|", "< |")).ids

    def _lesson(self, tokens: list[int]) -> Lesson:
        return Lesson(self._pieces[tokens], self._features[tokens], np.full(len(tokens), NO_LABEL), NO_LABEL, NO_LABEL)


def _bits(features: np.ndarray) -> np.ndarray:
    return features @ (1 << np.arange(features.shape[1]))


def _asks_for_one_cell(line: lines.Line) -> bool:
    return line.plan == Plan.FACT and sorted(span.mark for span in line.spans if span.mark) == ["ask", "name"]


def _after(others: Sequence[Lesson], lesson: Lesson) -> Lesson:
    """With the requests of other lessons as its earlier turns, each answered by its own last earlier reply."""
    replies = np.flatnonzero(lesson.pieces[:, 0] == REPLY)
    reply = np.arange(replies[-1] + 1 if len(replies) else len(lesson.roles), len(lesson.roles) - 1)
    parts = [(lesson, np.arange(1))]
    for other in others:
        second = np.flatnonzero(other.pieces[:, 0] == LAST)[0]
        parts += [(other, np.arange(1, second + 1)), (lesson, reply) if len(reply) else (other, np.arange(2, second))]
    count = sum(len(places) for _, places in parts)
    parts.append((lesson, np.arange(1, len(lesson.roles))))
    pieces, features, roles = (
        np.concatenate([getattr(one, field)[places] for one, places in parts]) for field in Lesson._fields[:3]
    )
    roles[:count] = NO_LABEL
    return lesson._replace(pieces=pieces, features=features, roles=roles)
