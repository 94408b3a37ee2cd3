"""A job's two Parquet files as tokens, which lie in memory-mapped files."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow.parquet
from transformers import PreTrainedTokenizerBase

from ke_core.base.dialogue import Turn
from ke_core.lm.encoding import Encoded, Encoder
from ke_core.lm.job import Job

BATCH_DIALOGUES = 4096


@dataclass(frozen=True)
class Dataset:
    dialogues: Encoded
    """The real ones first."""
    real_count: int
    self_contained: np.ndarray
    reply_vocabulary: np.ndarray
    """The tokens that occur in replies, sorted."""

    @property
    def tokens_per_reply(self) -> float:
        """Those of the requests included."""
        is_reply = self.dialogues.is_reply
        return len(is_reply) / max(1, int(np.count_nonzero(is_reply[1:] > is_reply[:-1])))


def texts(job: Job) -> Iterator[str]:
    """Each turn, in every case that the encoder may give it."""
    for batch in _batches(job):
        for turn in chain.from_iterable(batch):
            yield f" {turn['content']} {turn['content'].lower()}"


def encode(job: Job, encoder: Encoder, context: int) -> Dataset:
    lengths, vocabulary = [], np.zeros(0, np.int64)
    with tempfile.TemporaryFile(dir=job.work_folder) as ids, tempfile.TemporaryFile(dir=job.work_folder) as is_reply:
        for batch in _batches(job):
            part = encoder.encode(batch, context)
            part.ids.tofile(ids)
            part.is_reply.tofile(is_reply)
            lengths.append(part.lengths)
            vocabulary = np.union1d(vocabulary, part.ids[part.is_reply])
        dialogues = Encoded(np.memmap(ids, np.int32, "r"), np.memmap(is_reply, bool, "r"), np.concatenate(lengths))
    generated = pyarrow.parquet.read_table(job.dialogues_file, columns=["self_contained"])[0].to_numpy()
    real_count = len(dialogues.lengths) - len(generated)
    return Dataset(dialogues, real_count, np.concatenate([np.zeros(real_count, bool), generated]), vocabulary)


def value_tokens(job: Job, tokenizer: PreTrainedTokenizerBase) -> np.ndarray:
    """Those of the names and values in the facts that the dialogues teach."""
    facts = (fact for batch in read_batches(job.dialogues_file, ["facts"]) for fact in batch[0].flatten().to_pylist())
    spellings = {f" {case(fact[part])}" for fact in facts for part in ("name", "value") for case in (str, str.lower)}
    return np.array(
        sorted({token for text in spellings for token in tokenizer.encode(text, add_special_tokens=False)}), int
    )


def read_batches(path: str, columns: list[str]) -> Iterator[pyarrow.RecordBatch]:
    return pyarrow.parquet.ParquetFile(path).iter_batches(BATCH_DIALOGUES, columns=columns)


def _batches(job: Job) -> Iterator[list[list[Turn]]]:
    for batch in read_batches(job.corpus_file, ["split", "messages"]) if job.corpus_file else []:
        yield [row["messages"] for row in batch.to_pylist() if row["split"] == "train"]
    for batch in read_batches(job.dialogues_file, ["messages"]):
        yield batch["messages"].to_pylist()
