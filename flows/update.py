"""The update flow: a model and its changed KB in, a new version that knows the difference out."""

from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger

from ke_core import model_folder
from ke_core.kb.diff import diff
from ke_core.kb.tables import KB
from ke_core.storage import fingerprint
from ke_core.templates.template import read_templates
from ke_core.update.lessons import changes_written_answers
from ke_core.update.target import name_of, recipe_of
from tasks import steps, train_steps, update_steps
from tasks.models import locate_model
from tasks.outputs import Outputs
from tasks.publish import Result, publish
from tasks.tracking import Tracker


@flow(name="ke-update")
def ke_update(model: str, kb: Path, settings: dict[str, Any] | None = None, name: str | None = None) -> Result:
    """Teach a model the difference between its KB and this one."""
    folder = locate_model(model)
    manifest, old_table = model_folder.read_manifest(folder), folder / model_folder.KB_SNAPSHOT
    plan, name = recipe_of(manifest, settings or {}), name_of(model, manifest, kb, name)
    seed = plan.seed

    table = update_steps.read_next(kb, old_table, plan.kb) / "kb.parquet"
    old, new = KB.load(old_table), KB.load(table)
    change = diff(old, new)
    if not (change or changes_written_answers(read_templates(folder / model_folder.TEMPLATES), old, new)):
        return {"outcome": "unchanged", **change.counts(), "model": name, "model_folder": str(folder)}

    with Tracker(name, manifest.corpus, plan) as tracker:
        carried = update_steps.carry(folder, table, plan.generate)
        templates, real = carried / "templates.parquet", carried / "corpus.parquet"
        if reason := change.reason_to_retrain(plan.update.max_share):
            get_run_logger().warning("Training from the base model, because %s.", reason)
            filled = steps.relex(templates, table, plan.generate, seed)
            trained = train_steps.train_by(plan, real, table, filled, tracker.log_reports)
        else:
            filled = update_steps.relex_changes(templates, old_table, table, plan.generate, plan.update, seed)
            taught = filled / "dialogues.parquet", filled / "probes.parquet"
            trained = train_steps.teach(folder, *taught, plan.model, plan.update, seed, on_report=tracker.log_reports)
        weights = trained / "weights"
        audited = update_steps.audit_update(weights, folder, table, plan.evaluate, seed)

        files = {"kb": table, "corpus": real, "templates": templates, "dialogues": filled / "dialogues.parquet"}
        fingerprints = {role: fingerprint(path) for role, path in files.items()}
        made = steps.assemble(weights, table, templates, real, manifest.corpus, plan, fingerprints) / "model"
        outcome = {"outcome": "retrained", "reason": reason} if reason else {"outcome": "updated"}
        return publish(Outputs(files, trained, made, audited, {}, counts=change.counts(), remarks=outcome), tracker)
