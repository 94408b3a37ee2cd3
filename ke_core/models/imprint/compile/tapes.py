"""What the reader made of a request, as the compiled program reads it: a plan, and tapes of the tokens with roles."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from ke_core.models.imprint.compile.automaton import Transitions, when_any
from ke_core.models.imprint.compile.circuit import Block, Circuit, Copy, Head, Score, Signal, of_the_reader, total
from ke_core.models.imprint.compile.registers import BIG, Test, agreeing, among, angles, ones, unless
from ke_core.models.imprint.program.roles import NAME_ROLES, Plan, Role
from ke_core.models.imprint.reader.weights import ReaderWeights

BASE = 8
"""A place on a tape is two digits."""
FRAGMENT = "fragment"
DECISIVE = 2.0**10
"""A logit that leads by its inverse has won wholly."""


def winners(circuit: Circuit, name: str, readouts: np.ndarray, when: Signal) -> Block:
    """One wire for each row of `readouts`. It is 1 where that has the largest logit and `when` is 1."""
    logits = list(circuit.wire(f"{name}: logits", len(readouts)))
    for product, logit in zip(of_the_reader(readouts), logits, strict=True):
        circuit.neuron(circuit.one, logit, product)
    shortfalls, won = circuit.wire(f"{name}: shortfalls", len(logits)), circuit.wire(name, len(logits))
    for own, shortfall in zip(logits, shortfalls, strict=True):
        for other in (other for other in logits if other is not own):
            circuit.neuron(other - own, shortfall)
    for shortfall, wire in zip(shortfalls, won, strict=True):
        circuit.neuron(when - shortfall * DECISIVE, wire)
    return won


class Reading:
    def __init__(self, circuit: Circuit, reader: ReaderWeights, id_bits: int) -> None:
        self._circuit = circuit
        role_readouts, plan_readouts = reader.readouts("roles"), reader.readouts("plans")
        self.id = circuit.field("id", id_bits)
        """Of a token of the request: the number of a piece, or what an entry means."""
        self.continues_a_word = circuit.field("continues a word")
        self.is_prompt = circuit.field("is the prompt")
        self.is_replying = circuit.wire("is replying")[0]
        """At the prompt's last token, and at all that follow it."""
        circuit.head(Head([Copy(self.is_prompt[0], self.is_replying)], among(circuit, self.is_prompt[0])))
        self.marks, seen = circuit.field("marks", 3), circuit.wire("marks, seen", 3)
        """Held by the tokens that open the second reading, an earlier reply, and the first reading."""
        for mark, wire in zip(self.marks, seen, strict=True):
            circuit.head(Head([Copy(mark, wire)], among(circuit, mark), "latest"))
        self.is_outside = circuit.one - circuit.start - seen[0] + seen[1] + self.is_replying
        """Zero in the second reading and at the start, and 1 or more elsewhere."""
        self.is_a_stop = circuit.field("is a stop")
        """Brackets, quotation marks and the like mean nothing, whatever the reader makes of them."""
        self.roles = winners(circuit, "role", role_readouts, seen[2] - self.is_replying - self.is_a_stop[0])
        self._marks_a_spelling = marked = self.roles[Role.SPELT] + self.roles[Role.SPELLING]
        self._word_is_spelt = self._of_its_word("its word is spelt", marked)
        self.is_spelt = marked + circuit.rectified("goes on with a spelling", self._word_is_spelt - marked)
        # The last two rows say whether the request keeps the earlier wishes.
        plans = winners(circuit, "plan", plan_readouts[: len(Plan)], self.is_prompt[0])
        keeps = winners(circuit, "keeps the wishes", plan_readouts[len(Plan) :], self.is_prompt[0])
        self._other_plan, self._other_keeping = (
            circuit.wire("plan, tested", len(Plan)),
            circuit.wire("keeping, tested", 2),
        )
        copies = zip([*plans, *keeps], [*self._other_plan, *self._other_keeping], strict=True)
        circuit.head(
            Head([Copy(self.is_prompt[0] - won, other) for won, other in copies], among(circuit, self.is_prompt[0]))
        )

    def of_roles(self, roles: Sequence[Role]) -> dict[Hashable, Signal]:
        return {role: self.roles[role] for role in roles}

    def unusable_words(self) -> dict[Hashable, Signal]:
        """A word's first piece decides for all of it. A later piece that stands alone is a `FRAGMENT`."""
        first = self._of_its_word("its word is unusable", own := self.roles[Role.UNUSABLE])
        stands_alone = self._circuit.rectified("is a fragment", own - first - self._word_is_spelt)
        return {Role.UNUSABLE: first, FRAGMENT: stands_alone}

    def names(self) -> dict[Hashable, Signal]:
        """All that is spelt makes one name, which stands at its first token."""
        circuit, marked = self._circuit, self._marks_a_spelling
        # Even attention to the start and to one token gives a half, and to two a third.
        share, counted = circuit.wire("spelling: share")[0], (circuit.one - circuit.start - marked) * -BIG
        circuit.head(Head([Copy(circuit.start, share)], [Score(circuit.one, counted)]))
        is_later = circuit.rectified("spelling: is later", (circuit.one * 0.42 - share) * 64)
        return self.of_roles(NAME_ROLES) | {Role.SPELT: circuit.rectified("opens a spelling", marked - is_later)}

    def _of_its_word(self, name: str, signal: Signal) -> Signal:
        """What it is at the word's first piece."""
        circuit, wire = self._circuit, self._circuit.wire(name)[0]
        begins_a_word = circuit.one - circuit.start - self.continues_a_word[0]
        circuit.head(Head([Copy(signal, wire)], among(circuit, begins_a_word), "latest"))
        return wire

    def lacks(self, name: str, roles: Sequence[Role]) -> Test:
        """No token has one of these roles."""
        return unless(self.anywhere(name, total(self.roles[role] for role in roles)))

    def anywhere(self, name: str, signal: Signal) -> Signal:
        """1 if it has been 1 at some token, and else 0."""
        circuit = self._circuit
        circuit.head(Head([Copy(signal, wire := circuit.wire(name)[0])], among(circuit, signal)))
        return wire

    def under(self, plans: Iterable[Plan], then: Transitions) -> Transitions:
        return when_any((unless(self._other_plan[plan]) for plan in plans), then)

    @property
    def keeps_wishes(self) -> Test:
        return unless(self._other_keeping[1])


