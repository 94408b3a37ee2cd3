"""The folders that a run's steps made, and what is reported from them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from ke_core.audit import inventions, recall
from ke_core.audit.report import REPORT
from ke_core.base import storage
from ke_core.kb.read import load_kb
from ke_core.lm.job import REPORTS, WEIGHTS
from ke_core.metrics.score import Score, flatten, read_scores, signatures
from ke_core.models import model_folder
from ke_core.models.finetuned.adapting import KB_REPORTS
from ke_core.pipeline.disclosure import disclosure
from ke_core.pipeline.read import Data

SIZES = {"kb": "kb_rows", "templates": "templates", "dialogues": "ke_dialogues"}
SAMPLES = {"answers": ["question", "reply"], "predictions": ["user", "model"], "audit": ["question", "reply"]}


@dataclass(frozen=True)
class Outputs:
    data: Data
    trained: Path
    model: Path
    audited: Path | None = None
    """None where there is no one KB to audit."""
    scored: Mapping[str, Path] = field(default_factory=dict)
    """By split, the chosen one first. Empty for a source without held-out dialogues."""
    adapted: Path | None = None
    """Where dialogues bring their own KBs, the merged replies."""
    compared: Mapping[str, Path] = field(default_factory=dict)
    """The scores of baselines and ablations, by the names that they begin with."""
    counts: Mapping[str, float] = field(default_factory=dict)
    remarks: Mapping[str, str] = field(default_factory=dict)
    """What else a flow reports, as metrics and as tags."""
    gate_scores: Sequence[Score] = ()

    def scores(self) -> list[Score]:
        beside = [
            score.renamed(f"{name}_{score.name}")
            for name, folder in self.compared.items()
            for score in read_scores(folder)
        ]
        of_model = [score for folder in [*self.scored.values(), self.audited] for score in read_scores(folder)]
        return [*of_model, *beside, *self.gate_scores]

    @property
    def weights(self) -> Path:
        return self.trained / WEIGHTS

    @property
    def report(self) -> Path | None:
        return self.audited and self.audited / REPORT

    def result(self) -> dict[str, str | float]:
        """Under the result keys of the reference."""
        kb, recipe = model_folder.read_kb(self.model), model_folder.read_manifest(self.model).recipe
        return {
            **self.metrics(),
            **signatures(self.scores()),
            "split": next(iter(self.scored), recipe.evaluate.split),
            "fact_columns": ",".join(kb.fact_columns),
            "column_kinds": ", ".join(kb.column_kinds),
            **self.disclosure(),
        }

    def disclosure(self) -> dict[str, str]:
        return disclosure(load_kb(self.data["kb"]), model_folder.read_kb(self.model))

    def sample(self) -> dict[str, str]:
        """The first exchange that was scored, whether or not its reply was right."""
        tables = self.tables()
        for name, columns in SAMPLES.items():
            rows = tables[name].select(columns).rows() if name in tables else []
            if rows:
                return dict(zip(["sample_question", "sample_reply"], rows[0], strict=True))
        return {}

    def reports(self) -> list[dict[str, float]]:
        return json.loads((self.trained / REPORTS).read_text())

    def tables(self) -> dict[str, pl.DataFrame]:
        """Those that this kind of run has. The predictions are of the chosen split."""
        files = {
            "audit": (self.audited, "audit.parquet"),
            "audit_inventions": (self.audited, "unknowns.parquet"),
            "answers": (self.audited, "answers.parquet"),
            "audit_stale": (self.audited, "stale.parquet"),
            "predictions": (next(iter(self.scored.values()), None), "predictions.parquet"),
            "rounds": (self.data["dialogues"].parent if "dialogues" in self.data else None, "rounds.parquet"),
            "kbs": (self.adapted, KB_REPORTS),
        }
        paths = {name: folder / file for name, (folder, file) in files.items() if folder}
        tables = {name: storage.read_parquet(path) for name, path in paths.items() if path.exists()}
        if self.audited:
            tables["audit_misses"] = recall.misses(tables["audit"])
            tables["audit_inventions"] = inventions.inventions(tables["audit_inventions"])
        return tables

    def metrics(self) -> dict[str, float]:
        tables = self.tables()
        sizes: dict[str, float] = {
            key: storage.count_rows(self.data[role]) for role, key in SIZES.items() if role in self.data
        }
        sizes["train_tokens"] = max((report["tokens"] for report in self.reports()), default=0)
        sizes["parameters"] = model_folder.count_weights(self.model)
        if self.audited:
            sizes |= {"audited_facts": len(tables["audit"]), "audit_misses": len(tables["audit_misses"])}
        if (predictions := tables.get("predictions")) is not None:
            sizes |= {"scored_dialogues": predictions["dialogue"].n_unique(), "scored_replies": len(predictions)}
        if len(kbs := tables.get("kbs", pl.DataFrame())):
            sizes |= _costs(kbs)
        return {**flatten(self.scores()), **sizes, **self.counts}


def outcome(usual: str, reason_to_retrain: str | None) -> dict[str, str]:
    return {"outcome": "retrained", "reason": reason_to_retrain} if reason_to_retrain else {"outcome": usual}


def _costs(kbs: pl.DataFrame) -> dict[str, float]:
    seconds = pl.col("seconds").mean().round(2)
    totals = kbs.select(
        pl.col("ke_dialogues").sum(), adapted_kbs=pl.len(), adapt_tokens=pl.col("tokens").sum(), seconds_per_kb=seconds
    )
    by_table = kbs.group_by("table").agg(seconds).sort("table")
    return totals.row(0, named=True) | {f"seconds_per_kb.{table}": mean for table, mean in by_table.iter_rows()}
