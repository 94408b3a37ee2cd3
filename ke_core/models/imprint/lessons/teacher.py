"""Whole lessons: a request twice, and what the assistant said before it."""

import random
from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl
from tokenizers import Tokenizer

from ke_core.models.imprint.english.alphabet import LAST, PROMPT, REPLY, START, USER
from ke_core.models.imprint.english.column_words import STOCK, words_for
from ke_core.models.imprint.english.words import PLAIN
from ke_core.models.imprint.lessons import tagging
from ke_core.models.imprint.lessons.histories import Histories
from ke_core.models.imprint.lessons.lesson import NO_LABEL, Lesson, Token
from ke_core.models.imprint.lessons.lines import ANSWERS, RELATIONS, VALUES, Domain, Line
from ke_core.models.imprint.lessons.refilling import Refiller, made_uniform, of_a_graph, of_a_table
from ke_core.models.imprint.lessons.tagging import Lexicon, Tagger, entry
from ke_core.models.imprint.program.catalogue import Column
from ke_core.models.imprint.program.roles import Plan, Role
from ke_core.models.imprint.reader.weights import MAX_PIECES

FROM_GRAMMAR, WITH_A_SEARCH, WITH_A_REPLY, WITH_AN_ASIDE, OF_A_GRAPH = 0.3, 0.12, 0.07, 0.03, 0.05
FROM_PEOPLE = {"schema2qa": 0.05, "wikisql": 0.03, "clinc150": 0.03, "banking77": 0.015}
"""Shares of the lessons."""
WISHES = {*VALUES, *ANSWERS, *RELATIONS, "x"}
LEXICONS = 12
"""For each domain. Each has some columns more, so that their words are met where they mean nothing."""


class Teacher:
    def __init__(
        self, domains: Sequence[Domain], tokenizer: Tokenizer, seed: int, people: Sequence[Domain] = ()
    ) -> None:
        self._rng = rng = random.Random(seed)
        words = sorted(piece[1:] for piece in tokenizer.get_vocab() if piece[0] == "Ġ" and piece[1:].isascii())
        words = [word for word in words if word.isalpha() and len(word) > 2 and word not in PLAIN]
        self._refiller, self._tagger = Refiller(domains, words, rng), Tagger(tokenizer, words, rng)
        self._lines = [(made_uniform(line, domain), domain) for domain in domains for line in domain.lines]
        self._sources = [*people, None], [FROM_PEOPLE[one.name] for one in people]
        self._sources[1].append(1 - sum(self._sources[1]))
        others = [line for line, _ in self._lines if line.plan >= Plan.PERSON and "also" not in line.marks]
        of_the_table = [line for line, _ in self._lines if line.plan in (Plan.COUNT, Plan.VALUES) and not line.keeps]
        self._asides = [line for line in others + of_the_table if len(line.text) < 70]
        self._histories = Histories(self._refiller.parts, [line.text for line in others], rng)
        self._lexicon = cache(self._new_lexicon)

    def lesson(self) -> Lesson:
        rng, refiller = self._rng, self._refiller
        (line, domain), (source,) = rng.choice(self._lines), rng.choices(*self._sources)
        if source:
            line = refiller.refilled(rng.choice(source.lines), source)
        else:
            line = refiller.from_grammar() if rng.random() < FROM_GRAMMAR else refiller.refilled(line, domain)
        if line.plan < Plan.HELLO and "also" not in line.marks and rng.random() < WITH_AN_ASIDE:
            line = refiller.with_an_aside(line, rng.choice(self._asides))
        is_a_fact = line.plan == Plan.FACT and line.marks <= {"", "ask", "name", "noun"}
        if line.marks & {"back", "via"} and not line.marks & {"forward", "via back"}:
            line = of_a_graph(line) if rng.random() < 0.7 else of_a_table(line)
        elif is_a_fact and rng.random() < OF_A_GRAPH:
            line = of_a_graph(line)
        return self.lesson_of(line, domain)

    def lesson_of(self, line: Line, domain: Domain) -> Lesson:
        rng, tagger = self._rng, self._tagger
        tagger.new_table(self._lexicon(domain, rng.randrange(LEXICONS)))
        first, second = tagger.request(line.spans)
        tokens = [Token((START,), 0, NO_LABEL), _mark(USER), *first, _mark(LAST), *second]
        is_search = line.plan in (Plan.OFFER, Plan.LIST)
        replies = [self._histories.other_reply()] if rng.random() < WITH_A_REPLY else []
        replies += [self._histories.search()] if rng.random() < WITH_A_SEARCH * (1 + is_search / 2) else []
        tokens += [token for reply in replies for token in (_mark(REPLY, Role.HISTORY), *tagger.reply(reply))]
        tokens.append(_mark(PROMPT, NO_LABEL))
        pieces = np.array([(*token.pieces, *[-1] * MAX_PIECES)[:MAX_PIECES] for token in tokens], np.int16)
        features = np.array([token.features | tagging.HAS_NOUN * tagger.has_noun for token in tokens], np.int16)
        # Wishes last, unless the request asks for the best of all or for everything.
        adds_a_wish = is_search and line.marks & WISHES and not line.marks & {"min", "max", "name"}
        keeps = NO_LABEL if line.plan > Plan.AVERAGE else int(bool(adds_a_wish) if line.keeps is None else line.keeps)
        return Lesson(pieces, features, np.array([token.role for token in tokens], np.int8), line.plan, keeps)

    def _new_lexicon(self, domain: Domain, _: int) -> Lexicon:
        rng, order = self._rng, pl.DataFrame()
        columns = [
            Column(label, label, "category", (), order=order if label in domain.measures else None)
            for label in domain.labels
        ]
        columns += [Column(label, label, "yes_no", ()) for label in domain.yes_no]
        columns += [Column(label, label, "category", ()) for label in ("from", "to")] * (rng.random() < 0.1)
        for topic in rng.sample(list(STOCK["topics"].values()), 5):
            label = next(word for word in topic["labels"].split("|")).strip("^$(").removesuffix(r"\b")
            columns.append(
                Column(label, label, "category", (), order=order if "est," in topic.get("words", "") else None)
            )
        lexicon = {entry(text): tagging.VALUE for text in domain.marked(*VALUES) if rng.random() < 0.5}
        lexicon |= {entry(text): tagging.NOUN for text in domain.marked("noun")}
        lexicon |= {
            entry(text): tagging.UNIT
            for text in rng.sample(["$", "£", "minutes", "hours", "pounds", "miles", "days", "in", "m"], 3)
        }
        for word, column in reversed(list(words_for(columns))):
            lexicon[entry(word)] = (
                tagging.COLUMN | tagging.ORDERED * column.is_ordered | tagging.YES_NO * (column.kind == "yes_no")
            )
        return lexicon


def _mark(token: int, role: int = Role.NONE) -> Token:
    return Token((token,), 0, role)
