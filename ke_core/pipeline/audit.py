"""The steps that ask a model what it knows."""

from pathlib import Path

from ke_core.audit import inventions, recall
from ke_core.audit.held_out import held_out_f1
from ke_core.base import storage
from ke_core.base.dialogue import Dialogue
from ke_core.base.settings import EvaluateSettings
from ke_core.kb.diff import diff
from ke_core.kb.kb import KB
from ke_core.kb.outdated import current_examples
from ke_core.kb.read import load_kb
from ke_core.metrics.score import Score, write_scores


def audit(out: Path, weights: Path, kb_file: Path, settings: EvaluateSettings, seed: int) -> None:
    """Ask for every fact, and for some that the KB does not hold, in wordings held out of training."""
    write_scores(_ask(out, load_kb(kb_file), _replies_of(weights, settings), settings, seed), out)


def audit_update(
    out: Path, weights: Path, old_kb: Path, old_audit: Path, kb_file: Path, settings: EvaluateSettings, seed: int
) -> None:
    """Audit, and score new, outdated and untouched facts each on their own. `old_audit` asked the same questions."""
    old, new, reply = load_kb(old_kb), load_kb(kb_file), _replies_of(weights, settings)
    change, scores = diff(old, new), _ask(out, new, reply, settings, seed)
    of_changes, stale = recall.audit_changes(old, new, change, reply, settings, seed)
    answers, old_answers = (storage.read_parquet(folder / "audit.parquet") for folder in (out, old_audit))
    storage.write_parquet(stale, out / "stale.parquet")
    write_scores(scores + of_changes + recall.audit_untouched(answers, old_answers, new, change, settings), out)


def answer_held_out(
    out: Path, weights: Path, examples: Path, old_kb: Path, kb_file: Path, max_replies: int, settings: EvaluateSettings
) -> None:
    """Score the held-out dialogues whose facts still hold."""
    old, new = load_kb(old_kb), load_kb(kb_file)
    change = diff(old if type(old) is type(new) else new, new)
    held = current_examples(storage.read_parquet(examples).filter(split="dev"), new, change)
    dialogues = [Dialogue(*row) for row in held.select("id", "messages").iter_rows()]
    write_scores(held_out_f1(dialogues, new, _replies_of(weights, settings), max_replies), out)


def _ask(out: Path, kb: KB, reply: recall.Reply, settings: EvaluateSettings, seed: int) -> list[Score]:
    answers = recall.audit(kb, reply, settings, seed)
    unknowns = inventions.ask_for_unknowns(kb, reply, settings, seed)
    storage.write_parquet(answers, out / "audit.parquet")
    storage.write_parquet(unknowns, out / "unknowns.parquet")
    return recall.recall_scores(answers, kb, settings) + inventions.invention_scores(unknowns, settings)


def _replies_of(weights: Path, settings: EvaluateSettings) -> recall.Reply:
    from ke_core.lm.decoding import Responder  # A cached run never imports torch.

    return Responder(weights, settings.max_reply_tokens).reply
