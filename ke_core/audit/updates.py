"""The audit of an update: new facts, outdated facts and untouched facts, each on their own."""

import random
from dataclasses import replace

import polars as pl

from ke_core.audit import recall
from ke_core.audit.recall import Judge, Reply
from ke_core.base.settings import EvaluateSettings
from ke_core.kb.diff import Diff
from ke_core.kb.read import AnyKB
from ke_core.kb.tables import KB
from ke_core.metrics.score import Score, bootstrap


def audit_changes(
    old: KB, new: KB, change: Diff, reply: Reply, settings: EvaluateSettings, seed: int
) -> tuple[list[Score], pl.DataFrame]:
    """`new_fact_recall` and `stale_rate`, and the outdated facts that the model still gives."""
    fresh = recall.ask(new, change.new, reply, settings, seed)
    asked = random.Random(seed).sample(change.outdated, min(len(change.outdated), settings.max_audit_facts))
    outdated = recall.ask(old, asked, reply, settings, seed).drop("right")
    # With the new values too, so that "Mill Road East" does not pass for the old "Mill Road".
    both = (pl.concat([table.frame, new.frames.get(table.name, pl.DataFrame())], how="diagonal") for table in old)
    judges = {table.name: Judge(replace(table, frame=frame)) for table, frame in zip(old, both, strict=True)}
    stale = [judges[table].gives(fact, said) for (table, fact), said in zip(asked, outdated["reply"], strict=True)]
    scores = mark_scores({"new_fact_recall": list(fresh["right"]), "stale_rate": stale}, settings)
    return scores, outdated.filter(pl.Series(stale, dtype=pl.Boolean))


def without_lost_values(stale: pl.DataFrame, change: Diff) -> pl.DataFrame:
    """Where the model gives an outdated answer, without the old value or the name of a removed row."""
    is_removed = pl.col("name").is_in([row.name for row in change.removed])
    return stale.select(pl.when(is_removed).then(pl.lit("(a removed row)")).otherwise("name").alias("name"), "column")


def audit_untouched(
    answers: pl.DataFrame, old_answers: pl.DataFrame, new: AnyKB, change: Diff, settings: EvaluateSettings
) -> list[Score]:
    """Of the untouched facts in two audits on the new KB: the new model's and the old one's."""
    untouched = {(fact.name, new.column_of(table, fact.column), fact.value) for table, fact in change.untouched}
    audits = {"untouched_fact_recall": answers, "untouched_fact_recall_before": old_answers}
    marks = {name: [row[-1] for row in one.iter_rows() if row[:3] in untouched] for name, one in audits.items()}
    return mark_scores(marks, settings)


def mark_scores(marks: dict[str, list[bool]], settings: EvaluateSettings) -> list[Score]:
    """A kind with no facts has no score."""
    signature = recall.signature(settings)
    return [bootstrap(name, [(mark, 1) for mark in group], signature) for name, group in marks.items() if group]
