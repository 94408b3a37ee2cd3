"""The steps that make a compiled model of a KB. They train nothing, and import no torch."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from ke_core.base.settings import TO_A_PERSON, OwnWords
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.read import load_kb
from ke_core.kb.table import TABLE
from ke_core.kb.tables import Tables
from ke_core.lm.job import REPORTS, WEIGHTS
from ke_core.models.imprint.compile.graph_program import GraphProgram
from ke_core.models.imprint.compile.program import Program
from ke_core.models.imprint.compile.read_back import add_written_facts, read_back
from ke_core.models.imprint.compile.table_program import TableProgram
from ke_core.models.imprint.compile.writer import NOTES_FILE, Writer
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.alphabet import key_of
from ke_core.models.imprint.english.examples import learn_talk, plain_voice, voice_of
from ke_core.models.imprint.english.predicates import phrased
from ke_core.models.imprint.english.thesaurus import inflected
from ke_core.models.imprint.program.catalogue import Catalogue
from ke_core.models.imprint.program.voice import Voice
from ke_core.models.imprint.reader import weights
from ke_core.models.model_folder import LAYOUT
from ke_core.templates.template import read_templates

MAX_ROWS = 100_000


def suits(kb: KB) -> bool:
    """Larger tables train a reader of their own, whose tokens are smaller."""
    return isinstance(kb, Graph) or sum(len(table.frame) for table in kb) <= MAX_ROWS


def is_compiled(model: Path) -> bool:
    return (model / NOTES_FILE).exists()


def title_of(model: Path) -> str:
    return json.loads((model / LAYOUT).read_bytes()).get("title", TABLE)


def compile_kb(out: Path, templates: Path, kb_file: Path, title: str, words: OwnWords) -> None:
    """Compile the KB into the weights. `title` is what its owner calls it."""
    kb, reader, examples = load_kb(kb_file), weights.load(), read_templates(templates)
    program: Program
    declines = {str(kind): text for kind, text in words.declines.items()}
    if isinstance(kb, Graph):
        nodes = Catalogue(Tables(kb.tables), key_of, phrases.KIND_LABEL, list)
        voice = plain_voice(declines, phrases.labels([]), phrases.question(nodes))
        learn_talk(examples, voice)
        program = GraphProgram(kb, nodes, _with_own(words, voice, nodes), reader, examples)
    else:
        assert isinstance(kb, Tables)
        catalogue = Catalogue(kb, key_of, phrases.KIND_LABEL, partial(phrased, own=words.phrases))
        voice = voice_of(catalogue, examples, kb, declines, title)
        program = TableProgram(catalogue, _with_own(words, voice, catalogue), reader)
    Writer(program, reader, voice.declines, title).write(out / WEIGHTS)
    (out / REPORTS).write_text("[]")


def _with_own(words: OwnWords, voice: Voice, catalogue: Catalogue) -> Voice:
    """The owner's word counts before what an example seems to say."""
    pairs = {
        word.lower(): meaning
        for own in (voice.synonyms, words.synonyms)
        for meaning, texts in own.items()
        for word in texts
    }
    synonyms: dict[str, list[str]] = {}
    for word, meaning in (pairs | {word.lower(): meaning for word, meaning in words.fixed_words.items()}).items():
        synonyms.setdefault(meaning, []).extend(inflected(word))
    known = dict(catalogue.faq) | {TO_A_PERSON: voice.declines["person"]}
    answers = [(question, known.get(answer, answer)) for question, answer in words.fixed_answers.items()]
    return replace(voice, synonyms=synonyms, answers=[*voice.answers, *answers])


def check_cells(out: Path, audited: Path, model: Path, kb_file: Path) -> None:
    """Add to an audit the score `written_facts`, of every fact as it is read back from the weights."""
    add_written_facts(out, audited, read_back(model, load_kb(kb_file)))
