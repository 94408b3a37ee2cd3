"""The predictions file: one JSON line for each scored reply of a split."""

import json
from pathlib import Path

import polars as pl

from ke_core.base.dialogue import Dialogue
from ke_core.base.errors import InputError
from ke_core.base.storage import atomic
from ke_core.base.user_files import read_json_lines

FIELDS = {"dialogue": int, "turn": int, "response": str}


def write_predictions(replies: list[list[str]], path: Path) -> None:
    lines = (
        json.dumps({"dialogue": dialogue, "turn": turn, "response": response}) + "\n"
        for dialogue, responses in enumerate(replies)
        for turn, response in enumerate(responses)
    )
    with atomic(path) as draft:
        draft.write_text("".join(lines))


def read_predictions(path: Path, dialogues: list[Dialogue]) -> list[list[str]]:
    """The replies by dialogue. Each scored turn must have exactly one."""
    sizes = [len(dialogue.replies()) for dialogue in dialogues]
    expected = {(dialogue, turn) for dialogue, size in enumerate(sizes) for turn in range(size)}
    found: dict[tuple[int, int], str] = {}
    for number, record in read_json_lines(path):
        place = f"{path}, line {number}"
        if not isinstance(record, dict) or any(type(record.get(key)) is not kind for key, kind in FIELDS.items()):
            raise InputError(f'{place}: expected {{"dialogue": whole number, "turn": whole number, "response": text}}.')
        key = (record["dialogue"], record["turn"])
        if key not in expected:
            raise InputError(f"{place}: extra prediction. The split has no dialogue {key[0]}, turn {key[1]}.")
        if key in found:
            raise InputError(f"{place}: repeated prediction for dialogue {key[0]}, turn {key[1]}.")
        found[key] = record["response"]
    if missing := sorted(expected - found.keys()):
        first = f"dialogue {missing[0][0]}, turn {missing[0][1]}"
        raise InputError(f"{path}: {len(missing)} of {len(expected)} predictions are missing, the first for {first}.")
    return [[found[dialogue, turn] for turn in range(size)] for dialogue, size in enumerate(sizes)]


def side_by_side(dialogues: list[Dialogue], replies: list[list[str]]) -> pl.DataFrame:
    return pl.DataFrame(
        {"dialogue": index, "turn": turn, "user": history[-1]["content"] if history else "", "model": reply}
        | {"human": human}
        for index, (dialogue, model_replies) in enumerate(zip(dialogues, replies, strict=True))
        for turn, (history, reply, human) in enumerate(
            zip(dialogue.histories(), model_replies, dialogue.replies(), strict=True)
        )
    )
