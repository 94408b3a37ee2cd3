"""The messages of one line in a user's dialogues or templates."""

from typing import Any, get_args

from ke_core.dialogue import Role, Turn
from ke_core.errors import InputError
from ke_core.limits import check_limit
from ke_core.textfile import tidy


def read_turns(record: Any, place: str) -> list[Turn]:
    messages = record.get("messages") if isinstance(record, dict) else None
    if not isinstance(messages, list):
        raise InputError(f'{place}: expected {{"messages": [{{"role": "user", "content": "…"}}, …]}}.')
    check_limit(len(messages), "messages", place)
    turns: list[Turn] = []
    for number, message in enumerate(messages, start=1):
        if not isinstance(message, dict) or message.get("role") not in get_args(Role):
            raise InputError(f'{place}: message {number} needs a "role" of exactly "user", "assistant" or "system".')
        content = message.get("content")
        if not isinstance(content, str) or not content.strip():
            raise InputError(f'{place}: message {number} needs text as its "content".')
        check_limit(len(content), "characters", f"{place}, message {number}")
        if message.get("weight") not in (None, 0, 1):
            raise InputError(f'{place}: the "weight" of message {number} must be 0 or 1.')
        if message.get("weight") != 0 or message["role"] != "assistant":  # 0 means: do not learn this reply.
            turns.append({"role": message["role"], "content": tidy(content)})
    if all(message["role"] != "assistant" for message in messages):
        raise InputError(f"{place}: the dialogue has no assistant message to learn from.")
    return turns
