"""The steps that make a compiled model of a KB. They train nothing, and import no torch."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ke_core.base.settings import TO_A_PERSON, CorpusWords, OwnWords
from ke_core.base.storage import fingerprint
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.read import load_kb
from ke_core.kb.table import TABLE
from ke_core.kb.tables import Tables
from ke_core.lm.job import REPORTS, WEIGHTS
from ke_core.models.imprint import format_2
from ke_core.models.imprint.compile.graph_program import GraphProgram
from ke_core.models.imprint.compile.read_back import Stored, add_written_facts, read_back
from ke_core.models.imprint.compile.table_program import TableProgram
from ke_core.models.imprint.compile.writer import LAYERS_FILE, NOTES_FILE, Writer
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.alphabet import key_of
from ke_core.models.imprint.english.examples import learn_talk, plain_voice, voice_of
from ke_core.models.imprint.english.predicates import phrased
from ke_core.models.imprint.english.thesaurus import inflected
from ke_core.models.imprint.program.catalogue import MAX_DISTINCT, Catalogue, refuse_past_limits
from ke_core.models.imprint.program.voice import Voice
from ke_core.models.imprint.reader import weights
from ke_core.models.imprint.recorded.favourites import with_favourites_first
from ke_core.models.imprint.recorded.program import RecordedProgram
from ke_core.models.imprint.recorded.script import SCRIPT, Script
from ke_core.models.model_folder import LAYOUT, link_or_copy
from ke_core.templates.template import Template, read_templates

READER = "reader"
"""The folder of a model that has a reader of its own."""


def catalogue_of(kb: KB, own_phrases: Mapping[str, str]) -> Catalogue:
    """It refuses a KB past the limits. That of a graph has its nodes."""
    if isinstance(kb, Graph):
        refuse_past_limits({"facts": (len(kb.facts), MAX_DISTINCT)})
        return Catalogue(Tables(kb.tables), key_of, phrases.KIND_LABEL, list)
    assert isinstance(kb, Tables)
    return Catalogue(kb, key_of, phrases.KIND_LABEL, partial(phrased, own=own_phrases))


def is_compiled(model: Path) -> bool:
    return (model / NOTES_FILE).exists()


def read_alike(old: Path, new: Path) -> bool:
    """Whether two models make the same query of any request, as after a change of prices or of stock."""
    files = (LAYERS_FILE, "chat_template.jinja")
    if not (is_compiled(old) and all(fingerprint(old / name) == fingerprint(new / name) for name in files)):
        return False
    one, other = Stored(old), Stored(new)
    if not all(np.array_equal(one.bits(name), other.bits(name)) for name in ("pieces", "entries")):
        return False
    ours, theirs = ([model.texts(model.table(name)) for name in ("entries", "steps")] for model in (one, other))
    return ours[0].equals(theirs[0]) and set(ours[1]) == set(theirs[1])


def title_of(model: Path) -> str:
    return json.loads((model / LAYOUT).read_bytes()).get("title", TABLE)


def compile_kb(out: Path, templates: Path, kb_file: Path, title: str, words: OwnWords) -> None:
    """Compile the KB into the weights. `title` is what its owner calls it."""
    kb, reader, examples = load_kb(kb_file), weights.load(), read_templates(templates)
    catalogue = catalogue_of(kb, words.phrases)
    voice = voice_for(kb, catalogue, examples, title, words)
    program = (
        GraphProgram(kb, catalogue, voice, reader, examples)
        if isinstance(kb, Graph)
        else TableProgram(catalogue, voice, reader)
    )
    Writer(program, reader, voice.declines, title).write(out / WEIGHTS)
    (out / REPORTS).write_text("[]")


def compile_corpus(out: Path, reader: Path, reports: Path | None, kb_file: Path, words: CorpusWords) -> None:
    """Compile a corpus's KB into the weights, behind the reader that has learnt its dialogues."""
    kb = load_kb(kb_file)
    assert isinstance(kb, Tables)
    kb = with_favourites_first(kb, _script_in(reader).favourites)
    recorded_writer(catalogue_of(kb, words.phrases), kb, reader, words).write(out / WEIGHTS)
    shutil.copytree(reader, out / WEIGHTS / READER, copy_function=link_or_copy)
    (out / REPORTS).write_text(reports.read_text() if reports else "[]")


def recorded_writer(catalogue: Catalogue, kb: KB, folder: Path, words: CorpusWords) -> Writer:
    reader, script = weights.load(folder), _script_in(folder)
    voice = voice_for(kb, catalogue, [], TABLE, words)
    leanings = {str(kind): logits for kind, logits in words.leanings.items()}
    program = RecordedProgram(catalogue, voice, reader, script, leanings)
    return Writer(program, reader, voice.declines, TABLE)


def _script_in(folder: Path) -> Script:
    return Script.model_validate_json((folder / SCRIPT).read_bytes())


def voice_for(kb: KB, catalogue: Catalogue, examples: Sequence[Template], title: str, words: OwnWords) -> Voice:
    declines = {str(kind): text for kind, text in words.declines.items()}
    if isinstance(kb, Tables):
        return _with_own(words, voice_of(catalogue, examples, kb, declines, title), catalogue)
    voice = plain_voice(declines, phrases.labels([]), phrases.question(catalogue))
    learn_talk(examples, voice)
    return _with_own(words, voice, catalogue)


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
    read = read_back if is_compiled(model) else format_2.read_back
    add_written_facts(out, audited, read(model, load_kb(kb_file)))
