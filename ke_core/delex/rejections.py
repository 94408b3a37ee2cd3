"""Why an example dialogue gives a shortened template, or none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

STRAY_VALUE = "a value is not in the KB, or is misspelt, shortened or only implied"


class UnsupportedClaim(Exception):
    """A turn says something that no goal query would keep true. The message is the reason."""

    def __init__(self, reason: str, word: str | None = None) -> None:
        super().__init__(reason)
        self.word = word


@dataclass(frozen=True)
class Rejection:
    """Why a dialogue gave a shortened template, or none."""

    source_id: str
    rejected: bool
    reason: str
    turn: str
    word: str | None = None


def describe(rejections: Sequence[Rejection]) -> list[str]:
    """A line for each reason, with its first example."""
    examples = {rejection.reason: rejection for rejection in reversed(rejections)}
    rejected = Counter(rejection.reason for rejection in rejections if rejection.rejected)
    return [
        f"{_tally(rejected[reason], count - rejected[reason])} for this reason: {reason}, "
        f"as in dialogue {examples[reason].source_id}: {examples[reason].turn!r}"
        + (f" (at {examples[reason].word!r})" if examples[reason].word else "")
        for reason, count in Counter(rejection.reason for rejection in rejections).most_common()
    ]


def _tally(rejected: int, shortened: int) -> str:
    return " and ".join(
        f"{count} {fate}" for count, fate in [(rejected, "rejected"), (shortened, "shortened")] if count
    )
