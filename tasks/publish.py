"""The last task of a run: results to MLflow, and a summary to Prefect."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl
from prefect import task
from prefect.cache_policies import NO_CACHE

from ke_core.audit.report import titled
from ke_core.base import storage
from ke_core.base.errors import Refusal
from ke_core.base.home import ke_home
from ke_core.kb.diff import diff
from ke_core.models import model_folder
from ke_core.pipeline.outputs import Outputs
from tasks.gating import Verdict
from tasks.runtime.progress import announce
from tasks.shelving import shelve_versions
from tasks.summary import show_summary, summarise_run, table
from tasks.tracking import registry
from tasks.tracking.run import Tracker

Result = dict[str, str | float]


@task(cache_policy=NO_CACHE, result_serializer="json")
def publish(outputs: Outputs, verdict: Verdict, tracker: Tracker, before: Path | None) -> Result:
    """Log and register in MLflow, move the champion if the gate agrees, and summarise what differs from `before`."""
    old, new = before and model_folder.read_kb(before), model_folder.read_kb(outputs.model)
    change = diff(old, new) if old and type(old) is type(new) else None
    announce("publish")
    outputs = replace(outputs, gate_scores=verdict.scores)
    registered = tracker.register(outputs)
    verdict = replace(verdict, refusal=tracker.decide(registered, verdict.refusal, verdict.facts_lost))
    result: Result = {
        **outputs.remarks,
        "promoted": not verdict.refusal,
        **({"refusal": verdict.refusal} if verdict.refusal else {}),
        **outputs.result(),
        **outputs.sample(),
        "model": registered.name,
        "model_version": int(registered.version),
        "model_folder": str(registry.fetch_version(registered)),
        "mlflow_run_id": registered.run_id,
    }
    if outputs.report:
        with storage.atomic(report := ke_home() / "reports" / f"{registered.name}-v{registered.version}.html") as draft:
            page = outputs.report.read_text(encoding="utf-8")
            draft.write_text(titled(page, registered.name, int(registered.version)), encoding="utf-8")
        result["report"] = str(report)
    summarise_run(outputs, result, change, tracker.page_of(registered.run_id))
    shelve_versions(registered.name, but=registered.version)
    return result


@task(cache_policy=NO_CACHE, result_serializer="json")
def publish_sweep(points: pl.DataFrame, scores: Sequence[str], name: str, tracker: Tracker) -> Result:
    """Log a sweep's table and plot, and summarise it."""
    from ke_core.research.plots import plot_sweep  # Other runs are spared importing matplotlib.

    plot = plot_sweep(points, scores, name)
    run_id = tracker.record_sweep(points, plot)
    with storage.atomic(path := ke_home() / "sweeps" / f"{run_id}.png") as draft:
        plot.savefig(draft)
    shown = points.select("point", *(score for score in scores if score in points))
    link = f"[Open the sweep in MLflow]({tracker.page_of(run_id)})"
    show_summary(name, "Scores run from 0 to 100.", link, table("Scores", shown.columns, shown.rows()))
    cells = {
        f"{score} of {row['point']}{end}": row[score + end]
        for row in points.to_dicts()
        for score in shown.columns[1:]
        for end in ([""] if row[score] is None else ["", "_low", "_high"])
    }
    return {**cells, "points": len(points), "plot": str(path), "mlflow_run_id": run_id}


def unless_refused(result: Result) -> Result:
    if "refusal" in result:
        raise Refusal(
            f"{result['refusal']} Version {result['model_version']} is kept, but is not the champion.", result
        )
    return result
