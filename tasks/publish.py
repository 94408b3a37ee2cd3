"""The last task of a run: results to MLflow, and a summary to Prefect."""

import html
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from prefect import task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from ke_core.base import storage
from ke_core.base.errors import Refusal
from ke_core.base.home import ke_home
from ke_core.pipeline.outputs import Outputs
from ke_core.research.sweep import plot_sweep
from ke_core.templates.template import read_templates
from tasks.gating import Verdict
from tasks.tracking import registry
from tasks.tracking.run import Tracker

SAMPLES = 5
SAMPLED = {
    "answers": ("Sample customers' questions", ["question", "reply", "right"]),
    "audit": ("Sample audit replies", ["question", "reply", "value"]),
    "audit_misses": ("Sample misses", ["question", "reply", "value"]),
    "audit_stale": ("Sample outdated answers", ["name", "column"]),
    "audit_inventions": ("Sample inventions", ["question", "reply"]),
    "predictions": ("Sample replies", ["user", "model", "human"]),
}

Result = dict[str, str | float]


@task(cache_policy=NO_CACHE, result_serializer="json")
def publish(outputs: Outputs, verdict: Verdict, tracker: Tracker) -> Result:
    """Log and register in MLflow, move the champion if the gate agrees, and summarise the run."""
    outputs = replace(outputs, gate_scores=verdict.scores)
    registered = tracker.register(outputs)
    verdict = replace(verdict, refusal=tracker.decide(registered, verdict.refusal, verdict.facts_lost))
    result: Result = {
        **outputs.remarks,
        "promoted": not verdict.refusal,
        **({"refusal": verdict.refusal} if verdict.refusal else {}),
        **outputs.result(),
        "model": registered.name,
        "model_version": int(registered.version),
        "model_folder": str(registry.fetch_version(registered)),
        "mlflow_run_id": registered.run_id,
    }
    if outputs.report:
        with storage.atomic(report := ke_home() / "reports" / f"{registered.name}-v{registered.version}.html") as draft:
            shutil.copyfile(outputs.report, draft)
        result["report"] = str(report)
    show_summary(_summary(outputs, result, tracker.page_of(registered.run_id)))
    return result


@task(cache_policy=NO_CACHE, result_serializer="json")
def publish_sweep(points: pl.DataFrame, scores: Sequence[str], name: str, tracker: Tracker) -> Result:
    """Log a sweep's table and plot, and summarise it."""
    plot = plot_sweep(points, scores, name)
    run_id = tracker.record_sweep(points, plot)
    with storage.atomic(path := ke_home() / "sweeps" / f"{run_id}.png") as draft:
        plot.savefig(draft)
    shown = points.select("point", *(score for score in scores if score in points))
    link = f"[Open the sweep in MLflow]({tracker.page_of(run_id)})"
    show_summary(f"# {_text(name)}\n\n{link}\n\n{_table('Scores', shown.columns, shown.rows())}")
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


def show_summary(markdown: str) -> None:
    create_markdown_artifact(markdown, key="ke-run-summary", description="What the run found")


def _summary(outputs: Outputs, result: Result, link: str) -> str:
    templates = read_templates(outputs.data["templates"])[:SAMPLES] if "templates" in outputs.data else []
    tables = outputs.tables()
    scores = [(score.name, score.value, f"{score.low} to {score.high}", score.signature) for score in outputs.scores()]
    sections = [
        f"# {_text(result['model'])}, version {result['model_version']}",
        f"**Refused.** {_text(result['refusal'])}" if "refusal" in result else "It is the champion.",
        f"[Open the run in MLflow]({link})",
        _table("Scores", ["score", "value", "95% interval", "scorer"], scores),
        _table(
            "Sample templates",
            ["turns", "goal query"],
            [(" ⏎ ".join(turn["content"] for turn in template.messages), template.query) for template in templates],
        ),
        *(_sample(title, tables[name][columns]) for name, (title, columns) in SAMPLED.items() if name in tables),
    ]
    return "\n\n".join(filter(None, sections))


def _sample(title: str, frame: pl.DataFrame) -> str:
    return _table(title, frame.columns, frame.sample(min(SAMPLES, len(frame)), seed=0).rows())


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    body = ["| " + " | ".join(map(_text, row)) + " |" for row in rows]
    return (
        "\n".join([f"## {title}\n", "| " + " | ".join(header) + " |", "|---" * len(header) + "|", *body])
        if body
        else ""
    )


def _text(value: Any) -> str:
    """Users' text must not become Markdown or HTML."""
    return html.escape(re.sub(r"([\\`*_\[\]|~])", r"\\\1", " ".join(str(value).split())), quote=False)
