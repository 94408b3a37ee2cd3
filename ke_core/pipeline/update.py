"""The steps that take a model's templates and examples to its next KB."""

from pathlib import Path

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.settings import GenerateSettings, UpdateSettings
from ke_core.kb.diff import diff
from ke_core.kb.outdated import current_examples
from ke_core.kb.read import load_kb
from ke_core.models import model_folder
from ke_core.relex.changes import next_templates, probes_for, update_dialogues
from ke_core.relex.fill import DIALOGUES, PROBES
from ke_core.templates.template import read_templates, write_templates


def carry_over(out: Path, model: Path, kb_file: Path, settings: GenerateSettings) -> None:
    """Keep the model's templates and example dialogues, as far as they hold for the new KB."""
    if not (model / model_folder.TEMPLATES).exists():
        raise InputError(f"{model}: an exported copy has no templates, and takes no update. Update its original.")
    new = load_kb(kb_file)
    change = diff(model_folder.read_kb(model), new)
    templates = next_templates(read_templates(model / model_folder.TEMPLATES), new, change, settings)
    write_templates(templates, out / model_folder.TEMPLATES)
    storage.write_parquet(current_examples(model_folder.read_examples(model), new, change), out / "corpus.parquet")


def relex_changes(
    out: Path,
    templates: Path,
    old_kb: Path,
    kb_file: Path,
    generate: GenerateSettings,
    settings: UpdateSettings,
    seed: int,
) -> None:
    """Write KE dialogues for the answers that changed, and a replay of the rest."""
    old, new = load_kb(old_kb), load_kb(kb_file)
    dialogues = update_dialogues(read_templates(templates), old, new, diff(old, new), generate, settings, seed)
    storage.write_parquet(dialogues, out / DIALOGUES)
    storage.write_parquet(probes_for(dialogues, new, seed), out / PROBES)
