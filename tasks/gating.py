"""The promotion gate: a candidate and the champion, both measured on the current KB."""

from dataclasses import dataclass, field
from pathlib import Path

from ke_core.audit import gate
from ke_core.base.errors import InputError, Refusal
from ke_core.base.settings import Recipe
from ke_core.base.storage import fingerprint
from ke_core.kb.read import load_kb
from ke_core.metrics.score import Score, read_scores
from ke_core.models import model_folder
from ke_core.pipeline.kind import ModelKind
from ke_core.pipeline.outputs import Outputs
from ke_core.pipeline.run import Run
from ke_core.pipeline.target import has_same_origin
from tasks.tracking import champions


@dataclass(frozen=True)
class Verdict:
    scores: list[Score] = field(default_factory=list)
    """Those that the gate adds: the champion's, and the candidate's on held-out dialogues."""
    refusal: str | None = None
    facts_lost: float = 0
    """By this update and those before it, in points."""


def admit(name: str, kb_file: Path, recipe: Recipe) -> None:
    """Stop before any training, if the KB looks like a truncated or broken export of the champion's."""
    champion = champions.champion_folder(name) if recipe.gate.enabled else None
    if champion:
        kind = model_folder.read_manifest(champion).kind
        if kind != recipe.kind and "recommend" in (kind, recipe.kind):
            raise InputError(f"The model {name} is of the method {kind!r}. Give this one another --name.")
        old, new = model_folder.read_kb(champion), load_kb(kb_file)
        if reason := gate.truncation(old, new, recipe.gate) or gate.broken_export(old, new, recipe.gate):
            raise Refusal(reason)


def judge(run: Run, kind: ModelKind, name: str, outputs: Outputs, recipe: Recipe) -> Verdict:
    if not recipe.gate.enabled:
        return Verdict()
    champion = champions.champion_folder(name)
    is_repeat = champion and fingerprint(champion) == fingerprint(outputs.model)
    ours, theirs = kind.compare(run, outputs, None if is_repeat else champion, recipe)
    audited = read_scores(outputs.audited)
    refusal, lost = gate.regression(audited + ours, theirs, recipe.gate), 0.0
    if outputs.remarks.get("outcome") == "updated":
        lost = gate.facts_lost(audited, champions.facts_lost(name) if theirs else 0)
        refusal = gate.failed_update(audited, lost, recipe.gate) or refusal
    for version, folder in champions.rolled_back(name).items():
        if has_same_origin(folder, outputs.model):
            refusal = f"This model was rolled back as version {version}. To restore it, roll back to that version."
    compared = [score.renamed(f"champion_{score.name}") for score in theirs if score.name in gate.COMPARED]
    return Verdict(ours + compared, refusal, lost)
