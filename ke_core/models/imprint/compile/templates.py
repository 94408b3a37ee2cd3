"""The owner's templates. A request in the words of one gets the reply that its query gives for the values in it."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from ke_core.models.imprint.compile.automaton import Transitions, do, go, when
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.registers import Content, Register
from ke_core.models.imprint.compile.tapes import Tape
from ke_core.models.imprint.compile.topics import Bar, Scores
from ke_core.models.imprint.english.matching import Matching
from ke_core.models.imprint.program.roles import RELATIONS, Role
from ke_core.models.imprint.program.voice import MAX_INPUTS, Derived

IN_ITS_WORDS = Bar(0.8, 0)


class Templates:
    """The values of a request lead, in any order, through a tree. Each template has a root, and each reply a leaf."""

    def __init__(self, machine: Machine, templates: Sequence[Derived], matching: Matching) -> None:
        self._machine, self._templates, self._matching, circuit = machine, templates, matching, machine.circuit
        self._scores, self._is_a_value = Scores(machine, "templates", len(templates)), circuit.field("is a value")
        is_asked = circuit.rectified("is a value of the request", self._is_a_value[0] - machine.reading.is_outside * 2)
        self._tape = Tape(circuit, machine.reading, "values", {"value": is_asked}, MAX_INPUTS + 1)
        self._steps, self._replies = dict[tuple[int, int], int](), dict[int, str]()
        for root, template in enumerate(templates):
            for values, reply in template.replies.items():
                for ids in permutations(machine.entries.ids_of(values).tolist()):
                    node = root
                    for key in ids:
                        node = self._steps.setdefault((node, key), len(templates) + len(self._steps))
                    self._replies.setdefault(node, reply)
        self._node = Register(circuit, "node of the templates", len(templates) + len(self._steps))

    def answering(self, otherwise: Transitions) -> Transitions:
        machine, automaton, node, tape = self._machine, self._machine.automaton, self._node, self._tape
        (parents, keys), loop = np.array(list(self._steps), int).reshape(-1, 2).T, automaton.state()
        held = node.matched_by(parents), node.held_by(np.array(list(self._steps.values()), int))
        steps = automaton.table("steps of the templates", [""] * len(keys), keys, *held)
        texts, leaves = list(self._replies.values()), node.matched_by(np.array(list(self._replies), int))
        replies = automaton.table("replies of the templates", texts, None, leaves)
        by_value = automaton.key("the value", tape.id)
        loop.otherwise = when(tape.has_ended, automaton.look_up(replies, found=automaton.end, otherwise=otherwise))
        loop.otherwise += automaton.look_up(steps, by_value, found=do(tape.advance, go(loop)), otherwise=otherwise)
        roots = np.arange(len(self._templates))
        table = self._scores.table("templates", [""] * len(roots), IN_ITS_WORDS, node.held_by(roots))
        # A denial or a bound that the template's own words lack would be dropped in silence.
        found = when(machine.reading.lacks("denies or bounds", [Role.NOT, *RELATIONS]), go(loop))
        found += [
            one
            for n, own in enumerate(self._templates)
            if own.denies_or_bounds
            for one in when(node.equals(n), go(loop))
        ]
        return self._scores.look_up(table, found + otherwise, otherwise)

    def content_of(self, texts: Sequence[str], is_a_value: np.ndarray) -> Content:
        scores = self._matching.scores(texts)
        is_a_value = is_a_value & (scores.max(1) <= 0)
        return {self._scores.field: (scores * ~is_a_value[:, None]).astype(np.float16), self._is_a_value: is_a_value}
