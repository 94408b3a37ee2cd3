"""The flow that trains the reader which all tables share."""

import json
import shutil
from pathlib import Path
from typing import Annotated

from pydantic import Field

from flows.operating import ke_flow
from ke_core.base import storage
from ke_core.base.settings import LaunchSettings, ReaderSettings
from ke_core.lm.job import WEIGHTS, Report
from ke_core.models.imprint.reader.steps import train_shared_reader
from ke_core.models.imprint.reader.weights import SCORES
from tasks import cache
from tasks.publish import Result
from tasks.tracking import registry


@ke_flow("ke-reader", "Train the reader")
def ke_reader(
    out: Annotated[str, Field(description="A new folder for its weights and its tokenizer.")],
    settings: Annotated[
        ReaderSettings | None, Field(description="Default: those of the reader in the package.")
    ] = None,
    seed: int = 0,
) -> Result:
    """Train a reader on the package's lessons, and score it on the domains that are held out."""
    inputs, client = (chosen := settings or ReaderSettings(), seed), registry.connect()
    run = client.create_run(registry.experiment_id(client), run_name="reader").info.run_id

    def log(report: Report) -> None:
        client.log_metric(run, "loss", report["loss"], step=int(report["step"]))

    status = "FAILED"
    try:
        with storage.new_folder(Path(out)) as draft:
            for name, value in (chosen.model_dump() | {"seed": seed}).items():
                client.log_param(run, name, value)
            folder = cache.folder_for(train_shared_reader, inputs)
            shutil.copytree(
                cache.run_cached(train_shared_reader, folder, inputs, {"launch": LaunchSettings()}, log) / WEIGHTS,
                draft,
            )
        scores = json.loads((Path(out) / SCORES).read_text())
        for domain, score in scores.items():
            client.log_metric(run, f"whole_parse.{domain}", score)
        status = "FINISHED"
    finally:
        client.set_terminated(run, status)
    return {"folder": str(Path(out).absolute()), "run_id": run, "scores": scores}
