"""The owner's questions and fixes, kept under a model's name so that its later versions have them too."""

import json
from collections.abc import Iterable
from pathlib import Path

from ke_core.audit.own_questions import read_own_questions
from ke_core.audit.question import Question
from ke_core.base.home import ke_home
from ke_core.base.settings import Recipe
from ke_core.base.storage import atomic
from ke_core.kb.read import load_kb
from ke_core.kb.tables import Tables
from ke_core.models.imprint.english.phrases import DECLINES
from ke_core.owner import fixes


def keep(name: str, given: Path | None) -> Path | None:
    """Return the file of this model's questions, if it has any. Those that are given replace the earlier ones."""
    kept = ke_home() / "questions" / f"{name}.jsonl"
    if given:
        _write(read_own_questions(given), kept)
    return kept if kept.exists() else None


def with_fixes(name: str, recipe: Recipe) -> Recipe:
    """A model that comes from elsewhere keeps its own, until this machine has a file of them."""
    is_fixed = recipe.kind == "imprint" and fixes.file_of(name).exists()
    return fixes.with_fixes(recipe, fixes.read_fixes(name)) if is_fixed else recipe


def with_kept(name: str, recipe: Recipe) -> Recipe:
    return with_fixes(name, recipe).evaluating(questions=keep(name, recipe.evaluate.questions))


def with_those_of_fixes(name: str, recipe: Recipe, kb_file: Path) -> Recipe:
    own = fixes.read_fixes(name) if recipe.kind == "imprint" else []
    if not own or not isinstance(kb := load_kb(kb_file), Tables):
        return recipe
    questions = read_own_questions(recipe.evaluate.questions) if recipe.evaluate.questions else []
    questions += fixes.questions_of(own, kb, recipe.imprint.declines.get("person", DECLINES["person"]))
    if questions:
        _write(questions, file := fixes.file_of(name).with_name("audited.jsonl"))
    return recipe.evaluating(questions=file) if questions else recipe


def _write(questions: Iterable[Question], file: Path) -> None:
    lines = ({key: getattr(question, key) for key in ("turns", "any_of", "none_of")} for question in questions)
    text = "".join(json.dumps(line) + "\n" for line in lines)
    if not file.exists() or file.read_text() != text:  # A run waits for a file that has just been written.
        with atomic(file) as draft:
            draft.write_text(text)
