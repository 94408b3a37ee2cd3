"""The public library: generate, train, audit and chat, without Prefect, MLflow or a cache."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.audit.inventions import inventions
from ke_core.audit.recall import misses
from ke_core.base import storage
from ke_core.base.dialogue import Turn, assistant, user
from ke_core.base.errors import InputError, KEError
from ke_core.base.settings import Recipe
from ke_core.corpora.source import Source, locate, refuse_templates, spec_of
from ke_core.kb.read import read_any_kb
from ke_core.metrics.score import flatten, signatures
from ke_core.models import model_folder
from ke_core.models.finetuned.last_pass import polishing_dialogues
from ke_core.models.loading import responder_for
from ke_core.pipeline.generate import write_generated
from ke_core.pipeline.methods import audit_whole, method_for

__all__ = ["Audit", "Chat", "InputError", "KEError", "Setup", "audit", "generate", "train"]


@dataclass(frozen=True)
class Setup:
    """A corpus or your own files, with a recipe. The fields mean what the options of `ke run` do."""

    corpus: str | None = None
    kb: Path | str | None = None
    dialogues: Path | str | None = None
    templates: Path | str | None = None
    data: Path | str | None = None
    recipe: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Audit:
    scores: dict[str, Any]
    """Under the keys of `ke audit --json`."""
    misses: pl.DataFrame
    inventions: pl.DataFrame


def generate(setup: Setup, out: Path | str) -> dict[str, Any]:
    """Write templates.parquet and dialogues.parquet, and return the counts of `ke generate --json`."""
    source, recipe = _resolve(setup)
    return write_generated(source, source.read(recipe.kb), _path(setup.templates), recipe, Path(out))


def train(setup: Setup, out: Path | str, on_report: Callable[[dict[str, float]], None] = lambda report: None) -> Path:
    """Make a model in the new folder `out`. `on_report` gets the step, the tokens and the loss as training goes."""
    from ke_core.lm import network
    from ke_core.lm.launch import train_model
    from ke_core.lm.tuning import tune

    (source, plan), out, written = _resolve(setup), Path(out), _path(setup.templates)
    if spec_of(source.corpus).has_own_kbs:
        raise InputError(f"{source.corpus} has no one KB to train on: each dialogue brings its own. Use ke run.")
    corpus = source.read(plan.kb)
    with storage.new_folder(out) as draft, tempfile.TemporaryDirectory(dir=draft.parent) as scratch:
        work = Path(scratch).absolute()
        files = {role: work / f"{role}.parquet" for role in ("kb", "corpus", "templates", "dialogues")}
        real, dialogues, probes, weights = files["corpus"], files["dialogues"], work / "probes", work / "weights"
        corpus.save(real)
        corpus.kb.save(files["kb"])
        write_generated(source, corpus, written, plan, work)
        storage.write_parquet(method_for(corpus.kb).make_probes(corpus.kb, plan.generate, plan.seed), probes)
        train_model(real, dialogues, probes, plan.model, plan.train, plan.seed, plan.launch, weights, work, on_report)
        if len(last := polishing_dialogues(real, dialogues, corpus.kb, plan.model.spell_out, plan.polish, plan.seed)):
            storage.write_parquet(last, work / "last")
            polished = tune(weights, work / "last", probes, plan.model, plan.polish, plan.seed, on_report=on_report)
            network.save(*polished, weights := work / "polished")
        model_folder.assemble(weights, files, source.corpus, plan, source.input_fingerprints(written), draft)
    return out


def audit(model: Path | str, kb: Path | str | None = None) -> Audit:
    """Ask a model's folder for every fact of its own KB, or of this one."""
    manifest, facts = model_folder.read_manifest(Path(model)), model_folder.read_kb(Path(model))
    recipe = manifest.recipe
    if manifest.kind == "recommend":
        raise InputError(
            "A recommender reads its KB and has no facts to audit. ke run scores it on held-out dialogues."
        )
    if spec_of(manifest.corpus).has_own_kbs:
        raise InputError(f"A model of {manifest.corpus} has no one KB to audit: each dialogue brings its own.")
    if kb:
        names = ",".join(facts.as_tables.name_columns)
        facts = read_any_kb(Path(kb), recipe.kb.model_copy(update={"name_column": names}))
    settings = recipe.evaluate.model_copy(update={"split": "test"})

    from ke_core.lm.decoding import Responder

    reply = Responder(Path(model), settings.max_reply_tokens).reply
    answers, unknowns, scores = audit_whole(facts, reply, settings, recipe.seed)
    missed = misses(answers)
    sizes = {"audited_facts": len(answers), "audit_misses": len(missed), "fact_columns": ",".join(facts.fact_columns)}
    return Audit({**flatten(scores), **sizes, **signatures(scores)}, missed, inventions(unknowns))


class Chat:
    """A conversation with a model's folder, of either kind. Clear `messages` to start a new one."""

    def __init__(self, model: Path | str) -> None:
        limit = model_folder.read_manifest(Path(model)).recipe.evaluate.max_reply_tokens
        self._responder = responder_for(Path(model), limit)
        self.messages: list[Turn] = []

    def say(self, text: str) -> str:
        reply = self._responder.reply([[*self.messages, user(text)]])[0]
        self.messages += [user(text), assistant(reply)]
        return reply


def _resolve(setup: Setup) -> tuple[Source, Recipe]:
    source = locate(setup.corpus, *map(_path, [setup.kb, setup.dialogues, setup.data]))
    recipe = source.recipe(setup.recipe, setup.settings)
    if recipe.method == "recommend":
        raise InputError("A recommender learns from real dialogues, so there is nothing to generate. Use ke run.")
    refuse_templates(_path(setup.templates), recipe)
    return source, recipe


def _path(given: Path | str | None) -> Path | None:
    return Path(given) if given else None
