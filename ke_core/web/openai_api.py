"""The routes under /v1, as OpenAI's clients expect them."""

import json
import re
import time
from collections.abc import Iterator
from typing import Any, Literal

from fastapi import APIRouter, Depends, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, Field

from ke_core import serving
from ke_core.web.access import ApiError
from ke_core.web.desk import Desk
from ke_core.web.engine import Reply
from ke_core.web.http import json_of

WORD = re.compile(r"\s*\S+")


class ResponseRequest(BaseModel):
    input: str | list[serving.Message]
    model: str | None = None
    stream: bool | None = None
    max_output_tokens: int | None = Field(default=None, ge=1)
    previous_response_id: str | None = None
    background: Literal[False] | None = None


def openai_routes(desk: Desk) -> APIRouter:
    async def check_key(request: Request) -> None:
        desk.access.check_key(request.headers)

    def check_model(wanted: str | None) -> None:
        if wanted not in (None, desk.name):
            raise ApiError(404, "model_not_found", f"This server has only the model {desk.name!r}.")

    def description() -> dict[str, Any]:
        return {"id": desk.name, "object": "model", "created": desk.engine.model.created, "owned_by": "ke-flows"}

    api = APIRouter(prefix="/v1", dependencies=[Depends(check_key)])

    @api.post("/chat/completions")
    async def complete(http: Request) -> Response:
        request = serving.read_as(serving.Request, await json_of(http))
        check_model(request.model)
        reply, stops = await desk.ask(http, request.history()), request.stop or []
        text, size, is_cut = _cut(
            reply, request.max_completion_tokens or request.max_tokens, [stops] if isinstance(stops, str) else stops
        )
        usage = {
            "prompt_tokens": reply.prompt_tokens,
            "completion_tokens": size,
            "total_tokens": reply.prompt_tokens + size,
        }
        whole = serving.completion(text, "length" if is_cut else "stop")
        whole |= {"id": reply.id, "model": desk.name, "system_fingerprint": reply.model.version, "usage": usage}
        if request.stream:
            is_usage_apart = bool((request.stream_options or {}).get("include_usage"))
            return StreamingResponse(_chunks(whole, text, is_usage_apart), media_type="text/event-stream")
        return JSONResponse(whole)

    @api.post("/responses")
    async def respond(http: Request) -> Response:
        request = serving.read_as(ResponseRequest, await json_of(http))
        check_model(request.model)
        if request.previous_response_id:
            raise ApiError(
                400, "invalid_request", "previous_response_id is not kept here. Send the conversation as input."
            )
        messages = (
            [serving.Message(role="user", content=request.input)] if isinstance(request.input, str) else request.input
        )
        whole = _response(await desk.ask(http, serving.history_of(messages)), desk.name, request.max_output_tokens)
        return (
            StreamingResponse(_events(whole), media_type="text/event-stream") if request.stream else JSONResponse(whole)
        )

    @api.get("/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [description()]}

    @api.get("/models/{wanted}")
    async def model(wanted: str) -> dict[str, Any]:
        check_model(wanted)
        return description()

    return api


def _cut(reply: Reply, most: int | None, stops: list[str]) -> tuple[str, int, bool]:
    """The text, its tokens, and whether `most` ended it. No word is cut, since half a price would mislead."""
    text = reply.explained.reply
    text = text[: min((text.find(stop) for stop in stops if stop and stop in text), default=len(text))]
    words, size = WORD.findall(text), 0
    for count, own in enumerate(reply.word_tokens[: len(words)]):
        if most and size + own > most:
            return "".join(words[:count]), size, True
        size += own
    return text, size, False


def _chunks(whole: dict[str, Any], text: str, is_usage_apart: bool) -> Iterator[str]:
    """A reply takes a fraction of a second, so it is decoded whole and then sent word by word."""
    base, reason = whole | {"object": "chat.completion.chunk"}, whole["choices"][0]["finish_reason"]
    deltas = [{"role": "assistant", "content": ""}, *({"content": word} for word in WORD.findall(text))]
    chunks = [
        base | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}], "usage": None} for delta in deltas
    ]
    last = base | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    chunks += [last | {"usage": None}, base | {"choices": []}] if is_usage_apart else [last]
    yield from (f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    yield "data: [DONE]\n\n"


def _response(reply: Reply, name: str, most: int | None) -> dict[str, Any]:
    text, size, is_cut = _cut(reply, most, [])
    status, part = "incomplete" if is_cut else "completed", {"type": "output_text", "text": text, "annotations": []}
    usage = {"input_tokens": reply.prompt_tokens, "output_tokens": size, "total_tokens": reply.prompt_tokens + size}
    return {
        "id": f"resp_{reply.id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": name,
        "status": status,
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "output": [
            {"id": f"msg_{reply.id}", "type": "message", "role": "assistant", "status": status, "content": [part]}
        ],
        "parallel_tool_calls": False,
        "tool_choice": "none",
        "tools": [],
        "usage": usage
        | {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}},
    }


def _events(whole: dict[str, Any]) -> Iterator[str]:
    begun: dict[str, Any] = whole | {"status": "in_progress", "output": [], "usage": None}
    (item,) = whole["output"]
    (part,), place = item["content"], {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events: list[tuple[str, dict[str, Any]]] = [
        ("created", {"response": begun}),
        ("in_progress", {"response": begun}),
        ("output_item.added", {"output_index": 0, "item": item | {"status": "in_progress", "content": []}}),
        ("content_part.added", place | {"part": part | {"text": ""}}),
        *(("output_text.delta", place | {"delta": word, "logprobs": []}) for word in WORD.findall(part["text"])),
        ("output_text.done", place | {"text": part["text"], "logprobs": []}),
        ("content_part.done", place | {"part": part}),
        ("output_item.done", {"output_index": 0, "item": item}),
        (whole["status"], {"response": whole}),
    ]
    for number, (kind, fields) in enumerate(events):
        event = {"type": f"response.{kind}", "sequence_number": number, **fields}
        yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
