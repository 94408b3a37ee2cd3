"""Example dialogues in the forms that other tools save them in."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ke_core.base.dialogue import Dialogue, assistant, user
from ke_core.base.errors import InputError
from ke_core.base.user_files import check_limit, parse_json, read_json_lines, read_text, read_turns
from ke_core.kb.files import read_grid
from ke_core.kb.table import identifier

TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet")
REQUESTS = ("question", "instruction", "prompt", "user", "input", "query", "q")
REPLIES = ("answer", "output", "response", "completion", "assistant", "reply", "a")
ROLES = {"human": "user", "gpt": "assistant", "bot": "assistant", "model": "assistant"}
NOT_SAID = ("developer", "tool", "function", "function_call", "observation")
"""Instructions to another model, and its tools. This model has neither."""


def read_dialogues(path: Path) -> list[Dialogue]:
    dialogues = [
        Dialogue(place.replace(" ", "-"), read_turns(_as_messages(record, f"{path}, {place}"), f"{path}, {place}"))
        for place, record in _records(path)
    ]
    dialogues = [dialogue for dialogue in dialogues if dialogue.replies()]
    if not dialogues:
        raise InputError(f"{path}: holds no dialogues to learn from.")
    return dialogues


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    if path.suffix.lower() in TABLE_ENDINGS:
        rows = [(place, cells) for place, cells in read_grid(path) if sum(map(bool, cells)) > 0]
        start = next((number for number, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 1), 0)
        header = [identifier(cell or "") for _, cells in rows[start : start + 1] for cell in cells]
        for place, cells in rows[start + 1 :]:
            if any(cells[len(header) :]):
                raise InputError(f"{path}, {place}: has more cells than the header. Put text with a comma in quotes.")
            yield place, dict.fromkeys(header) | dict(zip(header, cells, strict=False))
    elif (text := read_text(path).strip()).startswith("[") or text.partition("\n")[0].strip() == "{":
        parsed = parse_json(text, path)
        records = parsed if isinstance(parsed, list) else [parsed]
        check_limit(len(records), "rows", path)
        yield from ((f"dialogue {number}", record) for number, record in enumerate(records, start=1))
    else:
        yield from ((f"line {number}", record) for number, record in read_json_lines(path))


def _as_messages(record: Any, place: str) -> Any:
    """What is in no known form stays as it is, and is refused later."""
    if not isinstance(record, dict):
        return record
    if isinstance(messages := record.get("messages", record.get("conversations")), list):
        check_limit(len(messages), "messages", place)
        return {"messages": [turn for message in messages for turn in _said(message)]}
    request, reply = (next((key for key in keys if key in record), None) for keys in (REQUESTS, REPLIES))
    if not (request and reply):
        raise InputError(
            f'{place}: expected {{"messages": […]}}, ShareGPT\'s "conversations", or a question and an answer.'
        )
    asked, more = record[request], record.get("input") if request == "instruction" else None
    asked = f"{asked} {more}" if isinstance(asked, str) and isinstance(more, str) else asked
    return {"messages": [user(asked), assistant(record[reply])]}


def _said(message: Any) -> Iterator[Any]:
    if not isinstance(message, dict):
        yield message
        return
    role, content = str(message.get("role", message.get("from"))), message.get("content", message.get("value"))
    if isinstance(content, list):
        texts = (part.get("text") if isinstance(part, dict) else part for part in content)
        content = " ".join(text for text in texts if isinstance(text, str))
    if role not in NOT_SAID and (content or not (message.get("tool_calls") or message.get("function_call"))):
        yield message | {"role": ROLES.get(role, role), "content": content}
