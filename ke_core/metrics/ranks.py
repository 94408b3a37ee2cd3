"""A recommender's decisions, scored: where it ranks the real replies' entities, and its trigger and type."""

import polars as pl

from ke_core.metrics.score import Score, bootstrap

CUTOFFS = (1, 10, 50)
SIGNATURE = "candidates:{}|average:targets"


def decision_scores(answers: pl.DataFrame) -> list[Score]:
    """Those that the answers allow: a baseline has no trigger, and one type leaves nothing to predict."""
    targets = answers.select("dialogue", "targets", predicted="type").explode("targets").unnest("targets")
    scores = []
    for prefix, pool in {"new_": "not-yet-mentioned", "": "all"}.items():
        rank, signature = pl.col(f"{prefix}rank"), SIGNATURE.format(pool)
        marks = {f"recall_at_{cutoff}": rank <= cutoff for cutoff in CUTOFFS} | {"mrr": 1 / rank}
        scores += [_share(prefix + name, targets, mark.sum(), rank.count(), signature) for name, mark in marks.items()]
    if answers["recommends"].count():
        is_due = pl.col("targets").list.eval(pl.element().struct["new_rank"].is_not_null()).list.any()
        hits, size = 2 * (is_due & pl.col("recommends")).sum(), is_due.sum() + pl.col("recommends").sum()
        scores.append(_share("trigger_f1", answers, hits, size, "gold:names-a-new-entity|average:pooled"))
    if answers["type"].count() and pl.concat([targets["type"], answers["type"]]).drop_nulls().n_unique() > 1:
        hits = (pl.col("type") == pl.col("predicted")).sum()
        scores.append(_share("type_accuracy", targets, hits, pl.col("type").count(), "average:targets"))
    return scores


def _share(name: str, rows: pl.DataFrame, part: pl.Expr, whole: pl.Expr, signature: str) -> Score:
    counts = rows.group_by("dialogue", maintain_order=True).agg(part=part, whole=whole)
    return bootstrap(name, counts.select("part", "whole").rows(), signature)
