"""A catalogue and a voice as a program: a circuit, and the tokens that go with it."""

from ke_core.models.imprint.compile.automaton import Tokens, Transitions, do, noting, say, when
from ke_core.models.imprint.compile.clauses import Clauses
from ke_core.models.imprint.compile.conditions.bounds import Bounds
from ke_core.models.imprint.compile.conditions.parts import Parts
from ke_core.models.imprint.compile.conditions.terms import Terms
from ke_core.models.imprint.compile.conditions.values import Values
from ke_core.models.imprint.compile.echo import Echo
from ke_core.models.imprint.compile.facts import IN_THE_REQUEST, Facts
from ke_core.models.imprint.compile.input_tokens import Entries, Extras
from ke_core.models.imprint.compile.labels import Labels
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.names import Names
from ke_core.models.imprint.compile.numerals import Numerals
from ke_core.models.imprint.compile.registers import unless
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.compile.searches import Searches
from ke_core.models.imprint.compile.topics import LIKELY, SURE, Topics, topic_words
from ke_core.models.imprint.compile.walk import Walk
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.program.catalogue import Catalogue
from ke_core.models.imprint.program.roles import ABOUT_NAMED_ROWS, Plan, Role
from ke_core.models.imprint.program.voice import Voice
from ke_core.models.imprint.reader.weights import ReaderWeights


