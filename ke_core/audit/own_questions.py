"""The owner's questions, from a table of questions and answers or from JSON Lines."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from ke_core.audit.question import Question
from ke_core.base.errors import InputError
from ke_core.base.user_files import LIMITS, read_json_lines, tidy
from ke_core.kb.files import read_grid

OWN = "own"
MAX_QUESTIONS, MAX_TURNS = 5000, 20
Text = Annotated[str, StringConstraints(min_length=1, max_length=LIMITS["characters"])]


class Line(BaseModel):
    turns: list[Text] = Field(min_length=1, max_length=MAX_TURNS)
    any_of: list[Annotated[list[Text], Field(min_length=1)]]
    none_of: list[Text] = []


def read_own_questions(path: Path) -> list[Question]:
    is_lines = path.suffix.lower() == ".jsonl"
    records = [(f"line {number}", line) for number, line in read_json_lines(path)] if is_lines else _rows(path)
    if not 0 < len(records) <= MAX_QUESTIONS:
        raise InputError(f"{path}: has {len(records):,} questions. It must have from 1 to {MAX_QUESTIONS:,}.")
    questions = []
    for place, record in records:
        try:
            line = Line.model_validate(_in_full(record))
        except ValidationError as error:
            first = error.errors()[0]
            expected = 'Expected "question" and "answer", or "turns" and "any_of"'
            raise InputError(
                f"{path}, {place}: {'.'.join(map(str, first['loc']))}: {first['msg']}. {expected}."
            ) from error
        questions.append(Question(OWN, list(map(tidy, line.turns)), "words", any_of=line.any_of, none_of=line.none_of))
    return questions


def _rows(path: Path) -> list[tuple[str, Any]]:
    lines = [(place, [(cell or "").strip() for cell in line]) for place, line in read_grid(path)]
    first = next((number for number, (_, line) in enumerate(lines) if "question" in map(str.lower, line)), 0)
    (_, header), *rows = [line for line in lines[first:] if any(line[1])] or [("", [])]
    names = [name.lower() for name in header]
    if long := next((place for place, row in rows if any(row[len(names) :])), None):
        raise InputError(f"{path}, {long}: has more cells than the header. Put text with a comma in quotes.")
    return [(place, dict.fromkeys(names, "") | dict(zip(names, row, strict=False))) for place, row in rows]


def _in_full(record: Any) -> Any:
    """An empty answer means that the right reply declines."""
    if not isinstance(record, dict) or not {"question", "answer"} <= record.keys():
        return record
    return {
        "turns": [record["question"]],
        "any_of": [[tidy(str(record["answer"]))]] if record["answer"] not in ("", None) else [],
    }
