"""One look for every progress bar."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

LOOK = "  {desc}: {n:,.0f} of {total:,.0f} {bar:24} {remaining} left{postfix}"
SECONDS_IN_A_LOG = 30


def progress_bar(label: str | None, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """Without a label, it shows nothing. In a file, it is written seldom."""
    seconds = 0.2 if sys.stderr.isatty() else SECONDS_IN_A_LOG
    return tqdm(
        items,
        label,
        bar_format=LOOK,
        disable=not label,
        mininterval=seconds,
        maxinterval=seconds,
        smoothing=0,
        **options,
    )
