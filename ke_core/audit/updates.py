"""The audit of an update: new facts, outdated facts and untouched facts, each on their own."""

import random

import polars as pl

from ke_core.audit import recall
from ke_core.audit.judges import judges_for
from ke_core.audit.recall import Reply
from ke_core.base.settings import EvaluateSettings
from ke_core.kb.diff import Diff
from ke_core.kb.kb import KB
from ke_core.metrics.score import Score


def audit_changes(
    old: KB, new: KB, change: Diff, reply: Reply, settings: EvaluateSettings, seed: int
) -> tuple[list[Score], pl.DataFrame]:
    """Score `new_fact_recall` and `stale_rate`, and list the outdated cells without what is gone."""
    rng = random.Random(seed)
    fresh = recall.ask(new, recall.some(change.new, settings, rng), reply, settings, rng)
    lost = recall.some(change.outdated, settings, rng)
    outdated, judges = recall.ask(old, lost, reply, settings, rng), judges_for(old, new)
    stale = [judges[table].gives(fact, answer) for (table, fact), answer in zip(lost, outdated["reply"], strict=True)]
    scores = recall.mark_scores({"new_fact_recall": list(fresh["right"]), "stale_rate": stale}, settings)
    name = pl.col("name").replace({row.name: "(a removed row)" for row in change.removed})
    return scores, outdated.filter(pl.Series(stale, dtype=pl.Boolean)).select(name, "column")


def audit_untouched(
    answers: pl.DataFrame, old_answers: pl.DataFrame, new: KB, change: Diff, settings: EvaluateSettings
) -> list[Score]:
    """Score the untouched facts in two audits on the new KB: the new model's and the old one's."""
    touched = {(fact.name, new.qualified(table, fact.column)) for table, fact in change.new}
    audits = {"untouched_fact_recall": answers, "untouched_fact_recall_before": old_answers}
    marks = {name: [row[-1] for row in rows.iter_rows() if row[:2] not in touched] for name, rows in audits.items()}
    return recall.mark_scores(marks, settings)
