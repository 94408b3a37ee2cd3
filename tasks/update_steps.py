"""The cached steps of an update."""

from pathlib import Path

from ke_core.audit import updates
from ke_core.base import storage
from ke_core.base.settings import EvaluateSettings, GenerateSettings, KBSettings, UpdateSettings
from ke_core.kb.read import load_kb
from ke_core.models import model_folder
from ke_core.pipeline.methods import method_for
from ke_core.relex import carry_over
from ke_core.templates.template import read_templates, write_templates
from tasks.cache import step
from tasks.steps import write_audit, write_scores


@step("ke_core.pipeline.methods")
def read_next(out: Path, kb: Path, old_kb: Path, settings: KBSettings) -> None:
    """The new KB, read as the model's own was."""
    old = load_kb(old_kb)
    method_for(old).read_next(kb, old, settings).save(out / "kb.parquet")


@step("ke_core.pipeline.methods", "ke_core.models.model_folder")
def carry(out: Path, model: Path, kb: Path, settings: GenerateSettings) -> None:
    """The model's templates and example dialogues, as far as they hold for the new KB."""
    new = load_kb(kb)
    method = method_for(new)
    change = method.diff(model_folder.read_kb(model), new)
    templates = method.next_templates(read_templates(model / model_folder.TEMPLATES), new, change, settings)
    write_templates(templates, out / "templates.parquet")
    storage.write_parquet(
        carry_over.current_examples(model_folder.read_examples(model), change), out / "corpus.parquet"
    )


@step("ke_core.pipeline.methods")
def relex_changes(
    out: Path, templates: Path, old_kb: Path, kb: Path, generate: GenerateSettings, settings: UpdateSettings, seed: int
) -> None:
    """KE dialogues for the answers that changed, and a replay of the rest."""
    old, new = load_kb(old_kb), load_kb(kb)
    method = method_for(new)
    dialogues = method.lessons(read_templates(templates), old, new, method.diff(old, new), generate, settings, seed)
    storage.write_parquet(dialogues, out / "dialogues.parquet")
    storage.write_parquet(method.probes_for(dialogues, new, seed), out / "probes.parquet")


@step("ke_core.lm.decoding", "ke_core.pipeline.methods")
def audit_update(
    out: Path, weights: Path, old_kb: Path, old_answers: Path, kb: Path, settings: EvaluateSettings, seed: int
) -> None:
    """The audit, and new, outdated and untouched facts each on their own. `old_answers` are to the same questions."""
    from ke_core.lm.decoding import Responder

    old, new = load_kb(old_kb), load_kb(kb)
    method = method_for(new)
    change, reply = method.diff(old, new), Responder(weights, settings.max_reply_tokens).reply
    answers, scores = write_audit(new, reply, settings, seed, out)
    of_changes, stale = method.audit_changes(old, new, change, reply, settings, seed)
    untouched = updates.audit_untouched(answers, storage.read_parquet(old_answers), new, change, settings)
    storage.write_parquet(updates.without_lost_values(stale, change), out / "stale.parquet")
    write_scores(scores + of_changes + untouched, out)
