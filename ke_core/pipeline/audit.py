"""The steps that ask a model what it knows."""

import shutil
from pathlib import Path

from ke_core.audit import answers, customers, inventions, recall, report
from ke_core.audit.held_out import held_out_f1
from ke_core.base import storage
from ke_core.base.dialogue import Dialogue
from ke_core.base.errors import InputError
from ke_core.base.settings import EvaluateSettings
from ke_core.kb.diff import diff
from ke_core.kb.outdated import current_examples
from ke_core.kb.read import load_kb
from ke_core.kb.tables import Tables
from ke_core.lm.prompt_limit import Limited
from ke_core.lm.responders import open_responder
from ke_core.metrics.score import read_scores, write_scores
from ke_core.models import model_folder

TABLES = ("audit", "unknowns", "answers")


def audit(
    out: Path, weights: Path, kb_file: Path, settings: EvaluateSettings, seed: int, *, earlier: Path | None = None
) -> None:
    """Ask for facts, for some that the KB does not hold, and as customers would, in wordings held out of training.

    `earlier` is the audit of a version that reads alike. Its replies are kept where they are still right.
    """
    kb, reply, declines = load_kb(kb_file), _replies_of(weights, settings), model_folder.declines_of(weights)
    if settings.questions and not isinstance(kb, Tables):
        raise InputError("Your own questions can be put to a model of tables, but not of a graph.")
    known = _replies_in(earlier) if earlier else {}
    recalled = recall.audit(kb, reply, settings, seed, known)
    unknowns = inventions.ask_for_unknowns(kb, reply, declines, settings, seed, known)
    # A graph has no columns to search, count or compare by.
    asked = (
        answers.ask_as_customers(kb, reply, declines, settings, seed, known)
        if isinstance(kb, Tables)
        else answers.SCHEMA.to_frame()
    )
    tables = dict(zip(TABLES, (recalled, unknowns, asked), strict=True))
    for name, table in tables.items():
        storage.write_parquet(table, out / f"{name}.parquet")
    scores = answers.answer_scores(asked, settings) + recall.recall_scores(recalled, kb, settings)
    scores += inventions.invention_scores(unknowns, settings) + recall.subgraph_scores(kb, reply, settings, seed)
    not_asked = customers.not_asked(kb, set(asked["kind"])) if isinstance(kb, Tables) else []
    (out / report.REPORT).write_text(report.render(scores, tables, not_asked, bool(declines)), encoding="utf-8")
    write_scores(scores, out)


def audit_update(
    out: Path,
    weights: Path,
    old_kb: Path,
    audits: tuple[Path, Path],
    kb_file: Path,
    settings: EvaluateSettings,
    seed: int,
) -> None:
    """Score new, outdated and untouched facts each on their own. The `audits` are the new model's and the old one's."""
    old, new = load_kb(old_kb), load_kb(kb_file)
    shutil.copytree(audits[0], out, dirs_exist_ok=True)
    of_changes, stale = recall.audit_changes(
        old, new, change := diff(old, new), _replies_of(weights, settings), settings, seed
    )
    recalled, recalled_before = (storage.read_parquet(folder / "audit.parquet") for folder in audits)
    storage.write_parquet(stale, out / "stale.parquet")
    of_others = recall.audit_untouched(recalled, recalled_before, new, change, settings)
    write_scores(read_scores(audits[0]) + of_changes + of_others, out)


def answer_held_out(
    out: Path, weights: Path, examples: Path, old_kb: Path, kb_file: Path, max_replies: int, settings: EvaluateSettings
) -> None:
    """Score the held-out dialogues whose facts still hold."""
    old, new = load_kb(old_kb), load_kb(kb_file)
    change = diff(old if type(old) is type(new) else new, new)
    held = current_examples(storage.read_parquet(examples).filter(split="dev"), new, change)
    dialogues = [Dialogue(*row) for row in held.select("id", "messages").iter_rows()]
    write_scores(held_out_f1(dialogues, new, _replies_of(weights, settings), max_replies), out)


def _replies_in(audited: Path) -> recall.Earlier:
    tables = (storage.read_parquet(audited / f"{name}.parquet") for name in TABLES)
    return dict(pair for table in tables for pair in answers.replies_in(table))


def _replies_of(weights: Path, settings: EvaluateSettings) -> recall.Reply:
    return Limited(open_responder(weights, settings.max_reply_tokens)).reply
