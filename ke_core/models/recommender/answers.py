"""A split's answers as a table, from a model or from a baseline."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base.settings import RespondSettings
from ke_core.models.recommender import ranking
from ke_core.models.recommender.files import RecommenderConfig, read_entities
from ke_core.models.recommender.linking import Linked

TARGET = pl.Struct({"name": pl.String, "type": pl.String, "rank": pl.Int64, "new_rank": pl.Int64})
SCHEMA = pl.Schema(
    {
        "dialogue": pl.Int64(),
        "turn": pl.Int64(),
        "response": pl.String(),
        "trigger": pl.Float64(),
        "recommends": pl.Boolean(),
        "type": pl.String(),
        "candidates": pl.List(pl.String),
        "targets": pl.List(TARGET),
        "head_targets": pl.List(TARGET),
    }
)
ABLATIONS: dict[str, dict[str, Any]] = {
    "paper": {"ranker": "model", "facts": False},
    "no_trigger": {"trigger": False},
    "no_type_pruning": {"type_pruning": False},
    "mese_like": {"trigger": False, "type_pruning": False},
    "no_facts": {"facts": False},
    "greedy": {"decoder": "greedy"},
    "beam": {"decoder": "beam"},
    "lookahead": {"decoder": "lookahead"},
}


def of_model(
    folder: Path, dialogues: Sequence[Linked], settings: RespondSettings, max_reply_tokens: int | None
) -> pl.DataFrame:
    """Without `max_reply_tokens`, no reply is written."""
    from ke_core.models.recommender.recommender import Recommender

    answers = Recommender(folder, settings, max_reply_tokens or 0).answer_all(
        dialogues, write=bool(max_reply_tokens), progress_label="Answering"
    )
    return _table(folder, [list(map(asdict, replies)) for replies in answers])


def of_baseline(folder: Path, dialogues: Sequence[Linked], ranker: str) -> pl.DataFrame:
    baseline = ranking.Baseline(ranker, read_entities(folder, "name"), RecommenderConfig.load(folder).mentions)

    def answer(dialogue: Linked, turn: int) -> dict[str, Any]:
        scores = baseline.scores(ranking.mentioned_before(dialogue, turn)) if dialogue[turn].entities else None
        return {"candidates": [], "targets": [] if scores is None else ranking.targets(scores, dialogue, turn)}

    return _table(
        folder,
        [
            [answer(dialogue, turn) for turn, utterance in enumerate(dialogue) if utterance.is_reply]
            for dialogue in dialogues
        ],
    )


def _table(folder: Path, answers: list[list[dict[str, Any]]]) -> pl.DataFrame:
    names, types = read_entities(folder, "name"), read_entities(folder, "type")

    def named(targets: list[ranking.Target]) -> list[dict[str, Any]]:
        return [{**target, "name": names[target["entity"]], "type": types[target["entity"]]} for target in targets]

    rows = [
        answer
        | {"dialogue": dialogue, "turn": turn, "candidates": [names[row] for row in answer["candidates"]]}
        | {column: named(answer[column]) for column in ("targets", "head_targets") if column in answer}
        for dialogue, replies in enumerate(answers)
        for turn, answer in enumerate(replies)
    ]
    return pl.DataFrame(rows, schema=SCHEMA)
