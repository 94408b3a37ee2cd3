"""The steps of imprinting. Only the reader's training imports torch."""

import logging
import math
import shutil
from pathlib import Path

from ke_core.kb.read import load_kb
from ke_core.kb.tables import Tables
from ke_core.lm.job import REPORTS, WEIGHTS
from ke_core.metrics.score import Score, read_scores, write_scores
from ke_core.models.imprint.blueprint import BLUEPRINT, Blueprint
from ke_core.models.imprint.check import READER, are_right, read_back
from ke_core.models.imprint.codes import Coder, check_size
from ke_core.models.imprint.examples import example_scripts
from ke_core.models.imprint.scripts import built_in_scripts, empty_blueprint
from ke_core.models.imprint.weights import Writer
from ke_core.models.model_folder import link_or_copy
from ke_core.templates.template import Template, read_templates

logger = logging.getLogger(__name__)


def make_blueprint(kb: Tables, templates: list[Template]) -> tuple[Blueprint, list[str]]:
    """Return the blueprint, and a line for each template that it lacks, in whole or in part."""
    blueprint = empty_blueprint(kb)
    check_size(kb, blueprint)
    blueprint.scripts = built_in_scripts(blueprint)
    scripts, notices = example_scripts(templates, kb, blueprint)
    blueprint.scripts += scripts
    return blueprint, notices


def draft(out: Path, templates: Path, kb_file: Path) -> None:
    """Write the blueprint: the KB's columns and the templates, without any cell."""
    blueprint, notices = make_blueprint(Tables.load(kb_file), read_templates(templates))
    blueprint.save(out / BLUEPRINT)
    for notice in notices:
        logger.warning("%s", notice)


def write_kb(out: Path, reader: Path, reports: Path | None, templates: Path, kb_file: Path) -> None:
    """Write the KB's rows into the reader's weights, in closed form."""
    blueprint, kb = Blueprint.load(reader / BLUEPRINT), Tables.load(kb_file)
    check_size(kb, blueprint)
    Writer(reader, blueprint, Coder(kb, blueprint).codes(read_templates(templates))).write(out / WEIGHTS)
    shutil.copytree(reader, out / WEIGHTS / READER, copy_function=link_or_copy)
    (out / REPORTS).write_text(reports.read_text() if reports else "[]")


def check_cells(out: Path, audited: Path, model: Path, kb_file: Path) -> None:
    """Add to an audit the score `written_facts`, of every fact as it is read back from the weights."""
    shutil.copytree(audited, out, dirs_exist_ok=True)
    are_written = are_right(read_back(model, load_kb(kb_file)))
    share = math.floor(10_000 * are_written.sum() / len(are_written)) / 100  # One wrong fact must show.
    write_scores([*read_scores(audited), Score("written_facts", share, share, share, "ke-audit|closed-form")], out)
