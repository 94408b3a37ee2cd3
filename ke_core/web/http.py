"""What all routes share: reading a body, errors in OpenAI's form, and static pages."""

import asyncio
import json
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ke_core.base.errors import KEError
from ke_core.web.access import ApiError

MAX_BODY_BYTES, PATIENCE_SECONDS = 256_000, 10
ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error", 500: "server_error"}
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def new_app(**options: Any) -> FastAPI:
    app = FastAPI(openapi_url=None, **options)
    for kind in (ApiError, KEError, HTTPException):
        app.add_exception_handler(kind, _error_response)
    return app


def page(file: Path, framers: str = "'none'", **parts: str) -> Response:
    policy = f"default-src 'self'; img-src data: http: https:; base-uri 'none'; frame-ancestors {framers}"
    headers = {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
    text = file.read_text(encoding="utf-8")
    for name, part in parts.items():
        text = text.replace(f"@{name}", part)
    return Response(text, headers=headers | {"Referrer-Policy": "same-origin"}, media_type=MEDIA_TYPES[file.suffix])


async def json_of(request: Request) -> Any:
    body = bytearray()
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            async for part in request.stream():
                body += part
                if len(body) > MAX_BODY_BYTES:
                    raise ApiError(413, "request_too_large", f"A request may have at most {MAX_BODY_BYTES:,} bytes.")
        return json.loads(body)
    except (TimeoutError, ClientDisconnect):
        raise ApiError(408, "request_timeout", "The request did not arrive whole.") from None
    except (ValueError, RecursionError):
        raise ApiError(400, "invalid_request", "The request is not valid JSON.") from None


async def _error_response(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        error = ApiError(error.status_code, "unknown_route", f"{error.detail}: {request.method} {request.url.path}")
    status, code = (error.status, error.code) if isinstance(error, ApiError) else (400, "invalid_request")
    fields = {"message": str(error), "type": ERROR_TYPES.get(status, "invalid_request_error"), "param": None}
    headers = {429: {"Retry-After": "1"}, 408: {"Connection": "close"}}.get(status)
    return JSONResponse({"error": fields | {"code": code}}, status, headers)
