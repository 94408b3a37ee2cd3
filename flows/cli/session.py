"""Prefect, as a command uses it: reached before the flow starts, and quiet about errors that the command prints."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from ke_core.base.errors import KEError, is_disk_full


def reach_prefect() -> None:
    from prefect.client.orchestration import get_client

    from tasks.runtime.locks import lock_named

    # The first client starts the temporary server, if there is no other. Two cannot create its database at once.
    with lock_named("prefect"), get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise KEError(f"The Prefect server at {client.api_url} does not answer: {error}. See PREFECT_API_URL.")


@contextmanager
def running_a_flow() -> Iterator[None]:
    # Prefect stops its temporary server at exit, which SIGTERM's default would skip.
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        reach_prefect()
        for handler in [*logging.getLogger().handlers, *logging.getLogger("prefect.flow_runs").handlers]:
            if isinstance(handler, logging.StreamHandler):
                handler.addFilter(_is_not_our_error)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _is_not_our_error(record: logging.LogRecord) -> bool:
    """Prefect would repeat such an error, with tracebacks, for the task and the flow."""
    error = record.exc_info[1] if record.exc_info else None
    is_ours = isinstance(error, KEError) or (isinstance(error, Exception) and is_disk_full(error))
    repeats = ("Finished in state Failed", "Finished in state Refused", "Refused.")
    return not (is_ours or record.getMessage().startswith(repeats))
