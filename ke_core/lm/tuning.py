"""Short further training of a KE model, in this process: for a KB's changes, or for a small KB of its own."""

import copy
import ctypes
import gc
import platform
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import set_seed

from ke_core.base.settings import ModelSettings, TrainSettings, TuningSettings
from ke_core.lm import network
from ke_core.lm.encoding import chat_template
from ke_core.lm.job import Job, OnReport
from ke_core.lm.name_tokens import retire_name_tokens
from ke_core.lm.train import fit
from ke_core.lm.trainer import make_accelerator

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4

_load_once = lru_cache(maxsize=1)(lambda folder, _version: network.load(folder))


def tune(
    folder: Path,
    dialogues: Path,
    probes: Path,
    model: ModelSettings,
    settings: TuningSettings,
    seed: int,
    tokens: int | None = None,
    on_report: OnReport = lambda report: None,
    removed_names: Sequence[str] = (),
) -> network.Loaded:
    """Train a copy of the model, so that nothing of one call reaches the next. Without `tokens`, for whole passes."""
    _keep_freed_memory()
    gc.collect()  # The last call's copy lies in reference cycles, and is large.
    version = [(file.name, file.stat().st_mtime_ns) for file in sorted(folder.iterdir())]
    weights, tokenizer = copy.deepcopy(_load_once(folder, tuple(version)))
    tokenizer.chat_template = chat_template(model.lowercase)
    tuned = weights, retire_name_tokens(weights, tokenizer, removed_names)
    set_seed(seed)
    shared = settings.model_dump(include=set(TrainSettings.model_fields), exclude_none=True)
    schedule = TrainSettings.model_validate({"steering_rounds": 0, "min_steps": 1, **shared, "tokens": tokens})
    with tempfile.TemporaryDirectory() as work, _own_accelerator(settings.precision) as accelerator:
        job = Job(
            corpus_file=None,
            dialogues_file=str(dialogues),
            probes_file=str(probes),
            output_folder=work,
            work_folder=work,
            seed=seed,
            processes=1,
            checkpoint_steps=sys.maxsize,
            model=model,
            train=schedule,
            tuning=settings,
        )
        fit(job, *tuned, accelerator, on_report)
    return tuned


@contextmanager
def _own_accelerator(precision: str) -> Iterator[Accelerator]:
    """accelerate's state is global, and refuses another precision than its first."""
    AcceleratorState._reset_state(reset_partial_state=True)
    try:
        yield make_accelerator(precision)
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)


def _keep_freed_memory() -> None:
    """As ALLOCATOR does for the launched trainer. A running process no longer reads those variables."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