class Tape:
    """The tokens with some roles, in order. Past its end, it shows zeros and no role."""

    def __init__(
        self,
        circuit: Circuit,
        reading: Reading,
        name: str,
        kinds: Mapping[Hashable, Signal],
        length: int,
    ) -> None:
        """A token is of at most one of the `kinds`, whose signal is then 1."""
        one, is_replying = circuit.one, reading.is_replying
        advancing = circuit.field(f"{name}: advancing")[0]
        self.advance = ones(advancing)
        """What a transition holds that moves on to the next token."""
        is_on_it = total(kinds.values())
        # Even attention to n tokens and the start gives 1 / (n + 1). A request counts its own, and a reply its moves.
        share = circuit.wire(f"{name}: share")[0]
        counted = [(one - is_replying, is_on_it), (is_replying, advancing + reading.is_prompt[0])]
        scores = [Score(query, (one - circuit.start - key) * -BIG) for query, key in counted]
        circuit.head(Head([Copy(circuit.start, share)], scores))
        misses, address = circuit.wire(f"{name}: misses", length), circuit.wire(f"{name}: address", 4)
        for place, miss in enumerate(misses, start=1):
            circuit.neuron(share - one * (1 / (place + 0.5)), miss * 2.0**14)
            circuit.neuron(one * (1 / (place + 1.5)) - share, miss * 2.0**14)
        self._is_overrun = circuit.rectified(f"{name}: overrun", (one * (1 / (length + 1.5)) - share) * 2.0**14)
        keys = circuit.wire(f"{name}: key", 4)
        for place, miss in enumerate(misses):
            point = angles(np.array(divmod(place, BASE)), BASE).tolist()
            for block, when in [(address, is_replying), (keys, is_on_it)]:
                circuit.neuron(when - miss * 2, total(wire * value for wire, value in zip(block, point, strict=True)))
        self._roles = dict(zip(kinds, circuit.wire(f"{name}: other role", len(kinds)), strict=True))
        self._goes_on = circuit.wire(f"{name}: goes on")[0]
        self.id = circuit.wire(f"{name}: id", len(reading.id))
        copies = [Copy(one - kinds[role], other) for role, other in self._roles.items()]
        copies += map(Copy, reading.id, self.id)
        circuit.head(Head([Copy(is_on_it, self._goes_on), *copies], agreeing(circuit, address, keys, BASE)))

    def role_is(self, role: Hashable) -> Test:
        return unless(self._roles[role])

    def at(self, roles: Iterable[Hashable], then: Transitions) -> Transitions:
        return when_any(map(self.role_is, roles), then)

    @property
    def has_ended(self) -> Test:
        return unless(self._goes_on)

    @property
    def is_within_reach(self) -> Test:
        return unless(self._is_overrun)
