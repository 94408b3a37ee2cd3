"""Training a corpus's reader: `accelerate launch -m ke_core.models.imprint.recorded.training JOB`."""

import json
from pathlib import Path

import numpy as np
from accelerate import Accelerator

from ke_core.lm.job import Job, OnReport
from ke_core.lm.train import main
from ke_core.models.imprint.reader import weights
from ke_core.models.imprint.reader.training import fit, save
from ke_core.models.imprint.recorded import lesson
from ke_core.models.imprint.recorded.network import RecordedReader


def train(job: Job, accelerator: Accelerator, on_report: OnReport) -> None:
    folder, rng = Path(job.dialogues_file), np.random.default_rng(job.seed)
    talks, start = lesson.read(folder / lesson.LESSONS), weights.load(folder)
    reader = RecordedReader(start, **json.loads((folder / lesson.SHAPE).read_bytes()))
    # A lesson's repeats are spread over the whole training.
    turns = [
        ((repeat + rng.random()) / count, number)
        for number, talk in enumerate(talks)
        for count in [int(talk.repeats + rng.random())]
        for repeat in range(count)
    ]
    order = np.array([number for _, number in sorted(turns)])
    lengths, labels = np.array([(len(talk.lesson.roles), len(talk.decisions)) for talk in talks]).T
    fit(job, reader, talks, order, lengths, labels, accelerator, on_report)
    if accelerator.is_main_process:
        save(accelerator.unwrap_model(reader, keep_fp32_wrapper=False), start.tokenizer, Path(job.output_folder))


if __name__ == "__main__":
    main(train)
