"""The program of one table, or of several."""

from ke_core.models.imprint.compile.automaton import Transitions, do, noting, say, when
from ke_core.models.imprint.compile.clauses import Clauses
from ke_core.models.imprint.compile.conditions.bounds import Bounds
from ke_core.models.imprint.compile.conditions.parts import Parts
from ke_core.models.imprint.compile.conditions.terms import Terms
from ke_core.models.imprint.compile.conditions.values import Values
from ke_core.models.imprint.compile.facts import IN_THE_REQUEST, Facts
from ke_core.models.imprint.compile.input_tokens import Extras
from ke_core.models.imprint.compile.labels import ColumnOfAToken, Labels
from ke_core.models.imprint.compile.numerals import Numerals
from ke_core.models.imprint.compile.passed_over import PassedOver
from ke_core.models.imprint.compile.program import Program
from ke_core.models.imprint.compile.registers import Content, unless
from ke_core.models.imprint.compile.searches import Searches
from ke_core.models.imprint.compile.topics import LIKELY
from ke_core.models.imprint.compile.walk import Walk
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.program.catalogue import Catalogue
from ke_core.models.imprint.program.query import FEW_ROWS
from ke_core.models.imprint.program.roles import ABOUT_NAMED_ROWS, RELATIONS, Plan, Role
from ke_core.models.imprint.program.voice import Voice
from ke_core.models.imprint.reader.weights import ReaderWeights


