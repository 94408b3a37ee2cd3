"""Running the server until it is stopped."""

import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from ke_core.base.errors import InputError
from ke_core.web.access import Access
from ke_core.web.app import make_app
from ke_core.web.engine import Engine


def serve(
    locate: Callable[[], Path], name: str, host: str, port: int, access: Access, on_ready: Callable[[str], None]
) -> None:
    """`on_ready` gets the server's address."""
    access.check_host(host)
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port.") from None
    with listener, Engine(locate) as engine:
        on_ready(f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}")
        config = uvicorn.Config(make_app(engine, name, access), log_level="warning", timeout_graceful_shutdown=10)
        uvicorn.Server(config).run([listener])
