"""The steps of imprinting. Only the reader's training imports torch."""

import logging
import shutil
from pathlib import Path

from ke_core.base.settings import WritingSettings
from ke_core.kb.corpus import Corpus
from ke_core.kb.read import load_kb
from ke_core.lm.job import REPORTS, WEIGHTS
from ke_core.models.imprint.compile.read_back import add_written_facts
from ke_core.models.imprint.trained.blueprint import BLUEPRINT
from ke_core.models.imprint.trained.check import READER, read_back
from ke_core.models.imprint.trained.drafting import make_blueprint
from ke_core.models.imprint.trained.weights import Writer
from ke_core.models.model_folder import link_or_copy
from ke_core.templates.template import read_templates

logger = logging.getLogger(__name__)


def draft(out: Path, templates: Path, kb_file: Path, declines: dict[str, str], corpus_file: Path | None) -> None:
    """Write the blueprint: the KB's columns and the templates, without any cell."""
    corpus = Corpus.load(corpus_file, kb_file) if corpus_file else None
    blueprint, notices = make_blueprint(load_kb(kb_file), read_templates(templates), declines, corpus)
    blueprint.save(out / BLUEPRINT)
    for notice in notices:
        logger.warning("%s", notice)


def write_kb(
    out: Path, reader: Path, reports: Path | None, templates: Path, kb_file: Path, settings: WritingSettings
) -> None:
    """Write the KB's rows into the reader's weights, in closed form."""
    Writer(reader, load_kb(kb_file), read_templates(templates), settings).write(out / WEIGHTS)
    shutil.copytree(reader, out / WEIGHTS / READER, copy_function=link_or_copy)
    (out / REPORTS).write_text(reports.read_text() if reports else "[]")


def check_cells(out: Path, audited: Path, model: Path, kb_file: Path) -> None:
    """Add to an audit the score `written_facts`, of every fact as it is read back from the weights."""
    add_written_facts(out, audited, read_back(model, load_kb(kb_file)))
