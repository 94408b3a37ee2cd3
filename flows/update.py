"""The update flow: a model and its changed KB in, a new version that knows the difference out."""

from pathlib import Path
from typing import Annotated, Any

from prefect import get_run_logger
from pydantic import Field

from flows import forms
from flows.operating import ke_flow
from flows.recommend import restock_and_register
from ke_core.kb.read import load_kb
from ke_core.models import model_folder
from ke_core.pipeline.methods import method_for
from ke_core.pipeline.target import name_of, recipe_of
from ke_core.relex.changes import removed_names
from ke_core.templates.template import read_templates
from tasks import gate_steps, steps, train_steps, update_steps
from tasks.outputs import Outputs, outcome
from tasks.publish import Result, publish, show_summary, unless_refused
from tasks.tracking.champions import challenging
from tasks.tracking.models import locate_model
from tasks.tracking.run import Tracker


@ke_flow("ke-update", "Update")
def ke_update(
    model: Annotated[str, Field(description="A registered name (its champion), a models:/ URI or a model's folder.")],
    kb: forms.KB,
    settings: forms.Settings = None,
    name: Annotated[forms.Text, Field(description="The new version's name. Default: the model's own.")] = None,
) -> Result:
    """Teach a model the difference between its KB and this one."""
    name = name_of(model, model_folder.read_manifest(locate_model(model)), kb, name)
    with challenging(name):  # The champion may have moved while this run waited.
        return update_and_register(locate_model(model), kb, settings or {}, name)


def update_and_register(folder: Path, kb: Path, settings: dict[str, Any], name: str) -> Result:
    manifest, old_table = model_folder.read_manifest(folder), folder / model_folder.KB_SNAPSHOT
    plan = recipe_of(manifest, settings)
    seed = plan.seed

    table = update_steps.read_next(kb, old_table, plan.kb) / "kb.parquet"
    if manifest.kind == "recommend":
        return restock_and_register(folder, table, plan, name)
    old, new = load_kb(old_table), load_kb(table)
    method = method_for(new)
    change = method.diff(old, new)
    if not (change or method.changes_written_answers(read_templates(folder / model_folder.TEMPLATES), old, new)):
        show_summary("# Unchanged\n\nThe KB holds the same facts as the model's own, so nothing was trained.")
        return {"outcome": "unchanged", **change.counts(), "model": name, "model_folder": str(folder)}
    gate_steps.admit(name, table, plan)

    with Tracker(name, manifest.corpus, plan) as tracker:
        carried = update_steps.carry(folder, table, plan.generate)
        templates, real = carried / "templates.parquet", carried / "corpus.parquet"
        if reason := change.reason_to_retrain(plan.update.max_share):
            get_run_logger().warning("Training from the base model, because %s.", reason)
            filled = steps.relex(templates, table, plan.generate, seed)
            trained = train_steps.train_by(plan, real, table, filled, tracker.follow_training)
        else:
            filled = update_steps.relex_changes(templates, old_table, table, plan.generate, plan.update, seed)
            taught = filled / "dialogues.parquet", filled / "probes.parquet"
            gone = removed_names(new.as_tables, change)
            trained = train_steps.teach(
                folder, *taught, plan.model, plan.update, seed, None, gone, on_report=tracker.follow_training
            )
        weights = trained / "weights"
        before = steps.audit(folder, table, plan.evaluate, seed) / "audit.parquet"
        audited = update_steps.audit_update(weights, old_table, before, table, plan.evaluate, seed)

        files = {"kb": table, "corpus": real, "templates": templates, "dialogues": filled / "dialogues.parquet"}
        made = steps.assemble(weights, files, manifest.corpus, plan, manifest.inputs) / "model"
        outputs = Outputs(files, trained, made, audited, {}, counts=change.counts(), remarks=outcome("updated", reason))
        result = publish(outputs, gate_steps.judge(name, outputs, plan), tracker)
    return unless_refused(result)
