"""The model that answers: requests that wait are decoded together, and a new version takes over between batches."""

import gc
import logging
import queue
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from ke_core.base.dialogue import Turn, user
from ke_core.base.home import MANIFEST
from ke_core.lm.prompt_limit import Limited
from ke_core.models import model_folder
from ke_core.models.imprint.explaining import Explained, Explainer
from ke_core.models.loading import responder_for
from ke_core.web.display import Display

logger = logging.getLogger(__name__)

MAX_WAITING, MAX_BATCH = 64, 32
GATHER_SECONDS, FOLLOW_SECONDS, RETRY_SECONDS = 0.01, 0.3, 60


@dataclass(frozen=True)
class Loaded:
    responder: Limited
    explainer: Explainer
    display: Display
    version: str
    created: int


class Reply(NamedTuple):
    id: str
    explained: Explained
    model: Loaded
    prompt_tokens: int
    word_tokens: list[int]
    """Of each word of the reply, as the model would read it."""


class Engine:
    def __init__(self, locate: Callable[[], Path]) -> None:
        """`locate` gives the folder of the model that should answer now."""
        self._locate, self._stopped = locate, threading.Event()
        self._waiting: queue.Queue[tuple[list[Turn], Future[Reply]]] = queue.Queue(MAX_WAITING)
        self.model = _load(locate())
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._answer, self._follow)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    def ask(self, history: list[Turn]) -> Future[Reply]:
        """Raises `queue.Full` at once, if too many are waiting."""
        promise: Future[Reply] = Future()
        self._waiting.put_nowait((history, promise))
        return promise

    def _answer(self) -> None:
        while not self._stopped.is_set():
            batch: list[tuple[list[Turn], Future[Reply]]] = []
            with suppress(queue.Empty):
                while len(batch) < MAX_BATCH:
                    batch.append(self._waiting.get(timeout=GATHER_SECONDS if batch else 0.2))
            if waiting := [request for request in batch if request[1].set_running_or_notify_cancel()]:
                self._decode(waiting)

    def _decode(self, batch: list[tuple[list[Turn], Future[Reply]]]) -> None:
        model = self.model
        try:
            histories, count = [history for history, _ in batch], model.responder.decoder.count_tokens
            replies = [
                Reply(
                    uuid.uuid4().hex,
                    explained,
                    model,
                    sum(count(turn["content"]) for turn in model.responder.fit(history)),
                    list(map(count, explained.reply.split())),
                )
                for history, explained in zip(histories, model.explainer.explain(histories), strict=True)
            ]
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            for request in batch if len(batch) > 1 else []:  # One request must not fail the others.
                self._decode([request])
            return
        for (_, promise), reply in zip(batch, replies, strict=True):
            promise.set_result(reply)

    def _follow(self) -> None:
        failed, retry_at, complaint = None, 0.0, ""
        while not self._stopped.wait(FOLLOW_SECONDS):
            version = None
            try:
                version = model_folder.version_of(folder := self._locate())
                if version != self.model.version and (version != failed or time.monotonic() > retry_at):
                    self.model, complaint = _load(folder), ""
                    gc.collect()
                    logger.info("A new version answers: %s", folder)
            except Exception as error:
                failed, retry_at = version, time.monotonic() + RETRY_SECONDS
                if complaint != (complaint := str(error)):
                    logger.warning("The version that is loaded goes on answering. %s", error)


def _load(folder: Path) -> Loaded:
    manifest = model_folder.read_manifest(folder)
    responder = responder_for(folder, manifest.recipe.evaluate.max_reply_tokens)
    responder.reply([[user("Hello")]])  # A model that cannot answer must not take over.
    created = int((folder / MANIFEST).stat().st_mtime)
    return Loaded(
        responder,
        Explainer(folder, responder),
        Display(folder, manifest.kind),
        model_folder.version_of(folder),
        created,
    )