class Program:
    def __init__(
        self, catalogue: Catalogue, voice: Voice, reader: ReaderWeights, synonyms: dict[str, list[str]]
    ) -> None:
        self._voice, answers, self.pieces = voice, [*catalogue.faq, *voice.answers], reader.tokenizer.get_vocab()
        verbs = [(word, catalogue[name]) for word, name in voice.column_words]
        self.entries = Entries(catalogue, Extras(synonyms, voice.nouns, topic_words(answers), verbs), len(self.pieces))
        self.machine = machine = Machine(catalogue, self.entries, reader)
        self._automaton, self.rows = machine.automaton, Rows(machine)
        self.echo, self.names, self.topics = (
            Echo(machine, self.rows),
            Names(machine, self.rows),
            Topics(machine, answers),
        )
        self.labels = Labels(machine)
        terms, walk, numerals = Terms(machine, self.rows), Walk(machine, self.rows), Numerals(machine, self.pieces)
        values, self.parts = Values(machine, self.rows, terms), Parts(machine, self.rows, terms, self.echo)
        bounds = Bounds(machine, self.rows, walk, numerals)
        walk.finish(bounds.limits)
        self._clauses = Clauses(machine, self.rows, self.names, terms, values, self.parts, bounds, numerals)

        self._unused = self.echo.what_was_not_used(self._automaton.end)
        closing = self._automaton.pause(
            self.echo.if_all_was_used(self._automaton.end) + say(phrases.CANNOT_CHECK, self._unused)
        )
        facts = Facts(machine, self.rows, self.names, walk, bounds, self.echo, voice).reply(
            closing, self._declining(phrases.NO_NAME)
        )
        # A name that no comparison took must not be dropped in silence.
        unnamed = when(
            machine.has_anchor.is_down,
            machine.names.at(IN_THE_REQUEST, say(f"{phrases.CANNOT_CHECK}{phrases.THAT_NAME}.", closing)),
        )
        search = Searches(
            machine, self.rows, walk, terms, values, bounds, self._automaton.pause(unnamed + closing)
        ).reply()
        self._clauses.finish(
            self._automaton.pause(self._after_the_clauses(self._automaton.pause(facts), self._automaton.pause(search)))
        )
        self._automaton.first.otherwise = self._opening()
        self.rows.finish()

    def written_tokens(self) -> list[tuple[str, Tokens]]:
        """The transitions, and then the entries of one table after another."""
        transitions, held = self._automaton.transitions()
        steps = Tokens([one.text for one in transitions], held=held, notes=[one.note for one in transitions])
        tables = sorted(self._automaton.tables, key=lambda pair: pair[0].number)
        return [("steps", steps), *((table.name, tokens) for table, tokens in tables if tokens.texts)]

    def _declining(self, text: str) -> Transitions:
        return self.topics.answering(LIKELY, say(text, self._automaton.end))

    def _opening(self) -> Transitions:
        machine, automaton, circuit, under = (
            self.machine,
            self._automaton,
            self.machine.circuit,
            self.machine.reading.under,
        )
        plans = [
            one for plan, text in self._voice.small_talk.items() for one in under([plan], say(text, automaton.end))
        ]
        plans += under([Plan.OTHER], self._declining(self._voice.declines["subject"]))
        # With no name anywhere, "is there one with a pool?" is a search.
        plans += when(
            machine.names.has_ended,
            under([*ABOUT_NAMED_ROWS, Plan.LIKE], self.topics.answering(LIKELY, self._clauses.start)),
        )
        compares_nothing = machine.reading.lacks("compares", [Role.LESS, Role.MORE, Role.SAME])
        is_for_a_name = compares_nothing | machine.names.role_is(Role.NAME)
        plans += when(is_for_a_name, under([Plan.OFFER, Plan.LIST], do(machine.is_silent.rise, self._clauses.start)))
        plans += (
            under(ABOUT_NAMED_ROWS, do(machine.is_silent.rise, self._clauses.start))
            + under([Plan.LIKE], self._likening())
            + self._clauses.start
        )
        if not machine.catalogue.tables:
            plans = plans[: len(self._voice.small_talk)] + self._declining(self._voice.declines["subject"])
        planned = automaton.pause(plans)
        noted = automaton.pause(
            [one for plan in Plan for one in under([plan], noting(planned, "plan", plan.name))]
            + say(self._voice.declines["subject"], automaton.end)
        )
        # In bf16, the sum below is 1. Rows would then swap places, so the model says how to load it.
        nearly_one = circuit.rectified("nearly one", circuit.one, circuit.one * 2.0**-12)
        is_precise = unless(circuit.is_zero("is imprecise", (nearly_one - circuit.one) * 2.0**12))
        asked = machine.names.at([Role.NAME], noted) + self.topics.answering(SURE, noted)
        return when(is_precise, asked) + say(phrases.LOAD_IN_FLOAT32, automaton.end)

    def _likening(self) -> Transitions:
        machine, automaton, start = self.machine, self._automaton, self._clauses.start
        alike = do(machine.is_likening.rise, start)
        for column in machine.catalogue.telling:
            alike = do(
                machine.column.set(machine.number_of(column)),
                automaton.pause(self._clauses.same([column], start) + alike),
            )
        unlike = say(f" {self._voice.declines['search']}", automaton.end)
        found = noting(
            do(
                self.rows.anchor.save | machine.has_anchor.rise,
                automaton.pause(alike if machine.catalogue.telling else unlike),
            ),
            "name",
        )
        return self.names.look_up(found, say(self._voice.declines["name"], automaton.end))

    def _after_the_clauses(self, facts: Transitions, search: Transitions) -> Transitions:
        machine, under, declines = self.machine, self.machine.reading.under, self._voice.declines
        is_bare = machine.has_wish.is_down | machine.has_order.is_down
        lacking = self._declining(declines["fact"])
        asks_nothing = when(
            is_bare | machine.has_asked.is_down,
            under([Plan.ABOUT], facts)
            + self.labels.asking(facts)
            + under([Plan.FACT, Plan.CLAIM], lacking)
            + self.echo.if_all_was_used(facts)
            + lacking,
        )
        vague = under([Plan.OFFER], self._declining(declines["search"])) + under(
            [*ABOUT_NAMED_ROWS, Plan.LIKE], self._declining(phrases.NO_NAME)
        )
        vague += under(
            [Plan.VALUES, Plan.RANGE, Plan.AVERAGE],
            when(machine.has_asked.is_down, self._declining(declines["search"])),
        )
        vague += machine.names.at(IN_THE_REQUEST, do(machine.is_silent.rise, facts))
        unusable = self.topics.answering(LIKELY, say(phrases.CAN_ONLY_DECLINE, self._unused))
        return (
            when(machine.is_silent.is_up, asks_nothing + facts)
            + when(is_bare, self.echo.if_all_was_used(vague + search) + unusable)
            + search
        )
