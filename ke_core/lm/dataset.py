"""A job's two Parquet files, as the token sequences to train on."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow.dataset

from ke_core.dialogue import Turn
from ke_core.lm.chaining import chain_dialogues
from ke_core.lm.encoding import Encoded, Encoder
from ke_core.lm.job import Job

Batches = Iterator[list[list[Turn]]]


def texts(job: Job) -> Iterator[str]:
    """Each turn, in every case that the encoder may give it."""
    for batch in chain(_real(job), _messages(job.dialogues_file)):
        for turn in chain.from_iterable(batch):
            yield f" {turn['content']} {turn['content'].lower()}"


def encode(job: Job, encoder: Encoder, context: int) -> tuple[Encoded, int]:
    """All the sequences, the real dialogues first, and how many of those there are."""
    real, generated = (
        Encoded.join([encoder.encode(batch, context) for batch in chain([[]], batches)])
        for batches in (_real(job), _messages(job.dialogues_file))
    )
    self_contained = pyarrow.dataset.dataset(job.dialogues_file).to_table(["self_contained"])[0].to_numpy()
    generated = chain_dialogues(generated, self_contained, job.chain_share, context, job.seed)
    return Encoded.join([real, generated]), len(real.lengths)


def _real(job: Job) -> Batches:
    return _messages(job.corpus_file, pyarrow.dataset.field("split") == "train")


def _messages(path: str, where: Any = None) -> Batches:
    for batch in pyarrow.dataset.dataset(path).to_batches(columns=["messages"], filter=where, batch_size=4096):
        yield batch["messages"].to_pylist()
