"""Requests that no cell answers, such as an FAQ's questions. Each token of a request adds to each topic's score."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ke_core.models.imprint.compile.automaton import FALLBACK, Table, Transitions, say, when
from ke_core.models.imprint.compile.circuit import Copy, Head, Score
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import BIG, Content, ones
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.matching import Matching
from ke_core.models.imprint.program.roles import Role


class Bar(NamedTuple):
    least: float
    per_token: float
    """A long request may be about anything, and so is never sure. For a guess, its stray words are forgiven."""


SURE, LIKELIER, LIKELY, POSSIBLE = Bar(0.75, 0.02), Bar(0.35, 0), Bar(0.25, -0.015), Bar(0.1, -0.03)
"""The scores at which a topic comes before the table, a booking or a decline, and where the table is not meant."""
OF_THE_TABLE, WHOLE = -0.25, 4.0
"""What a value takes from a topic that lacks it, and what the whole question gives."""
NO_WORD = -0.02
"""Of punctuation and the later pieces of a word, which must not lower the bar of a guess."""
SCALE = 2.0**-8


def bare(question: str) -> str:
    return re.sub(r"^\W+|\W+$", "", question)


class Scores:
    """Of the topics of a table, the one with the best score comes, if that is past its bar."""

    def __init__(self, machine: Machine, name: str, size: int) -> None:
        self._automaton, circuit, reading, one = (
            machine.automaton,
            machine.circuit,
            machine.reading,
            machine.circuit.one,
        )
        self.field, (self._asking, self._of_the_aside) = (
            circuit.field(name, size),
            circuit.field(f"asking the {name}", 2),
        )
        scores, self._bar = circuit.wire_over(self.field), circuit.wire(f"{name}: bar", 2)
        self._cost, is_aside = circuit.wire(f"{name}: cost"), reading.roles[Role.ASIDE]
        circuit.scoring.add(scores)
        copies = [
            Copy(reading.marks[0], self._bar[0] * SCALE),
            Copy(one - circuit.start, self._bar[1] * SCALE),
            *(Copy(own, wire * SCALE) for own, wire in zip(self.field, scores, strict=True)),
        ]
        attended = [
            Score(one - self._asking, circuit.start * BIG),
            Score(one - self._of_the_aside, (reading.is_outside + is_aside) * -BIG),
            Score(self._of_the_aside, (reading.is_outside + one - circuit.start - reading.marks[0] - is_aside) * -BIG),
        ]
        circuit.head(Head(copies, attended))
        circuit.neuron(self._asking, self._cost[0] * FALLBACK)

    def table(self, name: str, texts: list[str], bar: Bar, *held: Content) -> Table:
        own: Content = {self.field: np.eye(len(texts), dtype=np.int8), self._cost: -1.0, self._bar: -np.array([bar])}
        return self._automaton.table(name, texts, None, own, *held)

    def look_up(self, table: Table, found: Transitions, otherwise: Transitions, is_aside: bool = False) -> Transitions:
        lines = ones(self._asking, *[self._of_the_aside] * is_aside)
        return self._automaton.look_up(table, lines, found=found, otherwise=self._automaton.pause(otherwise))


class Topics:
    """Where it is not sure which question is meant, the reply says which one it answers."""

    def __init__(self, machine: Machine, answers: Sequence[tuple[str, str]], matching: Matching) -> None:
        self._machine, self._answers, self._matching = machine, answers, matching
        self._scores = Scores(machine, "topics", len(answers))
        guesses = [phrases.guessed(question, answer) for question, answer in answers]
        self._tables = {
            bar: self._scores.table(
                f"topics from {bar.least}", [text for _, text in answers] if bar == SURE else guesses, bar
            )
            for bar in (SURE, LIKELIER, LIKELY, POSSIBLE)
        }
        automaton = machine.automaton
        other = say(phrases.OTHER_QUESTION, automaton.stop)
        for bar in (LIKELY, SURE) if answers else []:
            other = self._scores.look_up(self._tables[bar], automaton.stop, other, is_aside=True)
        has_no_aside = machine.reading.lacks("has an aside", [Role.ASIDE])
        automaton.answered.otherwise = when(has_no_aside, automaton.stop) + say(" ", other)

    def answering(self, bar: Bar, otherwise: Transitions) -> Transitions:
        if not self._answers:
            return otherwise
        return self._scores.look_up(self._tables[bar], self._machine.automaton.end, otherwise)

    def content_of(self, texts: Sequence[str], is_of_the_table: np.ndarray) -> Content:
        """For the tokens that text is read as."""
        if not self._answers:
            return {}
        entries, scores = self._machine.entries, self._matching.scores(texts)
        scores += OF_THE_TABLE * ((scores <= 0) & is_of_the_table[:, None])
        scores += NO_WORD * np.array([not text for text in texts])[:, None]
        wholes = {entries.id_of(bare(question)): topic for topic, (question, _) in enumerate(self._answers)}
        for own, text in zip(scores, texts, strict=True):
            if (topic := wholes.get(entries.id_of(text))) is not None:
                own[topic] = (
                    WHOLE if len(text.split()) > 2 else SURE.least + SURE.per_token * 5
                )  # It may be a part of a search.
        return {self._scores.field: scores.astype(np.float16)}
