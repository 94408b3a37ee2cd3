"""Prefect, as a command uses it: reached before the flow starts, with a temporary server that never outlives it."""

import io
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cache

import psutil

from ke_core.base.errors import KEError


def reach_prefect() -> None:
    from prefect.client.base import ServerType
    from prefect.client.orchestration import get_client

    from tasks.runtime.locks import lock_named

    # The first client starts the temporary server, if there is no other. Two cannot create its database at once.
    with lock_named("prefect"), get_client(sync_client=True) as client:
        for child in psutil.Process().children() if client.server_type == ServerType.EPHEMERAL else []:
            with suppress(psutil.NoSuchProcess):
                if "uvicorn" in child.cmdline():
                    _stop_with_this_process(child.pid)
        if error := client.api_healthcheck():
            raise KEError(f"The Prefect server at {client.api_url} does not answer: {error}. See PREFECT_API_URL.")


@contextmanager
def running_a_flow(is_verbose: bool = False) -> Iterator[None]:
    # Prefect stops its temporary server at exit, which SIGTERM's default would skip.
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        reach_prefect()
        with redirect_stdout(sys.stderr if is_verbose else io.StringIO()):
            yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


@cache
def _stop_with_this_process(server: int) -> subprocess.Popen[bytes]:
    """A guard whose input ends when this process does, even by SIGKILL. Being cached, its pipe stays open."""
    guard = (
        f"import psutil, sys; server = psutil.Process({server}); sys.stdin.read(); "
        "server.is_running() and server.terminate()"
    )
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, "-P", "-c", guard], stdin=subprocess.PIPE, **quiet)  # type: ignore[call-overload]
