"""The owner's questions, kept under a model's name so that its later versions are asked them too."""

import json
from pathlib import Path

from ke_core.audit.own_questions import read_own_questions
from ke_core.base.home import ke_home
from ke_core.base.settings import Recipe
from ke_core.base.storage import atomic


def keep(name: str, given: Path | None) -> Path | None:
    """Return the file of this model's questions, if it has any. Those that are given replace the earlier ones."""
    kept = ke_home() / "questions" / f"{name}.jsonl"
    if given:
        lines = [
            {key: getattr(question, key) for key in ("turns", "any_of", "none_of")}
            for question in read_own_questions(given)
        ]
        with atomic(kept) as draft:
            draft.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return kept if kept.exists() else None


def with_kept(name: str, recipe: Recipe) -> Recipe:
    return recipe.evaluating(questions=keep(name, recipe.evaluate.questions))
