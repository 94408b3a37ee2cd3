"""The application of `ke serve`: the chat page with its routes, and OpenAI's API."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import Response
from pydantic import BaseModel, Field

from ke_core import serving
from ke_core.base.dialogue import assistant, user
from ke_core.base.errors import InputError
from ke_core.owner.conversations import KEPT_DAYS
from ke_core.owner.look import Look, read_look
from ke_core.web.access import ApiError
from ke_core.web.desk import Desk
from ke_core.web.http import json_of, new_app, page
from ke_core.web.openai_api import openai_routes

logger = logging.getLogger(__name__)

PAGES = {"/": "chat.html", "/chat.css": "chat.css", "/chat.js": "chat.js", "/widget.js": "widget.js"}
MAX_COMPLAINTS = 50


class Mark(BaseModel):
    id: str = Field(pattern="^[0-9a-f]{32}$")
    helpful: bool


class Note(BaseModel):
    """A visitor's message for the owner."""

    contact: str = Field(min_length=3, max_length=200)
    text: str = Field(min_length=1, max_length=2000)
    messages: list[serving.Message] = []


def make_app(desk: Desk) -> FastAPI:
    access, complaints = desk.access, set[str]()

    def complain(text: str) -> None:
        if text not in complaints and len(complaints) < MAX_COMPLAINTS:
            complaints.add(text)
            logger.warning("%s", text)

    def look() -> Look:
        try:
            return read_look(desk.name)
        except InputError as error:
            complain(f"The chat page has its plain look. {error}")
            return Look()

    async def check_sender(request: Request) -> None:
        access.check_sender(request.headers)

    async def static(request: Request) -> Response:
        if (site := request.query_params.get("site")) and site not in access.origins:
            complain(f"The widget was opened on {site[:200]!r}. If that site is yours, add it with --allow-origin.")
        if site and access.key and not access.is_public:
            complain("The widget was opened, but the chat needs the key. Add --public to open it to customers.")
        file, own = Path(__file__).with_name(PAGES[request.scope["route"].path]), look()
        return page(file, " ".join(["'self'", *access.origins]), COLOUR=own.colour, INK=own.ink)

    async def health() -> dict[str, str]:
        return {"status": "ok", "version": desk.engine.model.version}

    app = new_app(dependencies=[Depends(check_sender)])
    app.add_middleware(CORSMiddleware, allow_origins=access.origins, allow_methods=["*"], allow_headers=["*"])
    app.add_api_route("/health", health, methods=["GET", "HEAD"])
    for path in PAGES:
        app.add_api_route(path, static)
    app.include_router(openai_routes(desk))
    app.include_router(_page_routes(desk, look))
    return app


def _page_routes(desk: Desk, look: Callable[[], Look]) -> APIRouter:
    async def check_key(request: Request) -> None:
        """On a public server, the key guards only the API."""
        if not desk.access.is_public:
            desk.access.check_key(request.headers)

    routes = APIRouter(dependencies=[Depends(check_key)])

    @routes.get("/suggestions")
    async def opening() -> dict[str, Any]:
        own = look()
        return {
            "name": own.title or desk.name,
            "questions": own.suggestions or desk.engine.model.display.first_questions,
            **own.model_dump(include={"greeting", "logo", "contact"}),
            "kept_days": KEPT_DAYS if desk.recorder else 0,
        }

    @routes.post("/turn")
    async def turn(http: Request) -> dict[str, Any]:
        reply = await desk.ask(http, serving.read_as(serving.Request, await json_of(http)).history())
        explained = reply.explained
        return {
            "id": reply.id,
            "text": explained.reply,
            "outcome": explained.outcome,
            **reply.model.display.beside(explained),
        }

    @routes.post("/mark")
    async def mark(http: Request) -> dict[str, Any]:
        given = serving.read_as(Mark, await json_of(http))
        desk.count(http, "marks")
        if desk.recorder:
            desk.recorder.mark(given.id, given.helpful)
        return {}

    @routes.post("/message")
    async def message(http: Request) -> dict[str, Any]:
        note = serving.read_as(Note, await json_of(http))
        desk.count(http, "messages")
        if not desk.recorder:
            raise ApiError(404, "no_messages", "This chat takes no messages.")
        history = [user(one.text) if one.role == "user" else assistant(one.text) for one in note.messages]
        try:
            await asyncio.to_thread(desk.recorder.add_message, note.contact, note.text, history)
        except (OSError, sqlite3.Error, UnicodeError) as error:
            logger.warning("A visitor's message could not be kept: %s", error)
            raise ApiError(500, "not_kept", "Your message could not be kept. Please try again later.") from error
        return {}

    return routes
