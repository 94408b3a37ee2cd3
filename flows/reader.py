"""The flow that trains the reader which all tables share."""

import json
import shutil
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from flows.operating import ke_flow
from ke_core.base import storage
from ke_core.base.settings import LaunchSettings, LessonSettings, ReaderSettings
from ke_core.corpora import requests
from ke_core.corpora.source import downloaded
from ke_core.lm.job import WEIGHTS, Report
from ke_core.models.imprint.english.meanings import MEANINGS
from ke_core.models.imprint.reader import steps
from ke_core.models.imprint.reader.weights import SCORES
from ke_core.pipeline.run import Step
from tasks import cache
from tasks.publish import Result
from tasks.tracking import registry


@ke_flow("ke-reader", "Train the reader")
def ke_reader(
    out: Annotated[str, Field(description="A new folder for its weights, its tokenizer and its word vectors.")],
    settings: Annotated[
        ReaderSettings | None, Field(description="Default: a full training, from random layers.")
    ] = None,
    seed: Annotated[int, Field(description="Of the lessons and the first weights.")] = 0,
) -> Result:
    """Train a reader on the package's lessons, and score it on the domains that are held out."""
    chosen, client = settings or ReaderSettings(), registry.connect()
    people = downloaded("requests", requests.FILES) if chosen.people else None
    run = client.create_run(registry.experiment_id(client), run_name="reader").info.run_id

    def log(report: Report) -> None:
        client.log_metric(run, "loss", report["loss"], step=int(report["step"]))

    def cached(step: Step, *inputs: Any, **unkeyed: Any) -> Path:
        return cache.run_cached(step, cache.folder_for(step, inputs), inputs, unkeyed, log)

    status = "FAILED"
    try:
        with storage.new_folder(Path(out)) as draft:
            for name, value in (chosen.model_dump() | {"seed": seed}).items():
                client.log_param(run, name, value)
            of_lessons = LessonSettings(**chosen.model_dump(include=set(LessonSettings.model_fields)))
            lessons = cached(steps.write_lessons, of_lessons, people, seed) / steps.LESSONS
            shutil.copytree(
                cached(steps.train_shared_reader, lessons, chosen, seed, launch=LaunchSettings()) / WEIGHTS, draft
            )
            if chosen.encoder:
                shutil.copy(cached(steps.distil_meanings, chosen.encoder, people, seed) / MEANINGS, draft)
        scores = json.loads((Path(out) / SCORES).read_text())
        for domain, score in scores.items():
            client.log_metric(run, f"whole_parse.{domain}", score)
        status = "FINISHED"
    finally:
        client.set_terminated(run, status)
    return {"folder": str(Path(out).absolute()), "run_id": run, "scores": scores}
