"""`ke serve --watch`: a process beside the server that takes in each change of a KB, as `ke update` does.

It keeps Prefect and MLflow loaded, and ends with its input, so that it cannot outlive the server.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flows.cli.session import STOP_SECONDS, expect_a_flow, running_a_flow
from ke_core.base.errors import KEError
from ke_core.base.places import Database, Place, place_of
from ke_core.kb.diff import diff
from ke_core.kb.kb import KB
from ke_core.kb.read import read_next
from ke_core.models import model_folder
from tasks.runtime.environment import quieten_libraries
from tasks.runtime.secrets import password_for
from tasks.runtime.whole_files import PATIENCE_SECONDS, stamps_of, when_quiet
from tasks.tracking.models import locate_model

logger = logging.getLogger("ke_core.watching")

FILE_SECONDS, DATABASE_SECONDS = 0.1, 10
"""Between two looks."""


@contextmanager
def watching(name: str, kb: Place) -> Iterator[None]:
    command = [sys.executable, "-P", "-m", __name__, name, str(kb.absolute())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield
        finally:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=2 * STOP_SECONDS)
            process.kill()


def changes(kb: Place) -> Iterator[None]:
    """At once, and then whenever the KB may have changed and nothing is writing it."""
    while _is_a_server(kb):
        yield
        time.sleep(DATABASE_SECONDS)
    files, seen = [Path(str(kb)), Path(f"{kb}-wal")], None
    while True:
        if stamps_of(files) != seen:
            with suppress(KEError):  # It is still being written.
                seen = when_quiet(files, time.monotonic() + PATIENCE_SECONDS)
                yield
        time.sleep(FILE_SECONDS)


def follow(name: str, kb: Place) -> None:
    from flows.update import ke_update
    from ke_core.pipeline.telling import closing_sentences

    tried, complaint = None, ""
    for _ in changes(kb):
        try:
            if isinstance(kb, Database):  # Most writes to a database leave the KB as it was.
                served, found = _read(name, kb)
                earlier, tried = tried or served, found
                if not diff(earlier, found):
                    continue
            result, complaint = ke_update(name, str(kb)), ""
            logger.info("%s", " ".join(closing_sentences(result)))
        except Exception as error:
            if complaint != (complaint := str(error)) or not _is_a_server(kb):
                logger.warning("The version that is loaded goes on answering. %s", error)


def _is_a_server(kb: Place) -> bool:
    return isinstance(kb, Database) and not kb.is_file


def _read(name: str, kb: Database) -> tuple[KB, KB]:
    """The champion's KB, and the database's."""
    folder = locate_model(name)
    served, settings = model_folder.read_kb(folder), model_folder.read_manifest(folder).recipe.kb
    with password_for(kb):
        return served, read_next(kb, served, settings)


def main() -> None:
    def end_with_the_input() -> None:
        sys.stdin.read()
        os.kill(os.getpid(), signal.SIGTERM)

    quieten_libraries()
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    expect_a_flow()
    threading.Thread(target=end_with_the_input, daemon=True).start()
    with running_a_flow():
        follow(sys.argv[1], place_of(sys.argv[2]))


if __name__ == "__main__":
    main()
