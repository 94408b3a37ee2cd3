"""The steps that make a compiled model of a KB's tables. They train nothing, and import no torch."""

import json
from collections.abc import Sequence
from pathlib import Path

from ke_core.kb.kb import KB
from ke_core.kb.read import load_kb
from ke_core.kb.table import TABLE
from ke_core.kb.tables import Tables
from ke_core.lm.job import REPORTS, WEIGHTS
from ke_core.models.imprint.compile.compiler import Program
from ke_core.models.imprint.compile.read_back import add_written_facts, read_back
from ke_core.models.imprint.compile.writer import NOTES_FILE, Writer
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.alphabet import key_of
from ke_core.models.imprint.english.examples import voice_of
from ke_core.models.imprint.program.catalogue import Catalogue
from ke_core.models.imprint.reader import weights
from ke_core.models.model_folder import LAYOUT
from ke_core.templates.template import Template, read_templates

MAX_ROWS = 100_000


def suits(kb: KB, templates: Sequence[Template]) -> bool:
    """Other KBs train a reader of their own."""
    if not isinstance(kb, Tables) or any(template.kind == "written" for template in templates):
        return False
    return sum(len(table.frame) for table in kb) <= MAX_ROWS


def is_compiled(model: Path) -> bool:
    return (model / NOTES_FILE).exists()


def title_of(model: Path) -> str:
    return json.loads((model / LAYOUT).read_bytes()).get("title", TABLE)


def compile_kb(
    out: Path, templates: Path, kb_file: Path, title: str, synonyms: dict[str, list[str]], declines: dict[str, str]
) -> None:
    """Compile the KB into the weights. `title` is what its owner calls it."""
    kb, reader = load_kb(kb_file), weights.load()
    assert isinstance(kb, Tables)
    catalogue = Catalogue(kb, key_of, phrases.KIND_LABEL)
    voice = voice_of(catalogue, read_templates(templates), kb, declines, title)
    Writer(Program(catalogue, voice, reader, synonyms), reader, voice.declines, title).write(out / WEIGHTS)
    (out / REPORTS).write_text("[]")


def check_cells(out: Path, audited: Path, model: Path, kb_file: Path) -> None:
    """Add to an audit the score `written_facts`, of every fact as it is read back from the weights."""
    add_written_facts(out, audited, read_back(model, load_kb(kb_file)))
