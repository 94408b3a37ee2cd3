"""Commands and servers as processes of their own, with nothing of this one's Prefect and MLflow."""

import os
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from deployments.services import answers

BIN = Path(sys.executable).parent


def environment(home, **more):
    own = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT_", "MLFLOW_"))}
    return own | {"KE_HOME": str(home), "PATH": f"{BIN}{os.pathsep}{own['PATH']}"} | more


def ke(*arguments, **options):
    return subprocess.run([BIN / "ke", *map(str, arguments)], capture_output=True, text=True, **options)


def flow_run_states(home):
    """By name, from the database of a server that has stopped."""
    with closing(sqlite3.connect(Path(home, "prefect", "prefect.db"))) as database:
        return dict(database.execute("SELECT name, state_name FROM flow_run"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(find, seconds=300):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if found := find():
            return found
        time.sleep(0.2)
    raise TimeoutError


def family(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def kill(process):
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            member.kill()


def running(processes, word=""):
    """Those that are alive, and have the word in their command."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE and word in " ".join(process.cmdline()):
                found.append(process)
    return found


@contextmanager
def mlflow_process(port, *arguments, **variables):
    command = [BIN / "mlflow", *map(str, arguments), "--port", str(port), "--host", "127.0.0.1"]
    variables = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", **variables}
    process = psutil.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL)
    try:
        wait_for(lambda: process.poll() is not None or answers(f"http://127.0.0.1:{port}/health")())
        yield process
    finally:
        kill(process)
