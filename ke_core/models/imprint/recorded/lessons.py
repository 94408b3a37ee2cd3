"""Real dialogues as lessons, among requests in a stranger's words, so that the reader does not forget those."""

import json
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from tokenizers import Tokenizer

from ke_core.kb.kb import KB
from ke_core.models.imprint.compile.appearance import Appearance
from ke_core.models.imprint.english.alphabet import LAST, PROMPT, REPLY, START, USER, with_tokens
from ke_core.models.imprint.lessons import lines
from ke_core.models.imprint.lessons.lesson import NO_LABEL, Lesson
from ke_core.models.imprint.lessons.tagging import ROLES
from ke_core.models.imprint.lessons.teacher import Teacher
from ke_core.models.imprint.program.roles import Feature
from ke_core.models.imprint.reader.weights import MAX_PIECES
from ke_core.models.imprint.recorded.drafting import Draft
from ke_core.models.imprint.recorded.explaining import Turn
from ke_core.models.imprint.recorded.history import EARLIER_TURNS, RESULT
from ke_core.models.imprint.recorded.lesson import USUAL, Decision, Talk
from ke_core.models.imprint.recorded.strangers import Strangers

OF_STRANGERS, OF_THIS_KB, WITH_A_HISTORY = 0.3, 0.6, 0.3
"""Their share of the tokens, and the shares of those lessons that are about this KB and that follow a turn."""
BALANCE = 0.6
"""At 1, every table would get the same number of lessons."""
TAUGHT_MARKS = ("name", "ask", "col>", "col<", *lines.VALUES, *lines.ANSWERS, *lines.RELATIONS, *lines.COMPARISONS)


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
        self._strangers = Strangers(draft.senses.catalogue, kb, seed)

    def drawn(self, tokens: int, with_strangers: bool) -> Iterator[Talk]:
        pairs = zip(self._draft.turns, self._draft.merits, strict=True)
        dialogues = [list(own) for _, own in groupby(pairs, lambda pair: id(pair[0].talk))]
        talks = list(map(self._recorded, dialogues))
        budget = tokens * OF_STRANGERS * with_strangers
        # A table that few dialogues are about has as much to learn as the others, so those come more often.
        tables = [own[0][0].talk.table for own in dialogues]
        sizes = Counter(tables)
        weights = np.array([sizes[table] for table in tables]) ** -BALANCE
        repeats = weights * (tokens - budget) / (weights @ [len(talk.lesson.roles) for talk in talks])
        yield from (talk._replace(repeats=own) for talk, own in zip(talks, repeats.tolist(), strict=True))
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
        earlier: list[Lesson] = []
        while True:
            lesson = self._of_this_kb() if rng.random() < OF_THIS_KB else self._disguised(teacher.lesson())
            earlier.append(lesson)
            if rng.random() < WITH_A_HISTORY:
                lesson = _after(rng.sample(earlier, min(len(earlier), rng.choice([1, 1, 2]))), lesson)
            yield Talk(lesson, [Decision(int(np.flatnonzero(lesson.pieces[:, 0] == LAST)[-1]), [USUAL], [], [])])

    def _of_this_kb(self) -> Lesson:
        """Without these, any request about this KB would pass for one of its corpus."""
        line = self._strangers.line()
        request = self._encoded(line.text)
        lesson = self._lesson([START, USER, *request, LAST, *request, PROMPT])
        for text, mark in (span for span in line.spans if span.mark in TAUGHT_MARKS):
            if len(own := self._encoded(text)) == 1:
                lesson.roles[len(request) + 3 : -1][np.isin(request, own)] = ROLES[mark]
        return lesson._replace(plan=line.plan)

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
