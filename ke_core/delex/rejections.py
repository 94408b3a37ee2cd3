"""Why an example dialogue gives a shortened template, or none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

STRAY_VALUE = "a value is not in the KB, or is misspelt, shortened or only implied"
MAX_LISTED = 200
ADVICE = {
    "contradicts|does not confirm|not the row's|no row has|does not meet": "Make the reply agree with the KB.",
    "misspelt|shortened|not in the graph": "Write each value as the KB does, and leave out what no cell holds.",
    "no cell confirms|conclusion|all rows|no edge shows": "Take that claim out, or add a column that holds it.",
    "several (columns|tables|rows)|small number|without its value": "Name the row, the column and its value.",
    "a request": "Ask for one value of each column.",
    "number": "Take the number out, or add a column that holds it.",
    "no reply|no table": "Let a reply give a name or a value of the KB.",
    "": "Split it into shorter dialogues, each about one thing that the KB holds.",
}
"""By words of the reason."""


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
    """Each reason with what to change, and under it each dialogue. Of a corpus's thousands, only the first."""
    lines = []
    for reason, count in Counter(rejection.reason for rejection in rejections).most_common():
        own = [rejection for rejection in rejections if rejection.reason == reason]
        rejected, advice = (
            sum(one.rejected for one in own),
            next(text for cue, text in ADVICE.items() if re.search(cue, reason)),
        )
        lines.append(f"{_tally(rejected, count - rejected)} for this reason: {reason}. {advice}")
        lines += [
            f"  dialogue {one.source_id}: {one.turn!r}" + (f" (at {one.word!r})" if one.word else "")
            for one in own[: 1 if len(rejections) > MAX_LISTED else None]
        ]
    return lines


def _tally(rejected: int, shortened: int) -> str:
    return " and ".join(
        f"{count} {fate}" for count, fate in [(rejected, "rejected"), (shortened, "shortened")] if count
    )
