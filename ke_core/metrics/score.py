"""A score with its interval. Metrics count per dialogue and aggregate after, so resampling is cheap."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

RESAMPLES = 1000


@dataclass(frozen=True)
class Score:
    name: str
    value: float
    """A percentage."""
    low: float
    high: float
    """The ends of the 95% bootstrap interval."""
    signature: str
    """The scorer and the settings that affect it."""

    def renamed(self, name: str) -> "Score":
        return replace(self, name=name)


def percentage(totals: np.ndarray) -> float:
    return 100 * totals[0] / totals[1] if totals[1] else 0.0


def bootstrap(
    name: str,
    counts: Sequence[Sequence[float] | np.ndarray],
    signature: str,
    aggregate: Callable[[np.ndarray], float] = percentage,
) -> Score:
    """Aggregate the summed counts, which have one row for each independent unit."""
    table = np.array(counts, dtype=float)
    resampled = list(map(aggregate, _times_drawn(len(table)) @ table))
    value, low, high = (aggregate(table.sum(0)), *np.percentile(resampled, [2.5, 97.5]))
    return Score(name, round(float(value), 2), round(float(low), 2), round(float(high), 2), signature)


@lru_cache(4)
def _times_drawn(units: int) -> np.ndarray:
    """Of each unit, in each resample."""
    rng = np.random.default_rng(0)
    draws = (rng.integers(units, size=units) for _ in range(RESAMPLES))
    return np.array([np.bincount(draw, minlength=units).astype(np.uint8) for draw in draws])


def flatten(scores: Iterable[Score]) -> dict[str, float]:
    """Scores under the names that MLflow and `--json` use."""
    return {
        name: value
        for score in scores
        for name, value in {
            score.name: score.value,
            f"{score.name}_low": score.low,
            f"{score.name}_high": score.high,
        }.items()
    }


def signatures(scores: Iterable[Score]) -> dict[str, str]:
    """A score's parts, such as `kb_recall.price`, share its signature."""
    return {f"{score.name}_signature": score.signature for score in scores if "." not in score.name}


def write_scores(scores: list[Score], folder: Path) -> None:
    (folder / "scores.json").write_text(json.dumps([asdict(score) for score in scores]))


def read_scores(folder: Path | None) -> list[Score]:
    return [Score(**fields) for fields in json.loads((folder / "scores.json").read_text())] if folder else []
