"""A command's own Prefect server. It loads at once, serves on the port that it is then told, and ends with its input.

So it loads while the command does, and cannot outlive even one that is killed.
"""

import os
import sys
import threading
from concurrent.futures import Future
from socket import socket


def main() -> None:
    port, has_ended = Future[int](), threading.Event()

    def listen() -> None:
        if not (line := sys.stdin.readline()):
            os._exit(0)  # It was not needed, and has opened no database.
        port.set_result(int(line))
        sys.stdin.read()
        has_ended.set()

    threading.Thread(target=listen, daemon=True).start()

    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    from tasks.runtime.locks import lock_named

    if get_current_settings().api.url:  # A profile names the user's own server.
        return

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket] | None = None) -> None:
            get_current_settings().home.mkdir(parents=True, exist_ok=True)  # $KE_HOME may be newer than the import.
            with lock_named("prefect"):  # Two servers cannot create the database at once.
                await super().startup(sockets)

        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or has_ended.is_set()

    options = {"port": port.result(), "log_level": "error", "timeout_graceful_shutdown": 2}
    Server(uvicorn.Config(create_app(ephemeral=True, final=True), "127.0.0.1", **options)).run()  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
    os._exit(0)  # Unloading takes seconds.
