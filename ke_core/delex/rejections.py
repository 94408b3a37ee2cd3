"""Why an example dialogue gives a shortened template, or none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

STRAY_VALUE = "a value is not in the KB, or is misspelt, shortened or only implied"


class Unexplained(Exception):
    """A turn says something that no goal query would keep true. The message is the reason."""

    def __init__(self, reason: str, word: str | None = None) -> None:
        super().__init__(reason)
        self.word = word


@dataclass(frozen=True)
class Shortfall:
    """Why a dialogue gave a shortened template, or none."""

    source_id: str
    rejected: bool
    reason: str
    turn: str
    word: str | None = None


def describe(shortfalls: Sequence[Shortfall]) -> list[str]:
    """A line for each reason, with its first example."""
    examples = {shortfall.reason: shortfall for shortfall in reversed(shortfalls)}
    rejected = Counter(shortfall.reason for shortfall in shortfalls if shortfall.rejected)
    return [
        f"{_tally(rejected[reason], count - rejected[reason])} for this reason: {reason}, "
        f"as in dialogue {examples[reason].source_id}: {examples[reason].turn!r}"
        + (f" (at {examples[reason].word!r})" if examples[reason].word else "")
        for reason, count in Counter(shortfall.reason for shortfall in shortfalls).most_common()
    ]


def _tally(rejected: int, shortened: int) -> str:
    return " and ".join(
        f"{count} {fate}" for count, fate in [(rejected, "rejected"), (shortened, "shortened")] if count
    )
