"""The routes of the owner's page. Whoever serves it must let in the owner alone."""

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import Response
from pydantic import BaseModel, Field, ValidationError

from ke_core.base.errors import InputError
from ke_core.models import model_folder
from ke_core.owner import conversations, findings, fixes, look
from ke_core.owner.files import first_fault
from ke_core.owner.fixes import Fix
from ke_core.serving import Form
from ke_core.web.http import json_of, new_app, page
from ke_core.web.review.trial import Trial, why_no_fixes

PAGES = {"/": "review.html", "/review.css": "review.css", "/review.js": "review.js"}
MAX_CHOICES = 30


class Draft(BaseModel):
    fixes: list[Fix] = Field(max_length=500)
    turns: list[str] = Field(default=[], max_length=20)


@dataclass
class Review:
    name: str
    locate: Callable[[], Path]
    update: Callable[[], str] | None
    """Makes the next version, and says how that went. It raises a `KEError` if the version is refused."""
    versions: Callable[[], Mapping[str, str]] = dict
    """The numbers of the versions, by their fingerprints."""
    _trial: Trial = field(default_factory=Trial)
    _publishing: threading.Lock = field(default_factory=threading.Lock)

    def state(self) -> dict[str, Any]:
        with conversations.opened(self.name) as database:
            conversations.forget_old(database)
            found = findings.findings(database)
        model = self.locate()
        return found | {
            "name": self.name,
            "versions": dict(self.versions()),
            "fixes": [fix.model_dump() for fix in fixes.read_fixes(self.name)],
            "faq": list(fixes.faq_of(model_folder.read_kb(model))),
            "look": look.read_look(self.name).model_dump(),
            "why_no_fixes": why_no_fixes(model)
            if self.update
            else "Only a registered model takes fixes. Review it by its name.",
        }

    def choices(self, typed: str) -> list[tuple[str, str]]:
        known = fixes.meanings_in(model_folder.read_kb(self.locate())).items()
        return [pair for pair in known if typed.lower() in pair[0].lower()][:MAX_CHOICES]

    def attempt(self, draft: Draft) -> dict[str, str]:
        if not any(map(str.strip, draft.turns)):
            raise InputError("Type a question to try.")
        explained = self._trial.ask(self.locate(), self._checked(draft.fixes), draft.turns)
        return {"reply": explained.reply, "query": explained.sql, "outcome": explained.outcome}

    def publish(self, draft: Draft) -> dict[str, str]:
        """Fixes that are refused leave the file as it was."""
        if not self.update or why_no_fixes(self.locate()):
            raise InputError("This model takes no fixes.")
        with self._publishing:
            before = fixes.read_fixes(self.name)
            fixes.write_fixes(self.name, self._checked(draft.fixes))
            try:
                return {"message": self.update()}
            except BaseException:
                fixes.write_fixes(self.name, before)
                raise

    def _checked(self, own: Sequence[Fix]) -> Sequence[Fix]:
        """An old fix may outlive its row, but a new one must mean something."""
        known, old = fixes.meanings_in(model_folder.read_kb(self.locate())), fixes.read_fixes(self.name)
        if unknown := [fix.means for fix in own if fix.words and fix.means not in known and fix not in old]:
            raise InputError(f"{unknown[0]!r} is no column, value or row. Choose one from the list.")
        return own


def review_app(review: Review) -> FastAPI:
    app = new_app()

    async def static(request: Request) -> Response:
        return page(Path(__file__).with_name(PAGES[request.scope["route"].path]))

    for path in PAGES:
        app.add_api_route(path, static)
    app.add_api_route("/state", review.state)
    app.add_api_route("/choices", review.choices)

    @app.post("/try")
    async def attempt(request: Request) -> dict[str, str]:
        return await asyncio.to_thread(review.attempt, await _read(Draft, request))

    @app.post("/publish")
    async def publish(request: Request) -> dict[str, str]:
        return await asyncio.to_thread(review.publish, await _read(Draft, request))

    @app.post("/look")
    async def set_look(request: Request) -> dict[str, str]:
        look.write_look(review.name, await _read(look.Look, request))
        return {"message": "Saved. The chat page has it from its next load."}

    @app.get("/conversations.csv")
    def download() -> Response:
        with conversations.opened(review.name) as database:
            conversations.forget_old(database)
            return Response(
                findings.as_csv(database), media_type="text/csv", headers={"Content-Disposition": "attachment"}
            )

    return app


async def _read(form: type[Form], request: Request) -> Form:
    try:
        return form.model_validate(await json_of(request))
    except ValidationError as error:
        raise InputError(first_fault(error)) from None
