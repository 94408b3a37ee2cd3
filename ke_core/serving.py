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


class Part(BaseModel):
    type: Literal["text"]
    text: str


class Message(BaseModel):
    role: Literal[Role, "developer", "tool"]
    content: str | list[Part] | None = None

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else " ".join(part.text for part in self.content or [])


class Request(BaseModel):
    """Other keys, such as `temperature`, are passed over: decoding is greedy."""

    messages: list[Message] = Field(min_length=1)
    model: str | None = None
    stream: bool | None = None
    n: Literal[1] | None = None

    def history(self) -> list[Turn]:
        return [
            {
                "role": message.role if message.role in ("user", "assistant") else "system",
                "content": message.text.encode(errors="replace").decode(),
            }
            for message in self.messages[-LIMITS["messages"] :]
            if message.text.strip()
        ]


class ChatService:
    """Registered models call this class by name, so its signatures are part of the stored format."""

    def __init__(self, folder: Path, max_reply_tokens: int) -> None:
        self._responder = responder_for(folder, max_reply_tokens)
        self._turn_taking = threading.Lock()

    def complete(self, request: Any) -> dict[str, Any]:
        asked = read_request(request)
        if asked.stream:
            raise InputError("stream: this server cannot stream. ke serve can.")
        with self._turn_taking:  # The tokenizer is not safe across threads.
            return completion(*self._responder.reply([asked.history()]))


def completion(reply: str) -> dict[str, Any]:
    choice = {"index": 0, "message": assistant(reply), "finish_reason": "stop"}
    return {"id": uuid.uuid4().hex, "object": "chat.completion", "created": int(time.time()), "choices": [choice]}


def read_request(fields: Any) -> Request:
    try:
        request = Request.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{'.'.join(map(str, first['loc'][:3])) or 'The request'}: {first['msg']}. "
            'Send {"messages": [{"role": "user", "content": "..."}]}, with text only.'
        ) from None
    if request.messages[-1].role != "user" or not request.messages[-1].text.strip():
        raise InputError("The last message must be the user's, and not empty.")
    return request
