"""Running a server until it is stopped."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from ke_core.base.errors import InputError
from ke_core.owner.conversations import Recorder
from ke_core.web import http
from ke_core.web.access import Access
from ke_core.web.app import make_app
from ke_core.web.desk import Desk
from ke_core.web.engine import Engine


@dataclass(frozen=True)
class Site:
    name: str
    host: str
    port: int
    access: Access
    keeps_history: bool


class Impatient(H11Protocol):
    """uvicorn waits for ever for a request's headers, so a few clients that stall could use up its sockets."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def _watch(self) -> None:
        def check(earlier: object) -> None:
            is_idle = self.cycle is earlier and (self.cycle is None or self.cycle.response_complete)
            self.transport.close() if is_idle else self._watch()

        if not self.transport.is_closing():
            self.loop.call_later(http.PATIENCE_SECONDS, check, self.cycle)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Otherwise each reply waits 40 ms.
    return listener


def server_of(app: ASGIApp) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(app, http=Impatient, log_level="warning", timeout_graceful_shutdown=10))


def serve(locate: Callable[[], Path], site: Site, on_ready: Callable[[str], None]) -> None:
    """`on_ready` gets the server's address."""
    site.access.check_host(site.host)
    recording = Recorder(site.name) if site.keeps_history else nullcontext()
    with listen(site.host, site.port) as listener, Engine(locate) as engine, recording as recorder:
        on_ready(f"http://{f'[{site.host}]' if ':' in site.host else site.host}:{listener.getsockname()[1]}")
        server_of(make_app(Desk(engine, site.name, site.access, recorder))).run([listener])
