"""One MLflow run for a flow run: the loss while it trains, then scores, tables and the registered model."""

import logging
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any

import mlflow
import polars as pl
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.utils.time import get_current_time_millis
from prefect.runtime import flow_run
from prefect.settings import get_current_settings

from ke_core.base.settings import Recipe
from ke_core.corpora.source import PUBLISHED
from ke_core.models import model_folder
from ke_core.pipeline.outputs import Outputs
from ke_core.research.report import Run, command_for
from tasks import cache
from tasks.cache_key import cache_key
from tasks.runtime.environment import page_of
from tasks.tracking import champions, registry

logger = logging.getLogger("ke_core.tracking")

MAX_RUNS, MAX_NAME = 10_000, 250
NEW_UI = "/v2"
"""Of the server that `ke up` starts. A run's address without it opens the old one."""


if TYPE_CHECKING:
    from matplotlib.figure import Figure


OUTPUTS_TAG, COMMAND_TAG, HARDWARE_TAG = "ke.outputs", "ke.command", "ke.hardware"

SIDE_INTERVAL = re.compile(r"(champion_|.+\.).+_(low|high)")


def metric_name(score: str) -> str:
    """MLflow takes no combining marks, as a column's name may hold, so they stand as their code points."""
    return re.sub(r"[^\w. -]", lambda found: f"u{ord(found[0]):04x}", score)[:MAX_NAME]


def _hardware() -> str:
    from ke_core.lm.hardware import describe_hardware  # A run that trains nothing is spared importing torch.

    return describe_hardware()


