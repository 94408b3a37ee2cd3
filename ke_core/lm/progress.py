"""A training's reports, shown as a progress bar and passed on."""

from collections.abc import Callable
from typing import Any

from tqdm import tqdm

from ke_core.lm.job import Report


class Progress:
    def __init__(self, on_report: Callable[[Report], None]) -> None:
        self._on_report = on_report
        self._bar: tqdm | None = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()

    def __call__(self, report: Report) -> None:
        if self._bar is None:
            self._bar = tqdm(desc="Training", total=report["steps"], initial=report["step"], unit="step", smoothing=0)
        self._bar.set_postfix(loss=f"{report['loss']:.3f}", refresh=False)
        self._bar.update(report["step"] - self._bar.n)
        self._on_report(report)
