"""A flow run's summary, as Markdown on its page in Prefect."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl
from prefect.artifacts import create_markdown_artifact

from ke_core.kb.diff import Diff
from ke_core.metrics.score import Score
from ke_core.pipeline.disclosure import sections
from ke_core.pipeline.outputs import Outputs
from ke_core.pipeline.telling import MEANINGS, better_direction, outcome_of
from ke_core.templates.template import read_templates

SAMPLES, MAX_CHANGES = 5, 50
SAMPLED = {
    "answers": ("Sample customers' questions", ["question", "reply", "right"]),
    "audit": ("Sample audit replies", ["question", "reply", "value"]),
    "audit_misses": ("Sample misses", ["question", "reply", "value"]),
    "audit_stale": ("Sample outdated answers", ["name", "column"]),
    "audit_inventions": ("Sample inventions", ["question", "reply"]),
    "predictions": ("Sample replies", ["user", "model", "human"]),
}


def show_summary(title: str, sentences: str, *sections: str) -> None:
    """The title and the sentences are plain text, and the sections are Markdown."""
    markdown = "\n\n".join(filter(None, [f"# {_text(title)}", _text(sentences), *sections]))
    create_markdown_artifact(markdown, key="ke-run-summary", description=_text(title))


def summarise_run(outputs: Outputs, result: Mapping[str, Any], change: Diff | None, link: str) -> None:
    templates = read_templates(outputs.data["templates"])[:SAMPLES] if "templates" in outputs.data else []
    tables, scores = outputs.tables(), outputs.scores()
    main = [
        score
        for score in scores
        if ("." not in score.name or score.name in MEANINGS) and not score.name.startswith("champion_")
    ]
    before = {score.name.removeprefix("champion_"): score for score in scores if score.name.startswith("champion_")}
    verb = "Refused" if "refusal" in result else result["outcome"].capitalize()
    show_summary(
        f"{verb}: {result['model']}, version {result['model_version']}",
        outcome_of(result),
        f"[Open the run in MLflow]({link})",
        _changes(change) if change else "",
        *disclosed(result),
        _scores("Scores", main, before),
        *(_sample(title, tables[name][columns]) for name, (title, columns) in SAMPLED.items() if name in tables),
        _scores("Scores in detail", [score for score in scores if "." in score.name], {}),
        table(
            "Sample templates",
            ["turns", "goal query"],
            [(" ⏎ ".join(turn["content"] for turn in template.messages), template.query) for template in templates],
        ),
    )


def disclosed(result: Mapping[str, Any]) -> list[str]:
    return [
        f"## {title}\n\n" + "\n".join(f"- {_text(line)}" for line in lines) for title, lines in sections(result).items()
    ]


def _changes(change: Diff) -> str:
    rows = [(*cell, *values) for cell, values in change.cells().items()]
    rows += [(row.name, "the whole row", "", "added") for row in change.added]
    rows += [(row.name, "the whole row", "", "removed") for row in change.removed]
    more = f"\n\nAnd {len(rows) - MAX_CHANGES:,} more." * (len(rows) > MAX_CHANGES)
    return table("What changed", ["row", "column", "before", "now"], rows[:MAX_CHANGES]) + more


def _scores(title: str, scores: Sequence[Score], of_champion: Mapping[str, Score]) -> str:
    def unit(score: Score) -> str:
        return " of 100" if "bleu" in score.name else "%"

    rows = [
        [
            f"{score.name}: {MEANINGS[score.name]}" if score.name in MEANINGS else score.name,
            f"{score.value:g}{unit(score)}",
            f"{score.low:g} to {score.high:g}",
            better_direction(score.name),
            *[f"{of_champion[score.name].value:g}%" if score.name in of_champion else ""] * bool(of_champion),
        ]
        for score in scores
    ]
    return table(
        title, ["score", "value", "95% interval", "better is", *["the champion before"] * bool(of_champion)], rows
    )


def _sample(title: str, frame: pl.DataFrame) -> str:
    return table(title, frame.columns, frame.sample(min(SAMPLES, len(frame)), seed=0).rows())


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    body = ["| " + " | ".join(map(_text, row)) + " |" for row in rows]
    head = [f"## {title}\n", "| " + " | ".join(header) + " |", "|---" * len(header) + "|"]
    return "\n".join(head + body) if body else ""


def _text(value: Any) -> str:
    """Users' text must not become Markdown or HTML."""
    return html.escape(re.sub(r"([\\`*_\[\]|~])", r"\\\1", " ".join(str(value).split())), quote=False)
