"""The promotion gate: a candidate and the champion, both measured on the current KB."""

from dataclasses import dataclass, field
from pathlib import Path

from ke_core.audit import gate
from ke_core.audit.held_out import held_out_f1
from ke_core.base.dialogue import Dialogue
from ke_core.base.errors import InputError, Refusal
from ke_core.base.settings import Recipe, RespondSettings
from ke_core.base.storage import fingerprint, read_parquet
from ke_core.kb.read import load_kb
from ke_core.metrics.score import Score
from ke_core.models import model_folder
from ke_core.pipeline.methods import method_for
from ke_core.pipeline.target import has_same_origin
from ke_core.relex.carry_over import current_examples
from tasks import recommend_steps, steps
from tasks.cache import step
from tasks.outputs import Outputs, read_scores
from tasks.tracking import champions


@dataclass(frozen=True)
class Verdict:
    scores: list[Score] = field(default_factory=list)
    """Those that the gate adds: the champion's, and the candidate's on held-out dialogues."""
    refusal: str | None = None
    facts_lost: float = 0
    """By this update and those before it, in points."""


@step("ke_core.lm.decoding", "ke_core.audit.held_out", "ke_core.pipeline.methods")
def answer_held_out(
    out: Path, weights: Path, examples: Path, old_kb: Path, kb: Path, max_replies: int, max_reply_tokens: int
) -> None:
    """Score the held-out dialogues whose facts still hold."""
    from ke_core.lm.decoding import Responder

    old, new = load_kb(old_kb), load_kb(kb)
    change = method_for(new).diff(old if type(old) is type(new) else new, new)
    held = current_examples(read_parquet(examples).filter(split="dev"), change)
    dialogues = [Dialogue(*row) for row in held.select("id", "messages").iter_rows()]
    steps.write_scores(
        held_out_f1(dialogues, new.as_tables, Responder(weights, max_reply_tokens).reply, max_replies), out
    )


def admit(name: str, table: Path, plan: Recipe) -> None:
    """Stop before any training, if the KB looks like a truncated or broken export of the champion's."""
    champion = champions.champion_folder(name) if plan.gate.enabled else None
    if champion and (kind := model_folder.read_manifest(champion).kind) != plan.kind:
        raise InputError(f"The model {name} is of the method {kind!r}. Give this one another --name.")
    if champion:
        old, new = model_folder.read_kb(champion), load_kb(table)
        if reason := gate.truncation(old, new, plan.gate) or gate.broken_export(old, new, plan.gate):
            raise Refusal(reason)


def judge(name: str, outputs: Outputs, plan: Recipe) -> Verdict:
    if not (plan.gate.enabled and outputs.audited):
        return Verdict()
    candidate, table = outputs.model, outputs.data["kb"]
    champion = _rival(name, candidate)

    def held_out(weights: Path) -> list[Score]:
        if "dev" not in model_folder.read_examples(candidate)["split"]:
            return []
        old_table = champion / model_folder.KB_SNAPSHOT if champion else table
        limits = plan.gate.max_replies, plan.evaluate.max_reply_tokens
        return read_scores(answer_held_out(weights, candidate / model_folder.EXAMPLES, old_table, table, *limits))

    ours = held_out(outputs.trained / "weights")
    if not champion:
        return _verdict(name, outputs, ours, [], plan)
    theirs = read_scores(steps.audit(champion, table, plan.evaluate, plan.seed)) + held_out(champion)
    return _verdict(name, outputs, ours, theirs, plan)


def judge_recommender(name: str, outputs: Outputs, plan: Recipe) -> Verdict:
    """Both rank the current KB's entities for the held-out dialogues."""
    if not (plan.gate.enabled and (champion := _rival(name, outputs.model))):
        return Verdict()
    if "dev" not in model_folder.read_examples(outputs.model)["split"]:
        return _verdict(name, outputs, [], [], plan)

    def held_out(stocked: Path, settings: RespondSettings) -> list[Score]:
        ranked = recommend_steps.recommend(stocked / "weights", outputs.data["linked"], "dev", settings, None)
        return [one.renamed("held_out_recall") for one in read_scores(ranked) if one.name == "new_recall_at_10"]

    stocked = recommend_steps.with_catalogue(champion, outputs.data["kb"])
    theirs = held_out(stocked, model_folder.read_manifest(champion).recipe.respond)
    return _verdict(name, outputs, held_out(outputs.trained, plan.respond), theirs, plan)


def _rival(name: str, candidate: Path) -> Path | None:
    """The champion, unless this is a finished run, repeated."""
    champion = champions.champion_folder(name)
    return None if champion and fingerprint(champion) == fingerprint(candidate) else champion


def _verdict(name: str, outputs: Outputs, ours: list[Score], theirs: list[Score], plan: Recipe) -> Verdict:
    audited = read_scores(outputs.audited)
    refusal, lost = gate.regression(audited + ours, theirs, plan.gate), 0.0
    if outputs.remarks.get("outcome") == "updated":
        lost = gate.facts_lost(audited, champions.facts_lost(name) if theirs else 0)
        refusal = gate.failed_update(audited, lost, plan.gate) or refusal
    for version, folder in champions.rolled_back(name).items():
        if has_same_origin(folder, outputs.model):
            refusal = f"This model was rolled back as version {version}. To restore it, roll back to that version."
    compared = [one.renamed(f"champion_{one.name}") for one in theirs if one.name in gate.COMPARED]
    return Verdict(ours + compared, refusal, lost)
