"""The folders that a run's steps made, and what is reported from them."""

import json
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ke_core import storage
from ke_core.metrics import audit, inventions
from ke_core.metrics.score import Score, flatten
from tasks.steps import SCORES


@dataclass(frozen=True)
class Outputs:
    data: dict[str, Path]
    """The Parquet files that the model was made from: kb, corpus, templates and dialogues."""
    trained: Path
    model: Path
    audited: Path
    scored: dict[str, Path]
    """By split, the chosen one first. Empty for a source without held-out dialogues."""

    def scores(self) -> list[Score]:
        folders = [*self.scored.values(), self.audited]
        return [Score(**fields) for folder in folders for fields in json.loads((folder / SCORES).read_text())]

    def reports(self) -> list[dict[str, float]]:
        return json.loads((self.trained / "reports.json").read_text())

    def answers(self) -> pl.DataFrame:
        return storage.read_parquet(self.audited / "audit.parquet")

    def inventions(self) -> pl.DataFrame:
        return inventions.inventions(storage.read_parquet(self.audited / "unknowns.parquet"))

    def predictions(self) -> pl.DataFrame | None:
        """Of the chosen split."""
        return next((storage.read_parquet(folder / "predictions.parquet") for folder in self.scored.values()), None)

    def metrics(self) -> dict[str, float]:
        answers, predictions = self.answers(), self.predictions()
        sizes = {
            "audited_facts": len(answers),
            "audit_misses": len(audit.misses(answers)),
            "templates": storage.count_rows(self.data["templates"]),
            "ke_dialogues": storage.count_rows(self.data["dialogues"]),
            "train_tokens": self.reports()[-1]["tokens"],
        }
        if predictions is not None:
            sizes |= {"scored_dialogues": predictions["dialogue"].n_unique(), "scored_replies": len(predictions)}
        return flatten(self.scores()) | sizes