class TableProgram(Program):
    def __init__(self, catalogue: Catalogue, voice: Voice, reader: ReaderWeights, extras: Extras | None = None) -> None:
        verbs = [(word, catalogue[name]) for word, name in voice.column_words]
        super().__init__(catalogue, voice, reader, extras or Extras(voice.synonyms, voice.nouns, verbs))
        machine, closing, self._labels = self.machine, self._closing, Labels(self.machine)
        self._likeness = ColumnOfAToken(machine, "likeness", machine.circuit.one)
        """The column in which a row should be like another, where the request has a word for one."""
        terms, walk, numerals = Terms(machine, self.rows), Walk(machine, self.rows), Numerals(machine, self.pieces)
        values, self.parts = Values(machine, self.rows, terms), Parts(machine, self.rows, terms, self.echo)
        self._categories = [column for column in values.columns if column.kind == "category"]
        bounds = Bounds(machine, self.rows, walk, numerals)
        walk.finish(bounds.limits)
        self.terms, self.values, self.bounds, self.walk = terms, values, bounds, walk
        self._clauses = Clauses(machine, self.rows, self.names, terms, values, self.parts, bounds, numerals)

        facts = Facts(machine, self.rows, self.names, walk, bounds, self.echo, voice).reply(
            closing, self._declining(phrases.NO_NAME)
        )
        # A name that no comparison took must not be dropped in silence.
        unnamed = when(
            machine.has_anchor.is_down,
            machine.names.at(IN_THE_REQUEST, say(f"{phrases.CANNOT_CHECK}{phrases.THAT_NAME}.", closing)),
        )
        self._passed_over = PassedOver(machine)
        admitted = self._passed_over.admitting(self._automaton.pause(unnamed + closing))
        search = self._unless_misnamed(Searches(machine, self.rows, walk, terms, values, bounds, admitted).reply())
        self._clauses.finish(
            self._automaton.pause(self._after_the_clauses(self._automaton.pause(facts), self._automaton.pause(search)))
        )
        self._finish(self._opening() if catalogue.tables else [], self._asking_for_a_cell())

    def content_of_entries(self) -> Content:
        words = [([word], column) for word, column in self.entries.column_words if column in self._categories]
        return self._likeness.content(words) | self._labels.content() | self._passed_over.content()

    def _unless_misnamed(self, search: Transitions) -> Transitions:
        """Among many rows, the words of an unknown name are found in others. Their cells are not what was asked for."""
        machine, search = self.machine, self._automaton.shared(search)
        if len(machine.catalogue.rows) <= FEW_ROWS:
            return search
        unknown = say(f". {self._voice.declines['name']}", self._automaton.end)
        has_words = when(machine.has_word.is_up, unknown) + machine.unusable.at([Role.UNUSABLE], unknown)
        asks_of_one = machine.has_asked.is_up | machine.has_wish.is_up | machine.has_order.is_down
        return when(asks_of_one, machine.reading.under([Plan.OFFER, Plan.FACT], has_words)) + search

    def _asking_for_a_cell(self) -> Transitions:
        """A name and a column make a question, though the reader takes "let me have" for an order."""
        machine, reading, circuit = self.machine, self.machine.reading, self.machine.circuit
        is_asked = circuit.rectified("is asked in the request", reading.roles[Role.ASK] - reading.is_outside)
        asks = unless(circuit.is_zero("asks for no column", reading.anywhere("asks for a column", is_asked)))
        fact = reading.under([Plan.OTHER, Plan.BOOKING], do(machine.is_silent.rise, self._clauses.start))
        named = machine.names.at([Role.NAME], fact) + when(machine.names.has_ended | self.names.is_one_read, fact)
        return when(asks, named + reading.under([Plan.OTHER], self._declining(self._voice.declines["subject"])))

    def _opening(self) -> Transitions:
        machine, under, start = self.machine, self.machine.reading.under, self._clauses.start
        # With no name anywhere, "is there one with a pool?" is a search.
        plans = when(
            machine.names.has_ended, under([*ABOUT_NAMED_ROWS, Plan.LIKE], self._topics.answering(LIKELY, start))
        )
        compares_nothing = machine.reading.lacks("compares", [Role.LESS, Role.MORE, Role.SAME])
        of_a_name = machine.names.at(IN_THE_REQUEST, under([Plan.OFFER, Plan.LIST], do(machine.is_silent.rise, start)))
        plans += when(compares_nothing, of_a_name)
        # After a fact, with no search before it, "another" means one like that row.
        follows_a_fact = machine.names.role_is(Role.SUBJECT) | machine.reading.lacks("lists", [Role.LISTED])
        follows_a_fact |= machine.reading.lacks("wishes", [Role.IS, Role.NOT, Role.SAME, *RELATIONS])
        likening = self._automaton.shared(self._likening())
        plans += under([Plan.LIKE], likening) + when(follows_a_fact, under([Plan.ANOTHER], likening))
        return plans + under(ABOUT_NAMED_ROWS, do(machine.is_silent.rise, start)) + start

    def _likening(self) -> Transitions:
        machine, automaton, start = self.machine, self._automaton, self._clauses.start
        alike = say(f" {self._voice.declines['search']}", automaton.end)
        for column in machine.catalogue.telling:
            alike = do(
                machine.column.set(machine.number_of(column)),
                automaton.pause(self._clauses.same([column], start) + do(machine.is_likening.rise, start)),
            )
        usual = automaton.shared(alike)
        alike = [
            one
            for column in self._categories
            for one in when(
                self._likeness.equals(column),
                do(
                    machine.column.set(machine.number_of(column)),
                    automaton.pause(self._clauses.same([column], start) + usual),
                ),
            )
        ] + usual
        found = noting(
            do(
                self.rows.anchor.save | machine.has_anchor.rise,
                automaton.pause(alike),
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
            + self._labels.asking(facts)
            + under([Plan.FACT, Plan.CLAIM], lacking)
            + self.echo.if_all_was_used(facts)
            + lacking,
        )
        # "Which Ash album has Dune?" names a row, and asks for the column that it has the label of.
        by_its_label = when(machine.has_asked.is_down, under([Plan.FACT, Plan.OFFER], self._labels.asking(facts)))
        vague = under([Plan.OFFER], self._declining(declines["search"]))
        vague += under([Plan.FACT], when(machine.has_asked.is_up, do(machine.is_silent.rise, facts)))
        vague += under([*ABOUT_NAMED_ROWS, Plan.LIKE], self._declining(phrases.NO_NAME))
        vague += under(
            [Plan.VALUES, Plan.RANGE, Plan.AVERAGE],
            when(machine.has_asked.is_down, self._declining(declines["search"])),
        )
        # "How many dogs may we bring?" counts no rows.
        vague += under([Plan.COUNT], when(machine.has_asked.is_up, self._declining(declines["search"])))
        vague += machine.names.at(IN_THE_REQUEST, do(machine.is_silent.rise, facts))
        unusable = self._topics.answering(LIKELY, say(phrases.CAN_ONLY_DECLINE, self._unused))
        return (
            when(machine.is_silent.is_up, asks_nothing + by_its_label + facts)
            + when(is_bare, self.echo.if_all_was_used(vague + search) + unusable)
            + search
        )
