"""Answering dialogues that each bring a KB, by writing its rows into the model first."""

import time
from pathlib import Path

import polars as pl

from ke_core.base import storage
from ke_core.base.settings import WritingSettings
from ke_core.kb.corpus import Corpus
from ke_core.kb.tables import Tables
from ke_core.lm.sparse_decoding import SparseResponder
from ke_core.metrics.predictions import write_predictions
from ke_core.models.finetuned.adapting import KB_REPORTS
from ke_core.models.imprint.trained.check import READER
from ke_core.models.imprint.trained.weights import Writer


def answer_with_own_rows(
    out: Path,
    model: Path,
    corpus_file: Path,
    kb_file: Path,
    split: str,
    max_reply_tokens: int,
    settings: WritingSettings,
    *,
    work: Path,
) -> None:
    """The split's names and values get their tokens once. A KB then only replaces the rows' embeddings."""
    corpus = Corpus.load(corpus_file, kb_file)
    dialogues = corpus.splits[split]
    brought = [corpus.kb[talk.hints["table"]].with_rows(talk.hints["rows"]) for talk in dialogues]
    known = [
        table.with_rows([row for some in [table, *brought] if some.name == table.name for row in some.frame.to_dicts()])
        for table in corpus.kb
    ]
    writer = Writer(model / READER, Tables(known), [], settings)
    with storage.atomic(work / "model") as draft:
        writer.write(draft)
    responder, replies, reports = SparseResponder(work / "model", max_reply_tokens), [], []
    for dialogue, table in zip(dialogues, brought, strict=True):
        start = time.perf_counter()
        responder.overwrite(writer.own_rows(table))
        if len(table.frame):
            reports.append({"kb": dialogue.id, "table": table.name, "seconds": time.perf_counter() - start})
        replies.append(responder.reply(dialogue.histories()))
    write_predictions(replies, out / "replies.jsonl")
    storage.write_parquet(pl.DataFrame(reports).with_columns(ke_dialogues=0, tokens=0), out / KB_REPORTS)
