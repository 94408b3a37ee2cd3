"""Requests that no cell answers, such as an FAQ's questions. Each word of a request adds to the score of each topic."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ke_core.models.imprint.compile.automaton import FALLBACK, Transitions
from ke_core.models.imprint.compile.circuit import Copy, Head, Score
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import BIG, Content, ones
from ke_core.models.imprint.english.column_words import alike
from ke_core.models.imprint.english.words import telling_words

SURE, LIKELY = 0.5, 0.3
"""The scores at which a topic comes before the table, and at which it is better than a decline."""
PER_TOKEN = {SURE: 0.03, LIKELY: 0.0}
"""What each token of the request adds to those. A long one that has a topic's words may be about anything."""
SYNONYM, IN_THE_ANSWER, STRAY, OF_THE_TABLE, WHOLE = 0.85, 0.2, -0.07, -0.3, 4.0
"""A question's own words add up to 1. The last is for the whole question, word for word."""
SCALE = 2.0**-8


def bare(question: str) -> str:
    return re.sub(r"^\W+|\W+$", "", question)


def topic_words(answers: Sequence[tuple[str, str]]) -> list[str]:
    """What must be entries."""
    words = dict.fromkeys(word for pair in answers for text in pair for word in telling_words(text))
    return [
        *(form for word in words for form in alike(word)),
        *filter(None, (bare(question) for question, _ in answers)),
    ]


class Topics:
    def __init__(self, machine: Machine, answers: Sequence[tuple[str, str]]) -> None:
        self._machine, self._answers, circuit, automaton = machine, answers, machine.circuit, machine.automaton
        self._field, self._asking = circuit.field("topics", len(answers)), circuit.field("asking the topics")[0]
        one, reading = circuit.one, machine.reading
        scores, bar, cost = circuit.wire_over(self._field), circuit.wire("topics: bar", 2), circuit.wire("topics: cost")
        circuit.scoring.add(scores)
        copies = [
            Copy(reading.marks[0], bar[0] * SCALE),
            Copy(one - circuit.start, bar[1] * SCALE),
            *(Copy(own, wire * SCALE) for own, wire in zip(self._field, scores, strict=True)),
        ]
        circuit.head(
            Head(copies, [Score(one, reading.is_outside * -BIG), Score(one - self._asking, circuit.start * BIG)])
        )
        circuit.neuron(self._asking, cost[0] * FALLBACK)
        held: Content = {self._field: np.eye(len(answers), dtype=np.int8), cost: -1.0}
        texts = [answer for _, answer in answers]
        self._tables = {
            least: automaton.table(
                f"topics from {least}", texts, None, held | {bar: -np.array([[least, PER_TOKEN[least]]])}
            )
            for least in (SURE, LIKELY)
        }

    def answering(self, least: float, otherwise: Transitions) -> Transitions:
        automaton = self._machine.automaton
        if not self._answers:
            return otherwise
        return automaton.look_up(
            self._tables[least], ones(self._asking), found=automaton.end, otherwise=automaton.pause(otherwise)
        )

    def content_of(self, texts: Sequence[str], is_of_the_table: np.ndarray) -> Content:
        """For the tokens that text is read as. An entry of several words counts as those do."""
        if not self._answers:
            return {}
        weights, entries = self._weights(), self._machine.entries
        wholes = {entries.id_of(bare(question)): topic for topic, (question, _) in enumerate(self._answers)}
        scores = np.zeros((len(texts), len(self._answers)), np.float16)
        for own, text, is_known in zip(scores, texts, is_of_the_table, strict=True):
            words = telling_words(text)
            for word in words:
                own += weights.get(word, 0)
            own[own == 0] = OF_THE_TABLE if is_known else STRAY * bool(words)
            if (topic := wholes.get(entries.id_of(text))) is not None:
                own[topic] = WHOLE
        return {self._field: scores}

    def _weights(self) -> dict[str, np.ndarray]:
        """A word weighs less the more topics have it."""
        questions, replies = (
            [dict.fromkeys(telling_words(text)) for text in texts] for texts in zip(*self._answers, strict=True)
        )
        uses = Counter(word for words in questions for word in words)
        said = Counter(word for words in replies for word in words)
        weights: dict[str, np.ndarray] = {}

        def offer(word: str, topic: int, weight: float) -> None:
            for form in alike(word):
                own = weights.setdefault(form, np.zeros(len(questions), np.float16))
                own[topic] = max(own[topic], weight * (1 if form[:4] == word[:4] else SYNONYM))

        for topic, (question, reply) in enumerate(zip(questions, replies, strict=True)):
            rarities = {word: math.log(1 + len(questions) / uses[word]) for word in question}
            for word, rarity in rarities.items():
                offer(word, topic, rarity / sum(rarities.values()))
            for word in reply:
                offer(word, topic, IN_THE_ANSWER / said[word] ** 0.5)
        return weights
