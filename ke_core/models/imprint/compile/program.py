"""A KB and a voice as a program: a circuit, and the tokens that go with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ke_core.models.imprint.compile.automaton import Tokens, Transition, Transitions, noting, say, when
from ke_core.models.imprint.compile.echo import Echo
from ke_core.models.imprint.compile.input_tokens import Entries, Extras
from ke_core.models.imprint.compile.machine import Machine
from ke_core.models.imprint.compile.names import Names
from ke_core.models.imprint.compile.registers import Content, unless
from ke_core.models.imprint.compile.rows import Rows
from ke_core.models.imprint.compile.templates import Templates
from ke_core.models.imprint.compile.topics import LIKELIER, LIKELY, POSSIBLE, SURE, Bar, Topics, bare
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.chat_template import chat_template
from ke_core.models.imprint.english.matching import Matching
from ke_core.models.imprint.program.catalogue import Catalogue
from ke_core.models.imprint.program.roles import Feature, Plan, Role
from ke_core.models.imprint.program.voice import Voice
from ke_core.models.imprint.reader.weights import ReaderWeights


class Program:
    """What tables and graphs share: names, small talk, answers of the owner's own, and declines."""

    EARLIER_TURNS = 0
    """How many it reads whole, besides the replies that the request may lean on."""

    def __init__(self, catalogue: Catalogue, voice: Voice, reader: ReaderWeights, extras: Extras) -> None:
        self._voice, answers, self.pieces = voice, [*catalogue.faq, *voice.answers], reader.tokenizer.get_vocab()
        by_meaning, by_words = Matching(answers, True), Matching([(own.request, "") for own in voice.templates], False)
        wholes = filter(None, (bare(question) for question, _ in answers))
        words = [word for word in [*by_meaning.words(), *by_words.words()] if f"Ġ{word}" not in self.pieces]
        self.entries = Entries(catalogue, replace(extras, topic_words=[*words, *wholes]), len(self.pieces))
        self.machine = machine = Machine(catalogue, self.entries, reader, phrases.first_wish(voice.nouns))
        self._automaton, self.rows = machine.automaton, Rows(machine)
        self.echo, self.names = Echo(machine, self.rows), Names(machine, self.rows)
        self._topics = Topics(machine, answers, by_meaning)
        self._templates = Templates(machine, voice.templates, by_words) if voice.templates else None
        self._unused = self.echo.what_was_not_used(self._automaton.end)
        self._closing = self._automaton.pause(
            self.echo.if_all_was_used(self._automaton.end) + say(phrases.CANNOT_CHECK, self._unused)
        )

    def written_tokens(self) -> list[tuple[str, Tokens]]:
        """The transitions, and then the entries of one table after another."""
        transitions, held = self._automaton.transitions()
        steps = Tokens([one.text for one in transitions], held=held, notes=[one.note for one in transitions])
        tables = sorted(self._automaton.tables, key=lambda pair: pair[0].number)
        return [("steps", steps), *((table.name, tokens) for table, tokens in tables if tokens.texts)]

    def content_of(self, texts: list[str], spelt: list[bytes], features: np.ndarray) -> Content:
        """For the tokens that text is read as."""
        is_a_value = features[:, [Feature.VALUE, Feature.PART]].any(1)
        is_of_the_table = np.asarray(is_a_value | features[:, [Feature.NOUN, Feature.YES_NO]].any(1))
        content = self.names.content_of(spelt, features) | self._topics.content_of(texts, is_of_the_table)
        return content | (
            self._templates.content_of(texts, is_a_value | features[:, Feature.NAME]) if self._templates else {}
        )

    def content_of_entries(self) -> Content:
        return {}

    def further_features(self) -> np.ndarray:
        """Of the entries, for a reader that knows the columns."""
        return np.zeros((len(self.entries.ids), 0), bool)

    def marks(self) -> list[tuple[str, Tokens]]:
        """The tokens that only its own chat template writes."""
        return []

    def chat_template(self) -> str:
        return chat_template()

    def layout(self) -> dict[str, Any]:
        """What must be known to read the facts and the queries back."""
        catalogue = self.machine.catalogue
        return {
            "lists": [column.name for column in catalogue.columns if column.kind == "list"],
            "columns": [[*source, name] for source, name in catalogue.sources.items()],
        }

    def _declining(self, text: str, bar: Bar = LIKELY) -> Transitions:
        return self._topics.answering(bar, say(text, self._automaton.end))

    def _opened(self, usual: Transitions) -> Transitions:
        """What comes before the reader's plan."""
        return self._templates.answering(usual) if self._templates else usual

    def _finish(self, about_the_kb: Transitions, overruling: Sequence[Transition] = ()) -> None:
        """What is `overruling` comes before a plan that is not about the KB."""
        machine, automaton, circuit, declines = (
            self.machine,
            self._automaton,
            self.machine.circuit,
            self._voice.declines,
        )
        under = machine.reading.under
        plans = [
            one for plan, text in self._voice.small_talk.items() for one in under([plan], say(text, automaton.end))
        ]
        plans += under([Plan.OTHER], self._declining(declines["subject"], POSSIBLE))
        plans += under([Plan.PERSON], self._declining(declines["person"], SURE))
        plans += under([Plan.BOOKING], self._declining(declines["booking"], LIKELIER))
        planned = automaton.pause(
            [*overruling, *plans] + (about_the_kb or self._declining(declines["subject"], POSSIBLE))
        )
        noted = automaton.pause(
            [one for plan in Plan for one in under([plan], noting(planned, "plan", plan.name))]
            + say(declines["subject"], automaton.end)
        )
        asked = automaton.shared(machine.names.at([Role.NAME], noted) + self._topics.answering(SURE, noted))
        # In half precision, the sum below is 1. Rows would then swap places, so the model says how to load it.
        nearly_one = circuit.rectified("nearly one", circuit.one, circuit.one * 2.0**-12)
        is_precise = unless(circuit.is_zero("is imprecise", (nearly_one - circuit.one) * 2.0**12))
        automaton.first.otherwise = when(is_precise, self._opened(asked))
        automaton.first.otherwise += say(phrases.LOAD_IN_FLOAT32, automaton.stop)
        self.rows.finish()
