"""The last task of a run: results to MLflow, and a summary to Prefect."""

import html
import re
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl
from prefect import task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from ke_core import model_folder
from ke_core.metrics.score import signatures
from ke_core.templates.template import read_templates
from tasks.outputs import Outputs
from tasks.tracking import Tracker

SAMPLES = 5
SAMPLED = {
    "audit": ("Sample audit replies", ["question", "reply", "value"]),
    "audit_misses": ("Sample misses", ["question", "reply", "value"]),
    "audit_stale": ("Sample outdated answers", ["question", "reply", "value"]),
    "audit_inventions": ("Sample inventions", ["question", "reply"]),
    "predictions": ("Sample replies", ["user", "model", "human"]),
}

Result = dict[str, str | float]


@task(cache_policy=NO_CACHE)
def publish(outputs: Outputs, tracker: Tracker) -> Result:
    """Log and register in MLflow, and summarise the run."""
    registered = tracker.publish(outputs)
    result: Result = {
        **outputs.remarks,
        **outputs.metrics(),
        **signatures(outputs.scores()),
        "split": model_folder.read_manifest(outputs.model).recipe.evaluate.split,
        "fact_columns": ",".join(model_folder.read_kb(outputs.model).fact_columns),
        "model": registered.name,
        "model_version": int(registered.version),
        "model_folder": str(outputs.model),
        "mlflow_run_id": registered.run_id,
    }
    create_markdown_artifact(
        _summary(outputs, result), key="ke-run-summary", description="Scores, templates and replies"
    )
    return result


def _summary(outputs: Outputs, result: Result) -> str:
    templates = read_templates(outputs.data["templates"])[:SAMPLES]
    tables = outputs.tables()
    scores = [(score.name, score.value, f"{score.low} to {score.high}", score.signature) for score in outputs.scores()]
    sections = [
        f"# {_text(result['model'])}, version {result['model_version']}\n\nMLflow run `{result['mlflow_run_id']}`",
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
