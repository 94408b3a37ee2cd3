"""Chat requests and their answers, in the form that OpenAI's API made common."""

import threading
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from ke_core.base.dialogue import Role, Turn, assistant
from ke_core.base.errors import InputError
from ke_core.base.user_files import LIMITS
from ke_core.models.loading import responder_for

Form = TypeVar("Form", bound=BaseModel)


class Part(BaseModel):
    """An image or a file has no text."""

    text: str = ""


class Message(BaseModel):
    role: Literal[Role, "developer", "tool", "function"] = "tool"
    """The Responses API has items without one, which are calls of tools."""
    content: str | list[Part] | None = None

    @property
    def text(self) -> str:
        text = self.content if isinstance(self.content, str) else " ".join(part.text for part in self.content or [])
        return text.encode(errors="replace").decode()


class Request(BaseModel):
    """Other keys, such as `temperature`, are passed over: decoding is greedy."""

    messages: list[Message] = Field(min_length=1)
    model: str | None = None
    stream: bool | None = None
    n: Literal[1] | None = None
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    stop: str | list[str] | None = None
    stream_options: dict[str, Any] | None = None

    def history(self) -> list[Turn]:
        return history_of(self.messages)


def history_of(messages: Sequence[Message]) -> list[Turn]:
    """What follows the last request is an instruction for other models."""
    spoken = [place for place, message in enumerate(messages) if message.role in ("user", "assistant")]
    if not spoken or messages[spoken[-1]].role != "user" or not messages[spoken[-1]].text.strip():
        raise InputError("The last message must be the user's, and have some text. The model reads text only.")
    return [
        {"role": message.role if message.role in ("user", "assistant") else "system", "content": message.text}
        for message in messages[: spoken[-1] + 1][-LIMITS["messages"] :]
        if message.text.strip()
    ]


class ChatService:
    """Registered models call this class by name, so its signatures are part of the stored format."""

    def __init__(self, folder: Path, max_reply_tokens: int) -> None:
        self._responder = responder_for(folder, max_reply_tokens)
        self._turn_taking = threading.Lock()

    def complete(self, request: Any) -> dict[str, Any]:
        asked = read_as(Request, request)
        if asked.stream:
            raise InputError("stream: this server cannot stream. ke serve can.")
        with self._turn_taking:  # The tokenizer is not safe across threads.
            return completion(*self._responder.reply([asked.history()]))


def completion(reply: str, finish_reason: str = "stop") -> dict[str, Any]:
    choice = {"index": 0, "message": assistant(reply), "finish_reason": finish_reason}
    return {"id": uuid.uuid4().hex, "object": "chat.completion", "created": int(time.time()), "choices": [choice]}


def read_as(form: type[Form], fields: Any) -> Form:
    try:
        return form.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        example = ' Send {"messages": [{"role": "user", "content": "..."}]}.' * (form is Request)
        raise InputError(f"{'.'.join(map(str, first['loc'][:3])) or 'The request'}: {first['msg']}.{example}") from None
