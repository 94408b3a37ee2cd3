"""Where every question goes, by whichever route it came."""

import asyncio
import logging
import queue
from dataclasses import dataclass, field

from fastapi import Request

from ke_core.base.dialogue import Turn
from ke_core.owner.conversations import Recorder
from ke_core.web.access import Access, ApiError, RateLimit
from ke_core.web.engine import MAX_WAITING, Engine, Reply

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Desk:
    engine: Engine
    name: str
    access: Access
    recorder: Recorder | None = None
    _limit: RateLimit = field(default_factory=RateLimit)

    def count(self, request: Request, what: str) -> None:
        if self.access.is_public and request.client and not self.access.has_key(request.headers):
            self._limit.check(request.client.host, what)

    async def ask(self, request: Request, history: list[Turn]) -> Reply:
        self.count(request, "questions")
        try:
            reply = await asyncio.wrap_future(self.engine.ask(history))
        except queue.Full:
            raise ApiError(429, "queue_full", f"{MAX_WAITING} requests are waiting. Try again in a moment.") from None
        except Exception as error:
            logger.exception("The model failed to answer.")
            raise ApiError(500, "model_failed", "The model failed to answer. The server's log says why.") from error
        if self.recorder:
            self.recorder.add_turn(reply.id, history, reply.explained, reply.model.version)
        return reply