class Tracker:
    """The run opens only when there is something new to log, so repeating a finished run adds nothing to MLflow.

    Its maker holds the model's lock.
    """

    def __init__(self, name: str, source: str, recipe: Recipe, parent: str | None = None) -> None:
        self._name, self._source, self._recipe, self._parent = name, source, recipe, parent
        self.folders: set[Path] = set()
        """Those of the run's steps, to add up what they cost."""
        self._client = registry.connect()
        self._experiment = registry.experiment_id(self._client)
        self._started = time.monotonic()
        self._run_id: str | None = None
        self._is_live = True
        self._logged_steps: set[float] = set()
        self._logged_kbs: set[str] = set()

    def __enter__(self) -> "Tracker":
        running = [] if self._parent else self._client.search_runs([self._experiment], "attributes.status = 'RUNNING'")
        for run in running:
            if run.data.tags.get("ke.model") == self._name:  # Its process was killed, or could not reach MLflow.
                self._client.set_terminated(run.info.run_id, "KILLED")
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._run_id and error:
            with suppress(MlflowException):
                self._client.set_terminated(self._run_id, "FAILED" if isinstance(error, Exception) else "KILLED")

    def follow_training(self, report: dict[str, float]) -> None:
        if self._is_live:
            with self._unless_gone():
                self._log_reports(report)

    def follow_kb(self, report: dict[str, Any]) -> None:
        if self._is_live:
            with self._unless_gone():
                self._log_kb(report)

    def register(self, outputs: Outputs) -> ModelVersion:
        """Log and register, unless just these outputs already are."""
        key = cache_key(
            self._name,
            outputs.model,
            outputs.audited,
            outputs.adapted,
            *outputs.scored.values(),
            *outputs.compared.values(),
        )
        registered = None if self._run_id else self._find(key)
        if registered is None:
            self._log_results(outputs)
            number = registry.register(self._client, self._run(), self._name, outputs.model).version
            self._log(tags={"mlflow.runName": f"{self._name} v{number}", OUTPUTS_TAG: key})
            self._client.set_model_version_tag(
                self._name, number, champions.FINGERPRINT, model_folder.version_of(outputs.model)
            )
            self._log_minutes()
            registered = self._client.get_model_version(self._name, number)
        return registered

    def nested(self, label: str, recipe: Recipe) -> "Tracker":
        """For a point of this sweep."""
        child = Tracker(self._name, self._source, recipe, self._run())
        child._log(tags={"mlflow.runName": label})
        return child

    def record(self, outputs: Outputs) -> None:
        """Log, and register nothing."""
        self._log_results(outputs)
        self._log_minutes()
        self._client.set_terminated(self._run())

    def record_sweep(self, points: pl.DataFrame, plot: "Figure") -> str:
        """Returns the run's id."""
        self._client.log_table(self._run(), points.to_pandas(), "sweep.json")
        self._client.log_figure(self._run(), plot, "sweep.png")
        self._client.set_terminated(self._run())
        return self._run()

    def decide(self, registered: ModelVersion, refusal: str | None, facts_lost: float) -> str | None:
        """Returns the reason, if the version does not become the champion."""
        self._client.set_model_version_tag(self._name, registered.version, champions.FACTS_LOST, facts_lost)
        refusal = refusal or champions.promote(self._client, registered)
        champions.set_verdict(self._client, registered, f"refused: {refusal}" if refusal else "promoted")
        return refusal

    def page_of(self, run_id: str) -> str:
        return f"{registry.page()}/#/experiments/{self._experiment}/runs/{run_id}"

    @contextmanager
    def _unless_gone(self) -> Iterator[None]:
        try:
            yield
        except MlflowException:
            self._is_live = False
            logger.warning("MLflow does not answer. The work goes on, and is logged at its end.")

    def _log_reports(self, *reports: dict[str, float]) -> None:
        metrics = [
            Metric(name, report[name], get_current_time_millis(), int(report["step"]))
            for report in reports
            if report["step"] not in self._logged_steps
            for name in ("loss", "learning_rate", "steering_recall")
            if name in report
        ]
        self._client.log_batch(self._run(), metrics=metrics)
        self._logged_steps.update(report["step"] for report in reports)

    def _log_kb(self, report: dict[str, Any]) -> None:
        """A nested run for one test KB. It is logged when finished, so a worker that dies leaves none open."""
        if report["kb"] not in self._logged_kbs:
            now, tags = get_current_time_millis(), {"mlflow.parentRunId": self._run(), "ke.table": report["table"]}
            run = self._client.create_run(self._experiment, now - int(1000 * report["seconds"]), tags, report["kb"])
            costs = [Metric(name, value, now, 0) for name, value in report.items() if isinstance(value, int | float)]
            self._client.log_batch(run.info.run_id, metrics=costs)
            self._client.set_terminated(run.info.run_id, end_time=now)
            self._logged_kbs.add(report["kb"])

    def _find(self, key: str) -> ModelVersion | None:
        for run in self._client.search_runs([self._experiment], f"tags.`{OUTPUTS_TAG}` = '{key}'"):
            for registered in self._client.search_model_versions(f"run_id = '{run.info.run_id}'"):
                if registered.name == self._name and registry.has_files(self._client, registered):
                    return registered
        return None

    def _run(self) -> str:
        if self._run_id is None:
            page = get_current_settings().ui_url or page_of("prefect")
            link = f"{page}{NEW_UI * (page == page_of('prefect'))}/runs/flow-run/{flow_run.id}"
            tags = {
                "ke.model": self._name,
                "ke.version": version("ke-flows"),
                "prefect.flow": flow_run.flow_name,
                "prefect.flow_run_id": flow_run.id,
                "prefect.flow_run_url": link,
                "mlflow.note.content": f"[Open the Prefect run]({link})",
                **({"mlflow.parentRunId": self._parent} if self._parent else {}),
            }
            self._run_id = self._client.create_run(self._experiment, tags=tags, run_name=self._name).info.run_id
            self._log_settings()
        return self._run_id

    def _log_settings(self) -> None:
        settings = {"source": self._source, "recipe": self._recipe.name, **self._recipe.flat()}
        self._client.log_batch(self._run(), params=[Param(key, str(value)) for key, value in settings.items()])

    def _log(self, metrics: dict[str, float] | None = None, tags: dict[str, str] | None = None) -> None:
        now = get_current_time_millis()
        points = [Metric(metric_name(name), value, now, 0) for name, value in (metrics or {}).items()]
        self._client.log_batch(self._run(), points, tags=[RunTag(*tag) for tag in (tags or {}).items()])

    def _log_minutes(self) -> None:
        seconds = {"minutes": time.monotonic() - self._started, "work_minutes": cache.seconds_of(self.folders)}
        self._log({name: round(spent / 60, 2) for name, spent in seconds.items()})

    def _command(self, outputs: Outputs) -> str:
        """Empty where the run rests on files or a model of the user's own."""
        is_repeatable = self._source in PUBLISHED and outputs.remarks["outcome"] == "trained"
        has_templates = "templates" in model_folder.read_manifest(outputs.model).inputs
        return command_for(self._source, self._recipe) if is_repeatable and not has_templates else ""

    def _log_results(self, outputs: Outputs) -> None:
        client, run = self._client, self._run()
        self._log_settings()
        self._log(tags={COMMAND_TAG: self._command(outputs), HARDWARE_TAG: _hardware() if outputs.reports() else ""})
        self._log_reports(*outputs.reports())  # A cached or resumed training has a loss curve too.
        # The intervals of a score's parts, and the champion's, would crowd the compare view. They are in scores.json.
        self._log({key: value for key, value in outputs.metrics().items() if not SIDE_INTERVAL.fullmatch(key)})
        self._log(tags={"ke.reason": ""} | {f"ke.{name}": remark for name, remark in outputs.remarks.items()})
        for name, digest in model_folder.read_manifest(outputs.model).fingerprints.items():
            client.set_tag(run, f"ke.sha256.{name}", digest)
            source = mlflow.data.sources.LocalArtifactDatasetSource(str(outputs.data[name])).to_json()
            client.log_inputs(run, [DatasetInput(Dataset(name, digest[:32], "local", source))])
        tables = {"scores": pl.DataFrame(outputs.scores()), **outputs.tables()}
        for name, table in tables.items():
            client.log_table(run, table.to_pandas(), f"{name}.json")
        if outputs.report:
            client.log_artifact(run, str(outputs.report))
        if "rounds" in tables:
            from ke_core.research.plots import plot_z

            client.log_figure(run, plot_z(tables["rounds"]), "z_over_rounds.png")
        for report in tables.get("kbs", pl.DataFrame()).iter_rows(named=True):
            self._log_kb(report)
        for place, (split, folder) in enumerate(outputs.scored.items()):
            client.log_artifact(run, str(folder / "predictions.jsonl"), split if place else None)


def finished_runs(recipe: str, split: str) -> dict[str, list[Run]]:
    """By published corpus, the newest first. Those that scored only a sample of the split are left out."""
    client, runs = registry.connect(), defaultdict(list)
    wanted = {"recipe": recipe, "evaluate.split": split, "evaluate.max_dialogues": "None"}
    query = f"attributes.status = 'FINISHED' and tags.`{COMMAND_TAG}` LIKE 'ke run %'"
    for run in client.search_runs([registry.experiment_id(client)], query, max_results=MAX_RUNS):
        settings, tags = run.data.params, run.data.tags
        if wanted.items() <= settings.items():
            runs[settings["source"]].append(
                Run(settings["method"], tags[COMMAND_TAG], tags[HARDWARE_TAG], run.data.metrics)
            )
    return {corpus: runs[corpus] for corpus in PUBLISHED if corpus in runs}
