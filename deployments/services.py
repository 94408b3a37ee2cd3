"""A long-running child process, which logs to a file and is stopped with all that it started."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

import httpx
import psutil

from ke_core.base.errors import KEError
from ke_core.base.home import ke_home

START_SECONDS, STOP_SECONDS = 240, 15
LOG_TAIL_LINES = 15


class Service:
    def __init__(self, name: str, command: Sequence[str], **defaults: str) -> None:
        """`command` starts with a Python module. The environment's own variables win over `defaults`."""
        self._name, self._log = name, ke_home() / "logs" / f"{name}.log"
        self._log.parent.mkdir(exist_ok=True)
        with self._log.open("w") as log:
            self._process = psutil.Popen(
                [sys.executable, "-m", *command],
                cwd=self._log.parent,  # Away from the user's own files, which could shadow a module.
                env=defaults | dict(os.environ) | {"KE_HOME": str(ke_home())},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # So that Ctrl-C does not stop the servers before the worker.
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        with suppress(psutil.NoSuchProcess):
            family = [self._process, *self._process.children(recursive=True)]
            for end, seconds in [(psutil.Process.terminate, STOP_SECONDS), (psutil.Process.kill, 1)]:
                for process in family:
                    with suppress(psutil.NoSuchProcess):
                        end(process)
                family = psutil.wait_procs(family, seconds)[1]

    def check(self) -> None:
        if self._process.poll() is not None:
            tail = "\n".join(self._log.read_text(errors="replace").splitlines()[-LOG_TAIL_LINES:])
            raise KEError(f"The {self._name} process has ended. The end of {self._log}:\n{tail}")

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            self.check()
            if time.monotonic() > deadline:
                raise KEError(f"The {self._name} process did not answer within {START_SECONDS} s. See {self._log}.")
            time.sleep(0.3)


def answers(url: str) -> Callable[[], bool]:
    def ask() -> bool:
        try:
            return httpx.get(url, trust_env=False).is_success
        except httpx.TransportError:
            return False

    return ask
