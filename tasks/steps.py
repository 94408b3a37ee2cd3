"""The cached steps of a run. Those that need torch import it themselves, so a cached run never does."""

import json
from dataclasses import asdict
from pathlib import Path

import polars as pl
from prefect import get_run_logger

from ke_core.audit.recall import Reply
from ke_core.base import storage
from ke_core.base.dialogue import Dialogue
from ke_core.base.settings import EvaluateSettings, GenerateSettings, KBSettings, Recipe, TemplateSettings
from ke_core.corpora.source import Source, spec_of
from ke_core.delex.rejections import describe
from ke_core.kb.corpus import Corpus, Replies
from ke_core.kb.read import AnyKB, load_kb
from ke_core.kb.table import TABLE
from ke_core.metrics.predictions import read_predictions, write_predictions
from ke_core.metrics.score import Score
from ke_core.models import model_folder
from ke_core.pipeline.methods import audit_whole, method_for
from ke_core.templates.template import read_templates, write_templates
from tasks.cache import step

SCORES = "scores.json"


@step("ke_core.corpora.source")
def read(out: Path, source: str, files: dict[str, Path], settings: KBSettings) -> None:
    """The source's files, as corpus.parquet and kb.parquet."""
    corpus = Source(source, files).read(settings)
    corpus.save(out / "corpus.parquet")
    corpus.kb.save(out / "kb.parquet")


@step("ke_core.pipeline.methods")
def delex(
    out: Path,
    corpus_file: Path,
    kb: Path,
    settings: TemplateSettings,
    written: Path | None = None,
    table_name: str = TABLE,
) -> None:
    """KE-DELEX: templates, each with its goal query."""
    corpus = Corpus.load(corpus_file, kb)
    method = method_for(corpus.kb)
    templates, shortfalls = method.make_templates(corpus, settings)
    write_templates(method.read_written(written, corpus.kb, table_name) + templates, out / "templates.parquet")
    for line in describe(shortfalls):
        get_run_logger().info("%s", line)


@step("ke_core.pipeline.methods")
def relex(out: Path, templates: Path, kb: Path, settings: GenerateSettings, seed: int) -> None:
    """KE-RELEX: templates filled with the results of their goal queries."""
    loaded = load_kb(kb)
    method = method_for(loaded)
    rounds = method.write_dialogues(read_templates(templates), loaded, settings, seed, out / "dialogues.parquet")
    storage.write_parquet(method.make_probes(loaded, settings, seed), out / "probes.parquet")
    if rounds is not None and len(rounds):
        storage.write_parquet(rounds, out / "rounds.parquet")


@step("ke_core.models.model_folder")
def assemble(
    out: Path, weights: Path, data: dict[str, Path], source: str, plan: Recipe, inputs: dict[str, str]
) -> None:
    """The model folder: weights, manifest, KB snapshot, templates and examples."""
    model_folder.assemble(weights, data, source, plan, inputs, out / "model")


@step("ke_core.kb.corpus")
def sample(out: Path, corpus_file: Path, kb: Path, count: int) -> None:
    """The corpus, with only some dialogues of each held-out split."""
    Corpus.load(corpus_file, kb).sampled(count).save(out / "corpus.parquet")


@step("ke_core.lm.decoding", "ke_core.kb.corpus", "ke_core.metrics.predictions")
def answer(out: Path, weights: Path, corpus_file: Path, split: str, max_reply_tokens: int) -> None:
    """The model's reply to each turn of a split, from the gold history."""
    from ke_core.lm.decoding import Responder

    dialogues = Corpus.load_splits(corpus_file)[split]
    histories = [history for dialogue in dialogues for history in dialogue.histories()]
    replies = iter(Responder(weights, max_reply_tokens).reply(histories, f"Answering {split}"))
    write_predictions([[next(replies) for _ in dialogue.replies()] for dialogue in dialogues], out / "replies.jsonl")


@step("ke_core.corpora.source", "ke_core.metrics.predictions")
def score(out: Path, replies_file: Path, source: str, corpus_file: Path, kb: Path, split: str) -> None:
    """The corpus's own metrics, on the replies in the form of its references."""
    spec, corpus = spec_of(source), Corpus.load(corpus_file, kb)
    replies = read_predictions(replies_file, corpus.splits[split])
    convert = spec.to_scored_form(corpus)
    predictions = [[convert(reply) for reply in dialogue] for dialogue in replies]
    write_predictions(predictions, out / "predictions.jsonl")
    write_scores(spec.score(corpus, split, predictions), out)
    storage.write_parquet(side_by_side(corpus.splits[split], replies), out / "predictions.parquet")


def side_by_side(dialogues: list[Dialogue], replies: Replies) -> pl.DataFrame:
    return pl.DataFrame(
        {"dialogue": index, "turn": turn, "user": history[-1]["content"] if history else "", "model": reply}
        | {"human": human}
        for index, (dialogue, said) in enumerate(zip(dialogues, replies, strict=True))
        for turn, (history, reply, human) in enumerate(zip(dialogue.histories(), said, dialogue.replies(), strict=True))
    )


@step("ke_core.lm.decoding", "ke_core.pipeline.methods")
def audit(out: Path, weights: Path, kb: Path, settings: EvaluateSettings, seed: int) -> None:
    """Ask for every fact, and for some that the KB does not hold, in wordings held out of training."""
    from ke_core.lm.decoding import Responder

    _, scores = write_audit(load_kb(kb), Responder(weights, settings.max_reply_tokens).reply, settings, seed, out)
    write_scores(scores, out)


def write_audit(
    kb: AnyKB, reply: Reply, settings: EvaluateSettings, seed: int, out: Path
) -> tuple[pl.DataFrame, list[Score]]:
    answers, unknowns, scores = audit_whole(kb, reply, settings, seed)
    storage.write_parquet(answers, out / "audit.parquet")
    storage.write_parquet(unknowns, out / "unknowns.parquet")
    return answers, scores


def to_score(corpus_file: Path, kb: Path, settings: EvaluateSettings) -> Path:
    return sample(corpus_file, kb, count) / "corpus.parquet" if (count := settings.max_dialogues) else corpus_file


def write_scores(scores: list[Score], folder: Path) -> None:
    (folder / SCORES).write_text(json.dumps([asdict(score) for score in scores]))
