"""Repeating a booking system's result, such as a reference, letter by letter.

A text's pieces lose its case and its spacing, so the chat template writes each letter as a token of its own.
"""

import string
from itertools import product

import numpy as np

from ke_core.models.imprint.compile.automaton import NEVER_WRITTEN, Tokens, Transitions, do, go, when
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import Content, Test, bits_of, one_hot
from ke_core.models.imprint.compile.tapes import Tape

WORDS, WORD_LENGTH = 3, 11
ALPHABET = string.ascii_letters + string.digits + ".:"
TEMPLATE = (
    f"{{% for word in said.result.split()[:{WORDS}] %}}{{% set number = loop.index0 %}}"
    f"{{% for place in range({WORD_LENGTH}) %}}{{% set letter = word[place:place + 1] %}}"
    f"{{% if letter and letter in '{ALPHABET}' %}}<|{{{{ number }}}}{{{{ letter }}}}|>{{% endif %}}"
    "{% endfor %}{% endfor %}"
)


def quoted_words(text: str) -> list[str]:
    return [word[:WORD_LENGTH] for word in text.split()[:WORDS]]


class Quotes:
    def __init__(self, machine: Machine) -> None:
        self._machine, circuit, automaton = machine, machine.circuit, machine.automaton
        self._words = circuit.field("quoted word", WORDS)
        self._tapes = [
            Tape(circuit, machine.reading, f"quote {number}", {"letter": own}, WORD_LENGTH)
            for number, own in enumerate(self._words)
        ]
        self._keys = [automaton.key(f"the letter of quote {n}", tape.id) for n, tape in enumerate(self._tapes)]
        self._letters = automaton.table("quoted letters", list(ALPHABET), np.arange(len(ALPHABET)) + 1)

    @property
    def exist(self) -> Test:
        return self._tapes[0].role_is("letter")

    def marks(self) -> Tokens:
        cases, field = list(product(range(WORDS), range(len(ALPHABET)))), self._machine.reading.id
        words, letters = np.array(cases).T
        content: Content = {self._words: one_hot(words, WORDS), field: bits_of(letters + 1, len(field))}
        texts = [f"<|{word}{ALPHABET[letter]}|>" for word, letter in cases]
        return Tokens(texts, content | {self._machine.automaton.never: NEVER_WRITTEN})

    def say(self, word: int, then: Transitions) -> Transitions:
        automaton, tape = self._machine.automaton, self._tapes[word]
        loop = automaton.state()
        letter = automaton.look_up(self._letters, self._keys[word], found=do(tape.advance, go(loop)), otherwise=then)
        loop.otherwise = when(tape.has_ended, then) + letter
        return go(loop)
