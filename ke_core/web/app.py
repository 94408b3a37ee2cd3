"""The routes of `ke serve`, as OpenAI's clients expect them."""

import asyncio
import json
import logging
import queue
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.exceptions import HTTPException

from ke_core.base.errors import InputError
from ke_core.serving import completion, read_request
from ke_core.web.access import Access, ApiError
from ke_core.web.engine import MAX_WAITING, Engine

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 256_000
PAGES = {"/": "chat.html", "/chat.css": "chat.css", "/chat.js": "chat.js", "/widget.js": "widget.js"}
ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error", 500: "server_error"}


def make_app(engine: Engine, name: str, access: Access) -> FastAPI:
    async def check_sender(request: Request) -> None:
        access.check_sender(request.headers)

    async def check_key(request: Request) -> None:
        access.check_key(request.headers)

    def check_model(wanted: str | None) -> None:
        if wanted not in (None, name):
            raise ApiError(404, "model_not_found", f"This server has only the model {name!r}.")

    def description() -> dict[str, Any]:
        return {"id": name, "object": "model", "created": engine.model.created, "owned_by": "ke-flows"}

    app = FastAPI(openapi_url=None, dependencies=[Depends(check_sender)])
    app.add_middleware(CORSMiddleware, allow_origins=access.origins, allow_methods=["*"], allow_headers=["*"])
    for kind in (ApiError, InputError, HTTPException):
        app.add_exception_handler(kind, _error_response)
    api = APIRouter(dependencies=[Depends(check_key)])

    @api.post("/v1/chat/completions")
    async def complete(http: Request) -> Response:
        request = read_request(await _json_of(http))
        check_model(request.model)
        try:
            reply = await asyncio.wrap_future(engine.ask(request.history()))
        except queue.Full:
            raise ApiError(429, "queue_full", f"{MAX_WAITING} requests are waiting. Try again in a moment.") from None
        except Exception as error:
            logger.exception("The model failed to answer.")
            raise ApiError(500, "model_failed", "The model failed to answer. The server's log says why.") from error
        whole = completion(reply.text) | {"model": name, "system_fingerprint": reply.version}
        if request.stream:
            return StreamingResponse(_events(whole, reply.text), media_type="text/event-stream")
        return JSONResponse(whole)

    @api.get("/v1/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [description()]}

    @api.get("/v1/models/{wanted}")
    async def model(wanted: str) -> dict[str, Any]:
        check_model(wanted)
        return description()

    @api.get("/suggestions")
    async def suggestions() -> dict[str, Any]:
        return {"name": name, "questions": engine.model.suggestions}

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "version": engine.model.version}

    async def page(request: Request) -> FileResponse:
        framers = " ".join(["'self'", *access.origins])
        policy = f"default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors {framers}"
        headers = {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
        return FileResponse(Path(__file__).with_name(PAGES[request.scope["route"].path]), headers=headers)

    for path in PAGES:
        app.add_api_route(path, page)
    app.include_router(api)
    return app


async def _json_of(request: Request) -> Any:
    too_large = ApiError(413, "request_too_large", f"A request may have at most {MAX_BODY_BYTES:,} bytes.")
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise InputError("The request is not valid JSON.") from None


def _events(whole: dict[str, Any], text: str) -> Iterator[str]:
    """A reply takes a fraction of a second, so it is decoded whole and then sent word by word."""
    deltas = [{"role": "assistant", "content": ""}, *({"content": word} for word in re.findall(r"\s*\S+", text)), {}]
    for delta in deltas:
        choice = {"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}
        yield f"data: {json.dumps(whole | {'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n"
    yield "data: [DONE]\n\n"


async def _error_response(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        error = ApiError(error.status_code, "unknown_route", f"{error.detail}: {request.method} {request.url.path}")
    status, code = (error.status, error.code) if isinstance(error, ApiError) else (400, "invalid_request")
    fields = {"message": str(error), "type": ERROR_TYPES.get(status, "invalid_request_error"), "param": None}
    return JSONResponse({"error": fields | {"code": code}}, status, {"Retry-After": "1"} if status == 429 else None)
