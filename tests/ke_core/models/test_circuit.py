"""A circuit that cannot work is refused when it is built."""

import pytest

from ke_core.models.imprint.compile.automaton import Automaton, go
from ke_core.models.imprint.compile.circuit import Circuit, CircuitError
from ke_core.models.imprint.compile.registers import Register


@pytest.fixture
def circuit():
    return Circuit(reader_width=4)


def test_a_wire_is_written_before_it_is_read(circuit):
    strictly, result = circuit.wire("strictly")[0], circuit.wire("result")[0]
    with pytest.raises(CircuitError, match="'strictly' is read, and nothing has written it"):
        circuit.neuron(strictly, result)
    circuit.neuron(circuit.one, strictly)
    circuit.neuron(strictly, result)
    with pytest.raises(CircuitError, match="'strictly' is written after it has been read"):
        circuit.neuron(circuit.one, strictly)


def test_what_nothing_writes_or_nothing_reads_is_an_error(circuit):
    line = circuit.field("stricly")
    with pytest.raises(CircuitError, match="'stricly' is never read"):
        circuit.validate(set(line.dimensions), set())
    circuit.wire("veto")
    with pytest.raises(CircuitError, match="'veto' is never written"):
        circuit.validate(set(), set())


def test_a_guard_cannot_test_what_the_output_layer_ignores(circuit):
    register = Register(circuit, "count", 4)
    with pytest.raises(CircuitError, match="A guard tests 'count'"):
        circuit.validate(set(), {register.bits[0].dimension})


def test_a_name_is_declared_once_and_a_number_fits_its_register(circuit):
    register = Register(circuit, "count", 4)
    with pytest.raises(CircuitError, match="4 does not fit 2 bits"):
        register.set(4)
    with pytest.raises(CircuitError, match="'count' is declared twice"):
        circuit.field("count")


def test_every_state_leads_somewhere(circuit):
    automaton = Automaton(circuit, key_bits=4)
    automaton.first.otherwise = go(automaton.state())
    with pytest.raises(CircuitError, match="leads nowhere"):
        automaton.transitions()
