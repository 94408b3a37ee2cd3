"""`ke up`: both servers on loopback, the deployments, and a worker for them."""

import json
import os
import signal
import socket
import sys
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from filelock import Timeout

from deployments.owner_only import KEY, link_key
from deployments.services import Service, answers
from ke_core.base.errors import InputError
from ke_core.base.home import ke_home, make_home
from ke_core.base.storage import atomic
from tasks.runtime.environment import page_of, pages_file
from tasks.runtime.locks import lock_named
from tasks.runtime.owner import CLIENT_VARIABLE, credentials

HOST = "127.0.0.1"
STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def up(prefect_port: int, mlflow_port: int, pool: str) -> None:
    """A server that the user's environment names is used, and not started."""
    make_home()
    for stop in STOPS:
        if stop == signal.SIGINT or signal.getsignal(stop) != signal.SIG_IGN:  # nohup ignores SIGHUP.
            signal.signal(stop, signal.default_int_handler)
    with ExitStack() as running:
        try:
            running.enter_context(lock_named("up").acquire(timeout=0))
        except Timeout:
            raise InputError(f"ke up already runs for {ke_home()}, at {page_of('prefect')}.") from None
        try:
            services = _start(_pages(prefect_port, mlflow_port), pool, running)
            while True:
                time.sleep(1)
                for service in services:
                    service.check()
                _end_dead_runs()
        except KeyboardInterrupt:
            print("Stopping.", file=sys.stderr)
        finally:
            for stop in STOPS:  # A second Ctrl-C must not leave any behind.
                signal.signal(stop, signal.SIG_IGN)


def _end_dead_runs() -> None:
    from tasks.runtime.recovery import end_dead_runs

    with suppress(Exception):  # A server that is away for a moment must not stop the others. The marks stay.
        end_dead_runs()


def _pages(prefect_port: int, mlflow_port: int) -> dict[str, str]:
    """Of the servers to start."""
    ports = {} if os.environ.get("PREFECT_API_URL") else {"prefect": prefect_port}
    if not os.environ.get("MLFLOW_TRACKING_URI", "").startswith(("http", "databricks")):
        ports["mlflow"] = mlflow_port
    with ExitStack() as held:
        for server, port in ports.items():
            try:
                held.enter_context(socket.create_server((HOST, port)))
            except OSError as error:
                cause = os.strerror(error.errno or 0)
                raise InputError(
                    f"Port {port} is taken or barred: {cause}. Choose another with --{server}-port."
                ) from None
    return {server: f"http://{HOST}:{port}" for server, port in ports.items()}


def _start(pages: dict[str, str], pool: str, running: ExitStack) -> list[Service]:
    services = {}
    with lock_named("prefect"):  # No temporary server may create the database meanwhile.
        if "prefect" in pages:
            os.environ["PREFECT_API_URL"] = f"{pages['prefect']}/api"
            os.environ[CLIENT_VARIABLE] = credentials()
            services["prefect"] = running.enter_context(_prefect_server(pages["prefect"]))
        if "mlflow" in pages:
            services["mlflow"] = running.enter_context(_mlflow_server(pages["mlflow"]))
        for server, service in services.items():
            service.wait_until(answers(pages[server] + ("/api/health" if server == "prefect" else "/health")))
    with atomic(pages_file()) as draft:
        draft.write_text(json.dumps(pages))
    running.enter_context(lock_named("serving"))

    from deployments.standard import deploy_all
    from flows.cli.session import reach_prefect
    from tasks.runtime.pools import has_worker
    from tasks.tracking import registry

    reach_prefect()
    deploy_all(pool)
    running.callback(_end_dead_runs)  # After the worker and its runs have stopped, and before the servers do.
    name = f"{socket.gethostname()}-{os.getpid()}"
    command = ["prefect", "--no-prompt", "worker", "start", "--pool", pool, "--name", name]
    worker = running.enter_context(Service("worker", command, PREFECT_WORKER_QUERY_SECONDS="2"))
    worker.wait_until(lambda: has_worker(pool, name))
    links = {"prefect": os.environ["PREFECT_API_URL"].removesuffix("/api"), "mlflow": registry.page_of_runs()}
    links |= {
        server: urlsplit(links[server])._replace(path="/", query=f"{KEY}={link_key()}").geturl() for server in pages
    }
    print(f"Prefect  {links['prefect']}\nMLflow   {links['mlflow']}")
    print(f"Whoever has these links can run code as you. Ctrl-C stops. Logs are in {ke_home() / 'logs'}.", flush=True)
    return [*services.values(), worker]


def _prefect_server(page: str) -> Service:
    return Service(
        "prefect",
        ["deployments.prefect_server", HOST, str(urlsplit(page).port)],
        PREFECT_SERVER_API_AUTH_STRING=credentials(),
        PREFECT_SERVER_UI_API_URL="/api",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(ke_home() / "prefect" / "ui"),
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS=page,  # By default, any site open in the browser could start runs.
    )


def _mlflow_server(page: str) -> Service:
    from tasks.tracking import registry

    registry.experiment_id(registry.connect())
    place = ["--host", HOST, "--port", str(urlsplit(page).port), "--app-name", "ke-flows"]
    place += ["--uvicorn-opts", "--no-access-log"]  # It would hold the link's key.
    return Service(
        "mlflow",
        ["mlflow", "server", *place, "--workers", "1", "--artifacts-destination", str(ke_home() / "mlflow" / "served")],
        MLFLOW_BACKEND_STORE_URI=registry.store_uri(),
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    )
