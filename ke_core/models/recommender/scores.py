"""A recommender's scores: of its decisions, and of its replies."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import polars as pl

from ke_core.base.dialogue import Dialogue
from ke_core.base.mentions import words
from ke_core.kb.corpus import Corpus, Replies
from ke_core.metrics.bleu import bleu
from ke_core.metrics.score import Score, bootstrap
from ke_core.models.recommender.catalogue import entities_of
from ke_core.models.recommender.facts import Facts
from ke_core.models.recommender.linking import Linker

ENTITY_HEAD = "entity_head"
CUTOFFS = (1, 10, 50)
SIGNATURE = "candidates:{}|average:targets"
DISTINCT_ORDERS = (1, 2, 3, 4)
F1_SIGNATURE = "match:whole-name|average:{}"
FACT_SIGNATURE = "match:catalogue-values|average:recommending-replies"
HEADLINE = ["new_recall_at_1", "new_recall_at_10", "new_recall_at_50", "trigger_f1", "entity_f1", "bleu_2"]
HEADLINE += ["true_fact_rate", "false_fact_rate"]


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


def head_scores(answers: pl.DataFrame) -> list[Score]:
    scores = decision_scores(answers.with_columns(targets="head_targets"))
    return [score.renamed(f"{ENTITY_HEAD}_{score.name}") for score in scores if score.name.startswith("new_")]


def fact_scores(answers: pl.DataFrame, entities: pl.DataFrame) -> list[Score]:
    """Of the replies that recommend, those that say something true of their entity, and those that say a falsehood."""
    names = entities["name"].to_list()
    facts, rows = Facts(names, entities["text"].to_list()), {name: row for row, name in enumerate(names)}
    offers = answers.filter("recommends").select("dialogue", "response", best=pl.col("candidates").list.first())
    claims = [facts.claims(reply, rows[best]) for _, reply, best in offers.iter_rows()]
    offers = offers.with_columns(claims=pl.Series(claims, dtype=pl.List(pl.Boolean)))
    marks = {"true_fact_rate": pl.col("claims").list.any(), "false_fact_rate": ~pl.col("claims").list.all()}
    return [_share(name, offers, mark.sum(), pl.len(), FACT_SIGNATURE) for name, mark in marks.items() if len(offers)]


def _share(name: str, rows: pl.DataFrame, part: pl.Expr, whole: pl.Expr, signature: str) -> Score:
    counts = rows.group_by("dialogue", maintain_order=True).agg(part=part, whole=whole)
    return bootstrap(name, counts.select("part", "whole").rows(), signature)


def reply_scores(replies: list[list[str]], dialogues: Sequence[Dialogue], names: Sequence[str]) -> list[Score]:
    predicted, wanted = (
        [[" ".join(words(text)) for text in talk] for talk in group]
        for group in (replies, map(Dialogue.replies, dialogues))
    )
    return [
        *_entity_f1(replies, dialogues, names),
        *(bleu(predicted, wanted, order).renamed(f"bleu_{order}") for order in (1, 2)),
        *(_distinct(list(chain.from_iterable(predicted)), order) for order in DISTINCT_ORDERS),
    ]


def _entity_f1(replies: list[list[str]], dialogues: Sequence[Dialogue], names: Sequence[str]) -> list[Score]:
    """The mean is over the replies whose reference has an entity. The pooled one also counts those said out of turn."""
    linker, means, pooled = Linker(names), [], []
    for predicted, dialogue in zip(replies, dialogues, strict=True):
        gold = [{names[row] for row in turn.entities} for turn in linker.link(dialogue) if turn.is_reply]
        pairs = list(zip(gold, map(set, map(linker.find_whole, predicted)), strict=True))
        marks = [2 * len(wanted & found) / (len(wanted) + len(found)) for wanted, found in pairs if wanted]
        means.append((sum(marks), len(marks)))
        pooled.append(
            (sum(2 * len(first & other) for first, other in pairs), sum(map(len, chain.from_iterable(pairs))))
        )
    return [
        bootstrap("entity_f1", means, F1_SIGNATURE.format("replies-with-gold")),
        bootstrap("entity_f1_micro", pooled, F1_SIGNATURE.format("pooled-over-all-replies")),
    ]


def _distinct(texts: Sequence[str], order: int) -> Score:
    """It has no interval: a resample repeats dialogues, and so is always less varied."""
    grams = [gram for text in texts for gram in zip(*(text.split()[start:] for start in range(order)), strict=False)]
    value = round(100 * len(set(grams)) / max(1, len(grams)), 2)
    return Score(f"distinct_{order}", value, value, value, "distinct-over-all-n-grams|interval:none")


def score_replies(corpus: Corpus[Any], split: str, replies: Replies) -> list[Score]:
    return reply_scores(replies, corpus.splits[split], entities_of(corpus.kb, None)["name"].to_list())
