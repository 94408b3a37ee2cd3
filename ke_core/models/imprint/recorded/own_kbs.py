"""Answering dialogues that each bring a KB. The model holds the rows of one dialogue at a time."""

import time
from pathlib import Path

import numpy as np
import polars as pl

from ke_core.base import storage
from ke_core.base.settings import CorpusWords
from ke_core.kb.corpus import Corpus
from ke_core.kb.table import Table
from ke_core.kb.tables import Tables
from ke_core.metrics.predictions import write_predictions
from ke_core.models.finetuned.adapting import KB_REPORTS
from ke_core.models.imprint.compiling import READER, catalogue_of, recorded_writer


class OwnRows:
    """All KBs are compiled together, so that their names and values get tokens once. Each then keeps only its rows."""

    def __init__(self, reader: Path, known: Tables, brought: list[Table], words: CorpusWords, folder: Path) -> None:
        from ke_core.lm.sparse_decoding import SparseResponder  # Every command would wait for numba.

        tables, places, first = [], {}, 0
        for table in known:
            # One row for each value keeps the words that the reader has learnt.
            frames = [table.frame.filter(pl.any_horizontal(pl.all().is_first_distinct()))]
            first += len(frames[0])
            for number, own in enumerate(brought):
                if own.name == table.name:
                    frames.append(own.frame)
                    places[number], first = range(first, first + len(own.frame)), first + len(own.frame)
            tables.append(table.with_rows(pl.concat(frames).to_dicts()))
        catalogue = catalogue_of(Tables(tables), words.phrases)
        writer = recorded_writer(catalogue, Tables(tables), reader, words)
        with storage.atomic(folder) as draft:
            writer.write(draft)
        self.responder, self._first = SparseResponder(folder, 0), writer.first_token_of("rows")
        self._rows, self._blank = self.responder.embeddings(self._first, len(catalogue.rows)), writer.blank_row()
        self._are_own = [catalogue.places.is_in(places[number]).to_numpy() for number in range(len(brought))]

    def embeddings(self, number: int) -> dict[int, np.ndarray]:
        """Those of all rows, with only this KB's left, by the number of the first token."""
        return {self._first: np.where(self._are_own[number][:, None], self._rows, self._blank)}


def answer_with_own_rows(
    out: Path, model: Path, corpus_file: Path, kb_file: Path, split: str, words: CorpusWords, *, work: Path
) -> None:
    corpus = Corpus.load(corpus_file, kb_file)
    dialogues, replies, reports = corpus.splits[split], [], []
    brought = [corpus.kb[talk.hints["table"]].with_rows(talk.hints["rows"]) for talk in dialogues]
    rows = OwnRows(model / READER, corpus.kb, brought, words, work / "model")
    for number, (dialogue, table) in enumerate(zip(dialogues, brought, strict=True)):
        start = time.perf_counter()
        rows.responder.overwrite(rows.embeddings(number))
        if len(table.frame):
            reports.append({"kb": dialogue.id, "table": table.name, "seconds": time.perf_counter() - start})
        replies.append(rows.responder.reply(dialogue.histories()))
    write_predictions(replies, out / "replies.jsonl")
    storage.write_parquet(pl.DataFrame(reports).with_columns(ke_dialogues=0, tokens=0), out / KB_REPORTS)
