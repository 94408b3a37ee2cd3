"""The promotion gate's rules. Each gives the reason to refuse, or None."""

from collections.abc import Iterable, Iterator

from ke_core.graph.graph import Graph
from ke_core.kb.kinds import AnyKB
from ke_core.metrics.score import Score
from ke_core.recipes import GateSettings

COMPARED = {
    "kb_recall": (1, "tolerance"),
    "invented_rate": (-1, "invention_tolerance"),
    "held_out_f1": (1, "dialogue_tolerance"),
    "held_out_recall": (1, "dialogue_tolerance"),
}
"""Each score's better direction, and the setting that says how far it may go the other way."""


def truncation(champion: AnyKB, arrived: AnyKB, settings: GateSettings) -> str | None:
    """Sizes are compared and not names, so rows that are renamed or replaced are no loss. Nor is any one row."""
    for what, before, after in _sizes(champion, arrived):
        if before - after > max(1, settings.max_lost_share * before):
            return (
                f"The KB looks truncated: it has {after} {what}, and the champion's has {before}. "
                "If that is right, set gate.max_lost_share=1."
            )
    return None


def _sizes(old: AnyKB, new: AnyKB) -> Iterator[tuple[str, int, int]]:
    if isinstance(old, Graph) and isinstance(new, Graph):
        yield "triples", len(old.triples), len(new.triples)
    if isinstance(old, Graph) or isinstance(new, Graph):
        return
    yield "rows", sum(map(len, old.frames.values())), sum(map(len, new.frames.values()))
    pairs = [(f" in {table.name}", table, new[table.name]) for table in old if table.name in new.frames]
    for place, before, after in [("", old.only, new.only)] if len(old.tables) == len(new.tables) == 1 else pairs:
        yield f"rows{place}", len(before.frame), len(after.frame)
        for column in before.fact_columns:  # A sparse one, such as an offer, may well be emptied.
            if column in after.frame and before.frame[column].count() > len(before.frame) / 2:
                yield f"values of {column}{place}", before.frame[column].count(), after.frame[column].count()


def regression(candidate: Iterable[Score], champion: Iterable[Score], settings: GateSettings) -> str | None:
    ours, theirs = ({score.name: score.value for score in scores} for scores in (candidate, champion))
    reasons = [
        f"{name} is {ours[name]:g}, the champion's is {theirs[name]:g}, and gate.{key} is {getattr(settings, key):g}"
        for name, (better, key) in COMPARED.items()
        if name in ours and name in theirs and round(better * (theirs[name] - ours[name]), 2) > getattr(settings, key)
    ]
    return f"The new model is worse: {'; '.join(reasons)}." if reasons else None
