"""Prefect, as a command uses it: reached before the flow starts, with a temporary server that never outlives it."""

import atexit
import gc
import io
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cache

from ke_core.base.errors import KEError
from tasks.runtime.environment import page_of
from tasks.runtime.owner import CLIENT_VARIABLE, SERVER_VARIABLE

STOP_SECONDS = 5


def expect_a_flow() -> None:
    """Let the temporary server load meanwhile, if one may be needed."""
    if "prefect" not in sys.modules and not os.environ.get("PREFECT_API_URL"):
        _temporary_server()


def wake_prefect() -> None:
    """Once the input has passed its checks, let that server open its database while Prefect is imported here."""
    if _temporary_server.cache_info().currsize:
        _port()


def reach_prefect() -> None:
    from prefect.client.orchestration import get_client
    from prefect.settings import get_current_settings

    if not get_current_settings().api.url:
        _use(_temporary_server(), _port())
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise KEError(f"The Prefect server at {client.api_url} does not answer: {error}. See PREFECT_API_URL.")


@contextmanager
def running_a_flow(is_verbose: bool = False) -> Iterator[None]:
    # The last events are sent at exit, which SIGTERM's default would skip.
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        reach_prefect()
        _spare_the_libraries()
        with redirect_stdout(sys.stderr if is_verbose else io.StringIO()):
            yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


@cache
def _spare_the_libraries() -> None:
    """They are loaded by now. Searching their objects for garbage would take seconds, some of them at the exit."""
    gc.freeze()


@cache
def _password() -> str:
    """Another account could otherwise leave a deployment in the database, which the next `ke up` would run."""
    return f"owner:{secrets.token_urlsafe(24)}"


@cache
def _temporary_server() -> subprocess.Popen[bytes]:
    """In a session of its own, so that after Ctrl-C it is still there to hear how the run ended."""
    command = [sys.executable, "-P", "-W", "ignore", "-m", "flows.cli.temporary_server"]
    variables = os.environ | {SERVER_VARIABLE: _password()}
    server = subprocess.Popen(
        command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    )
    atexit.register(_stop, server)
    return server


@cache
def _port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    orders = _temporary_server().stdin
    assert orders
    with suppress(OSError):
        os.write(orders.fileno(), f"{port}\n".encode())
    return port


def _use(server: subprocess.Popen[bytes], port: int) -> None:
    import prefect.context

    while not _listens(port):
        if server.poll() is not None:
            raise KEError(f"Prefect's temporary server ended with status {server.returncode}.")
        time.sleep(0.02)
    os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{port}/api"
    os.environ[CLIENT_VARIABLE] = _password()
    os.environ.setdefault("PREFECT_UI_URL", page_of("prefect"))
    prefect.context.GLOBAL_SETTINGS_CONTEXT = prefect.context.root_settings_context()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _stop(server: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired):
        server.communicate(timeout=STOP_SECONDS)
    server.kill()
