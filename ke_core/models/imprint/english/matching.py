"""What each word of a request adds to the score of each question that has an answer of its own, such as an FAQ's."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ke_core.models.imprint.english.meanings import meanings, unit
from ke_core.models.imprint.english.thesaurus import alike, implying, of_the_verb
from ke_core.models.imprint.english.words import PLAIN, all_words, telling_words

SYNONYM, IN_THE_ANSWER, STRAY = 0.85, 0.25, -0.07
"""A question's own words add up to 1. A telling word that has nothing to do with it is a stray one."""
LEAST_LIKENESS = 0.45
BY_MEANING, ANSWERS_SHARE, IN_COMMON, AT_RANDOM = 0.5, 0.4, 0.5, 0.2
"""The weight of the word vectors; of the answer in a topic's; of what all topics share; the cosine that counts as 0."""
NOTABLE, OPPOSITE = 0.2, -1
PARTICLES = {"in": "out", "out": "in", "on": "off", "off": "on", "up": "down", "down": "up"}

OF_ANY_TOPIC = set(
    "policy make sell offer accept allow allowed available take provide provided included happens use work".split()
)


def _size_of(word: str) -> float:
    """How much it says. A word that the vectors lack is a rare one."""
    return 0.2 if word in OF_ANY_TOPIC else float(np.linalg.norm(meanings().of_words([word]))) or 1.2


def _phrases(text: str) -> set[str]:
    """Each telling word with a particle, as "check in" is."""
    pairs = pairwise(all_words(text))
    return {f"{word} {particle}" for word, particle in pairs if particle in PARTICLES and word not in PLAIN}


def _opposites(question: str) -> set[str]:
    return {f"{word} {PARTICLES[particle]}" for word, particle in map(str.split, _phrases(question))}


class Matching:
    def __init__(self, answers: Sequence[tuple[str, str]], is_by_meaning: bool) -> None:
        """Each topic is a question with its answer."""
        self._size, self._is_by_meaning = len(answers), is_by_meaning
        questions, replies = ([list(dict.fromkeys(telling_words(pair[n]))) for pair in answers] for n in (0, 1))
        uses, said = (Counter(word for words in own for word in words) for own in (questions, replies))
        self._weights: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(answers), np.float32))
        for topic, (question, reply) in enumerate(zip(questions, replies, strict=True)):
            # A word weighs less the more topics have it, and the less it says.
            sizes = map(_size_of, question)
            shares = [
                math.log(1 + len(answers) / uses[word]) * size for word, size in zip(question, sizes, strict=True)
            ]
            for word in reply:
                self._weights[word][topic] = IN_THE_ANSWER * _size_of(word) / said[word] ** 0.5
            for word, share in zip(question, shares, strict=True):
                self._weights[word][topic] = max(self._weights[word][topic], share / sum(shares))
        self._kin: dict[str, dict[str, float]] = defaultdict(dict)
        for word in self._weights:
            for other in [*implying(word), *alike(word), *of_the_verb(word)]:
                self._kin[other][word] = 1 if other[:4] == word[:4] else SYNONYM
        self._against: dict[str, list[int]] = defaultdict(list)
        for topic, pair in enumerate(answers):
            for phrase in sorted(_opposites(pair[0]) - _phrases(" ".join(pair))):
                self._against[phrase].append(topic)
        of_questions, of_answers = (meanings().of_texts(pair[n] for pair in answers) for n in (0, 1))
        topics = unit(of_questions + ANSWERS_SHARE * of_answers)
        self._topics = topics - IN_COMMON * topics.sum(0) / max(2, len(topics))

    def words(self) -> list[str]:
        """Those that tell so much of some topic that they should be tokens."""
        if not (self._is_by_meaning and self._size):
            return list(self._kin)
        are_notable = (meanings().vectors @ self._topics.T).max(1) * BY_MEANING > NOTABLE
        return [
            *self._kin,
            *self._against,
            *(word for word, is_so in zip(meanings().words, are_notable, strict=True) if is_so),
        ]

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        """A text of several words counts as those do, unless it stands for a word of some topic."""
        parts = [[text] if text in self._kin else all_words(text) for text in map(str.lower, texts)]
        numbers = {word: number for number, word in enumerate(dict.fromkeys(word for own in parts for word in own))}
        of_words, scores = self._of_words(list(numbers)), np.zeros((len(texts), self._size), np.float32)
        owners = [place for place, own in enumerate(parts) for _ in own]
        np.add.at(scores, owners, of_words[[numbers[word] for own in parts for word in own]])
        for row, own in zip(scores, parts, strict=True):
            row[self._against.get(" ".join(own), [])] = OPPOSITE
        return scores

    def _of_words(self, words: list[str]) -> np.ndarray:
        vectors = meanings().of_words("" if word in OF_ANY_TOPIC else word for word in words)
        shared = np.zeros((len(words), self._size), np.float32)
        directions = unit(vectors)
        for own, weights in self._weights.items() if self._is_by_meaning else []:
            likeness = (directions @ unit(meanings().of_words([own]))[0] - LEAST_LIKENESS) / (1 - LEAST_LIKENESS)
            near = np.flatnonzero(likeness > 0)
            shared[near] = np.maximum(shared[near], likeness[near, None] * weights)
        for row, word in zip(shared, words, strict=True):
            for own, likeness in self._kin.get(word, {}).items():
                np.maximum(row, likeness * self._weights[own], out=row)
        shared = np.where(shared > 0, shared, STRAY) * np.array([word not in PLAIN for word in words], bool)[:, None]
        by_meaning = vectors @ self._topics.T - AT_RANDOM * np.linalg.norm(vectors, axis=1, keepdims=True)
        return shared + by_meaning * BY_MEANING * self._is_by_meaning
