"""Chat requests and their answers, in the form that OpenAI's API made common."""

import threading
import time
import uuid
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from ke_core.base.dialogue import Role, Turn, assistant
from ke_core.base.errors import InputError
from ke_core.base.user_files import LIMITS
from ke_core.models.loading import responder_for


class Message(BaseModel):
    role: Role
    content: str


class Request(BaseModel):
    """Other keys, such as `temperature`, are passed over: decoding is greedy."""

    messages: list[Message] = Field(min_length=1)
    stream: Literal[False] | None = None


class ChatService:
    """Registered models call this class by name, so its signatures are part of the stored format."""

    def __init__(self, folder: Path, max_reply_tokens: int) -> None:
        self._responder = responder_for(folder, max_reply_tokens)
        self._turn_taking = threading.Lock()

    def complete(self, request: Any) -> dict[str, Any]:
        history = read_history(request)
        with self._turn_taking:  # The tokenizer is not safe across threads.
            (reply,) = self._responder.reply([history])
        choice = {"index": 0, "message": assistant(reply), "finish_reason": "stop"}
        return {"id": uuid.uuid4().hex, "object": "chat.completion", "created": int(time.time()), "choices": [choice]}


def read_history(request: Any) -> list[Turn]:
    """What lies beyond the limits is far outside any model's context, so it is dropped before it is tokenised."""
    try:
        messages = Request.model_validate(request).messages
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{'.'.join(map(str, first['loc'])) or 'The request'}: {first['msg']}. "
            'Send {"messages": [{"role": "user", "content": "..."}]}.'
        ) from None
    if messages[-1].role != "user" or not messages[-1].content.strip():
        raise InputError("The last message must be the user's, and not empty.")
    kept = messages[-LIMITS["messages"] :]
    return [{"role": message.role, "content": message.content[-LIMITS["characters"] :]} for message in kept]
