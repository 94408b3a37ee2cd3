"""The trainer, run by `accelerate launch -m ke_core.lm.train JOB`. It reports as JSON lines on stdout."""

import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import psutil
import transformers
from accelerate import Accelerator
from accelerate.utils import set_seed

from ke_core.errors import InputError, is_disk_full
from ke_core.lm import dataset, network
from ke_core.lm.fitting import fit
from ke_core.lm.job import OWNER_VARIABLE, REPORT_MARK, Job, Report
from ke_core.lm.learner import make_accelerator

AnyJob = TypeVar("AnyJob", bound=Job)
Training = Callable[[AnyJob, Accelerator, Callable[[Report], None]], None]


def train(job: Job, accelerator: Accelerator, on_report: Callable[[Report], None]) -> None:
    model, tokenizer = network.load_base(job, dataset.texts(job))
    fit(job, model, tokenizer, accelerator, on_report)
    if accelerator.is_main_process:
        network.save(model.cpu(), tokenizer, Path(job.output_folder))


def _train_and_exit(job: AnyJob, training: Training[AnyJob], in_stages: bool) -> NoReturn:
    accelerator = make_accelerator(job.precision, in_stages)
    if job.processes not in (None, accelerator.num_processes):
        raise RuntimeError(f"accelerate started {accelerator.num_processes} processes instead of {job.processes}")
    set_seed(job.seed)
    training(job, accelerator, lambda report: _report(**report))
    accelerator.end_training()
    # Freeing the model can hang: torch holds the GIL while it waits for a gloo thread that needs it.
    os._exit(0)


def _report(**fields: Any) -> None:
    print(REPORT_MARK + json.dumps(fields), flush=True)


def _exit_with(owner: psutil.Process) -> None:
    owner.wait()
    os._exit(1)


def main(kind: type[AnyJob], training: Training[AnyJob], in_stages: bool = False) -> None:
    if OWNER_VARIABLE in os.environ:
        # Each rank has its own process group, so nothing else ends it when the flow is killed.
        owner = psutil.Process(int(os.environ[OWNER_VARIABLE]))
        threading.Thread(target=_exit_with, args=[owner], daemon=True).start()
    transformers.logging.disable_progress_bar()
    try:
        _train_and_exit(kind.load(Path(sys.argv[1])), training, in_stages)
    except InputError as error:
        _report(error=str(error))
        sys.exit(error.exit_status)
    except Exception as error:
        if is_disk_full(error):  # Then the log cannot say so.
            _report(disk_full=True)
        raise


if __name__ == "__main__":
    main(Job, train)
