"""One MLflow run for a flow run: the loss while it trains, then scores, tables and the registered model."""

from importlib.metadata import version
from pathlib import Path
from types import TracebackType
from typing import Any

import mlflow
import polars as pl
from mlflow.entities import Dataset, DatasetInput, Metric, Param
from mlflow.entities.model_registry import ModelVersion
from mlflow.utils.time import get_current_time_millis
from prefect.runtime import flow_run

from ke_core import model_folder
from ke_core.recipes import Recipe
from tasks import registry
from tasks.cache_key import cache_key
from tasks.outputs import Outputs

LOCAL_PREFECT_UI = "http://127.0.0.1:4200"
OUTPUTS_TAG = "ke.outputs"


class Tracker:
    """The run opens only when there is something new to log, so repeating a finished run adds nothing to MLflow."""

    def __init__(self, name: str, source: str, recipe: Recipe) -> None:
        self._name, self._source, self._recipe = name, source, recipe
        self._client = registry.connect()
        self._experiment = registry.experiment_id(self._client)
        self._run_id: str | None = None
        self._logged_steps: set[float] = set()
        self._logged_kbs: set[str] = set()

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._run_id:
            failure = "FAILED" if isinstance(error, Exception) else "KILLED"
            self._client.set_terminated(self._run_id, failure if error else "FINISHED")

    def log_reports(self, *reports: dict[str, float]) -> None:
        metrics = [
            Metric(name, report[name], get_current_time_millis(), int(report["step"]))
            for report in reports
            if report["step"] not in self._logged_steps
            for name in ("loss", "learning_rate", "steering_recall")
            if name in report
        ]
        self._client.log_batch(self._run(), metrics=metrics)
        self._logged_steps.update(report["step"] for report in reports)

    def log_kb(self, report: dict[str, Any]) -> None:
        """A nested run for one test KB. It is logged when finished, so a worker that dies leaves none open."""
        if report["kb"] not in self._logged_kbs:
            now, tags = get_current_time_millis(), {"mlflow.parentRunId": self._run(), "ke.table": report["table"]}
            run = self._client.create_run(self._experiment, now - int(1000 * report["seconds"]), tags, report["kb"])
            costs = [Metric(name, value, now, 0) for name, value in report.items() if isinstance(value, int | float)]
            self._client.log_batch(run.info.run_id, metrics=costs)
            self._client.set_terminated(run.info.run_id, end_time=now)
            self._logged_kbs.add(report["kb"])

    def publish(self, outputs: Outputs) -> ModelVersion:
        """Log and register, unless just these outputs already are. Either way, that version becomes the champion."""
        key = cache_key(self._name, outputs.model, outputs.audited, outputs.adapted, *outputs.scored.values())
        registered = None if self._run_id else self._find(key)
        if registered is None:
            self._log_results(outputs)
            registered = self._register(outputs.model)
            self._client.set_tag(self._run(), OUTPUTS_TAG, key)
        self._client.set_registered_model_alias(self._name, registry.CHAMPION, registered.version)
        return registered

    def _find(self, key: str) -> ModelVersion | None:
        for run in self._client.search_runs([self._experiment], f"tags.`{OUTPUTS_TAG}` = '{key}'"):
            for registered in self._client.search_model_versions(f"run_id = '{run.info.run_id}'"):
                if registered.name == self._name and registry.has_files(self._client, registered):
                    return registered
        return None

    def _run(self) -> str:
        if self._run_id is None:
            link = flow_run.ui_url or f"{LOCAL_PREFECT_UI}/runs/flow-run/{flow_run.id}"
            tags = {
                "ke.model": self._name,
                "ke.version": version("ke-flows"),
                "prefect.flow_run_id": flow_run.id,
                "prefect.flow_run_url": link,
                "mlflow.note.content": f"[Open the Prefect run]({link})",
            }
            run = self._client.create_run(self._experiment, tags=tags, run_name=f"{self._name} ({self._recipe.name})")
            self._run_id = run.info.run_id
            settings = {"source": self._source, "recipe": self._recipe.name, **self._recipe.flat()}
            self._client.log_batch(self._run_id, params=[Param(key, str(value)) for key, value in settings.items()])
        return self._run_id

    def _log_results(self, outputs: Outputs) -> None:
        client, run = self._client, self._run()
        self.log_reports(*outputs.reports())  # A cached or resumed training has a loss curve too.
        now = get_current_time_millis()
        client.log_batch(run, metrics=[Metric(name, value, now, 0) for name, value in outputs.metrics().items()])
        for name, remark in outputs.remarks.items():
            client.set_tag(run, f"ke.{name}", remark)
        for name, digest in model_folder.read_manifest(outputs.model).fingerprints.items():
            client.set_tag(run, f"ke.sha256.{name}", digest)
            source = mlflow.data.sources.LocalArtifactDatasetSource(str(outputs.data[name])).to_json()
            client.log_inputs(run, [DatasetInput(Dataset(name, digest[:32], "local", source))])
        tables = {"scores": pl.DataFrame(outputs.scores()), **outputs.tables()}
        for name, table in tables.items():
            client.log_table(run, table.to_pandas(), f"{name}.json")
        for report in tables.get("kbs", pl.DataFrame()).iter_rows(named=True):
            self.log_kb(report)
        for place, (split, folder) in enumerate(outputs.scored.items()):
            client.log_artifact(run, str(folder / "predictions.jsonl"), split if place else None)

    def _register(self, folder: Path) -> ModelVersion:
        requirements = [
            f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "transformers", "accelerate")
        ]
        with mlflow.start_run(self._run()):
            logged = mlflow.transformers.log_model(
                str(folder),
                name="model",
                task="llm/v1/chat",
                pip_requirements=requirements,
                registered_model_name=self._name,
            )
        return self._client.get_model_version(self._name, logged.registered_model_version)
