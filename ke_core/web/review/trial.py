"""A draft of the next version, to try questions on before any fix is published."""

import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from ke_core.base.dialogue import Turn, assistant, user
from ke_core.base.errors import InputError
from ke_core.corpora.source import PUBLISHED
from ke_core.models import model_folder
from ke_core.models.imprint.explaining import Explained, Explainer
from ke_core.models.loading import responder_for
from ke_core.owner.fixes import Fix, with_fixes
from ke_core.pipeline.kinds import kind_of
from ke_core.pipeline.run import PlainRun


def why_no_fixes(model: Path) -> str | None:
    manifest = model_folder.read_manifest(model)
    if manifest.kind != "imprint" or manifest.corpus in PUBLISHED:
        return "Only an imprinted model of your own KB takes fixes."
    return (
        None if (model / model_folder.TEMPLATES).exists() else "An exported copy takes no fixes. Review its original."
    )


class Trial:
    def __init__(self) -> None:
        self._made_of: tuple[Path, list[Fix]] | None = None
        self._turn_taking = threading.Lock()

    def ask(self, model: Path, fixes: Sequence[Fix], requests: Sequence[str]) -> Explained:
        """The last reply of a conversation."""
        if reason := why_no_fixes(model):
            raise InputError(reason)
        with self._turn_taking:
            if self._made_of != (model, list(fixes)):
                self._made_of, self._explainer = (model, list(fixes)), _drafted(model, fixes)
            history: list[Turn] = []
            for request in requests:
                (explained,) = self._explainer.explain([[*history, user(request)]])
                history += [user(request), assistant(explained.reply)]
            return explained


def _drafted(model: Path, fixes: Sequence[Fix]) -> Explainer:
    manifest = model_folder.read_manifest(model)
    recipe = with_fixes(manifest.recipe, fixes)
    with tempfile.TemporaryDirectory() as scratch:
        run = PlainRun(Path(scratch))
        draft = kind_of(manifest.corpus, recipe).update(run, model, model / model_folder.KB_SNAPSHOT, recipe).model
        return Explainer(draft, responder_for(draft, recipe.evaluate.max_reply_tokens))
