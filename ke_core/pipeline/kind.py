"""What a kind of model must do, and the steps that all kinds share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from ke_core.base.places import Place, check_exists
from ke_core.base.settings import EvaluateSettings, Recipe
from ke_core.corpora.own import EARLIER_KB
from ke_core.corpora.source import Source
from ke_core.kb.corpus import Corpus
from ke_core.lm.job import WEIGHTS
from ke_core.metrics.score import Score
from ke_core.models import model_folder
from ke_core.models.model_folder import Manifest
from ke_core.pipeline import read
from ke_core.pipeline.outputs import Outputs
from ke_core.pipeline.read import Data
from ke_core.pipeline.run import Run


class ModelKind(Protocol):
    def check(self, source: Source, corpus: Corpus[Any], recipe: Recipe) -> None:
        """Refuse bad input quickly, before any server starts."""

    def generate(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Data:
        """Add the templates and the dialogues that `ke generate` shows."""

    def train(self, run: Run, source: Source, data: Data, recipe: Recipe) -> Outputs: ...

    def evaluate(self, run: Run, source: Source, outputs: Outputs, recipe: Recipe) -> Outputs:
        """Add the scores of the corpus and of the audit."""

    def audit(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> Path: ...

    def is_current(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> bool:
        """Whether an update to this KB would change nothing."""

    def update(self, run: Run, model: Path, kb_file: Path, recipe: Recipe) -> Outputs:
        """Make the next version of a model."""

    def evaluate_update(self, run: Run, model: Path, outputs: Outputs, recipe: Recipe) -> Outputs:
        """Add its scores. `model` is the version before."""

    def compare(
        self, run: Run, outputs: Outputs, champion: Path | None, recipe: Recipe
    ) -> tuple[list[Score], list[Score]]:
        """Return the candidate's further scores for the gate, and the champion's on the current KB."""


def read_source(run: Run, source: Source, recipe: Recipe, earlier: Path | None = None) -> Data:
    """Given an `earlier` model of the same files, nothing that is new since then is published unless it is named."""
    files = source.files_for(recipe) | ({EARLIER_KB: earlier / model_folder.KB_SNAPSHOT} if earlier else {})
    folder = run(read.read, source.spec.read, files, recipe.kb)
    return {"kb": folder / "kb.parquet", "corpus": folder / "corpus.parquet"}


def read_next_kb(run: Run, model: Path, kb: Place, recipe: Recipe) -> Path:
    check_exists(kb)
    return run(read.read_next, kb, model / model_folder.KB_SNAPSHOT, recipe.kb) / "kb.parquet"


def dialogues_to_score(run: Run, data: Data, settings: EvaluateSettings) -> Path:
    if not settings.max_dialogues:
        return data["corpus"]
    return run(read.sample, data["corpus"], data["kb"], settings.max_dialogues) / "corpus.parquet"


def assemble(
    run: Run, trained: Path, data: Data, origin: Source | Manifest, recipe: Recipe, further_columns: Sequence[str] = ()
) -> Outputs:
    """`origin` is the source of a new model, or the manifest of the one that was updated."""
    stored = recipe.evaluating(questions=None)  # The model may go where that file is not.
    folder = run(model_folder.assemble, trained / WEIGHTS, data, origin.corpus, stored, origin.inputs, further_columns)
    return Outputs(data, trained, folder / model_folder.MODEL)
